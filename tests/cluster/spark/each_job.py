"""Each kind of job in an application of its own. cases.py joins them, to save Spark's starts."""

from application import SOURCE, Application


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
