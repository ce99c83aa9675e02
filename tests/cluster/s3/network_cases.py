import dataclasses
import functools
import os
import signal
import subprocess
import threading
from pathlib import Path

from scene import SOURCE, Scene, text
from servers import HOST, KEY_ID, SECRET, complaint, wait_until

JOBS = [
    ("wordcount",),
    ("sort",),
    ("run", SOURCE / "examples/wordcount.c"),
    ("run", "--map", "tr ' ' '\\n'", "--reduce", "uniq -c"),
]


def descendants(pid):
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            yield child
            yield from descendants(child)


class Mishaps(Scene):
    def setUp(self):
        super().setUp()
        self.put("in", text(600_000))
        self.source = f"{self.s3}/in"

    def cut(self, **how):
        return lambda request: dataclasses.replace(self.minio.send(request), cut_at=1000, **how)

    def check_jobs(self, arrange):
        """Each job, after `arrange`, gives on S3 what it gives on local files."""
        for number, job in enumerate(JOBS):
            options = "--split-size=100K", "--partitions=2", "--partitioner=mod", "--workers=2"
            self.quern(*job, *options, "in", "-O", f"out{number}")
            arrange(number)
            self.job = self.start(
                *job, *options, self.source, "-O", f"{self.s3}/out{number}", "--on=processes"
            )
            self.finish(self.job)
            self.assert_same(self.objects(f"out{number}/"), self.files(f"out{number}"))
        self.assert_nothing_left()

    @staticmethod
    def is_in_mid_input(request):
        return int(request.headers["range"].removeprefix("bytes=").split("-")[0]) > 250_000

    def restart(self, request):
        self.minio.kill()
        starter = threading.Thread(target=self.minio.start)
        starter.start()
        self.addCleanup(starter.join)

    def test_jobs_outlive_a_restart_of_the_server(self):
        def arrange(number):
            if number % 2:
                self.spoil("part", self.restart)
            else:
                self.spoil("get", self.restart, when=self.is_in_mid_input)

        self.env["AWS_MAX_ATTEMPTS"] = "20"
        self.check_jobs(arrange)

    def test_a_large_sort_outlives_a_restart_of_the_server(self):
        random_bytes = int(os.environ.get("SORT_MB", 1000)) * 742_500
        making = f"openssl rand {random_bytes} | base64 --wrap 99 >records"
        subprocess.run(making, shell=True, cwd=self.folder, check=True)
        self.quern("sort", "records", "-o", "expected")
        self.minio.demand("PUT", f"/{self.bucket}/records", (self.folder / "records").read_bytes())
        self.env["AWS_MAX_ATTEMPTS"] = "20"
        self.spoil("get", self.restart, when=self.is_in_mid_input)
        self.quern("sort", f"{self.s3}/records", "-o", f"{self.s3}/sorted")
        self.assert_same(self.get("sorted"), (self.folder / "expected").read_bytes())
        self.assert_nothing_left()

    def test_jobs_outlive_their_workers(self):
        def kill_worker(request):
            os.kill(next(descendants(self.job.pid)), signal.SIGKILL)

        self.check_jobs(lambda _: self.spoil("get", kill_worker, when=self.is_in_mid_input))

    def test_errors_resets_and_stalls_are_tried_again_without_failing_a_task(self):
        for kind in "head", "list", "get", "begin", "part", "complete":
            self.spoil(kind, lambda _: complaint(503, "SlowDown"))
            self.spoil(kind, lambda _: None)
        self.spoil("list", lambda r: dataclasses.replace(self.minio.send(r), cut_at=50))
        self.spoil("get", self.cut(), times=12, when=self.is_in_mid_input)
        self.spoil("get", self.cut(stalls=True), when=self.is_in_mid_input)
        options = "--split-size=200K", "--attempts=1", "--task-timeout=10"
        self.quern("sort", self.source, "-o", f"{self.s3}/out", *options)
        self.assert_same(self.get("out"), self.quern("sort", "in"))

    def test_tries_run_out(self):
        self.proxy.meddle = lambda _: complaint(500, "InternalError")
        self.env["AWS_MAX_ATTEMPTS"] = "4"
        self.assert_fails("tried 4 times: As the test wants", "sort", f"{self.s3}/")
        self.assertEqual(len(self.proxy.requests), 4)

    def test_an_endpoint_that_never_answers_is_given_up_early(self):
        self.proxy.meddle = lambda _: None
        self.assert_fails("tried 3 times", "sort", self.source)

    def test_ctrl_c_ends_any_wait(self):
        def be_silent(request):
            self.proxy.closing.wait()

        def be_busy(request):
            return complaint(503, "SlowDown")

        def hold_up(kind, how, request):
            return how(request) if request.kind == kind else self.minio.send(request)

        # With so many tries, a wait that ignored it would outlast the case's patience.
        self.env["AWS_MAX_ATTEMPTS"] = "1000"
        waits = {"head": be_busy, "get": be_silent, "part": be_silent, "complete": be_busy}
        for kind, how in waits.items():
            self.proxy.meddle = functools.partial(hold_up, kind, how)
            self.proxy.requests.clear()
            job = self.start("sort", self.source, "-o", f"{self.s3}/out")
            wait_until(lambda kind=kind: self.proxy.seen(kind))
            job.send_signal(signal.SIGINT)
            self.finish(job, -signal.SIGINT)
            self.assert_nothing_left()


class Trust(Scene):
    def setUp(self):
        super().setUp()
        self.put("in", b"b\na\n")
        self.job = "sort", f"{self.s3}/in"

    def test_a_certificate_must_be_trusted_and_name_the_host(self):
        def serve_as(address):
            certificate, key = self.folder / f"{address}.pem", self.folder / "key.pem"
            making = (
                "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=s3"
            )
            names = "-addext", f"subjectAltName=IP:{address}", "-out", certificate, "-keyout", key
            subprocess.run([*making.split(), *names], check=True, capture_output=True)
            self.use_proxy((certificate, key))
            return certificate

        certificate = serve_as(HOST)
        self.assert_fails("AWS_CA_BUNDLE", *self.job)
        self.assertEqual(self.proxy.requests, [])
        self.env["AWS_CA_BUNDLE"] = certificate
        self.quern(*self.job, "-o", f"{self.s3}/out", "--on=processes")
        self.assertEqual(self.get("out"), b"a\nb\n")
        self.env["AWS_CA_BUNDLE"] = serve_as("127.0.0.2")
        self.assert_fails("subject name", *self.job)
        self.assertEqual(self.proxy.requests, [])

    def test_missing_credentials_fail_before_any_request(self):
        del self.env["AWS_ACCESS_KEY_ID"], self.env["AWS_SECRET_ACCESS_KEY"]
        self.assert_fails("no AWS credentials", *self.job)
        self.assert_fails("no AWS credentials", "sort", "in", "-O", f"{self.s3}/out")
        self.assertEqual(self.proxy.connections, [])

    def test_a_wrong_secret_is_refused_at_once(self):
        self.env["AWS_SECRET_ACCESS_KEY"] += "x"
        self.assert_fails("SignatureDoesNotMatch", *self.job)
        self.assertEqual(len(self.proxy.seen("list")), 1)

    def test_a_wrong_region_is_put_right(self):
        del self.env["AWS_REGION"]
        self.assertEqual(self.quern(*self.job), b"a\nb\n")

    def write_profile(self, key_id, secret, token=""):
        self.env.pop("AWS_ACCESS_KEY_ID", None)
        self.env.pop("AWS_SECRET_ACCESS_KEY", None)
        self.env["AWS_PROFILE"] = "mill"
        (self.folder / ".aws").mkdir(exist_ok=True)
        (self.folder / ".aws/credentials").write_text(
            f"[mill]\naws_access_key_id = {key_id}\naws_secret_access_key = {secret}\n"
            f"aws_session_token = {token}\n"
        )

    def test_credentials_that_expire_are_read_again(self):
        def expire(request):
            self.write_profile(KEY_ID, SECRET)
            return complaint(400, "ExpiredToken")

        self.write_profile(*self.minio.temporary_credentials())
        self.spoil("part", expire)
        self.quern(*self.job, "-o", f"{self.s3}/out")
        self.assertEqual(self.get("out"), b"a\nb\n")

    def test_credentials_reach_no_file_message_or_command_line(self):
        def look_around(request):
            for pid in job.pid, *descendants(job.pid):
                shown.append(Path(f"/proc/{pid}/cmdline").read_bytes())
            shown.extend(
                path.read_bytes() for path in self.folder.glob("work/**/*") if path.is_file()
            )
            return complaint(403, "AccessDenied")

        shown, secrets = [], self.minio.temporary_credentials()
        names = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"
        self.env.update(zip(names, secrets, strict=True))
        self.spoil("complete", look_around)
        job = self.start(
            *self.job, "-o", f"{self.s3}/out", "--on=processes", "--work=work", "--stats=stats"
        )
        self.finish(job, 1)
        shown += [self.message.encode(), (self.folder / "stats").read_bytes()]
        self.assertGreater(len(shown), 6)
        for secret in secrets:
            self.assertNotIn(secret.encode(), b"".join(shown))
