"""Times an epoch from a remote store beside one GET for each file: remote_epoch.py BUNDLE URL_OF_THE_FILES"""
import functools
import http.client
import sys
import urllib.parse

from from_python import BATCH, ByKey, medians, row
from torch.utils.data import DataLoader

import sftools

files, url = sftools.open(sys.argv[1]).files(), urllib.parse.urlsplit(sys.argv[2])


@functools.cache
def connection() -> http.client.HTTPConnection:
    """Each worker makes its own, and keeps it."""
    return http.client.HTTPConnection(url.netloc)


def get(path: str) -> bytes:
    connection().request("GET", f"{url.path}/{urllib.parse.quote(path)}")
    reply = connection().getresponse()
    if reply.status != 200:
        raise OSError(f"{path}: HTTP status {reply.status}")
    return reply.read()


sampler = sftools.Sampler(files, seed=7, block="16M")
own, theirs = medians(
    lambda: sum(map(len, DataLoader(files, batch_size=BATCH, sampler=sampler, num_workers=2))),
    lambda: sum(
        map(len, DataLoader(ByKey(list(files.paths), get), batch_size=BATCH, shuffle=True, num_workers=2))
    ),
    runs=1,
)
row("An epoch of jpegs with 2 workers and a block sampler", own, "a GET for each file", theirs, 10)
