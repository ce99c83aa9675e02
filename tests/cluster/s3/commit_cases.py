"""Outputs that take the place of something, and commits that are cut off."""

import itertools
import signal

from scene import Scene
from servers import SECRET, complaint

SIDE_JOB = """#include <quern.h>
static void map(quern_task *task, quern_bytes line) { quern_emit_to(task, "side", line, line); }
QUERN_JOB(.map = map);
"""


class Commits(Scene):
    def setUp(self):
        super().setUp()
        self.put("data/a", b"b\na\n")
        self.put("data/b", b"c\n")
        self.data = f"{self.s3}/data"

    def test_an_object_in_the_input_is_not_overwritten_unread(self):
        for folder in self.data, self.data + "/", self.s3:
            job = "sort", folder, "-o", f"{self.data}/b"
            self.assert_fails("overwritten unread", *job, status=2)
        self.assertEqual(self.get("data/b"), b"c\n")
        for replace in (), ("--replace",):
            self.quern("sort", self.data, "-o", f"{self.data}/all", *replace)
            self.assertEqual(self.get("data/all"), b"a\nb\nc\n")
        self.assert_nothing_left()

    def test_what_others_write_to_an_input_that_is_being_rewritten_is_kept(self):
        def write_meanwhile(request):
            self.put("data/a", b"theirs\n")
            return self.minio.send(request)

        for content, moment in (b"b\na\n", "part"), (b"b\na\n", "complete"), (b"", "part"):
            self.put("data/a", content)
            self.spoil(moment, write_meanwhile)
            self.assert_fails("data/a: ", "sort", f"{self.data}/a", "-o", f"{self.data}/a")
            self.assertEqual(self.get("data/a"), b"theirs\n")
        self.assert_nothing_left()

    def test_a_side_output_is_put_back_if_the_main_one_fails_to_commit(self):
        (self.folder / "job.c").write_text(SIDE_JOB)
        self.put("data/empty", b"")
        before = self.objects("")
        for name in "b", "empty", "new":
            self.spoil("complete", lambda _: complaint(403, "No"), when=lambda r: r.key == "out")
            side = f"--side-output=side={self.data}/{name}"
            self.assert_fails("(No)", "run", "job.c", "data/a", side, "-o", f"{self.s3}/out")
            self.assertEqual(self.objects(""), before)
        self.assert_nothing_left()

    def test_a_side_output_is_put_back_after_a_kill_before_the_main_one_commits(self):
        def kill(request):
            job.kill()
            return complaint(403, "No")

        (self.folder / "job.c").write_text(SIDE_JOB)
        for name, work in ("b", "work"), ("new", f"{self.s3}/work"):
            before = self.objects("data/")
            (self.folder / "in").write_text("a\n")
            side = f"--side-output=side={self.data}/{name}"
            words = "run", "job.c", "in", side, "-o", f"{self.s3}/out", "--work", work
            self.spoil("complete", kill, when=lambda request: request.key == "out")
            job = self.start(*words)
            self.finish(job, -signal.SIGKILL)
            self.assertNotEqual(self.objects("data/"), before)
            (self.folder / "in").unlink()
            self.assert_fails("No such file", *words)
            self.assertEqual(self.objects("data/"), before)

    def is_killed_at(self, number, *job):
        """Kills it when the server has done so many requests of its commit, if there are enough."""
        done = []

        def meddle(request):
            if done or request.kind == "complete":
                done.append(request)
            answer = self.minio.send(request) if number or not done else None
            if done and len(done) >= number:
                master.kill()
            return answer

        self.proxy.meddle = meddle
        master = self.start(*job)
        master.communicate()
        self.proxy.meddle = self.minio.send
        self.assertIn(master.returncode, (0, -signal.SIGKILL))
        return master.returncode != 0

    def test_after_a_kill_the_same_command_rewrites_its_input_just_once(self):
        for option, place in ("-o", "object"), ("-O", "folder"):
            for number in itertools.count():
                name = f"{self.s3}/{place}{number}"
                parts = ["--partitions=3"] if option == "-O" else []
                self.quern("sort", "data", option, name, *parts)
                job = "run", "--map=sed s/^/x/", name, option, name, "--work=work", "--replace"
                was_killed = self.is_killed_at(number, *job)
                if was_killed:
                    self.quern(*job)
                self.assertEqual(self.quern("sort", name), b"xa\nxb\nxc\n", name)
                if not was_killed:
                    break
            self.assertGreater(number, 1)
        self.assert_nothing_left()

    def test_a_commit_that_the_server_cut_off_is_finished_by_the_same_command(self):
        job = "sort", "data", "--partitions=2", "--work=work", "-O"
        self.quern(*job, "local")
        for name, code in ("kept", "AccessDenied"), ("lost", "NoSuchUpload"):
            refusal = complaint(403 if name == "kept" else 404, code)
            self.spoil(
                "complete",
                lambda _, refusal=refusal: refusal,
                times=1 if name == "kept" else 2,
                when=lambda r: r.key.endswith("part-00001"),
            )
            self.assert_fails("the same command finishes it", *job, f"{self.s3}/{name}")
            self.env["AWS_SECRET_ACCESS_KEY"] = "wrong"
            self.assert_fails("cannot tell whether", *job, f"{self.s3}/{name}")
            self.env["AWS_SECRET_ACCESS_KEY"] = SECRET
            self.quern(*job, f"{self.s3}/{name}")
            self.assert_same(self.objects(f"{name}/"), self.files("local"))
        self.assert_nothing_left()

    def test_a_folder_replaces_its_own_input_only_with_a_work_folder(self):
        out = f"{self.s3}/out"
        self.quern("sort", "data", "-O", out)
        self.assert_fails("add --work", "sort", out, "-O", out, "--replace", status=2)
