"""Each kind of job in an application of its own. cases.py joins them, to save Spark's starts."""

from application import SOURCE, TWO_EXECUTORS, Application


class EachJob(Application):
    def test_top_words(self):
        self.assert_local_bytes_despite_a_kill("wordcount", "--top=100", self.write_text())

    def test_sort(self):
        self.assert_local_bytes_despite_a_kill("sort", self.write_text())

    def test_join(self):
        self.assert_local_bytes_despite_a_kill("join", "--by=person", *self.write_tables())

    def test_c_job(self):
        self.copy_home(SOURCE / "examples/wordcount.c")
        self.assert_local_bytes_despite_a_kill("run", "wordcount.c", self.write_text())

    def test_a_map_that_differs_each_time_still_counts_each_record_once(self):
        """A range's share of two different attempts would lose some lines and double others."""
        mapper = "awk -v seed=$$ 'BEGIN { srand(seed) } { print rand() rand() \"\\t\" $0 }'"
        lines = [b"%d" % number for number in range(1_000_000)]
        (self.shared / "numbers").write_bytes(b"\n".join(lines))
        job = "run", f"--map={mapper}", "--reduce=cut -f2", self.shared / "numbers", "-o", "out"
        process = self.start(*job, "--stats=stats.json", *self.on_spark(TWO_EXECUTORS))
        self.kill_an_executor(process)
        self.output_of(process)
        self.assertTrue(sorted((self.home / "out").read_bytes().split()) == sorted(lines))
        self.assertIn("is missing", (self.home / "stats.json").read_text())
