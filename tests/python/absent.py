"""In a build that lacks some libraries, a case that needs one must end with quern's refusal."""

import os
import subprocess


def was_refused(done: subprocess.CompletedProcess[bytes]) -> bool:
    is_partial = bool(os.environ.get("QUERN_ABSENT"))
    return is_partial and done.returncode > 0 and b"quern was built without" in done.stderr
