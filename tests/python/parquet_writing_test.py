"""Writing Parquet. pyarrow, DuckDB and Polars read what quern writes."""

import datetime as dt
import json
import math
import os
import random
import sqlite3
import struct
import subprocess
import tempfile
import unittest
import uuid
from decimal import Decimal
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

QUERN = os.environ["QUERN"]


def write_table(table, path, **options):
    """Without compression, which a build may lack."""
    pq.write_table(table, path, compression="none", **options)


def typed_table():
    """Each type with its extremes, and a null."""
    day, moment = dt.date(2024, 2, 29), dt.datetime(1969, 12, 31, 23, 59, 59, 250000)
    point = pa.struct([("x", pa.float32()), pa.field("tags", pa.list_(pa.string()), False)])
    columns = {
        "id": (pa.int32(), [3, 1, 2]),
        "bool": (pa.bool_(), [True, False]),
        "i8": (pa.int8(), [-128, 127]),
        "u16": (pa.uint16(), [0, 65535]),
        "u32": (pa.uint32(), [1, 2**32 - 1]),
        "i64": (pa.int64(), [-(2**63), 2**63 - 1]),
        "u64": (pa.uint64(), [1, 2**64 - 1]),
        "f32": (pa.float32(), [7.038531e-26, -math.inf]),
        "f64": (pa.float64(), [5e-324, -1.7976931348623157e308]),
        "small": (pa.decimal128(5, 2), [Decimal("-999.99"), Decimal("0.10")]),
        "wide": (pa.decimal128(38, 3), [Decimal("-" + "9" * 35 + ".999"), Decimal("1.000")]),
        "text": (pa.string(), ["", 'é"\n' + "long " * 30]),
        "digits": (pa.string(), ["007", "12"]),
        "blob": (pa.binary(), [b"\xff\0", b""]),
        "fixed": (pa.binary(2), [b"\xff\0", b"ab"]),
        "date": (pa.date32(), [day, dt.date(1, 1, 1)]),
        "time": (pa.time64("us"), [dt.time(0), dt.time(23, 59, 59, 999999)]),
        "local": (pa.timestamp("ms"), [moment, dt.datetime(9999, 12, 31)]),
        "utc": (pa.timestamp("ns", "UTC"), [-(2**63) + 1, 2**63 - 1]),
        "list": (pa.list_(pa.list_(pa.int16())), [[[1, None], [], None], []]),
        "points": (pa.list_(point), [[{"x": 0.1, "tags": ["a\\", None]}, None], [None]]),
        "map": (pa.map_(pa.int32(), pa.date32()), [[(2, day), (1, None)], []]),
        "blobs": (pa.struct([("b", pa.binary())]), [{"b": b'\xff"\0'}, {"b": None}]),
    }
    return pa.table({k: pa.array([*v, None][:3], kind) for k, (kind, v) in columns.items()})


class ParquetWriting(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)

    def quern(self, command, status=0):
        done = subprocess.run([QUERN, *command.split()], capture_output=True, timeout=300)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr.decode(errors="replace") if status else done.stdout

    def written(self, command):
        self.quern(command + " -o out.parquet")
        return pq.read_table("out.parquet")

    def duckdb(self, query):
        done = subprocess.run(
            ["duckdb", "-jsonlines", "-c", query], capture_output=True, check=True
        )
        return [json.loads(line) for line in done.stdout.splitlines() if b":" in line]

    def assert_same(self, got, wanted):
        self.assertEqual(got.schema.types, wanted.schema.types)
        self.assertEqual(got.column_names, wanted.column_names)
        for name in wanted.column_names:
            self.assertTrue(got[name].equals(wanted[name]), f"{name}: {got[name]} {wanted[name]}")

    def assert_types(self, table, **types):
        self.assertEqual({field.name: str(field.type) for field in table.schema}, types)

    # ---- New types ----

    def test_text_stays_text_and_a_sum_is_a_decimal(self):
        Path("in.csv").write_text("k,n\n007,1.25\n007,1.25\n12,\\N\n,-3\n")
        rows = self.written("select in.csv")
        self.assertEqual(rows["n"].to_pylist(), ["1.25", "1.25", None, "-3"])
        table = self.written("group in.csv --by k --count --sum n --mean n")
        self.assert_types(
            table, k="string", count="int64", sum_n="decimal128(38, 2)", mean_n="double"
        )
        wanted = [("", 1, -3, -3), ("007", 2, Decimal("2.5"), 1.25), ("12", 1, 0, None)]
        self.assertEqual([tuple(row.values()) for row in table.to_pylist()], wanted)
        self.assertEqual(pl.read_parquet("out.parquet").rows(), wanted)
        self.assertEqual(
            self.duckdb("SELECT sum(sum_n)::text s FROM 'out.parquet'"), [{"s": "-0.50"}]
        )

    def test_json_gives_its_types(self):
        Path("in.jsonl").write_text(
            '{"i":1,"d":1,"far":1e300,"b":true,"j":[1],"mixed":1,"none":null,"s":"1"}\n'
            '{"i":-2,"d":25e-1,"far":0.5,"b":false,"j":{},"mixed":"x"}\n'
        )
        table = self.written("select in.jsonl")
        first = dict(i=1, d=Decimal(1), far=1e300, b=True, j="[1]", mixed="1", none=None, s="1")
        self.assertEqual(repr(table.to_pylist()[0]), repr(first | {"d": Decimal("1.0")}))

    def test_lines_pairs_and_awkward_names(self):
        Path("in.txt").write_text("b a\nb\n")
        self.assertEqual(self.written("wordcount in.txt").to_pydict()["count"], [1, 2])
        self.assertEqual(
            self.written("sort in.txt --format lines").to_pydict(), {"line": ["b", "b a"]}
        )
        Path("in.csv").write_text("id,,id\n")
        self.assert_types(
            self.written("select in.csv"), id="string", column_2="string", id_2="string"
        )
        self.assertEqual(self.duckdb("FROM 'out.parquet'"), [])
        self.assertEqual(self.quern("select in.csv --to parquet"), Path("out.parquet").read_bytes())

    @unittest.skipIf("SQLITE" in os.environ.get("QUERN_ABSENT", ""), "built without SQLite")
    def test_a_table_keeps_the_types_that_its_values_have(self):
        with sqlite3.connect("in.db") as db:
            db.execute("CREATE TABLE t (i INTEGER, r REAL, b BLOB, ok BOOLEAN, odd INTEGER)")
            db.execute("INSERT INTO t VALUES (1, 0.1, x'ff', 1, 1), (2, 3, NULL, 0, 'n/a')")
        db.close()
        table = self.written("select sqlite:in.db --table t")
        self.assert_types(table, i="int64", r="double", b="binary", ok="bool", odd="string")

    def test_a_value_that_cannot_be_held_is_an_error(self):
        Path("out.parquet").write_text("old")
        Path("in.csv").write_bytes(b"k,n\na,1\ncaf\xe9," + b"9" * 39 + b"\n")
        message = self.quern("select in.csv -o out.parquet", 1)
        self.assertRegex(message, "row 2 .* column k: .*not UTF-8")
        self.assertIn("DECIMAL holds 38", self.quern("group in.csv --sum n -o out.parquet", 1))
        write_table(pa.table({"n": pa.array([1], pa.int8())}), "a.parquet")
        write_table(pa.table({"n": [300]}), "b.parquet")
        self.assertRegex(self.quern("select a.parquet b.parquet -o out.parquet", 1), 'INT8.*"300"')
        write_table(pa.table({"n": pa.array([0.1], pa.float32())}), "a.parquet")
        write_table(pa.table({"n": [0.5, 0.123456789]}), "b.parquet")
        self.assertIn("0.123456789", self.quern("select a.parquet b.parquet -o out.parquet", 1))
        self.assertEqual(Path("out.parquet").read_text(), "old")
        self.assertIn("compressed inside", self.quern("select in.csv -o x.parquet.gz", 2))
        self.assertIn("promises Parquet", self.quern("select in.csv --to csv -o x.parquet", 2))

    # ---- Types that are kept ----

    def test_every_type_survives_every_job(self):
        write_table(typed_table(), "in.parquet")
        table = pq.read_table("in.parquet")
        by_id = table.sort_by("id")
        self.assert_same(self.written("select in.parquet"), table)
        self.assertTrue(pl.read_parquet("out.parquet").equals(pl.read_parquet("in.parquet")))
        self.assertEqual(self.duckdb("FROM 'in.parquet' EXCEPT FROM 'out.parquet'"), [])
        self.assert_same(self.written("sort in.parquet --by id --on processes"), by_id)
        self.assert_same(self.written("shuffle in.parquet then sort --by id then select"), by_id)
        renamed = table.select(["points", "i8"]).rename_columns(["p", "date"])
        self.assert_same(self.written("select in.parquet --columns p=points,date=i8"), renamed)
        inner = self.written("select in.parquet --columns x=points.0.x,list.0")
        self.assertEqual(inner.schema.types, [pa.float32(), table["list"].type.value_type])
        joined = self.written("join in.parquet in.parquet --by id then sort --by id")
        self.assertEqual(joined.schema.types, table.schema.types + table.schema.types[1:])
        names = [name for name in table.column_names if name != "id"]
        for keys in (names[:12], names[12:]):
            groups = self.written(f"group in.parquet --by id,{','.join(keys)}")
            self.assert_same(groups.drop_columns("count"), by_id.select(["id", *keys]))

    def test_aggregates_keep_a_type_that_fits(self):
        write_table(typed_table().slice(0, 2), "in.parquet")
        table = self.written(
            "group in.parquet --by local:month --first date --max f64 --min i8"
            " --max date:time --sum i8"
        )
        self.assertEqual(
            [str(kind) for kind in table.schema.types],
            ["string", "date32[day]", "double", "int8", "date32[day]", "decimal128(38, 0)"],
        )

    def test_an_exploded_list_has_the_type_of_its_items(self):
        days = [dt.date(2024, 1, 1), dt.date(2024, 1, 2)]
        write_table(pa.table({"days": [days], "in": [{"ids": [7, 8]}]}), "in.parquet")
        for job in "select --columns days", "group --by days":
            table = self.written(f"{job} in.parquet --explode days")
            self.assertEqual(table["days"].to_pylist(), days)
        table = self.written("select in.parquet --explode in.ids --columns in.ids,in")
        self.assertEqual(table["in.ids"].to_pylist(), [7, 8])
        self.assertEqual(table["in"].to_pylist(), ['{"ids":7}', '{"ids":8}'])

    def test_rare_types_are_kept(self):
        day = 2**31 - 1
        table = pa.table({
            "half": pa.array([65504.0, -6e-8, math.inf]).cast(pa.float16(), safe=False),
            "huge": pa.array([Decimal("-" + "9" * 70), 256, None], pa.decimal256(76, 6)),
            "uuid": pa.array([uuid.UUID(int=7).bytes] * 3, pa.uuid()),
            "far": pa.array([day, -day, -719529], pa.int32()).cast(pa.date32()),
            "none": pa.nulls(3),
            "json": pa.array(['{"a":1}', '"1"', "1"], pa.json_()),
            "by_list": pa.array([[([1], 2)], [], None], pa.map_(pa.list_(pa.int8()), pa.int8())),
            "old": pa.array([dt.datetime(1901, 1, 1), None, dt.datetime(2024, 5, 6, 7, 8, 9, 10)]),
        })  # fmt: skip
        write_table(
            table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False
        )
        self.assert_same(self.written("select in.parquet"), pq.read_table("in.parquet"))
        interval = "SELECT INTERVAL '14 months 3 days 4.005 seconds' i"
        self.duckdb(f"COPY ({interval}) TO 'in.parquet' (COMPRESSION uncompressed)")
        self.quern("select in.parquet -o out.parquet")
        self.assertEqual(self.duckdb("FROM 'out.parquet'"), self.duckdb("FROM 'in.parquet'"))

    def test_floats_come_back_bit_for_bit(self):
        rng = random.Random(1)
        doubles = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(3000)]
        doubles += [rng.random() * 10 ** rng.randrange(-3, 17) for _ in range(20000)] + [-0.0]
        doubles = [x for x in doubles if not math.isnan(x)]
        table = pa.table({"d": doubles, "f": pa.array(doubles).cast(pa.float32(), safe=False)})
        write_table(table, "in.parquet")
        got = self.written("select in.parquet")
        self.assertEqual(repr(got.to_pydict()), repr(table.to_pydict()))

    # ---- The file ----

    def test_statistics_bound_the_values(self):
        table = typed_table().append_column("nan", [[1.0, math.nan, None]])
        write_table(table.append_column("zero", [[0.0, 0.0, None]]), "in.parquet")
        self.quern("select in.parquet -o out.parquet")
        theirs, ours = (pq.read_metadata(f"{x}.parquet").row_group(0) for x in ("in", "out"))
        for i in range(theirs.num_columns):
            name = theirs.column(i).path_in_schema
            wanted, got = theirs.column(i).statistics, ours.column(i).statistics
            if "." not in name:  # writers differ on whether an empty list is a null
                self.assertEqual(got.null_count, wanted.null_count, name)
            if name == "nan":
                self.assertFalse(got.has_min_max)
            elif name == "text":
                self.assertTrue(got.max > wanted.max and len(got.max) <= 64)
            else:
                self.assertEqual(
                    repr((got.min_raw, got.max_raw)), repr((wanted.min_raw, wanted.max_raw)), name
                )

    def test_the_file_is_the_same_on_any_workers(self):
        rng, count = random.Random(2), 140_000
        few = [f"k{rng.randrange(300)}" if i % 1000 < 900 else "run" for i in range(count)]
        late = [f"{i if i > 100_000 else i % 7:030}" for i in range(count)]
        amounts = [*map(str, range(count - 1)), "0.125"]
        rows = "".join(map("{},{},{}\n".format, few, late, amounts))
        Path("in.csv").write_text("few,late,n\n" + rows)
        settings = ["--workers 1 --memory 32M", "--workers 3 --split-size 300K --on processes"]
        for job in ("select in.csv --let m=n*2", "sort in.csv --by few"):
            files = {self.quern(f"{job} --to parquet {one}") for one in settings}
            self.assertEqual(len(files), 1)
        table = self.written("select in.csv")
        self.assertEqual(table.to_pydict(), {"few": few, "late": late, "n": amounts})
        self.assertTrue(pl.read_parquet("out.parquet").equals(pl.DataFrame(table.to_pydict())))
        facts = pq.read_metadata("out.parquet")
        self.assertEqual(facts.num_row_groups, 2)
        self.assertIn("RLE_DICTIONARY", facts.row_group(0).column(0).encodings)
        self.assertNotIn("RLE_DICTIONARY", facts.row_group(0).column(2).encodings)
        if "ZSTD" not in os.environ.get("QUERN_ABSENT", ""):
            self.assertEqual(facts.row_group(0).column(0).compression, "ZSTD")

    def test_long_lists_span_pages(self):
        lists = [[i % 50] * 5000 for i in range(60)] + [list(range(50_000))]
        table = pa.table({"a": pa.array(lists, pa.list_(pa.field("element", pa.int32())))})
        write_table(table, "in.parquet")
        self.assert_same(self.written("select in.parquet"), table)
        total = self.duckdb("SELECT sum(list_sum(a))::bigint s FROM 'out.parquet'")
        self.assertEqual(total, [{"s": sum(map(sum, lists))}])

    # ---- Folders ----

    def test_all_parts_have_one_schema(self):
        Path("in.csv").write_text("k,n\na,1\nb,2.125\n")
        self.quern("group in.csv --by k --sum n -O sums.parquet --partitions 3")
        self.quern("sort in.csv -O rows --to parquet --partitions 3 --on processes")
        for folder, last in (("sums.parquet", "decimal128(38, 3)"), ("rows", "string")):
            parts = [pq.read_table(f"{folder}/part-0000{i}.parquet") for i in range(3)]
            self.assertEqual({str(part.schema.types[1]) for part in parts}, {last})
            self.assertEqual(pq.read_table(folder)["k"].to_pylist(), ["a", "b"])

    def test_others_read_the_partitions(self):
        keys = ["a/b", "50%", "x=y é", None]
        write_table(pa.table({"k": keys, "n": [1, 2, 3, 4]}), "in.parquet")
        wanted = [{"n": i + 1, "k": k} for i, k in enumerate(keys)]
        for job, folder in (("select in.parquet", "a"), ("select in.parquet --let n=n+0", "b")):
            self.quern(f"{job} -O {folder} --to parquet --partition-by k")
            table = pq.read_table(folder, partitioning=ds.partitioning(flavor="hive"))
            self.assertEqual(table.sort_by("n").to_pylist(), wanted)
        self.assertEqual(
            pl.read_parquet("a/**/*.parquet", hive_partitioning=True).sort("n").to_dicts(), wanted
        )
        self.assertEqual(self.duckdb("FROM 'a/*/*.parquet' ORDER BY n LIMIT 3"), wanted[:3])
        self.assertEqual(self.written("sort a --by n").to_pylist(), wanted)


if __name__ == "__main__":
    unittest.main()
