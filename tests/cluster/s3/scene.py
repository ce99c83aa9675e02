"""What each case starts with: an empty folder, a bucket, and a proxy as quern's only endpoint."""

import atexit
import functools
import itertools
import os
import random
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path
from xml.etree import ElementTree

from servers import KEY_ID, PATIENCE_SECONDS, REGION, SECRET, Minio, Proxy

SOURCE = Path(__file__).resolve().parents[3]
QUERN = Path(os.environ.get("QUERN", SOURCE / "build/quern")).resolve()
BUCKET_NUMBERS = itertools.count()


@functools.cache
def shared_minio():
    minio = Minio()
    atexit.register(minio.close)
    return minio


@functools.cache
def text(size):
    """Lines of words that repeat, but never in the same order."""
    chance = random.Random(size)
    words = [chance.randbytes(chance.randint(1, 6)).hex() for _ in range(2000)]
    lines = (" ".join(chance.choices(words, k=8)) + "\n" for _ in range(size // 64))
    return "".join(lines).encode()


class Scene(unittest.TestCase):
    def setUp(self):
        self.minio = shared_minio()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.scratch = self.folder / "tmp"
        self.scratch.mkdir()
        self.bucket = f"bucket-{next(BUCKET_NUMBERS)}"
        self.s3 = f"s3://{self.bucket}"
        self.minio.demand("PUT", f"/{self.bucket}")
        self.earlier_uploads = self.minio.pending_uploads()
        # Nothing is inherited that could send a request anywhere else.
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": self.folder,
            "TMPDIR": self.scratch,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }
        self.use_proxy()

    def use_proxy(self, certificate=None):
        self.proxy = Proxy(self.minio, certificate)
        self.addCleanup(self.proxy.close)
        self.env["AWS_ENDPOINT_URL"] = self.proxy.url

    def spoil(self, kind, how, times=1, when=lambda request: True):
        """The first requests of that kind go to `how`. Fails the case if there are too few."""
        usual, left, lock = self.proxy.meddle, [True] * times, threading.Lock()

        def meddle(request):
            with lock:
                is_chosen = request.kind == kind and when(request) and left and left.pop()
            return (how if is_chosen else usual)(request)

        self.proxy.meddle = meddle
        self.addCleanup(lambda: self.assertFalse(left, f"too few requests to {kind}"))

    def put(self, key, content):
        """Also makes a local file of that name."""
        self.minio.demand("PUT", f"/{self.bucket}/{key}", content)
        if not key.endswith("/"):
            (self.folder / key).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / key).write_bytes(content)

    def objects(self, prefix):
        page = self.minio.demand("GET", f"/{self.bucket}", query={"list-type": 2, "prefix": prefix})
        keys = [key.text for key in ElementTree.fromstring(page).iterfind(".//{*}Key")]
        return {key.removeprefix(prefix): self.get(key) for key in keys}

    def get(self, key):
        return self.minio.demand("GET", f"/{self.bucket}/{key}")

    def files(self, folder):
        return {path.name: path.read_bytes() for path in (self.folder / folder).iterdir()}

    def start(self, *arguments):
        assert self.env["AWS_ENDPOINT_URL"].split("/")[2].split(":")[0] in (
            "127.0.0.1",
            "localhost",
        )
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        job = subprocess.Popen([QUERN, *arguments], cwd=self.folder, env=self.env, **pipes)
        self.enterContext(job)
        self.addCleanup(job.kill)
        return job

    def finish(self, job, status=0, stdin=b""):
        output, message = job.communicate(stdin, timeout=PATIENCE_SECONDS)
        self.message = message.decode()
        self.assertEqual(job.returncode, status, self.message)
        self.assertNotIn(SECRET, self.message)
        return output

    def quern(self, *arguments):
        return self.finish(self.start(*arguments))

    def assert_fails(self, cause, *arguments, status=1):
        self.finish(self.start(*arguments), status)
        self.assertIn(cause, self.message)

    def assert_same(self, actual, expected):
        """Without the difference, which for megabytes would take minutes to find."""
        self.assertTrue(expected and actual == expected, "the results differ")

    def pending_uploads(self):
        return self.minio.pending_uploads() - self.earlier_uploads

    def assert_nothing_left(self):
        self.assertEqual(self.pending_uploads(), set())
        self.assertEqual([*self.scratch.iterdir(), *self.folder.glob(".quern-*")], [])
