import bz2
import gzip
import json
import lzma

from scene import Scene, text
from servers import Answer


class Inputs(Scene):
    def test_a_prefix_is_read_as_its_folder_is(self):
        names = [
            "a/x",
            "a.txt",
            "a-b/y",
            "b c",
            "b+c",
            "b%20c",
            "100%",
            "ü/日本",
            "q?x=1&y#z",
            "t\tab",
        ]
        names += ["<&>'\"", "a..b", ".hidden", "_logs/1", "_logs/2", "a/_SUCCESS"]
        for name in names:
            self.put(f"in/{name}", f"{name}\n".encode())
        self.put("in/empty", b"")
        self.put("in/marked/", b"")
        self.put("input", b"a longer name\n")
        local = self.quern("run", "--map=cat", "in", "--stats", "local.json")
        for prefix in "in", "in/":
            found = self.quern("run", "--map", "cat", f"{self.s3}/{prefix}", "--stats", "s3.json")
            self.assertEqual(found, local)
        here, there = (json.loads((self.folder / f"{n}.json").read_text()) for n in ("local", "s3"))
        self.assertEqual(here["engine"]["hidden_files"], 3)
        self.assertEqual(there["engine"]["hidden_files"], 3)
        for name in "b%20c", "q?x=1&y#z", ".hidden":
            self.assertEqual(self.quern("sort", f"{self.s3}/in/{name}"), f"{name}\n".encode())
        self.assertIn(b"a longer name\n", self.quern("sort", self.s3))

    def test_dots_in_a_key_reach_the_server_as_they_are(self):
        # MinIO stores no such key, so the proxy answers for it.
        headers = {"etag": '"1"', "content-length": 5}
        self.proxy.meddle = lambda request: Answer(200, dict(headers), b"dots\n")
        self.assertEqual(self.quern("sort", f"{self.s3}/a/.././/b"), b"dots\n")
        self.assertEqual({r.target for r in self.proxy.requests}, {f"/{self.bucket}/a/.././/b"})

    def test_many_objects_take_several_pages_and_few_connections(self):
        for number in range(1010):
            self.put(f"in/{number} +", b"%d\n" % number if number % 5 == 0 else b"")
        self.assert_same(
            self.quern("sort", f"{self.s3}/in/", "--workers=2"), self.quern("sort", "in")
        )
        self.assertEqual(len(self.proxy.seen("list")), 2)
        self.assertLess(len(self.proxy.connections), 20)

    def test_a_large_object_is_split_and_read_about_once(self):
        self.put("in", text(4_000_000))
        for place in "threads", "processes":
            self.proxy.requests.clear()
            found = self.quern("sort", f"{self.s3}/in", "--split-size=500K", "--on", place)
            self.assert_same(found, self.quern("sort", "in"))
            ranges = {r.headers["range"].removeprefix("bytes=") for r in self.proxy.seen("get")}
            sizes = [int(last) - int(first) for first, last in (r.split("-") for r in ranges)]
            self.assertGreaterEqual(len(sizes), 8)
            self.assertLess(sum(sizes), 4_600_000)

    def test_only_the_needed_parts_of_parquet_are_fetched(self):
        rows = "".join(f"{n % 7},x{pow(3, n, 10**40 + 9)}\n" for n in range(200_000))
        (self.folder / "in.csv").write_text("k,filler\n" + rows)
        self.quern("select", "in.csv", "-o", "made.parquet")
        content = (self.folder / "made.parquet").read_bytes()
        self.put("t/in.parquet", content)
        job = ["group", "--by=k", "--split-size=500K"]
        self.assert_same(self.quern(*job, f"{self.s3}/t/"), self.quern(*job, "in.csv"))
        ranges = [r.headers["range"].removeprefix("bytes=") for r in self.proxy.seen("get")]
        sizes = [int(last) - int(first) for first, last in (r.split("-") for r in ranges)]
        self.assertLess(sum(sizes), len(content) / 8)
        self.put("t/_delta_log/0.json", b"{}")
        self.assert_fails("Delta Lake", *job, f"{self.s3}/t/")

    def test_compressed_objects_and_tables_are_read_as_files_are(self):
        self.put("big.gz", gzip.compress(text(2_000_000), 1))
        self.put("in/a.xz", lzma.compress(text(10_000)))
        self.put("in/b.bz2", bz2.compress(text(20_000)))
        for name in "big.gz", "in":
            self.assert_same(
                self.quern("wordcount", f"{self.s3}/{name}"), self.quern("wordcount", name)
            )
        self.put(
            "t.csv", b"id,note\n" + b"".join(b'%d,"a\nb%d"\n' % (n, n % 7) for n in range(9000))
        )
        job = "wordcount", "--column=note", "--split-size=16K"
        self.assert_same(self.quern(*job, f"{self.s3}/t.csv"), self.quern(*job, "t.csv"))

    def test_what_is_missing_is_named(self):
        self.assert_fails(f"{self.s3}/in: no such object or folder", "sort", f"{self.s3}/in")
        self.assert_fails("NoSuchBucket", "sort", "s3://absent/in")
        self.assert_fails("s3://BUCKET/KEY", "sort", "s3://a@b/in", status=2)
        self.assert_fails("at most 1024 bytes", "sort", f"{self.s3}/{'k' * 1025}")

    def test_an_object_that_changes_fails_the_job(self):
        def replace(request):
            self.put("in", text(600_000).upper())
            return self.minio.send(request)

        def delete(request):
            self.minio.demand("DELETE", f"/{self.bucket}/in")
            return self.minio.send(request)

        def is_later(request):
            return not request.headers["range"].startswith("bytes=0-")

        for change, how in (replace, "replaced"), (delete, "deleted"):
            self.put("in", text(600_000))
            self.spoil("get", change, when=is_later)
            job = "sort", f"{self.s3}/in", "--split-size=200K", "--workers=1", "-o", "out"
            self.assert_fails(f"{self.s3}/in: the object was {how} while the job ran", *job)
            self.assertFalse((self.folder / "out").exists())

    def test_a_server_that_ignores_the_range_is_not_believed(self):
        def send_all(request):
            if request.kind == "get":
                return self.minio.call("GET", f"/{self.bucket}/in")
            return self.minio.send(request)

        self.put("in", text(600_000))
        self.proxy.meddle = send_all
        self.assert_fails("does not send the range", "sort", f"{self.s3}/in", "--split-size=200K")

    def test_a_resume_reads_only_what_is_left_unless_an_object_has_changed(self):
        def reads_b():
            self.proxy.requests.clear()
            self.assert_same(self.quern(*job), self.quern("wordcount", "in"))
            return "in/b" in {request.key for request in self.proxy.seen("get")}

        def fail_at_last_object():
            refusal = Answer(403, {}, b"")
            self.proxy.meddle = lambda r: refusal if r.key == "in/c" else self.minio.send(r)
            self.assert_fails("HTTP 403", *job)
            self.proxy.meddle = self.minio.send

        job = "wordcount", f"{self.s3}/in", "--work=work", "--split-size=12K", "--workers=1"
        for name in "abc":
            self.put(f"in/{name}", text(10_000))
        fail_at_last_object()
        self.assertFalse(reads_b())
        fail_at_last_object()
        self.put("in/b", text(10_000).upper())
        self.assertTrue(reads_b())
