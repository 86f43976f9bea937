import io
import itertools
import tarfile

import numpy
import pytest
from conftest import tool

import sftools


def members(*flags):
    return tarfile.open(fileobj=io.BytesIO(tool("sfcat", "s.sf", "--tar", *flags))).getnames()


@pytest.mark.parametrize("block", [None, "50K"])
@pytest.mark.parametrize("drop_last", [False, True])
def test_the_order_is_that_of_sfcat(dataset, block, drop_last):
    store = sftools.open("s.sf")
    flags = ["--shuffle=10", *["--drop-last"] * drop_last, *[f"--shuffle-block={block}"] * bool(block)]
    samples, files = store.samples(), store.files()
    for rank in 0, 6:
        by_sample, by_file = (
            sftools.Sampler(items, 7, rank, 7, drop_last, block) for items in (samples, files)
        )
        by_sample.set_epoch(3)
        by_file.set_epoch(3)
        expected = members(*flags, f"--shard={rank}/7")[::2]
        assert [samples[index]["__key__"] + ".jpg" for index in by_sample] == expected
        assert len(by_sample) == len(expected)
        assert [files.paths[index] for index in by_file] == members(
            *flags, f"--shard={rank}/7", "--sample-key=file"
        )


def test_a_sampler_resumes_once(dataset):
    samples = sftools.open("s.sf").samples()
    first, second = sftools.Sampler(samples, seed=1), sftools.Sampler(samples, seed=1)
    first.set_epoch(numpy.int64(2))
    whole = list(first)
    assert sorted(whole) == list(range(300)) != whole
    assert list(itertools.islice(first, 40)) == whole[:40]
    second.load_state_dict(first.state_dict())
    second.set_epoch(2)
    assert next(iter(second)) == whole[40]
    assert list(second) == whole[40:] and list(second) == whole
    second.load_state_dict(first.state_dict(consumed=25))
    assert list(second) == whole[25:]
    second.load_state_dict(first.state_dict())
    second.set_epoch(3)
    assert len(list(second)) == 300
    with pytest.raises(ValueError, match="world_size"):
        sftools.Sampler(samples, world_size=2).load_state_dict(first.state_dict())
    with pytest.raises(ValueError, match="rank"):
        sftools.Sampler(samples, rank=2, world_size=2)
