import gzip

from scene import Scene, text

JOB = "-mapper", "cut -c 1-3", "-reducer", "uniq -c", "-numReduceTasks", "3"
RECURSIVE = "-Dmapreduce.input.fileinputformat.input.dir.recursive=true"


class Streaming(Scene):
    def setUp(self):
        super().setUp()
        self.put("in/2023/large", text(300_000))
        self.put("in/2024/a (1).gz", gzip.compress(text(5000)))
        self.put("in/2024/empty", b"")
        self.put("in/2024/_SUCCESS", b"not read\n")
        self.put("in/2025/small", text(700))

    def assert_as_local(self, name, pattern, *settings):
        job = "streaming", "-Dquern.split-size=64K", *settings, *JOB
        self.quern(*job, "-input", pattern, "-output", name)
        there = f"s3a://{self.bucket}"
        self.quern(*job, "-input", f"{there}/{pattern}", "-output", f"{there}/{name}")
        parts = [
            {key: content for key, content in found.items() if not key.startswith(".")}
            for found in (self.objects(f"{name}/"), self.files(name))
        ]
        self.assert_same(*parts)

    def test_inputs_are_found_and_parts_written_as_in_folders(self):
        self.assert_as_local("all", "in", RECURSIVE)
        self.assert_as_local("folder", "in/2024/")
        self.assert_as_local("object", "in/2024/a (1).gz", "-Dmapred.output.compress=true")
        self.assert_as_local("some", "in/20{23,2[4]}", "-Dquern.launcher=nice", "-Dquern.nodes=2")
        self.assert_as_local("deep", "in/*/?ma*")
        self.assert_nothing_left()

    def test_a_mapper_is_told_its_object(self):
        small = f"{self.s3}/in/2025/small"
        mapper = "printenv mapreduce_map_input_file"
        self.quern("streaming", "-input", small, "-output", "out", "-mapper", mapper)
        self.assertEqual(self.files("out")["part-00000"], f"{small}\t\n".encode())

    def test_bad_paths_have_hadoops_status(self):
        for cause, source, output in (
            ("Not a file", "in", "out"),
            ("no such", "none", "out"),
            ("does not exist", "in/19*", "out"),
            ("already exists", "in/2023", "in/2024"),
        ):
            paths = "-input", f"{self.s3}/{source}", "-output", f"{self.s3}/{output}"
            self.assert_fails(cause, "streaming", *paths, *JOB, status=5)

    def test_hadoops_own_settings_are_refused_unseen(self):
        paths = "-input", f"{self.s3}/in/2023", "-output", "out"
        self.assert_fails(
            "fs.s3a.secret.key", "streaming", "-Dfs.s3a.secret.key=hush", *paths, *JOB
        )
        self.assertNotIn("hush", self.message)
