"""One of two ranks. It writes the keys that it has seen."""
import json
import sys
from pathlib import Path

import torch.distributed as distributed
from torch.utils.data import DataLoader

import sftools

if __name__ == "__main__":
    distributed.init_process_group(
        "gloo", Path("meeting").absolute().as_uri(), rank=int(sys.argv[1]), world_size=2
    )
    samples = sftools.open("s.sf", at="v1").samples("train")
    loader = DataLoader(samples, batch_size=16, sampler=sftools.Sampler(samples, seed=7), num_workers=2)
    # Not gathered: PyTorch can deadlock when it destroys a group that still holds a gather's tensors.
    keys = [key for batch in loader for key in batch["__key__"]]
    Path(f"keys-{distributed.get_rank()}.json").write_text(json.dumps(keys))
    distributed.barrier()
    distributed.destroy_process_group()
