"""What recompression saves, and what it costs."""
from harness import Bench, Job
from jobs import FRESH, prepare, sfpack

SAVED = "rm -rf saved; mkdir saved; mv s.sf s.sf.data saved"
RESTORED = f"{FRESH}; cp -a saved/s.sf* ."


def size_row(bench: Bench, name: str, most: int, paths: str = "s.sf s.sf.data") -> None:
    size = bench.size(paths) / 1e6
    bundle = f"the bundle has {bench.size('s.sf') / 1e6:.1f} MB"
    bench.row(name, f"{size:.1f} MB", bundle, target=f"at most {most} MB", met=size <= most)


def kernel(bench: Bench) -> None:
    tree = bench.corpus("kernel")
    prepare(bench, sfpack(tree))
    bench.run(SAVED)
    peer = Job("mksquashfs -b 1M", f"mksquashfs {tree} s.sqfs -noappend -quiet -no-progress -comp zstd -b 1M")
    bench.compare("Recompress kernel", Job("", "sfcompact s.sf --recompress", RESTORED), (peer, 4))
    size_row(bench, "Size of kernel, recompressed", 184)
    bench.run("sfls s.sf -R --type f >all; shuf -n 200 --random-source=<(seq 9999999) all >list")
    bench.compare(
        "Read 200 files of that, a process for each",
        Job("", "xargs -n1 sfcat s.sf <list"),
        (Job("unsquashfs", "xargs -n1 unsquashfs -cat s.sqfs <list"), 1),
    )
    bench.compare(
        "Extract that",
        Job("", "sfcat s.sf --extract out", "rm -rf out"),
        (Job("before recompressing", "sfcat saved/s.sf --extract out", "rm -rf out"), 1),
    )
    bench.run("rm -rf out")


def space(bench: Bench) -> None:
    if bench.wants("Recompress kernel"):
        kernel(bench)
    for corpus, level, most in (
        ("versions", 9, 210),
        ("million", 9, 365),
        ("kernel", 19, 153),
        ("versions", 19, 159),
    ):
        if not bench.wants(name := f"{corpus} at level {level}"):
            continue
        prepare(bench, sfpack(bench.corpus(corpus)))
        seconds = bench.once(Job("", f"sfcompact s.sf --recompress --level {level}"))
        if (corpus, level) == ("versions", 19):
            size_row(bench, f"Data location of {name}, in {seconds:.0f} s", most, "s.sf.data")
        else:
            size_row(bench, f"Size of {name}, in {seconds:.0f} s", most)
