import json
import signal

from scene import Scene, text
from servers import PATIENCE_SECONDS, Answer, complaint, wait_until


class Outputs(Scene):
    def setUp(self):
        super().setUp()
        self.put("in", text(100_000))
        self.out = f"{self.s3}/out"

    def test_an_object_has_the_bytes_of_the_file(self):
        (self.folder / "big").write_bytes(text(1_000_000) * 18)
        (self.folder / "empty").touch()
        for source, name in ("big", "out"), ("empty", "out"), ("in", "a +%ü.gz"), ("in", "out.csv"):
            job = "sort" if source == "big" else "wordcount"
            self.quern(job, source, "-o", name)
            self.quern(job, source, "-o", f"{self.s3}/{name}", "--memory=32M")
            self.assertTrue(self.get(name) == (self.folder / name).read_bytes(), name)
        self.assertEqual(len(self.proxy.seen("part")), 3 + 3)
        self.assert_nothing_left()

    def test_an_object_may_replace_its_own_input(self):
        self.quern("sort", f"{self.s3}/in", "-o", f"{self.s3}/in")
        self.assert_same(self.get("in"), self.quern("sort", "in"))

    def test_a_prefix_has_the_files_of_the_folder_and_success_comes_last(self):
        (self.folder / "word").write_text("one\n")
        for source, name, place in ("in", "a", "processes"), ("word", "b.gz", "threads"):
            job = "wordcount", source, "--partitions=3", "--partitioner=mod", "--on", place
            self.quern(*job, "-O", name)
            self.proxy.requests.clear()
            self.quern(*job, "-O", f"{self.s3}/{name}")
            self.assert_same(self.objects(f"{name}/"), self.files(name))
            kinds = [request.kind for request in self.proxy.requests]
            self.assertEqual(kinds[kinds.index("complete") :], ["complete"] * 4 + ["put"])
            self.assertEqual(self.proxy.requests[-1].key, f"{name}/_SUCCESS")
        self.assert_nothing_left()

    def test_parquet_and_partitions_have_the_bytes_of_the_files(self):
        self.put("t.csv", "k,n\na/b,1\n,2\n..,3\nü +%,4\na/b,5\n".encode())
        for name in "t.parquet", f"{self.s3}/t.parquet":
            self.quern("group", "t.csv", "--by=k", "--sum=n", "-o", name)
        self.assert_same(self.get("t.parquet"), (self.folder / "t.parquet").read_bytes())
        for name, option, place in (
            ("a.parquet", "--partitions=2", "processes"),
            ("b.parquet", "--partition-by=k", "processes"),
            ("c.parquet", "--partition-by=k", "threads"),
            ("d", "--partition-by=k", "threads"),
        ):
            job = "sort", "t.csv", option, "--on", place, "--replace", "-O"
            self.quern(*job, name)
            self.quern("select", "t.csv", "-O", f"{self.s3}/{name}", "--partition-by=n")
            self.quern(*job, f"{self.s3}/{name}")
            top = self.folder / name
            files = [path for path in top.rglob("*") if path.is_file()]
            self.assertEqual(
                self.objects(f"{name}/"), {str(f.relative_to(top)): f.read_bytes() for f in files}
            )
            self.assert_same(self.quern("sort", f"{self.s3}/{name}/"), self.quern("sort", name))
        self.assert_nothing_left()

    def test_replace_takes_only_what_quern_wrote(self):
        self.put("out/", b"")
        self.quern("sort", "in", "-O", self.out, "--partitions=4")
        self.assert_fails("not empty; --replace", "sort", "in", "-O", self.out)
        for folder in self.out + "/", "local":
            self.quern("wordcount", "in", "-O", folder, "--partitions=2", "--replace")
        self.assert_same(self.objects("out/"), self.files("local") | {"": b""})
        self.put("out/part-00007", b"mine")
        before = self.objects("out/")
        self.assert_fails("holds 'part-00007'", "sort", "in", "-O", self.out, "--replace")
        self.assert_fails("is a folder; -o takes a file", "sort", "in", "-o", self.out)
        self.assert_fails("is not a folder; -O takes a folder", "sort", "in", "-O", f"{self.s3}/in")
        self.assertEqual(self.objects("out/"), before)
        self.assert_nothing_left()

    def test_the_output_is_left_out_of_the_input(self):
        self.put("data/all", text(100_000))
        self.put("data/outer", b"not the output\n")
        for _ in range(2):
            self.quern(
                "sort",
                f"{self.s3}/data",
                "-O",
                f"{self.s3}/data/out",
                "--replace",
                "--partitions=1",
            )
            self.assert_same(self.get("data/out/part-00000"), self.quern("sort", "data"))

    def start_waiting_job(self, *output):
        """It has begun its output, and waits for the end of its standard input."""
        before = len(self.proxy.seen("begin"))
        job = self.start("sort", "in", "-", *output)
        wait_until(lambda: len(self.proxy.seen("begin")) > before)
        wait_until(lambda: any(t.stat().st_size for t in self.scratch.glob("*/tickets/*")))
        return job

    def test_what_arrives_while_the_job_runs_is_not_overwritten(self):
        job = self.start_waiting_job("-O", self.out)
        self.assert_fails("in use by another job", "sort", "in", "-O", self.out)
        self.put("out/part-00000", b"mine")
        self.finish(job, 1)
        self.assertEqual(self.objects("out/"), {"part-00000": b"mine"})
        self.assert_nothing_left()

    def test_of_two_jobs_that_found_the_folder_empty_one_fails(self):
        def come_second(request):
            self.put("out/.quern-manifest", b"the other's")
            return self.minio.send(request)

        self.spoil("complete", come_second)
        self.assert_fails("another job has written there", "sort", "in", "-O", self.out)
        self.assertEqual(self.objects("out/"), {".quern-manifest": b"the other's"})
        self.assert_nothing_left()

    def during(self, key, *other_job, status):
        """Runs another job, as on another machine, just before the object `key` appears."""

        def interrupt(request):
            self.env["TMPDIR"] = self.folder
            self.finish(self.start(*other_job), status)
            self.env["TMPDIR"] = self.scratch
            return self.minio.send(request)

        self.spoil("complete", interrupt, when=lambda request: request.key == key)

    def test_two_jobs_that_replace_one_prefix_do_not_mix_their_parts(self):
        job = "in", "--partitions=2", "--replace", "-O"
        self.quern("sort", *job, self.out)
        self.during("out/.quern-manifest", "wordcount", *job, self.out, "--partitions=3", status=0)
        self.assert_fails("another job has written there", "sort", *job, self.out)
        self.quern("wordcount", *job, "local", "--partitions=3")
        self.assert_same(self.objects("out/"), self.files("local"))

        self.during("out/part-00001", "wordcount", *job, self.out, status=0)
        self.assert_fails("another job has written there", "sort", *job, self.out)
        self.assertNotIn("_SUCCESS", self.objects("out/"))

    def test_a_failed_job_leaves_the_old_output_and_no_upload(self):
        self.quern("wordcount", "in", "-O", self.out)
        before = self.objects("")
        refuse = complaint(403, "AccessDenied")
        self.spoil("part", lambda _: refuse, when=lambda request: request.key == "out/part-00002")
        self.assert_fails(
            "AccessDenied", "sort", "in", "-O", self.out, "--replace", "--partitions=3"
        )
        self.assert_fails(
            "status 3", "run", "--map", "exit 3", "in", "-o", f"{self.s3}/in", "--attempts=1"
        )
        self.assertEqual(self.objects(""), before)
        self.assert_nothing_left()

    def test_a_commit_that_stops_midway_has_no_success_and_can_be_replaced(self):
        self.quern("sort", "in", "-O", self.out, "--partitions=4")
        job = "wordcount", "in", "--partitions=2", "--replace", "-O"
        self.spoil(
            "complete", lambda _: Answer(403, {}, b""), when=lambda r: r.key == "out/part-00001"
        )
        self.assert_fails("run again with --replace", *job, self.out)
        self.assertNotIn("_SUCCESS", self.objects("out/"))
        for folder in self.out, self.s3:
            self.assert_fails("out/ has no _SUCCESS", "sort", folder)
        self.quern(*job, self.out)
        self.quern(*job, "local")
        self.assert_same(self.objects("out/"), self.files("local"))

    def test_ctrl_c_aborts_the_uploads(self):
        for option in "-o", "-O":
            job = self.start_waiting_job(option, self.out)
            job.send_signal(signal.SIGINT)
            job.wait(PATIENCE_SECONDS)
            self.finish(job, -signal.SIGINT)
            self.assertEqual(self.objects("out"), {})
            self.assert_nothing_left()

    def test_the_next_job_aborts_what_a_killed_master_left(self):
        job = self.start_waiting_job("-O", self.out)
        job.kill()
        job.wait()
        self.assertEqual(len(self.pending_uploads()), 1)
        self.quern("sort", "in", "-O", self.out)
        self.assert_nothing_left()

    def test_an_upload_that_may_not_be_aborted_waits_for_a_job_that_may(self):
        self.spoil("abort", lambda _: complaint(403, "AccessDenied"), times=3)
        self.assert_fails("status 3", "run", "--map=exit 3", "in", "-o", self.out, "--attempts=1")
        self.quern("sort", "in", "-o", self.out)
        self.assertEqual(len(self.pending_uploads()), 1)
        self.quern("sort", "in", "-o", self.out)
        self.assert_nothing_left()

    def test_a_complete_that_fails_after_200_or_loses_its_answer_is_settled(self):
        def lose_answer(request):
            self.minio.send(request)

        mishaps = (
            lambda _: complaint(200, "InternalError"),
            lambda _: Answer(200, {}, b"  "),
            lose_answer,
        )
        for number, mishap in enumerate(mishaps):
            self.spoil("complete", mishap)
            self.quern("sort", "in", "-o", f"{self.out}{number}")
            self.assert_same(self.get(f"out{number}"), self.quern("sort", "in"))
        self.spoil("complete", lose_answer)
        self.quern("sort", "in", "-O", self.out)
        self.assertIn("_SUCCESS", self.objects("out/"))
        self.assert_nothing_left()

    def test_an_old_object_does_not_pass_for_a_completed_upload(self):
        self.quern("wordcount", "in", "-o", self.out)
        for status, code in (404, "NoSuchUpload"), (200, "InvalidPart"):
            refusal = complaint(status, code)
            self.spoil("complete", lambda _, refusal=refusal: refusal)
            self.assert_fails(code, "sort", "in", "-o", self.out)
        self.assert_nothing_left()

    def run_on_nodes(self, *job):
        """Returns how many parts the workers uploaded."""
        nodes = "--launcher=env", "--nodes=2", "--workers=1", "--stats=stats.json"
        self.quern(*job, "-O", "local", "--replace")
        self.quern(*job, "-O", self.out, "--replace", *nodes)
        self.assert_same(self.objects("out/"), self.files("local"))
        # A backup attempt may be killed just after it has begun an upload.
        self.assertEqual([part for u in self.pending_uploads() for part in u.glob("part.*")], [])
        counters = json.loads((self.folder / "stats.json").read_text())["engine"]
        return counters.get("parts_uploaded_by_workers", 0)

    def test_on_a_cluster_the_workers_upload_the_parts(self):
        job = "wordcount", f"{self.s3}/in", "--partitions=3", "--partitioner=mod"
        self.assertEqual(self.run_on_nodes(*job), 3)
        self.assertEqual(self.run_on_nodes("run", "--map", "cat", "in", "--split-size=60K"), 2)

    def test_the_master_uploads_what_a_worker_could_not(self):
        self.spoil("part", lambda _: complaint(403, "AccessDenied"))
        self.assertEqual(self.run_on_nodes("sort", "in", "--partitions=1"), 0)
        self.assertTrue(self.proxy.seen("abort"))
