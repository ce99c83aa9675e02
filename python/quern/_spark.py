"""What a job needs on Spark's executors, which may have neither quern nor the user's code."""

import glob
import os
import re
import sys
from importlib.util import find_spec

from . import _modules

# Spark's driver sends along the files that this one lists, and an executor keeps them under the
# folder that this variable names.
TRAVELLING, SHIPPED = "job-travelling", "QUERN_SHIPPED"

# Functions travel as bytecode, which only the same version of Python can run.
FIND_PYTHON = """
own=$1 version=$2; shift 2
for python in "$own" "python$version" "$PYSPARK_PYTHON" python3; do
    found=$("$python" -ISc 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null)
    [ "$found" != "$version" ] || exec "$python" "$@"
    other=${found:-$other}
done
echo "the job needs Python $version, which is not on its PATH${other:+; it has $other}" >&2
exit 1
"""
WORKER = f"""import os, sys
sys.path[:0] = [os.environ[{SHIPPED!r}] + folder for folder in sys.argv[1:]]
del sys.argv[1:]
import quern._worker"""

STANDARD_LIBRARY = re.compile(r"/lib(64)?/python3[.\d]*t?(\.zip|/lib-dynload)?$")

_executors_path = list(sys.path) if SHIPPED in os.environ else []


def interpreter() -> list[str]:
    version = "{}.{}".format(*sys.version_info)
    return ["sh", "-c", FIND_PYTHON, "quern", sys.executable, version]


def travelling_path(path: list[str]) -> list[str]:
    """Without the standard library, which belongs to one build of Python."""
    return [folder for folder in path if not STANDARD_LIBRARY.search(folder)]


def search_path_here(path: list[str]) -> list[str]:
    """On an executor, the copies come first, and its own library before a shared one."""
    if not _executors_path:
        return path
    root = os.environ[SHIPPED]
    own = [folder for folder in _executors_path if folder and not folder.startswith(root)]
    return [*(root + folder for folder in travelling_path(path)), *own, *path]


def _files_in(folder: str, pattern: str) -> list[str]:
    return glob.glob(os.path.join(glob.escape(os.path.abspath(folder)), pattern), recursive=True)


def list_travelling_files(work_folder: str) -> None:
    """quern, cloudpickle and the user's modules. A function may import one that is not loaded yet,
    so those beside a loaded one go too. Installed packages must be on the executors."""
    files = set()
    for package in "quern", "cloudpickle":
        spec = find_spec(package)
        assert spec and spec.origin
        files.update(_files_in(os.path.dirname(spec.origin), "*.py"))
    native = sys.modules["quern._native"].__file__
    files.add(os.path.abspath(str(native)))
    script_folder = sys.path[0] if sys.path else ""
    folders = {os.path.dirname(path) for path in _modules.modification_times()}
    for folder in folders | {script_folder}:
        found = _files_in(folder, "*.py")
        for package in _files_in(folder, "*/__init__.py"):
            found += _files_in(os.path.dirname(package), "**/*.py")
        files.update(path for path in found if _modules.is_users_file(path))
    with open(os.path.join(work_folder, TRAVELLING), "wb") as file:
        file.write(b"".join(os.fsencode(path) + b"\0" for path in sorted(files)))
