"""A Python job with a loop, a side table, counters, a module of its own and an exception."""

import sys

import loop_words
import quern


def spread(pair, weights):
    word, count = pair
    quern.count("seen")
    yield word[1:] or word, count + weights.get(word[:1], 0)


def refuse(pair):
    raise KeyError(pair[0])


counts = quern.read(sys.argv[1]).map(loop_words.pairs).fold("sum").save()
weights = quern.items([("a", 1), ("t", 2)])
for _ in range(2):
    counts = counts.map(spread, weights=weights).fold("sum").save()
    print(counts.counters["seen"])
print(hash(tuple(count for _, count in counts)))
try:
    quern.items([("odd", 1)]).map(refuse).collect()
except KeyError as error:
    print(repr(error))
