"""`quern group` agrees with Python's decimal and statistics, however the work is cut."""

import csv
import datetime
import decimal
import io
import os
import random
import statistics
import subprocess
import unittest
from collections import defaultdict
from decimal import Decimal
from zoneinfo import ZoneInfo

SEED = int(os.environ.get("QUERN_SEED", "1"))
ROUNDS = int(os.environ.get("QUERN_ROUNDS", "80"))
KEYS = [
    "",
    "a",
    "a ",
    "a\x01",
    "a\x01b",
    "ab",
    "007",
    "7",
    "7.0",
    "茶",
    'say "hi"',
    "x,y",
    "two\nlines",
]
# Each unit's seconds, or its months; and the length of its key.
CLOCK_UNITS = {"day": (86400, 10), "3d": (3 * 86400, 10), "hour": (3600, 13), "6h": (21600, 13)}
CLOCK_UNITS |= {"minute": (60, 16), "5min": (300, 16), "7m": (420, 16), "second": (1, 19)}
MONTH_UNITS = {"year": (12, 4), "10y": (120, 4), "month": (1, 7), "6months": (6, 7)}
UNITS = [*CLOCK_UNITS, *MONTH_UNITS, "week", "2w", "quarter"]
PERCENTS = {"0": (0, 1), "25": (1, 4), "95": (19, 20), "99.9": (999, 1000), "100": (1, 1)}

decimal.getcontext().prec = 500


def random_number(rng, kinds):
    sign = rng.choice(["", "", "-"])
    return rng.choice(
        [
            f"{sign}{rng.randrange(1000)}.{rng.randrange(100):02}",
            f"{sign}{rng.randrange(5)}",
            "",
            rng.choice([" +5 ", ".5", "5.", "-0.0", "1E3"]),
            f"{sign}{2**63 - rng.randrange(3)}",
            repr(rng.random()),
            f"{sign}{rng.randrange(10**30)}e{rng.randrange(-60, 30)}",
        ][:kinds]
    )


def random_time(rng):
    zone = datetime.timezone(datetime.timedelta(minutes=rng.randrange(-48, 48) * 15))
    # Two new years, a change of the clocks, and a time before 1970
    around = rng.choice([1704067200, 1609459200, 1711846800, -31536000, rng.randrange(2**31)])
    return datetime.datetime.fromtimestamp(around + rng.randrange(-90000, 90000), zone).isoformat()


def random_rows(rng):
    kinds, spread = rng.randint(1, 7), rng.choice([1, 4, 300])
    return [
        {
            "k": rng.choice(KEYS),
            "j": str(rng.randrange(spread)),
            "t": random_time(rng),
            "x": random_number(rng, kinds),
            "y": random_number(rng, kinds),
        }
        for _ in range(rng.choice([0, 3, 200, 1500]))
    ]


def key_of(row, field, zone):
    name, _, unit = field.partition(":")
    if not unit:
        return row[name]
    time = datetime.datetime.fromisoformat(row[name]).astimezone(ZoneInfo(zone))
    time = time.replace(tzinfo=None)
    if unit == "quarter":
        return f"{time.year}-Q{(time.month + 2) // 3}"
    if unit == "2w":
        time -= (time - datetime.datetime(1969, 12, 29)) % datetime.timedelta(weeks=2)
    if unit in ("week", "2w"):
        return time.strftime("%G-W%V")
    if unit in MONTH_UNITS:
        months, size = MONTH_UNITS[unit]
        year, month = divmod((time.year * 12 + time.month - 1) // months * months, 12)
        return f"{year}-{month + 1:02}"[:size]
    seconds, size = CLOCK_UNITS[unit]
    time -= (time - datetime.datetime(1970, 1, 1)) % datetime.timedelta(seconds=seconds)
    return time.isoformat()[:size]


def stddev(numbers):
    exact = statistics.stdev(numbers)
    return exact.quantize(Decimal(1).scaleb(exact.adjusted() - 16), decimal.ROUND_HALF_UP)


def percentile(numbers, percent):
    part, whole = PERCENTS[percent]
    if len(numbers) == 1 or whole == 1:
        return max(numbers) if part else min(numbers)
    return statistics.quantiles(numbers, n=whole, method="inclusive")[part - 1]


def mean(numbers):
    """To 17 digits, or to the last place of the sum if that keeps more."""
    total = sum(numbers).normalize()
    exact = total / len(numbers)
    exponent = min(exact.adjusted() - 16, total.as_tuple().exponent, 0)
    return exact.quantize(Decimal(1).scaleb(exponent), decimal.ROUND_HALF_UP)


def places(number):
    """As it was written; but one that does not fit a machine word loses its trailing zeros."""
    written = max(-number.as_tuple().exponent, 0)
    fits = written <= 18 and -(2**63) <= number.scaleb(written) < 2**63
    return written if fits else max(-number.normalize().as_tuple().exponent, 0)


def aggregate(rows, function, field):
    if function == "count":
        return len(rows)
    field, _, percent = field.partition(":")
    cells = [row[field] for row in rows if row[field]]
    if function in ("first", "last"):
        return cells[0 if function == "first" else -1] if cells else None
    if function == "distinct":
        return len(set(cells))
    numbers = list(map(Decimal, cells))
    if function == "sum":
        return round(sum(numbers, Decimal(0)), max(map(places, numbers), default=0))
    if len(numbers) < (2 if function == "stddev" else 1):
        return None
    if percent:
        return percentile(numbers, percent).normalize()
    functions = {"min": min, "max": max, "mean": mean, "median": statistics.median}
    return functions.get(function, stddev)(numbers).normalize()


def column_name(function, field):
    field, _, percent = (field or "").partition(":")
    return "_".join(filter(None, ["p" + percent if percent else function, field]))


def printed(number):
    if isinstance(number, str):
        return number
    return "" if number is None else f"{Decimal(number) + 0:f}"


def expected_table(rows, keys, aggregates, top, zone="UTC"):
    groups = defaultdict(list, {} if keys else {(): []})
    for row in rows:
        groups[tuple(key_of(row, field, zone) for field in keys)].append(row)
    results = [
        (key, [aggregate(groups[key], *each) for each in aggregates]) for key in sorted(groups)
    ]
    if top:
        results.sort(key=lambda result: (result[1][0] is None, -Decimal(result[1][0] or 0)))
    header = [field.partition(":")[0] for field in keys]
    header += [column_name(*each) for each in aggregates]
    return [header] + [[*key, *map(printed, numbers)] for key, numbers in results[:top]]


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, "kjtxy")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


class Group(unittest.TestCase):
    def check(self, rng):
        rows = random_rows(rng)
        keys = rng.sample(["k", "j", "t:" + rng.choice(UNITS)], rng.choice([0, 1, 1, 2, 3]))
        choices = [("count", None), ("distinct", "k")]
        choices += [
            (function, field)
            for function in ("sum", "min", "max", "mean", "distinct", "median", "stddev", "first")
            for field in "xy"
        ]
        choices += [("last", "x"), ("first", "k"), ("last", "k")]
        choices += [("percentile", "x:" + percent) for percent in PERCENTS]
        aggregates = rng.sample(choices, rng.choice([1, 2, 3, 8]))
        top = rng.choice([None, None, None, 1, 7, 100000])
        top = None if aggregates[0] in (("first", "k"), ("last", "k")) else top
        zone = rng.choice(["UTC", "Europe/Oslo", "Asia/Kathmandu"])
        self.compare(rng, rows, keys, aggregates, top, zone)

    def compare(self, rng, rows, keys, aggregates, top=None, zone="UTC", options=()):
        command = [
            os.environ["QUERN"],
            "group",
            "--format",
            "csv",
            "--workers",
            str(rng.randint(1, 3)),
            "--split-size",
            rng.choice(["4K", "16K", "1M"]),
            "--zone",
            zone,
            *options,
        ]
        command += ["--by", ",".join(keys)] if keys else []
        command += ["--top", str(top)] if top else []
        for function, field in aggregates:
            command += filter(None, ["--" + function, field])
        done = subprocess.run(command, input=as_csv(rows), capture_output=True, check=False)
        self.assertEqual((done.returncode, done.stderr), (0, b""), command)
        table = [row or [""] for row in csv.reader(io.StringIO(done.stdout.decode(), newline=""))]
        self.assertEqual(table, expected_table(rows, keys, aggregates, top, zone), command)

    def test_random_tables_give_what_python_computes(self):
        for seed in range(SEED, SEED + ROUNDS):
            with self.subTest(QUERN_SEED=seed):
                self.check(random.Random(seed))

    def test_a_group_too_large_to_search_in_memory_has_exact_percentiles(self):
        rng = random.Random(SEED)
        spreads = {
            "narrow": lambda: f"{rng.gauss(0, 1000):.3f}",
            "tied": lambda: str(rng.randrange(3)),
            "wide": lambda: f"{rng.randrange(10**6)}e{rng.choice([0, 0, 0, -25, 25])}",
        }
        rows = [{"k": k, "x": make()} for _ in range(70000) for k, make in spreads.items()]
        aggregates = [("percentile", "x:" + percent) for percent in ("95", "0", "100")]
        aggregates += [("median", "x"), ("first", "x"), ("last", "x")]
        self.compare(rng, rows, ["k"], aggregates, options=["--split-size", "200K"])

    def test_few_groups_and_many_are_counted_and_summed_alike(self):
        """Few go through a dictionary until it gives up, and many leave reduce in batches."""
        rng = random.Random(SEED)
        for spread, longest, split in [(300, 31, "8M"), (3000, 33, "8M"), (400000, 40, "100K")]:
            stems = ["k" * size for size in range(longest - len(str(spread)))]
            rows = []
            for i in range(90000):
                number = rng.randrange(spread if i > 9000 else 50)
                odd = rng.choice(KEYS) if number % 97 == 0 and rng.random() < 0.2 else ""
                key = stems[number % len(stems)] + str(number) + odd
                rows.append({"k": key, "j": "01"[number % 2], "x": random_number(rng, 3)})
            # Of these three states, two merge and the last would overflow.
            for number in range(0, spread, spread // 100):
                for at, x in [(20000, 1), (50000, 2), (80000, 2**63 - 1)]:
                    rows.insert(at, {"k": f"{number}x", "j": "", "x": str(x)})
            for keys in (["k"], ["j", "k"]):
                with self.subTest(spread=spread, keys=keys):
                    aggregates = [("count", None), ("sum", "x")]
                    self.compare(rng, rows, keys, aggregates, options=["--split-size", split])

    def test_more_groups_than_a_map_task_can_gather(self):
        rng = random.Random(SEED)
        rows = [{"j": str(rng.randrange(20000)), "x": random_number(rng, 3)} for _ in range(60000)]
        aggregates = [("median", "x"), ("first", "x"), ("last", "x")]
        self.compare(
            rng, rows, ["j"], aggregates, options=["--memory", "32M", "--split-size", "8M"]
        )
