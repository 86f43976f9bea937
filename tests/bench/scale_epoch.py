"""Reads the first fifth of a shuffled epoch of s.sf in batches, and a path of each batch by name."""
from itertools import islice

import sftools

BATCH = 256

store = sftools.open("s.sf")
files = store.files()
order = islice(sftools.Sampler(files, seed=1), len(files) // 5)
while batch := list(islice(order, BATCH)):
    assert files.__getitems__(batch)[0] == store[files.paths[batch[0]]]
