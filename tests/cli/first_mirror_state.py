"""Turns a mirror's state into what release 1.0 would have written: no history, ctimes or checksums."""

import sqlite3
import sys

# An entry and its two marks, as sftools-format(5) codes fields: "n" is a number, and "t" a string.
FIELDS = "tn" + "nnnnnnt" + "nnnnntnn" + "nnnn" * 2


def first_release_part(state: bytes) -> bytes:
    at = 0
    for field in FIELDS:
        number = shift = 0
        more = True
        while more:
            number |= (state[at] & 127) << shift
            more = state[at] >= 128
            shift += 7
            at += 1
        at += number if field == "t" else 0
    return state[:at]


with sqlite3.connect(sys.argv[1]) as ledger:
    ledger.create_function("first_release_part", 1, first_release_part)
    ledger.execute("UPDATE placed SET state = first_release_part(state)")
    ledger.execute("DROP TABLE history")
