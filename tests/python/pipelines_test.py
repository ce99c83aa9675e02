"""Random pipelines, compared with their steps run one by one through files.

QUERN_ROUNDS and QUERN_SEED choose a longer or another run.
"""

import os
import random
import subprocess
import tempfile
import unittest
from itertools import zip_longest
from pathlib import Path

QUERN = os.path.abspath(os.environ["QUERN"])
SEED = int(os.environ.get("QUERN_SEED", "1"))
ROUNDS = int(os.environ.get("QUERN_ROUNDS", "12" if os.environ.get("QUERN_SANITIZE") else "40"))
TEXTS = ["a", "b", "c", "é", '"x,y"', '"two\nlines"', "a text that is longer than thirty-one bytes"]
PLACES = [
    "",
    "--workers 1",
    "--workers 3 --split-size 2K",
    "--on processes --split-size 8K",
    "--memory 32M --split-size 4K",
    "--work work",
]


class Pipelines(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.dice = random.Random(SEED)

    def quern(self, arguments):
        done = subprocess.run([QUERN, *arguments, "-q"], cwd=self.folder, capture_output=True)
        self.assertEqual(done.returncode, 0, f"seed {SEED}: {arguments}: {done.stderr}")
        return done.stdout

    def write_table(self, name, header, row_count):
        def row():
            number = f"{self.dice.randint(-50, 50)}{self.dice.choice(['', '.5', '.25'])}"
            return f"{self.dice.choice(TEXTS)},{self.dice.randrange(20)},{number}\n"

        (self.folder / name).write_text(header + "\n" + "".join(row() for _ in range(row_count)))

    def random_step(self, texts, numbers, serial):
        """Returns the step's words, and the columns that it leaves."""
        key, number = self.dice.choice(texts + numbers), self.dice.choice(numbers)
        kind = self.dice.choice(["sort", "group", "join", "join", "grep", "uniq", "select"])
        if kind == "sort":
            return f"sort --by {number}:num:desc,{key}", texts, numbers
        if kind == "group" and key != number:
            aggregate = self.dice.choice(["sum", "max", "first", "last", "distinct", "median"])
            kept = [key] * (key in numbers) + [f"{aggregate}_{number}"]
            if len(set(kept)) == len(kept):
                return f"group --by {key} --{aggregate} {number}", [key] * (key in texts), kept
        if kind == "join" and "k" in numbers:
            self.write_table(f"side{serial}.csv", f"t{serial},k,n{serial}", 15)
            how = self.dice.choice(["", "--left", "--unmatched"])
            more = [f"t{serial}"] * (how == ""), [f"n{serial}"] * (how == "")
            return f"join {how} --by k side{serial}.csv", texts + more[0], numbers + more[1]
        if kind == "grep":
            return f"grep --where {number}>2 -e .", texts, numbers
        if kind == "select":
            return f"select --let d{serial}={number}*2", texts, [*numbers, f"d{serial}"]
        return "uniq", texts, numbers

    def check_pipeline(self, steps, place):
        source, together = "in.csv", []
        for serial, (name, *words) in enumerate(step.split() for step in steps):
            self.quern([name, source, *words, "-o", f"{serial}.csv"])
            source = f"{serial}.csv"
            together += ["then" if serial else name, name if serial else "in.csv", *words]
        got = self.quern(together + place.split()).splitlines()
        for lines in zip_longest((self.folder / source).read_bytes().splitlines(), got):
            self.assertEqual(*lines, f"seed {SEED}: {' '.join(together)} {place}")

    def test_a_pipeline_gives_what_its_steps_give_one_by_one(self):
        for _ in range(ROUNDS):
            self.write_table("in.csv", "t,k,n", self.dice.choice([0, 5, 2000, 2000]))
            steps, texts, numbers = [], ["t"], ["k", "n"]
            for serial in range(self.dice.randint(2, 5)):
                step, texts, numbers = self.random_step(texts, numbers, serial)
                steps.append(step)
            self.check_pipeline(steps, self.dice.choice(PLACES))

    def test_a_join_without_its_sort_gives_the_same_rows(self):
        self.write_table("big.csv", "t,k,n", 3000)
        self.write_table("small.csv", "u,k,m", 15)
        for how in "", "--left", "--right", "--full", "--unmatched":
            for sides in ["big.csv", "small.csv"], ["small.csv", "big.csv"]:
                join = ["join", "--by", "k", *how.split(), *sides]
                self.quern([*join, "-o", "joined.csv"])
                group = ["--by", "k,t,u" if how != "--unmatched" else "k", "--count"]
                self.assertEqual(
                    self.quern([*join, "then", "group", *group]),
                    self.quern(["group", "joined.csv", *group]),
                    join,
                )

    def test_columns_and_order_that_are_left_out_change_nothing(self):
        self.write_table("in.csv", "t,k,n", 80000)
        self.write_table("side.csv", "u,k,m", 15)
        for first, place in zip(
            ["sort --by n:num", "join --by k side.csv", "join --left --by k side.csv"],
            ["", "--on processes", "--memory 32M"],
            strict=True,
        ):
            self.check_pipeline([first, "group --by t --sum k"], place)
        self.check_pipeline(["join --by k side.csv", "group --by u --first n"], "")
        # The option keeps these two apart, so the joined rows are stored.
        self.check_pipeline(["join --by k side.csv", "group --by u --skip-bad-records 1"], "")
