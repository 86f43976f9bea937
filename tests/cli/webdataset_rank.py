"""Prints what one of two ranks, with two workers, gets from the WebDataset of a manual page."""
import sys
from pathlib import Path

from manual import blocks
from torch.utils.data import DataLoader

if __name__ == "__main__":
    page = {}
    exec(blocks(Path(sys.argv[1]), "python webdataset")[0], page)
    for sample in DataLoader(
        page["samples"](epoch=1, shards=4), batch_size=None, num_workers=2, multiprocessing_context="fork"
    ):
        assert sample["cls"] == b"1"
        print(sample["txt"].decode())
