"""quern reads the Parquet files of pyarrow, Polars and DuckDB."""

import datetime as dt
import gzip
import json
import math
import os
import random
import struct
import subprocess
import tarfile
import tempfile
import time
import unittest
import uuid
from decimal import Decimal
from pathlib import Path

import absent
import polars
import pyarrow as pa
import pyarrow.parquet as pq

INF, NAN = math.inf, math.nan


def as_json(value):
    """What `value`, from pyarrow, should be in quern's JSON, read with exact numbers."""
    if isinstance(value, float):
        words = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
        return words.get(repr(value)) or Decimal(repr(value))
    if isinstance(value, dt.datetime):
        text = value.replace(tzinfo=None).isoformat()
        return (text.rstrip("0") if value.microsecond else text) + ("Z" if value.tzinfo else "")
    if isinstance(value, (dt.date, dt.time, uuid.UUID)):
        return str(value)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, dict):
        return {str(name): as_json(item) for name, item in value.items()}
    return [as_json(item) for item in value] if isinstance(value, list) else value


class Scene(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.random = random.Random(1)

    def write(self, table, name="in.parquet", **options):
        path = self.folder / str(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        table = pa.table(table) if isinstance(table, dict) else table
        pq.write_table(table, path, **{"compression": "none", **options})
        return path

    def start(self, *arguments, **options):
        done = subprocess.run(
            [os.environ["QUERN"], *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"XDG_CACHE_HOME": str(self.folder / ".cache")},
            capture_output=True,
            timeout=300,
            **options,
        )
        if absent.was_refused(done):
            self.skipTest("this build lacks a library, and says so")
        return done

    def quern(self, *arguments, **options):
        done = self.start(*arguments, **options)
        self.assertEqual(0, done.returncode, done.stderr)
        return done.stdout.decode()

    def rows(self, *arguments, **options):
        text = self.quern(*arguments, "--to", "jsonl", **options)
        return [json.loads(line, parse_float=Decimal) for line in text.split("\n")[:-1]]

    def counter(self, name, *arguments):
        """The job's output, and one of its counters."""
        output = self.quern(*arguments, "--stats", "stats.json")
        return output, json.loads((self.folder / "stats.json").read_text())["engine"].get(name, 0)

    def refusal(self, *arguments, **options):
        done = self.start(*arguments, **options)
        self.assertEqual(1, done.returncode, done.stderr)
        return done.stderr.decode(errors="replace")

    def duckdb(self, sql):
        subprocess.run(["duckdb", "-c", sql], cwd=self.folder, check=True)

    def assert_read_as_pyarrow_does(self, path, original=None):
        expected = as_json(pq.read_table(original or path).to_pylist(maps_as_pydicts="lossy"))
        rows = self.rows("select", path, "--split-size", "4K")
        self.assertEqual(len(expected), len(rows))
        for want, got in zip(expected, rows, strict=True):
            self.assertEqual(want, got)

    def column(self, make, kind=None, count=700):
        values = [make() if self.random.random() < 0.85 else None for _ in range(count)]
        return pa.array(values, kind)

    def flat_table(self):
        pick, between = self.random.choice, self.random.randint

        def decimals(digits, scale):
            def make():
                most = 10 ** between(0, digits) - 1
                return Decimal(f"{between(-most, most)}e-{scale}")

            kind = pa.decimal128 if digits <= 38 else pa.decimal256
            return self.column(make, kind(digits, scale))

        def moment():
            return dt.datetime(1, 1, 1) + dt.timedelta(microseconds=between(0, 3 * 10**17))

        words = ["", "a", "ab", 'q"\\\n', "été", "a" * 300, "\0\1"]
        return pa.table(
            {
                "flag": self.column(lambda: pick([True, False])),
                "i8": self.column(lambda: between(-128, 127), pa.int8()),
                "i32": self.column(lambda: between(-(2**31), 2**31 - 1), pa.int32()),
                "u32": self.column(lambda: between(0, 2**32 - 1), pa.uint32()),
                "i64": self.column(lambda: pick([-(2**63), 2**63 - 1, between(-9, 9)])),
                "u64": self.column(lambda: between(0, 2**64 - 1), pa.uint64()),
                "real": self.column(lambda: pick([NAN, INF, -INF, 0.1, self.random.gauss(0, 9)])),
                "d9": decimals(9, 2),
                "d18": decimals(18, 18),
                "d38": decimals(38, 5),
                "day": self.column(lambda: moment().date()),
                "clock": self.column(lambda: moment().time()),
                "local": self.column(moment),
                "utc": self.column(moment, pa.timestamp("us", "UTC")),
                "text": self.column(lambda: pick(words) + pick(["", str(between(0, 99))])),
            }
        ), decimals(76, 30)

    def nested_table(self):
        pick = self.random.choice

        def some(make):
            return pick([None, [], [make() for _ in range(self.random.randrange(1, 5))]])

        def item():
            return pick([None, {"shop": pick(["east", 'we"st', None]), "n": some(lambda: 7)}])

        def user():
            return {"id": pick([None, 1, 2]), "home": pick([None, {"city": pick(["x", "y"])}])}

        item_type = pa.struct([("shop", pa.string()), ("n", pa.list_(pa.int64()))])
        return pa.table(
            {
                "id": list(range(700)),
                "user": self.column(user),
                "items": self.column(lambda: some(item), pa.list_(item_type)),
                "grid": self.column(lambda: some(lambda: some(lambda: pick([1.5, None])))),
                "tags": self.column(
                    lambda: {pick("abc"): pick([1, None]) for _ in range(pick([0, 3]))},
                    pa.map_(pa.string(), pa.int32()),
                ),
            }
        )


class Values(Scene):
    def test_every_type_in_both_versions_of_pages(self):
        table, wide = self.flat_table()
        table = table.append_column("d76", wide)
        ids = self.column(lambda: self.random.randbytes(16), pa.binary(16))
        table = table.append_column("uuid", ids.cast(pa.uuid()))
        for options in (
            {"write_page_checksum": True, "store_decimal_as_integer": True},
            {"data_page_version": "2.0", "use_dictionary": False},
            {"dictionary_pagesize_limit": 200, "write_batch_size": 50, "data_page_size": 300},
        ):
            with self.subTest(options):
                self.assert_read_as_pyarrow_does(self.write(table, row_group_size=300, **options))

    def test_every_encoding(self):
        table, _ = self.flat_table()
        for encodings in (
            dict.fromkeys(["i8", "i32", "u32", "i64", "u64"], "DELTA_BINARY_PACKED")
            | {"text": "DELTA_LENGTH_BYTE_ARRAY", "flag": "RLE"},
            dict.fromkeys(["i32", "i64", "real", "d38"], "BYTE_STREAM_SPLIT")
            | {"text": "DELTA_BYTE_ARRAY", "d18": "DELTA_BYTE_ARRAY"},
        ):
            path = self.write(table, use_dictionary=False, column_encoding=encodings)
            self.assert_read_as_pyarrow_does(path)

    def test_every_codec(self):
        table = {"n": list(range(3000)), "nothing": pa.nulls(3000, pa.string())}
        for version, codec in enumerate(["snappy", "gzip", "brotli", "lz4", "zstd"] * 2):
            with self.subTest(codec):
                path = self.write(
                    table, compression=codec, data_page_version=f"{version % 2 + 1}.0"
                )
                self.assert_read_as_pyarrow_does(path)

    def test_a_double_is_its_shortest_text(self):
        numbers = [struct.unpack("d", self.random.randbytes(8))[0] for _ in range(3000)]
        numbers += [
            self.random.random() * 10.0 ** self.random.randint(-13, 18) for _ in range(20000)
        ]
        numbers += [round(self.random.uniform(-99, 99), i % 9) for i in range(5000)]
        numbers += [2.0**exponent for exponent in range(-1074, 1024)] + [1e23, 5e-324]
        self.assert_read_as_pyarrow_does(self.write({"x": numbers}))

    def test_a_float_is_its_own_shortest_text(self):
        numbers = [self.random.random() * 10.0 ** self.random.randint(-30, 12) for _ in range(9000)]
        floats = pa.array(numbers + [2.0**e for e in range(-149, 128)], pa.float32())
        rows = self.rows("select", self.write({"x": floats}))
        expected = [Decimal(text) for text in floats.cast(pa.string()).to_pylist()]
        self.assertEqual(expected, [row["x"] for row in rows])

    def test_the_spelling_of_floats_and_times(self):
        table = {
            "x": [100.0, -0.0, 1e15, 0.0001, 1e-5],
            "half": pa.array([0.1, 65504, 2**-24, -INF, NAN]).cast(pa.float16()),
            "ns": pa.array([-1, 0, 1, 10**9, 1500], pa.timestamp("ns")),
            "day": pa.array([2932897, -719529, 0, -1, None], pa.date32()),
        }
        expected = (
            "x,half,ns,day\n"
            "100,0.0999755859375,1969-12-31T23:59:59.999999999,+10000-01-01\n"
            "-0,65504,1970-01-01T00:00:00,-0001-12-31\n"
            "1e+15,5.960464477539063e-08,1970-01-01T00:00:00.000000001,1970-01-01\n"
            "0.0001,-Infinity,1970-01-01T00:00:01,1969-12-31\n"
            "1e-05,NaN,1970-01-01T00:00:00.0000015,\n"
        )
        for int96 in (False, True):
            path = self.write(table, use_deprecated_int96_timestamps=int96)
            self.assertEqual(expected, self.quern("select", path))

    def test_files_of_polars_and_duckdb(self):
        self.write(self.flat_table()[0], "flat.parquet")
        self.write(self.nested_table(), "nested.parquet")
        for name in ("flat", "nested"):
            frame = polars.read_parquet(self.folder / f"{name}.parquet").drop("tags", strict=False)
            frame.write_parquet(self.folder / "polars.parquet", compression="uncompressed")
            self.duckdb(
                "".join(
                    f"COPY (FROM '{name}.parquet') TO '{version}.parquet' "
                    f"(PARQUET_VERSION {version}, COMPRESSION uncompressed);"
                    for version in ("v1", "v2")
                )
            )
            self.assert_read_as_pyarrow_does(self.folder / "polars.parquet")
            # pyarrow cannot read all that DuckDB writes in version 2.
            for version in ("v1.parquet", "v2.parquet"):
                self.assert_read_as_pyarrow_does(version, self.folder / f"{name}.parquet")

    def test_intervals_json_and_variants(self):
        documents = [{"a": 1, "b": [True, None, "x" * 70], "c": {"d": -2.5}}, {"a": "s"}, [1], 7]
        values = ", ".join(f"('{json.dumps(document, indent=1)}')" for document in documents)
        self.duckdb(
            "COPY (SELECT INTERVAL '14 months 2 days 3.25 seconds' span, t::JSON j, "
            f"t::JSON::VARIANT v FROM (VALUES {values}) d(t)) TO 'in.parquet' "
            "(COMPRESSION uncompressed)"
        )
        expected = [{"span": "P14M2DT3.25S", "j": d, "v": d} for d in as_json(documents)]
        self.assertEqual(expected, self.rows("select", "in.parquet"))
        text = self.quern("select", "in.parquet", "--columns", "j.c.d,v.a", "--limit", 2)
        self.assertEqual("j.c.d,v.a\n-2.5,1\n,s\n", text)


class Nesting(Scene):
    def test_lists_maps_and_structs_across_pages(self):
        for options in (
            {},
            {"data_page_version": "2.0", "data_page_size": 64, "write_batch_size": 9},
        ):
            self.assert_read_as_pyarrow_does(self.write(self.nested_table(), **options))

    def test_paths_and_explode_are_as_in_json(self):
        self.write(self.nested_table(), row_group_size=200)
        (self.folder / "in.jsonl").write_text(self.quern("select", "in.parquet", "--to", "jsonl"))
        for job in (
            "select --columns USER.home.city,items.0.shop,items.1,tags.a,grid.0.0 --to jsonl",
            "select --columns user,user.home,id --where user.id=2 --to csv",
            "select --drop user.home.city,grid --to jsonl",
            "select --explode items --to jsonl",
            "select --explode items --where items.shop=east --columns id,items.n.0,items --to csv",
            "select --explode items.0.n --columns id,items.0.n --to csv",
            "select --explode user.id --columns id --to csv",
            "group --explode grid --count --to csv",
            "group --explode items --by items.shop --sum id --where items.shop~t --to csv",
            "sort --by user.home.city,id:num:desc --to jsonl",
        ):
            with self.subTest(job):
                self.assertEqual(
                    self.quern(*job.split(), "in.jsonl"),
                    self.quern(*job.split(), "in.parquet", "--split-size", "1K"),
                )

    def test_explode_makes_columns_of_the_items_members(self):
        path = self.write({"day": [1, 2], "sales": [[{"shop": "a", "n": 2}, None], []]})
        text = self.quern("select", path, "--explode", "sales")
        self.assertEqual("day,sales.shop,sales.n\n1,a,2\n1,,\n", text)

    def test_a_mistyped_path_is_an_error(self):
        path = self.write(self.nested_table())
        self.assertIn("no column 'user.nmae'", self.refusal("group", "--by", "user.nmae", path))
        self.assertIn("no column 'itmes'", self.refusal("select", "--explode", "itmes", path))


class Jobs(Scene):
    def sales(self, count=6000):
        pick, between = self.random.choice, self.random.randint
        return {
            "shop": self.column(lambda: pick(["east", "west", "", "\1"]), count=count),
            "till": self.column(lambda: between(-3, 40), count=count),
            "at": self.column(lambda: between(0, 10**7), pa.timestamp("s"), count),
            "price": self.column(
                lambda: round(self.random.uniform(-9, 99), between(0, 4)), count=count
            ),
            "odd": self.column(lambda: self.random.random() ** 9, count=count),
            "huge": self.column(lambda: between(2**61, 2**63 + 2**57), pa.uint64(), count),
            "cost": self.column(lambda: Decimal(between(-999, 999)) / 100, count=count),
            "small": self.column(lambda: between(0, 99) / 10, pa.float32(), count),
        }

    def test_batches_change_nothing_but_the_speed(self):
        """--null makes every row go to `map`, as text."""
        self.write(self.sales(), row_group_size=2500, dictionary_pagesize_limit=9000)
        for job in (
            "group --by shop --count --sum price --sum huge --mean cost --mean small",
            "group --by shop,till --min price --max cost --sum odd",
            "group --sum price --sum till",
            "group --by price --count",
            "group --by at:month,shop --median price --stddev till",
            "group --by shop --distinct till --distinct price --sum cost",
            "group --by till --sum price --where price>=10.25 --where shop!=east --where cost!=0",
            "select --where at>=1970-02-03T04:05 --where till<2.5 --where huge>1 --where shop~t",
            "select --where till=\\N --where small<=0.3 --sample 5",
        ):
            with self.subTest(job):
                arguments = [*job.split(), "in.parquet", "--to", "jsonl"]
                expected = self.quern(*arguments, "--null", "unused", "--workers", 1)
                self.assertEqual(expected, self.quern(*arguments, "--split-size", "20K"))

    def test_sums_are_exact_and_nulls_are_a_group(self):
        sales, expected = self.sales(), {}
        for shop, price in zip(sales["shop"].to_pylist(), sales["price"].to_pylist(), strict=True):
            expected[shop] = expected.get(shop, 0) + Decimal(repr(price or 0))
        rows = self.rows("group", "--by", "shop", "--sum", "price", self.write(sales))
        self.assertEqual(expected, {row["shop"]: row["sum_price"] for row in rows})

    def test_the_other_jobs(self):
        self.write({"id": [10, 9, 9], "text": ["b a", None, "a"]})
        (self.folder / "names.csv").write_text("id,name\n9,nine\n")
        for job, expected in {
            "sort --by id:num": "id,text\n9,\n9,a\n10,b a\n",
            "uniq --by id": "id,text\n10,b a\n9,\n",
            "grep b": "id,text\n10,b a\n",
            "wordcount --column text": "a,2\nb,1\n",
            "join --by id names.csv": "id,name,text\n9,nine,\n9,nine,a\n",
            "select --let twice=id*2 --limit 1": "id,text,twice\n10,b a,20\n",
            "run --map cat": "10\tb a\n9\t\n9\ta\n",
        }.items():
            with self.subTest(job):
                self.assertTrue(self.quern(*job.split(), "in.parquet").endswith(expected))
        self.assertRegex(self.quern("describe", "in.parquet"), "in.parquet: parquet\n3 rows")
        steps = "group in.parquet --by id --count then sort --by count --on processes"
        self.assertEqual("id,count\n10,1\n9,2\n", self.quern(*steps.split()))

    def test_a_join_quotes_what_needs_it(self):
        texts = ["a", "", " ", None, "a,b", 'q"', "x" * 32, "y" * 20 + "\n", "z" * 40]
        self.write({"k": range(len(texts)), "text": texts})
        self.assertEqual(
            self.quern("select", "in.parquet", "--columns", "k,text,text_2=text"),
            self.quern("join", "in.parquet", "in.parquet", "--by", "k"),
        )

    def test_an_error_names_the_row(self):
        path = self.write({"x": [1.0] * 2500 + [NAN]}, row_group_size=100)
        message = self.refusal("group", "--sum", "x", path, "--split-size", "1K")
        self.assertIn("in.parquet:2501: field x: 'NaN'", message)

    def test_a_file_is_known_by_its_content_wherever_it_is(self):
        data = self.write({"n": [1, 2]}, "table/000000_0").read_bytes()
        self.assertEqual("n\n1\n2\n", self.quern("select", "table"))
        self.assertEqual("n\n1\n2\n", self.quern("select", "--format", "parquet", input=data))
        with open(self.folder / "table/000000_0", "rb") as file:
            self.assertEqual("n\n1\n2\n", self.quern("select", stdin=file))
        (self.folder / "in.parquet.gz").write_bytes(gzip.compress(data))
        self.assertEqual("n\n1\n2\n", self.quern("select", "in.parquet.gz"))
        with tarfile.open(self.folder / "in.tar", "w") as archive:
            archive.add(self.folder / "table", "table")
        self.assertEqual("n\n1\n2\n", self.quern("select", "in.tar", "--on", "processes"))

    def test_files_may_differ_in_the_order_and_types_of_columns(self):
        self.write({"k": ["x"], "n": [1]}, "table/year=1/a.parquet")
        self.write({"n": [0.5], "k": ["x"]}, "table/year=2/a.parquet")
        self.write(
            {"n": pa.array([], pa.int8()), "k": pa.array([], pa.string())}, "table/b.parquet"
        )
        self.assertEqual("k,sum_n\nx,1.5\n", self.quern(*"group --by k --sum n table".split()))
        text = self.quern(*"group --by year,k --sum n table".split())
        self.assertEqual("year,k,sum_n\n1,x,1\n2,x,0.5\n", text)

    def test_the_cache_sees_a_changed_page(self):
        for n in (5, 6):
            self.write({"n": [0, 9] * 999 + [n]}, n, row_group_size=500, use_dictionary=False)
        time.sleep(4)  # until then, quern does not trust the files' times
        job = "group --sum n --cache cache --split-size 4K".split()
        self.assertEqual(("sum_n\n8996\n", 0), self.counter("cache_reused_tasks", *job, 5))
        self.assertEqual(("sum_n\n8997\n", 3), self.counter("cache_reused_tasks", *job, 6))

    def test_a_row_group_may_be_larger_than_the_memory(self):
        path = self.write({"text": pa.repeat("x" * 1000, 60000)}, use_dictionary=False)
        rows = self.rows("group", "--by", "text", path, "--memory", "32M")
        self.assertEqual([60000], [row["count"] for row in rows])


class Skipping(Scene):
    def test_other_columns_are_not_read(self):
        path = self.write({"a": [1, 2], "s": [{"b": [1], "c": [2]}] * 2})
        data = bytearray(path.read_bytes())
        start = pq.read_metadata(path).row_group(0).column(2).dictionary_page_offset
        data[start : start + 20] = b"\xff" * 20
        path.write_bytes(data)
        self.assertEqual("a,s.b.0\n1,1\n2,1\n", self.quern("select", "--columns", "a,s.b.0", path))
        self.assertIn("damaged", self.refusal("select", path))

    def test_bounds_skip_row_groups_and_lose_no_row(self):
        table = {
            "n": [1, 2, 3, None, None, None, 7, 7],
            "u": pa.array([1, 2**31, 5, 6, 2**32 - 2, 2**32 - 1, 0, 1], pa.uint32()),
            "x": [1.0, NAN, NAN, NAN, 1.0, 1.0, -0.0, INF],
            "d": [Decimal(n) / 10 for n in (-200, 1, 2, 3, -9, -8, 128, 129)],
            "s": ["a", "é", "b", "c", "d", "d", "z" * 5000, "z" * 5001],
            "t": [dt.datetime(2024, month, 1, 12) for month in range(1, 9)],
        }
        self.write(table, row_group_size=2)
        self.write(table, "plain.parquet", write_statistics=False)
        for test, skipped in {
            "n>3": 3,
            "n=3": 3,
            "n!=7": 1,
            "n=\\N": 2,
            "u>2147483647": 2,
            "x!=1": 0,
            "x>1": 2,
            "x=0": 2,
            "d<-0.8": 2,
            "s>z": 2,
            "s=c": 1,
            "t=2024-03": 3,
            "t>=2024-06-01T12:00": 2,
        }.items():
            with self.subTest(test):
                expected = self.quern("select", "--where", test, "plain.parquet")
                found = self.counter("skipped_row_groups", "select", "--where", test, "in.parquet")
                self.assertEqual((expected, skipped), found)

    def test_an_outer_join_still_sees_rows_that_fail(self):
        self.write({"k": [1], "a": [1]}, "left.parquet")
        self.write({"k": [1], "b": [5]}, "right.parquet")
        job = "join left.parquet right.parquet --by k --left --where b!=5"
        self.assertEqual("k,a,b\n", self.quern(*job.split()))


class Refusals(Scene):
    def test_damaged_and_encrypted_files(self):
        path = self.write({"n": list(range(999))}, write_page_checksum=True)
        data = path.read_bytes()
        for message, content in {
            "cut short": data[:-9],
            "checksum": data[:500] + b"?" + data[501:],
            "larger than the file": data[:-8] + b"\xff\xff\xff\x7fPAR1",
            "encrypted": b"PARE" + data[4:-4] + b"PARE",
            "not a Parquet file": b"version https://git-lfs.github.com/spec/v1\n",
        }.items():
            path.write_bytes(content)
            self.assertRegex(self.refusal("select", path), f"in.parquet: .*{message}")

    def test_a_count_does_not_trust_the_footer(self):
        path = self.write({"n": [True] * 999})
        data = path.read_bytes()
        footer = len(data) - 8 - struct.unpack("<I", data[-8:-4])[0]
        path.write_bytes(data[:footer] + data[footer:].replace(b"\x16\xce\x0f", b"\x16\xce\x7f"))
        self.assertIn("damaged", self.refusal("group", "--count", path))

    def test_an_empty_file_of_hive_has_no_rows(self):
        self.write({"n": [1]}, "t/000001_0")
        (self.folder / "t/000000_0").touch()
        self.assertEqual("n\n1\n", self.quern("select", "t"))
        self.assertEqual("n,count\n1,1\n", self.quern("group", "t", "--by", "n"))

    def test_a_later_step_refuses_to_explode(self):
        path = self.write({"n": [[1, 2]]})
        for step in ["select"], ["group", "--by", "n"], ["join", "--by", "n", path]:
            self.assertIn("earlier step", self.refusal("sort", path, "then", *step, "--explode=n"))

    def test_tables_with_deleted_rows(self):
        for kind, mark in {
            "Delta": "_delta_log/0.json",
            "Hudi": ".hoodie/hoodie.properties",
            "Iceberg": "metadata/v1.metadata.json",
        }.items():
            path = self.write({"n": [1]}, f"{kind}/data/a.parquet")
            (self.folder / kind / mark).parent.mkdir()
            (self.folder / kind / mark).write_text("{}")
            for folder in (".", kind, f"{kind}/data"):
                self.assertIn("rows that were deleted", self.refusal("group", "--count", folder))
            self.assertEqual("n\n1\n", self.quern("select", path))
            second = self.write({"n": [2]}, f"{kind}/data/b.parquet")
            self.assertIn("rows that were deleted", self.refusal("select", path, second))
        self.folder = path.parent
        self.assertIn("rows that were deleted", self.refusal("select", path.name, second.name))
