"""The Python package's operations, against the same in plain Python."""

import collections
import dataclasses
import enum
import gc
import gzip
import json
import math
import os
import random
import sqlite3
import sys
import tempfile
import types
import typing
import unittest
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import quern

TYPES = [type(None), bool, int, float, str, bytes, tuple]
ABSENT = os.environ.get("QUERN_ABSENT", "").split()


def rank(key):
    inner = tuple(map(rank, key)) if isinstance(key, tuple) else key or type(key)()
    return TYPES.index(type(key)), 0 if key is None else inner


def random_key(rng, depth=0):
    kind = rng.choice(TYPES[: None if depth < 3 else -1])
    if kind is int:
        return rng.choice([-1, 1]) * 2 ** rng.choice([0, 7, 8, 31, 63, 64, 200]) + rng.randint(
            -2, 2
        )
    if kind is float:
        return rng.choice([0.0, 1.0, -1.0, math.inf, -math.inf, 5e-324, rng.uniform(-9, 9)])
    if kind is str:
        return "".join(rng.choices("\0\1\2aé\ud800\udcff\uffff😀", k=rng.randrange(4)))
    if kind is bytes:
        return bytes(rng.choices(b"\0\1a\xfe\xff", k=rng.randrange(4)))
    if kind is tuple:
        return tuple(random_key(rng, depth + 1) for _ in range(rng.randrange(4)))
    return rng.random() < 0.5 if kind is bool else None


def words(line):
    for word in line.split():
        yield word, 1


class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        session = quern.Session(workers=3, split_size="2K", memory="64M")
        session.__enter__()
        cls.addClassCleanup(session.__exit__)

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.random = random.Random(1)

    def file(self, name, content):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def written(self, dataset, name, **options):
        dataset.write(self.folder / name, **options)
        return (self.folder / name).read_text()

    def assert_same(self, actual, expected):
        """Types too."""
        self.assertEqual([ascii(one) for one in actual], [ascii(one) for one in expected])


class KeysAndValues(Case):
    def test_keys_sort_by_type_and_then_as_in_python(self):
        keys = [random_key(self.random) for _ in range(3000)]
        dataset = quern.items(keys)
        self.assert_same(dataset.sort(), sorted(keys, key=rank))
        self.assert_same(dataset.sort(reverse=True), sorted(keys, key=rank, reverse=True))
        counts = collections.Counter(map(ascii, keys))
        unique = sorted({ascii(key): key for key in keys}.values(), key=rank)
        counted = dataset.map(lambda key: [(key, None)]).fold("count")
        self.assert_same(counted, [(key, counts[ascii(key)]) for key in unique])

    def test_the_zeros_are_one_key_and_so_are_nans(self):
        pairs = quern.items((key, 1) for key in [math.nan, -0.0, -math.nan, 0.0, math.inf])
        self.assert_same(pairs.fold("sum"), [(0.0, 2), (math.inf, 1), (math.nan, 2)])

    def test_another_key_is_refused(self):
        for key in [[1], {}, (1, frozenset()), Decimal(1)]:
            with self.assertRaisesRegex(TypeError, "a key must be None, bool"):
                quern.items([(key, 1)]).fold("sum").collect()

    def test_values_come_back_as_they_were(self):
        loop = [1]
        loop.append(loop)
        values = [random_key(self.random) for _ in range(300)]
        values += [
            -0.0,
            {"a": [1, {2: None}]},
            {3},
            collections.OrderedDict(a=1),
            loop,
            "x" * 10**6,
        ]
        passed = quern.items(enumerate(values)).reduce(lambda _, found: found)
        self.assert_same(passed, values)

    def test_instances_of_a_local_class_keep_it(self):
        @dataclasses.dataclass
        class Point:
            x: int

        moved = quern.items([Point(2), Point(1)]).sort(lambda point: point.x).save()
        moved = moved.map(lambda point: [type(point)(point.x + 1)])
        self.assertEqual(moved.collect(), [Point(2), Point(3)])

        class Pair(typing.NamedTuple):
            color: enum.Enum

        pair = Pair(enum.Enum("Color", "RED").RED)
        with quern.Session(work=self.folder):
            found = quern.items([pair]).sort(len).collect()
        self.assertEqual((found, type(found[0])), ([pair], Pair))


class Operations(Case):
    def pairs(self, count, keys):
        return [(self.random.randrange(keys), self.random.randrange(100)) for _ in range(count)]

    def groups(self, pairs):
        groups = collections.defaultdict(list)
        for key, value in pairs:
            groups[key].append(value)
        return sorted(groups.items())

    def test_map_takes_a_generator_a_list_an_iterator_or_none(self):
        ways = [lambda n: (n for _ in "a"), lambda n: [n, n], lambda n: iter([n]), lambda n: None]
        self.assertEqual(quern.items(range(4)).map(lambda n: ways[n](n)).collect(), [0, 1, 1, 2])
        for wrong in [(1, 2), "ab", {"a": 1}, b"a", 7]:
            with self.assertRaisesRegex(TypeError, "yield it"):
                quern.items([wrong]).map(lambda item: item).collect()

    def test_folds_are_exact_and_keep_types(self):
        kinds = {
            "ints": lambda: self.random.randrange(-(2**63), 2**63),
            "floats": lambda: self.random.uniform(-1, 1) * 10 ** self.random.randrange(-30, 30),
            "mixed": lambda: self.random.choice([3, 0.1, 1.0, 2**70]),
            "whole": lambda: 1.0,
        }
        pairs = [(name, make()) for _ in range(500) for name, make in kinds.items()]

        def total(values):
            exact = sum(map(Fraction, values))
            return float(exact) if float in map(type, values) else int(exact)

        folds = {"sum": total, "count": len, "min": min, "max": max}
        for name, fold in (folds | {"mean": lambda values: total(values) / len(values)}).items():
            expected = [(key, fold(values)) for key, values in self.groups(pairs)]
            self.assert_same(quern.items(pairs).fold(name), expected)

    def test_folds_of_unusual_values(self):
        def fold(name, *values):
            return quern.items((0, value) for value in values).fold(name).collect()[0][1]

        self.assert_same(
            [fold("sum", True, True), fold("sum", 1, math.inf), fold("sum", 1e308, 1e308, -1e308)],
            [2, math.inf, 1e308],
        )
        self.assert_same(
            [fold("sum", Decimal("0.10"), 1), fold("max", "a", "b")], [Decimal("1.10"), "b"]
        )
        self.assert_same([fold("min", 1, math.nan, 0)], [math.nan])
        with self.assertRaisesRegex(TypeError, "'1' is not a number"):
            fold("sum", "1")

    def test_reduce_gets_values_in_input_order_or_by_order(self):
        pairs = self.pairs(3000, 20)
        dataset = quern.items(pairs)

        def listed(key, values):
            yield key, list(values)

        self.assertEqual(dataset.reduce(listed).collect(), self.groups(pairs))
        self.assertEqual(
            dataset.reduce(listed, order=lambda value: -(value // 10)).collect(),
            self.groups(sorted(pairs, key=lambda pair: -(pair[1] // 10))),
        )

    def test_combine_shrinks_pairs_and_keeps_their_key(self):
        def add(key, values):
            yield key, sum(values)

        def combine(key, values):
            quern.count("combined")
            yield from add(key, values)

        pairs = self.pairs(3000, 5)
        sums = quern.items(pairs).reduce(add, combine=combine).save()
        self.assertEqual(sums.collect(), [(key, sum(values)) for key, values in self.groups(pairs)])
        self.assertGreater(sums.counters["combined"], 0)
        with self.assertRaisesRegex(ValueError, "its own key"):
            quern.items(pairs).reduce(add, combine=lambda key, values: [(-1, 0)]).collect()

    def test_values_cannot_be_read_after_their_reduce(self):
        kept = []

        def keep(key, values):
            kept.append(values)
            return list(kept[0])

        with self.assertRaisesRegex(RuntimeError, "values are gone"):
            quern.items(self.pairs(500, 100)).reduce(keep).collect()

    def test_joins(self):
        left, right = self.pairs(200, 150), self.pairs(200, 150)
        lefts, rights = dict(self.groups(left)), dict(self.groups(right))
        for how, keys in {
            "inner": lefts.keys() & rights,
            "left": lefts,
            "right": rights,
            "outer": lefts | rights,
        }.items():
            expected = [
                (key, (a, b))
                for key in sorted(keys)
                for a in lefts.get(key, [None])
                for b in rights.get(key, [None])
            ]
            self.assertEqual(quern.items(left).join(quern.items(right), how).collect(), expected)

    def test_a_union_keeps_its_order_whatever_the_sources(self):
        lines, rows = self.file("a.txt", "x\n"), self.file("b.csv", "n,m\n1,2\n")
        ones = quern.items([(1, 1)]).fold("sum")
        union = ones + quern.read(rows) + quern.items([]) + quern.read(lines) + ones
        self.assertEqual(union.collect(), [(1, 1), {"n": "1", "m": "2"}, "x", (1, 1)])

    def test_distinct_keeps_the_first(self):
        pairs = self.pairs(2000, 30)
        firsts = [(key, values[0]) for key, values in self.groups(pairs)]
        self.assertEqual(quern.items(pairs).distinct(lambda pair: pair[0]).collect(), firsts)
        rows = quern.items([{"a": 1, "b": [2]}, {"b": [2], "a": 1}, {"a": 2}])
        self.assertEqual(len(rows.distinct().collect()), 2)

    def test_shuffle_depends_only_on_the_seed_and_parts_equal_items(self):
        lines = [str(n % 10) for n in range(2000)]
        dataset = quern.read(self.file("in.txt", "\n".join(lines)))
        shuffled = dataset.shuffle(1).collect()
        self.assertEqual(sorted(shuffled), sorted(lines))
        self.assertGreater(len(set(shuffled[:30])), 5)
        self.assertNotEqual(dataset.shuffle(2).collect(), shuffled)
        with quern.Session(workers=1):
            self.assertEqual(dataset.shuffle(1).collect(), shuffled)

    def test_batches_hold_every_item_once_also_after_a_shuffle(self):
        batches = (
            quern.items(range(3000)).sort().map_batches(lambda batch: [batch], size=7).collect()
        )
        self.assertEqual(sum(batches, []), list(range(3000)))
        self.assertEqual(max(map(len, batches)), 7)

    def test_a_table_is_a_read_only_mapping(self):
        def describe(key, state, table):
            yield state, table.get(key), key in table, len(table), dict(table)
            assert not hasattr(table, "__setitem__")

        table = quern.items([("a", 1), ((1, 2), 2), ("a", 3)]).fold("sum")
        self.assertEqual(
            quern.items(["a", "b"]).map(describe, setup=lambda: "s", table=table).collect(),
            [("s", 4, True, 2, {"a": 4, (1, 2): 2}), ("s", None, False, 2, {"a": 4, (1, 2): 2})],
        )

    def test_a_saved_dataset_is_not_computed_again_and_counts_all_its_stages(self):
        def draw(n):
            quern.count("drawn", 2)
            yield n, os.urandom(8)

        saved = quern.items(range(5)).map(draw).sort().sort().save()
        self.assertEqual(saved.counters, {"drawn": 10})
        self.assertEqual(saved.counters["never"], 0)
        self.assertEqual([saved.collect() for _ in saved], [list(saved)] * 5)

    def test_empty_input(self):
        for empty in quern.items([]), quern.read(self.file("empty.txt", "")):
            self.assertEqual(empty.map(words).fold("sum").join(empty).collect(), [])
            self.assertEqual(self.written(empty, "out.csv"), "")


class Files(Case):
    def test_bytes_that_are_not_utf8_survive(self):
        content = b"a\xff\xfe\n\xc3\n\xed\xa0\x80 z\n"
        quern.read(self.file("in.txt", content)).sort(lambda _: 0).write(self.folder / "out.txt")
        self.assertEqual((self.folder / "out.txt").read_bytes(), content)

    def test_lines_stay_lines_on_their_way_to_a_table(self):
        counts = quern.read(self.file("in.txt", "a,b c\nc\n")).map(words).fold("sum")
        self.assertEqual(self.written(counts, "out.tsv"), "a,b\t1\nc\t2\n")
        self.assertEqual(self.written(counts, "out.csv"), '"a,b",1\nc,2\n')
        self.assertEqual(
            self.written(counts, "named.csv", columns=["w", "n"]), 'w,n\n"a,b",1\nc,2\n'
        )

    def test_each_file_has_its_own_columns(self):
        files = [
            self.file("a.csv", "a,b\n1,\\N\n"),
            self.file("b.tsv", "c\tc\nx\ty\n"),
            self.file("c.jsonl", '{"a": [1, 2.5, null]}\n'),
        ]
        self.assertEqual(
            quern.read(*files).collect(),
            [{"a": "1", "b": None}, {"c": "x", "c_2": "y"}, {"a": [1, 2.5, None]}],
        )

    def test_reading_options(self):
        path = self.file("a.txt", "n;m\n1;2\n7;8\n")
        rows = quern.read(path, format="csv", delimiter=";", where=["n>3"])
        self.assertEqual(rows.collect(), [{"n": "7", "m": "8"}])
        lines = quern.read(self.file("b", "a\nb\0c\0"), record_separator="\0")
        self.assertEqual(lines.collect(), ["a\nb", "c"])
        with self.assertRaisesRegex(TypeError, "did you mean delimiter"):
            quern.read(path, delimeter=";")
        with self.assertRaisesRegex(quern.Error, "nowhere: No such file"):
            quern.read(self.folder / "nowhere").collect()

    def test_dicts_are_rows_with_every_column_that_any_has(self):
        rows = [{"a": 1, "b": "x,é"}, {"c": [1], "a": 2.0}]
        dataset = quern.items(rows)
        self.assertEqual(self.written(dataset, "out.csv"), 'a,b,c\n1,"x,é",\n2.0,,[1]\n')
        self.assert_same(map(json.loads, self.written(dataset, "out.jsonl").splitlines()), rows)
        self.assertEqual(self.written(quern.items([(1, "a,", 3)]), "plain.csv"), '1,"a,",3\n')

    def test_a_module_of_the_program_is_not_overwritten(self):
        path = self.folder / "helper.py"
        path.write_text("N = 1\n")
        sys.modules["helper"] = types.SimpleNamespace(__file__=str(path))
        self.addCleanup(sys.modules.pop, "helper")
        with self.assertRaisesRegex(quern.UsageError, "the job's code"):
            quern.items(["a"]).write(path)
        self.assertEqual(path.read_text(), "N = 1\n")

    @unittest.skipIf("SQLITE" in ABSENT, "built without SQLite")
    def test_a_table_keeps_types(self):
        rows = [{"n": 1, "x": 2.0, "s": "3", "z": None}]
        address = f"sqlite:{self.folder}/db"
        quern.items(rows).write(address, into="t")
        found = sqlite3.connect(self.folder / "db").execute("SELECT * FROM t")
        self.assert_same(found, [(1, 2.0, "3", None)])
        self.assert_same(quern.read(address, table="t"), rows)

    def test_parquet_and_partitions_read_back(self):
        rows = [{"n": 1, "tags": [1], "k": "a/b"}, {"n": 2, "tags": [], "k": "c"}]
        quern.items(rows).write(self.folder / "one.parquet")
        self.assert_same(quern.read(self.folder / "one.parquet"), rows)
        for name in "parts.parquet", "parts.jsonl":
            quern.items(rows).write(self.folder / name, partition_by="k")
        self.assert_same(quern.read(self.folder / "parts.parquet"), rows)
        self.assert_same(quern.read(self.folder / "parts.jsonl"), rows)
        quern.items(rows).write(self.folder / "parts", partition_by=["k", "n"])
        self.assertEqual((self.folder / "parts/k=c/n=2/part-00000.csv").read_text(), "tags\n[]\n")

    @unittest.skipIf("ZLIB" in ABSENT, "built without zlib")
    def test_parts_are_equal_and_keep_the_order(self):
        lines = [f"{n:05}" for n in range(3000, 0, -1)]
        quern.items(lines).write(self.folder / "out.gz", partitions=3)
        parts = [
            gzip.open(part, "rt").read().split() for part in sorted(self.folder.glob("*/part*"))
        ]
        self.assertEqual(sum(parts, []), lines)
        self.assertEqual([round(len(part), -2) for part in parts], [1000] * 3)


class References(unittest.TestCase):
    def test_no_operation_leaks_one(self):
        """On threads, where tasks run in this interpreter."""
        item = [None, True, 2**70, -(2**70), 0.5, "é\udcff", b"b", ("t",), {"d": Fraction(1, 3)}]
        pairs = [((n % 50, *item[:-1]), item) for n in range(300)]
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)

        def work():
            with quern.Session(on="threads", workers=2):
                data = quern.items(pairs)
                same = data.reduce(lambda k, v: [(k, next(v))], lambda k, v: [(k, next(v))], len)
                same = same.join(same, "outer").map_batches(list, 7).filter(bool).distinct(repr)
                sums = same.map(lambda p, t: [(p[0], len(t[p[0]]) * 2**70), (1, 0.5)], t=data)
                for name in "sum", "mean", "min", "count":
                    sums.fold(name).sort(reverse=True).collect()
                data.map(lambda p: [{"a": "x", "b": 0.5, "c": [1]}]).write(f"{folder.name}/a.csv")
                quern.read(f"{folder.name}/a.csv").write(f"{folder.name}/a.jsonl")
                quern.read(f"{folder.name}/a.jsonl").collect()
                self.assertRaises(TypeError, data.sort().collect)

        def held():
            gc.collect()
            sys._clear_type_cache()
            return sys.getallocatedblocks(), sys.getrefcount(None), sys.getrefcount(True)

        work(), work()
        before = held()
        for _ in range(4):
            work()
        for now, then in zip(held(), before, strict=True):
            self.assertLess(abs(now - then), 100)
