"""Jobs with `--on spark`. Each start of Spark takes seconds, so a case tries several things."""

import json
import signal
import subprocess
import sys
import tarfile
import time
from unittest import mock

from application import (
    HERE,
    PATIENCE_SECONDS,
    QUERN,
    SOURCE,
    Application,
    command_line,
    descendants,
    dictionary,
)
from servers import HOST, KEY_ID, REGION, SECRET, Minio, wait_until


class Results(Application):
    def test_a_pipeline_outlives_an_executor_and_counts_once(self):
        self.copy_home(SOURCE / "examples/wordcount.c")
        self.settings |= {
            "spark.speculation": "true",
            "spark.speculation.quantile": "0.1",
            "spark.speculation.multiplier": "1",
        }
        job = ["join", "--by=person", *self.write_tables(), "then", "sort", "--by=note"]
        job += ["then", "run", "wordcount.c", "then", "wordcount", "--top=100"]
        self.output_of(self.start(*job, "--stats=local.json"))
        self.assert_local_bytes_despite_a_kill(*job, "--stats=spark.json", "--report=report.html")
        local, spark = (
            json.loads((self.home / x).read_text()) for x in ("local.json", "spark.json")
        )
        for here, there in zip(local["steps"], spark["steps"], strict=True):
            for name in "rows_in", "rows_out":
                self.assertEqual(there[name], here[name])

    def test_a_python_loop_outlives_an_executor(self):
        self.copy_home(HERE / "loop.py", HERE / "loop_words.py")
        (self.shared / "text").write_bytes(dictionary()[:8_000_000])
        output = self.assert_local_bytes_despite_a_kill("run", "loop.py", self.shared / "text")
        self.assertIn(b"KeyError('odd')", output)

    def test_scripts_side_files_archives_and_stdin_travel(self):
        script = self.home / "mark.sh"
        script.write_text('#!/bin/sh\nexec awk -v mark="$(cat "$MARK")" \'{ print $0 mark }\'\n')
        script.chmod(0o755)
        (self.home / "mark").write_text("!")
        text = self.write_text()
        with tarfile.open(self.home / "text.tar", "w") as tar:
            tar.add(text, "text")
        job = ["run", "--map=./mark.sh", f"--reduce={script}", f"--side-file=MARK={self.home}/mark"]
        job += ["text.tar", "-"]
        outputs = []
        for place in [], self.on_spark():
            with subprocess.Popen(["cat", text], stdout=subprocess.PIPE) as cat:
                outputs.append(self.output_of(self.start(*job, *place, stdin=cat.stdout)))
        self.assertTrue(outputs[0] == outputs[1], "the results differ")

    def test_a_bucket_is_sorted_and_its_keys_are_not_shown(self):
        minio = Minio()
        self.addCleanup(minio.close)
        minio.demand("PUT", "/data")
        minio.demand("PUT", "/data/text", dictionary())
        (self.home / ".aws").mkdir()
        (self.home / ".aws/config").write_text(
            f"[default]\nregion = {REGION}\nendpoint_url = http://{HOST}:{minio.port}\n"
            f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"
        )
        process = self.start("sort", "s3://data/text", "-o", "s3://data/sorted", *self.on_spark())
        shown = set()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            shown.update(map(command_line, descendants(process.pid)))
            shown.update(self.logs())
            time.sleep(0.1)
        self.output_of(process)
        expected = self.output_of(self.start("sort", "s3://data/text"))
        self.assertTrue(minio.call("GET", "/data/sorted").body == expected, "the results differ")
        self.assertTrue(any(b"Finished task" in text for text in shown), "Spark's log was not seen")
        for text in *shown, self.event_log().encode():
            self.assertNotIn(SECRET.encode(), text)

    def logs(self):
        try:
            return [log.read_bytes() for log in self.scratch.glob("**/spark-*/log")]
        except OSError:  # the job is over
            return []


class Parquet(Application):
    def test_spark_and_quern_read_each_others_files(self):
        submit = ["spark-submit", "--master=local[1]", "--conf=spark.ui.enabled=false"]
        done = subprocess.run(
            [*submit, HERE / "parquet_peer.py", QUERN, self.shared],
            cwd=self.home,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr[-2000:])


class Failures(Application):
    def test_a_bad_record_fails_as_it_does_here(self):
        table = self.shared / "table.csv"
        table.write_text("a,b\n" + "x,1\n" * 900_000 + "x,many\n" + "x,1\n" * 900_000)
        job = "group", "--by=a", "--sum=b", table
        expected = self.error_of(self.start(*job))
        self.assertEqual(self.error_of(self.start(*job, *self.on_spark())), expected)
        self.assertEqual(self.event_log().count('"SparkListenerJobStart"'), 2)  # the check, the map

    def test_an_interrupt_ends_the_application(self):
        (self.shared / "text").write_text("a\n")
        process = self.start("run", "--map=sleep 999", self.shared / "text", *self.on_spark())
        self.await_job(process, "map")
        wait_until(lambda: b"sleep\x00999\0" in map(command_line, descendants(process.pid)))
        started = descendants(process.pid)
        process.send_signal(signal.SIGINT)
        self.error_of(process)
        self.assertIn("SparkListenerApplicationEnd", self.event_log())
        wait_until(lambda: not any(map(command_line, started)))
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_another_cpu_is_refused(self):
        other = self.shared / "python"
        other.write_text('#!/bin/sh\nexec setarch linux32 python3 "$@"\n')
        other.chmod(0o755)
        self.settings["spark.pyspark.python"] = other
        error = self.error_of(self.start("wordcount", other, *self.on_spark()))
        self.assertRegex(error, r"^quern: Spark's executor on \S+: its CPU is \w+, and this quern")

    def test_sparks_own_complaint_is_shown(self):
        error = self.error_of(self.start("wordcount", "--on=spark", "--spark=--master=nowhere"))
        self.assertIn("Master must either be yarn or start with", error)


class WithoutSpark(Application):
    def test_options_that_cannot_work_are_refused(self):
        for options, message in {
            "--spark=--master=yarn": "--spark needs --on spark",
            "--on=spark --spark=yarn": "as in --spark=--master=yarn",
            "--on=spark --spark=--deploy-mode=cluster": "the deploy mode is client",
        }.items():
            self.assertIn(message, self.error_of(self.start("sort", *options.split())))

    def test_a_missing_spark_submit_is_named(self):
        self.env = {"PATH": self.home}
        self.assertIn("needs spark-submit", self.error_of(self.start("sort", "--on=spark")))

    def test_an_older_c_library_is_refused(self):
        with mock.patch.object(sys, "path", [str(SOURCE / "src/worker/spark"), *sys.path]):
            import quern_shipment
        shipment = quern_shipment.pack(str(self.home / "tar"), "/", [str(QUERN)], [])
        quern_shipment.check_machine(shipment)
        with (
            mock.patch("os.confstr", return_value="glibc 2.17"),
            self.assertRaisesRegex(quern_shipment.Refusal, r"is glibc 2.17, .* needs glibc 2.\d\d"),
        ):
            quern_shipment.check_machine(shipment)

    def test_another_python_is_refused(self):
        python = QUERN.parent / "python/bin/python"
        script = "import os, quern._spark as s; os.execvp('sh', [*s.interpreter()[:-1], '3.2'])"
        said = subprocess.run([python, "-c", script], capture_output=True, text=True).stderr
        self.assertRegex(said, r"needs Python 3.2, which is not on its PATH; it has 3.\d+")
