"""The Python package reads Parquet's values as Python's own."""

import math
import os
import unittest
from pathlib import Path

import quern

FILES = Path(os.environ["QUERN_SOURCE_DIR"]) / "tests/fuzz/seeds/parquet"


class Parquet(unittest.TestCase):
    def rows(self, name):
        return quern.read(FILES / name).collect()

    def test_floats_are_floats(self):
        values = [row["a"] for row in self.rows("doubles")]
        self.assertEqual([1.5, None, 0.25, 1e300], values[:4])
        self.assertEqual([float, float], [type(values[0]), type(values[3])])
        self.assertTrue(math.isnan(values[4]))

    def test_nested_values_are_lists_and_dicts(self):
        first = {"a": 1, "b": [{"c": "x", "d": [1.5]}, None]}
        self.assertEqual([first, {"a": None, "b": []}, {"a": 3, "b": None}], self.rows("nested"))
