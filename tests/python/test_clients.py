"""The real clients: PyTorch, zarr and pandas."""
import json
import os
import pickle
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import fsspec
import numpy
import pandas
import pytest
import zarr
from conftest import flip_stored_byte, pack, tool
from torch.utils.data import DataLoader

import sftools

HERE = Path(__file__).parent


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_loader_gives_each_sample_once(dataset, method):
    samples = sftools.open("s.sf").samples("train")
    samples[0]
    sampler = sftools.Sampler(samples, seed=7)
    loader = DataLoader(
        samples, batch_size=32, sampler=sampler, num_workers=2, multiprocessing_context=method
    )
    seen = [pair for batch in loader for pair in zip(batch["__key__"], batch["jpg"])]
    assert seen == [(samples[index]["__key__"], samples[index]["jpg"]) for index in sampler]
    assert {key + ".jpg": image for key, image in seen} == {
        path: dataset[path] for path in dataset if "jpg" in path
    }


def with_a_label(batch):
    batch.append("label")
    return batch


def with_no_large_files(worker):
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


def with_no_room_for_a_socket(worker):
    tempfile.tempdir = "/nonexistent"


def with_no_growing_leak(batch):
    links = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert sum("sftools-batch" in link for link in links) <= 2
    return batch


def test_batches_go_through_the_pipe_where_no_descriptor_can_be_offered():
    with sftools.Writer("s.sf") as writer:
        for number in range(12):
            writer.write(f"{number:02}", bytes([number]) * 1_100_000)
    files = sftools.open("s.sf").files()
    loader = DataLoader(
        files, num_workers=1, worker_init_fn=with_no_room_for_a_socket, collate_fn=with_no_growing_leak
    )
    assert list(loader) == [[content] for content in files]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"multiprocessing_context": "spawn"},
        {"collate_fn": with_a_label},
        {"worker_init_fn": with_no_large_files},
    ],
)
def test_batches_of_large_files_arrive_whole(options):
    contents = [bytes([number]) * (number % 4 * 200_000) for number in range(22)]
    with sftools.Writer("s.sf") as writer:
        for number, content in enumerate(contents):
            writer.write(f"{number:02}", content)
    batches = list(DataLoader(sftools.open("s.sf").files(), batch_size=10, num_workers=1, **options))
    collate = options.get("collate_fn", list)
    assert batches == [collate(contents[first : first + 10]) for first in (0, 10, 20)]
    assert {type(batch) for batch in batches} == {list}


def test_damage_in_a_worker_reaches_the_training_loop(dataset):
    files = sftools.open("s.sf").files()
    list(files)
    flip_stored_byte("train/0.jpg")
    os.truncate(next(Path("s.sf.data/aggregates").rglob("*.sfa")), 5000)
    with pytest.raises(sftools.DamageError):
        list(DataLoader(files, batch_size=600, num_workers=1))


def test_two_ranks_see_each_sample_once(dataset):
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    ranks = [
        subprocess.Popen([sys.executable, HERE / "one_rank.py", str(rank)], env=environment)
        for rank in (0, 1)
    ]
    assert [rank.wait(120) for rank in ranks] == [0, 0]
    first, second = (json.loads(Path(f"keys-{rank}.json").read_text()) for rank in (0, 1))
    assert len(first) == len(second) and sorted(first + second) == sorted(
        f"train/{number}" for number in range(300)
    )


def test_zarr_and_pandas_through_fsspec():
    values = numpy.arange(10_000).reshape(100, 100)
    values[:10] = 0
    zarr.create_array("src/a.zarr", data=values, chunks=(10, 10))
    zarr.open_group("src/g.zarr").create_array("inner", data=values, chunks=(5, 5), shards=(50, 50))
    table = pandas.DataFrame({"a": [1, 2], "b": ["x", "é"]})
    Path("src/tables").mkdir()
    table.to_csv("src/tables/1.csv", index=False)
    tool("sfpack", "arrays.sf", "-C", "src", ".", "--tag", "v1")
    assert (zarr.open("sf://a.zarr::arrays.sf", mode="r")[:] == values).all()
    group = zarr.open("sf://g.zarr::arrays.sf", mode="r")
    assert list(group) == ["inner"] and (group["inner"][42:57, 3] == values[42:57, 3]).all()
    assert pandas.read_csv("sf://tables/1.csv::arrays.sf").equals(table)
    system = fsspec.filesystem("sf", fo="arrays.sf")
    assert system.read_block("tables/1.csv", 0, 2, delimiter=b"\n") == b"a,b\n"
    tool("sfrm", "arrays.sf", "tables/1.csv")
    assert pickle.loads(pickle.dumps(system)).glob("*/*.csv") == ["tables/1.csv"]
    assert pandas.read_csv("sf://tables/1.csv::arrays.sf", storage_options={"sf": {"at": "v1"}}).equals(table)
    with pytest.raises(FileNotFoundError):
        pandas.read_csv("sf://tables/1.csv::arrays.sf")
    with pytest.raises(OSError, match="read-only"):
        system.open("new", "wb")
    with pytest.raises(ValueError, match="AWS variables") as refusal:
        fsspec.filesystem("sf", fo="127.0.0.1:1/a", target_protocol="http", target_options={"key": "hunter2"})
    assert "hunter2" not in str(refusal.value)


def test_the_manuals_examples():
    pack({"train/1.jpg": b"1"})
    tool("sfpack", "photos.sf", "-C", "src", ".", "--tag", "v1")
    for page in HERE / "../../man/sftools-python.3.md", HERE / "../../README.md":
        script = "\n".join(re.findall(r"^```python\n(.*?)^```$", page.read_text(), re.M | re.S))
        assert "DataLoader" in script
        Path("example.py").write_text(script)
        tool(sys.executable, "example.py")
    assert Path("checkpoint.pt").exists()


def test_the_training_loop_ends_the_same_after_kills_a_lost_store_and_a_cut_one():
    page = (HERE / "../../man/sftools-python.3.md").read_text()
    Path("loop.py").write_text(re.findall(r"^```python\n(.*?)^```$", page, re.M | re.S)[0])
    tool(sys.executable, HERE / "troubled_training.py")
