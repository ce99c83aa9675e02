"""`quern group` agrees with Python's csv and decimal on random tables, however the work is cut."""

import csv
import datetime
import decimal
import io
import os
import random
import subprocess
import unittest
from collections import defaultdict
from decimal import Decimal

SEED = int(os.environ.get("QUERN_SEED", "1"))
ROUNDS = int(os.environ.get("QUERN_ROUNDS", "40"))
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
BUCKET_SIZES = {"year": 4, "month": 7, "day": 10, "hour": 13, "minute": 16}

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
    return datetime.datetime.fromtimestamp(
        1704067200 + rng.randrange(-90000, 90000), zone
    ).isoformat()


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


def key_of(row, field):
    name, _, unit = field.partition(":")
    if not unit:
        return row[name]
    utc = datetime.datetime.fromisoformat(row[name]).astimezone(datetime.UTC)
    return utc.isoformat()[: BUCKET_SIZES[unit]]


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
    cells = [row[field] for row in rows if row[field]]
    if function == "distinct":
        return len(set(cells))
    numbers = list(map(Decimal, cells))
    if function == "sum":
        return round(sum(numbers, Decimal(0)), max(map(places, numbers), default=0))
    if not numbers:
        return None
    return {"min": min, "max": max, "mean": mean}[function](numbers).normalize()


def printed(number):
    return "" if number is None else f"{Decimal(number) + 0:f}"


def expected_table(rows, keys, aggregates, top):
    groups = defaultdict(list, {} if keys else {(): []})
    for row in rows:
        groups[tuple(key_of(row, field) for field in keys)].append(row)
    results = [
        (key, [aggregate(groups[key], *each) for each in aggregates]) for key in sorted(groups)
    ]
    if top:
        results.sort(key=lambda result: (result[1][0] is None, -(result[1][0] or 0)))
    header = [field.partition(":")[0] for field in keys]
    header += ["_".join(filter(None, each)) for each in aggregates]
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
        keys = rng.sample(
            ["k", "j", "t:" + rng.choice(list(BUCKET_SIZES))], rng.choice([0, 1, 1, 2, 3])
        )
        choices = [("count", None), ("distinct", "k")]
        choices += [
            (function, field)
            for function in ("sum", "min", "max", "mean", "distinct")
            for field in "xy"
        ]
        aggregates = rng.sample(choices, rng.choice([1, 2, 3, 8]))
        top = rng.choice([None, None, None, 1, 7, 100000])

        command = [
            os.environ["QUERN"],
            "group",
            "--format",
            "csv",
            "--workers",
            str(rng.randint(1, 3)),
            "--split-size",
            rng.choice(["4K", "16K", "1M"]),
        ]
        command += ["--by", ",".join(keys)] if keys else []
        command += ["--top", str(top)] if top else []
        for function, field in aggregates:
            command += filter(None, ["--" + function, field])
        done = subprocess.run(command, input=as_csv(rows), capture_output=True, check=False)
        self.assertEqual((done.returncode, done.stderr), (0, b""), command)
        table = [row or [""] for row in csv.reader(io.StringIO(done.stdout.decode(), newline=""))]
        self.assertEqual(table, expected_table(rows, keys, aggregates, top), command)

    def test_random_tables_give_what_python_computes(self):
        for seed in range(SEED, SEED + ROUNDS):
            with self.subTest(QUERN_SEED=seed):
                self.check(random.Random(seed))
