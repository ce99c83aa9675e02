"""--work s3://: machines that share nothing but a bucket."""

import io
import itertools
import json
import os
import signal
import subprocess
import threading
import zipfile
from xml.etree import ElementTree

from scene import QUERN, Scene, text
from servers import PATIENCE_SECONDS, SECRET, complaint, wait_until

# usage: machine NAME COMMAND...
# It has its own name and processes, and its own files in place of all those of the case.
MACHINE = """#!/bin/sh
[ -d "$ROOT/pids" ] && echo $$ >"$ROOT/pids/$1"
exec unshare --map-root-user --mount --uts --pid --mount-proc --kill-child sh -ec '
    script=$(cat "$ROOT/machine")
    mount -t tmpfs tmpfs "$ROOT"
    cd "$ROOT"
    echo "$script" >machine && chmod +x machine && mkdir -p "$TMPDIR"
    hostname "$0"
    "$@"' "$@"
"""

SIDE_JOB = """#include <quern.h>
static void map(quern_task *task, quern_bytes line)
{
    quern_emit_to(task, "side", line, quern_side_file(task, "tag"));
    quern_emit_int(task, line, 1);
}
QUERN_JOB(.map = map, .fold = &quern_sum);
"""

PYTHON_JOB = """import quern, sys
counts = quern.read(sys.argv[1]).map(lambda line: [(w, 1) for w in line.split()]).fold("sum").save()
lengths = counts.map(lambda pair: [(len(pair[0]), pair[1])]).fold("max")
counts.filter(lambda pair, most: pair[1] == most[len(pair[0])], most=lengths).write(sys.argv[2])
try:
    counts.map(lambda pair: {}["lost"]).collect()
except KeyError as error:
    print("caught", error)
"""


def is_object(request):
    return ".object" in request.key


def is_lease(request):
    return request.key.endswith("/lease.quern")


class Work(Scene):
    def setUp(self):
        super().setUp()
        self.root, self.folder = self.folder, self.folder / "master"
        self.folder.mkdir()
        (self.root / "pids").mkdir()
        self.machine = self.root / "machine"
        self.machine.write_text(MACHINE)
        self.machine.chmod(0o755)
        self.env["ROOT"] = self.root
        self.put("in", text(600_000))
        self.work = f"--work={self.s3}/work"
        self.nodes = f"--launcher={self.machine} n$QUERN_NODE", "--nodes=2", "--workers=1"
        self.sort = "sort", f"{self.s3}/in", "--split-size=60K", self.work
        self.sorted = self.quern("sort", "in")

    def start_on(self, name, *arguments):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        job = subprocess.Popen([self.machine, name, QUERN, *arguments], env=self.env, **pipes)
        self.enterContext(job)
        self.addCleanup(job.kill)
        return job

    def hold(self, kind, when, after=0):
        """Lets `after` such requests pass, and keeps the rest waiting until `gate` is set."""
        usual, count = self.proxy.meddle, itertools.count()
        reached, gate = threading.Event(), threading.Event()
        self.addCleanup(gate.set)

        def meddle(request):
            if request.kind == kind and when(request) and next(count) >= after:
                reached.set()
                gate.wait(PATIENCE_SECONDS)
            return usual(request)

        self.proxy.meddle = meddle
        return reached, gate

    def await_event(self, event):
        self.assertTrue(event.wait(PATIENCE_SECONDS))

    def assert_nothing_left(self):
        super().assert_nothing_left()
        self.assertEqual(self.objects("work"), {})

    def journal_segments(self):
        page = self.minio.demand("GET", f"/{self.bucket}", query={"list-type": 2})
        return page.count(b"/backup-")

    def test_two_workers_sort_through_a_killed_worker_and_a_killed_master(self):
        job = *self.sort, *self.nodes, "-o", f"{self.s3}/out"
        reached, gate = self.hold("put", is_object, after=3)
        master = self.start(*job)
        self.await_event(reached)
        wait_until(lambda: (self.root / "pids/n1").exists())
        wait_until(lambda: sum(map(is_object, self.proxy.seen("put"))) == 5)
        os.kill(int((self.root / "pids/n1").read_text()), signal.SIGKILL)
        self.assertIn(b"worker on n1 is lost", master.stderr.readline())
        reducing, reduce_gate = self.hold("get", is_object)
        segments = self.journal_segments()
        gate.set()
        self.await_event(reducing)
        wait_until(lambda: self.journal_segments() > segments)
        master.kill()
        master.wait()
        reduce_gate.set()
        self.assertNotEqual(self.pending_uploads(), set())

        self.proxy.requests.clear()
        self.finish(self.start_on("other", *job, "--stats=/dev/stderr"))
        self.assert_same(self.get("out"), self.sorted)
        self.assertRegex(self.message, r'"resumed": [1-9]')
        self.assertEqual(self.pending_uploads(), set())
        self.assertEqual(self.objects("work"), {})

    def assert_as_local(self, *job, stdin=b""):
        there = [word.replace("@", f"{self.s3}/") for word in job]
        expected = self.finish(self.start(*(word.replace("@", "") for word in job)), stdin=stdin)
        started = self.start(*there, "--split-size=150K", self.work, *self.nodes)
        self.assert_same(self.finish(started, stdin=stdin), expected)
        self.assert_nothing_left()

    def test_streams_archives_commands_and_pipelines_reach_the_workers(self):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("a", text(400_000))
            archive.writestr("b", text(900))
        self.put("in.zip", packed.getvalue())
        self.assert_as_local("sort", stdin=text(500_000))
        self.assert_as_local("wordcount", "@in.zip")
        self.assert_as_local("run", "--map=cut -c 1-2", "--reduce=uniq -c", "@in")
        self.assert_as_local("wordcount", "@in", "then", "sort", "then", "uniq")

    def test_a_compiled_job_and_its_side_file_reach_the_workers(self):
        (self.folder / "job.c").write_text(SIDE_JOB)
        (self.folder / "tag").write_text("a tag")
        job = "run", "job.c", "--side-file=tag=tag"
        self.quern(*job, "in", "--side-output=side=side.local", "-o", "local")
        self.quern(
            *job, f"{self.s3}/in", "--side-output=side=side", "-o", "out", self.work, *self.nodes
        )
        for name, expected in ("out", "local"), ("side", "side.local"):
            self.assert_same(*((self.folder / file).read_bytes() for file in (name, expected)))
        self.assert_nothing_left()

    def test_a_python_job_reaches_the_workers_and_its_exception_comes_back(self):
        (self.folder / "job.py").write_text(PYTHON_JOB)
        self.quern("run", "job.py", "in", "local")
        printed = self.quern("run", "job.py", self.work, *self.nodes, f"{self.s3}/in", "out")
        self.assertEqual(printed, b"caught 'lost'\n")
        self.assert_same(*((self.folder / name).read_bytes() for name in ("out", "local")))

    def test_files_of_a_streaming_job_reach_the_workers(self):
        (self.folder / "tools").mkdir()
        (self.folder / "tools/map").write_text("#!/bin/sh\ncut -c 1-2\n")
        (self.folder / "tools/map").chmod(0o755)
        job = "-files", "tools", "-input", f"{self.s3}/in", "-mapper", "tools/map", "-output"
        settings = [f"-Dquern.{option[2:]}" for option in (self.work, *self.nodes)]
        self.quern("streaming", *job, "local")
        self.quern("streaming", *settings, *job, "out")
        self.assert_same(self.files("out")["part-00000"], self.files("local")["part-00000"])
        self.assert_nothing_left()

    def test_workers_upload_the_parts_of_a_folder(self):
        self.quern("sort", "in", "--partitions=3", "-O", "local")
        self.quern(*self.sort, *self.nodes, "--partitions=3", "-O", f"{self.s3}/out", "--stats=s")
        self.assert_same(self.objects("out/"), self.files("local"))
        stats = json.loads((self.folder / "s").read_text())
        self.assertGreaterEqual(stats["engine"]["parts_uploaded_by_workers"], 3)
        self.assert_nothing_left()

    def test_an_upload_whose_id_died_with_its_worker_is_aborted_and_no_other(self):
        def kill_worker(request):
            self.minio.send(request)
            os.kill(int((self.root / "pids/n0").read_text()), signal.SIGKILL)
            return complaint(503, "SlowDown")

        part = f"/{self.bucket}/out/part-00000"
        begun = self.minio.demand("POST", part, query={"uploads": ""})
        theirs = ElementTree.fromstring(begun).findtext(".//{*}UploadId")
        self.minio.demand("PUT", part, b"x", query={"partNumber": 1, "uploadId": theirs})
        before = self.pending_uploads()
        self.spoil("begin", kill_worker, when=lambda request: request.key == "out/part-00000")
        self.quern(*self.sort, self.nodes[0], "--workers=1", "-O", f"{self.s3}/out")
        self.assertEqual(self.pending_uploads(), before)
        self.assertEqual(self.objects("work"), {})

    def test_a_local_input_that_the_workers_lack_is_named(self):
        self.assert_fails("does not share the input", "sort", "in", self.work, *self.nodes)

    def test_a_second_master_is_refused(self):
        reached, gate = self.hold("put", is_object)
        first = self.start(*self.sort)
        self.await_event(reached)
        for second in self.start(*self.sort), self.start_on("other", *self.sort):
            self.finish(second, 1)
            self.assertIn("in use by another job", self.message)
        gate.set()
        self.assert_same(self.finish(first), self.sorted)
        self.assert_nothing_left()

    def age_the_lease(self):
        """Spares a case the wait for it to expire."""
        usual = self.proxy.meddle

        def meddle(request):
            answer = usual(request)
            if is_lease(request):
                answer.headers["last-modified"] = "Sat, 01 Jan 2000 00:00:00 GMT"
            return answer

        self.proxy.meddle = meddle

    def test_a_master_that_has_lost_its_lease_commits_nothing(self):
        job = *self.sort, "-o", "out"
        reached, gate = self.hold("get", is_object)
        first = self.start(*job)
        self.await_event(reached)
        first.send_signal(signal.SIGSTOP)
        gate.set()
        self.age_the_lease()
        self.finish(self.start_on("other", *job))
        first.send_signal(signal.SIGCONT)
        self.finish(first, 1)
        self.assertIn("lost its lease", self.message)
        self.assertFalse((self.folder / "out").exists())
        self.assert_nothing_left()

    def test_the_lease_is_checked_just_before_the_commit(self):
        def take_over(request):
            self.minio.demand("DELETE", f"/{self.bucket}/work/.quern-work/lease.quern")
            return self.minio.send(request)

        self.spoil("part", take_over)
        self.assert_fails("lost its lease", *self.sort, "-o", f"{self.s3}/out")
        self.assertEqual(self.objects("out"), {})
        self.quern(*self.sort, "-o", f"{self.s3}/out")
        self.assert_nothing_left()

    def test_a_server_without_conditional_writes_is_refused(self):
        def without(header, lacks):
            def meddle(request):
                if header not in request.headers or request.kind != "put":
                    return self.minio.send(request)
                if lacks:
                    return complaint(501, "NotImplemented")
                return self.minio.call("PUT", f"/{self.bucket}/{request.key}", request.body)

            return meddle

        for header, lacks in itertools.product(["if-match", "if-none-match"], [True, False]):
            self.proxy.meddle = without(header, lacks)
            self.assert_fails("refuses the cond" if lacks else "ignores the cond", *self.sort)
            self.assert_nothing_left()

    def test_lost_answers_and_lost_runs_change_nothing(self):
        def drop_answer(request):
            self.minio.send(request)

        def delete_first(request):
            self.minio.demand("DELETE", f"/{self.bucket}/{request.key}")
            return self.minio.send(request)

        self.spoil("put", drop_answer, when=is_lease)
        self.spoil("put", drop_answer, when=lambda r: is_lease(r) and r.body.startswith(b"c"))
        self.spoil("put", drop_answer, when=is_object)
        self.spoil("get", delete_first, when=is_object)
        self.assert_same(self.quern(*self.sort), self.sorted)
        self.assert_nothing_left()

    def test_only_its_own_keys_are_deleted_and_none_is_read_as_input(self):
        theirs = "work/notes", "work/.quern-work/notes", "work/.quern-work/a/b.quern", "work2"
        for key in theirs:
            self.put(key, b"theirs\n")
        self.assert_fails("status 3", "run", "--map=cat", "--reduce=exit 3", "in", self.work)
        self.assertGreater(len(self.objects("work")), len(theirs) + 2)
        self.assertFalse(any(SECRET.encode() in body for body in self.objects("work").values()))
        self.assertEqual(self.quern("sort", f"{self.s3}/work/", self.work), b"theirs\n")
        self.assertEqual({f"work{key}" for key in self.objects("work")}, set(theirs))

    def test_a_folder_whose_commit_was_cut_off_is_finished_from_another_machine(self):
        job = *self.sort, "--partitions=3", "-O", f"{self.s3}/out"
        reached, gate = self.hold("complete", lambda request: True, after=2)
        master = self.start(*job)
        self.await_event(reached)
        master.kill()
        master.wait()
        gate.set()
        self.age_the_lease()
        self.finish(self.start_on("other", *job))
        self.assertIn("had committed", self.message)
        parts = self.objects("out/part-")
        self.assert_same(b"".join(parts[key] for key in sorted(parts)), self.sorted)
        self.assertEqual(self.pending_uploads(), set())
        self.assertEqual(self.objects("work"), {})

    def test_a_wrong_bucket_or_key_is_named(self):
        self.assert_fails("NoSuchBucket", "sort", "in", "--work=s3://no-such-bucket/work")
        self.env["AWS_SECRET_ACCESS_KEY"] = "wrong"
        self.assert_fails(f"work folder {self.s3}/work: ", "sort", "in", self.work)
        self.assert_nothing_left()
