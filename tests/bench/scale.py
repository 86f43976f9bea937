"""How time and memory grow."""
import statistics
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

from harness import Bench, duration
from jobs import DROP_CACHES, client_python

GENERATOR = Path(__file__).with_name("generate_tar.py")
MEMORY_LIMIT = 400
LARGEST_MEMORY_LIMIT = 1000
# A virtual machine hands free memory back within this pause, and its first use is then slow. Without the pause,
# a small job would run in memory that was just freed, and only a large one would pay.
FROM_COLD = f"{DROP_CACHES}; sleep 20"


def commits(bench: Bench) -> None:
    def commit(number: int) -> float:
        (bench.work / "file").write_text(f"{number}\n")
        started = time.perf_counter()
        subprocess.run(["sfpack", "s.sf", "file", "--prefix", str(number)], cwd=bench.work, check=True)
        return time.perf_counter() - started

    times = [commit(number) for number in range(5000)]
    bench.run("sfcompact s.sf")
    files = int(bench.run("find s.sf s.sf.data -type f | wc -l"))
    bench.row("Files after 5,000 commits and a compaction", str(files), target="under 50", met=files < 50)
    first, last = statistics.median(times[:200]), statistics.median(
        commit(number) for number in range(5000, 5200)
    )
    bench.row(
        "A commit after that",
        duration(last),
        f"at the start {duration(first)}",
        f"{first / last:.2f}",
        "1",
        last <= first,
    )


def private_megabytes(process: int) -> float:
    """The most that any tool or Python process at or below this one has in use now."""
    try:
        status = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    except OSError:
        return 0
    own = (
        int(status.get("RssAnon", "0").split()[0]) * 1024 / 1e6
        if status["Name"].strip().startswith(("sf", "python"))
        else 0
    )
    return max([own] + [private_megabytes(int(child)) for child in children])


def measure(bench: Bench, command: str, folder: str = ".") -> tuple[float, float]:
    started, peak = time.perf_counter(), 0.0
    with subprocess.Popen(
        ["bash", "-eo", "pipefail", "-c", f"export XDG_CACHE_HOME=$PWD/cache; {command}"],
        cwd=bench.disk / "work" / folder,
        stdout=subprocess.DEVNULL,
    ) as process:
        while process.poll() is None:
            peak = max(peak, private_megabytes(process.pid))
            time.sleep(0.01)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, peak


def mounted(command: str) -> str:
    mount = "mkdir -p mnt; sfmount s.sf mnt -f & until mountpoint -q mnt; do sleep 0.01; done"
    return f"{mount}; {command}; fusermount3 -u mnt; wait"


EVERY_TOOL = {
    "sfpack --archive": "zstd -d <input.tar.zst | sfpack s.sf --archive - --tag first",
    "sfls -Rl": "sfls s.sf -Rl",
    "sfls --du": "sfls s.sf --du",
    "sfcat -T, shuffled": "sfcat s.sf -T list",
    "sfcat --tar": "sfcat s.sf --tar",
    "sfcat --tar --shuffle": "sfcat s.sf --tar --shuffle 1",
    "An epoch from Python": client_python("scale_epoch.py"),
    "sfcopy": "sfcopy s.sf copy",
    "sfmount and find": mounted("find mnt"),
    "sfcheck": "sfcheck s.sf",
    "sfdedup": "sfdedup s.sf",
    "sfdedup --exact": "sfdedup s.sf --exact",
    "sfstream pull": "sfstream pull reader.sf --data s.sf.data; rm reader.sf",
    "sfstream export": "sfstream export s.sf",
    "sfstream import": "sfstream export s.sf | sfstream import view.sf --origin s.sf; rm -r view.sf*",
    "sfmv": "sfmv s.sf data moved",
    "sfrm": "sfls s.sf -R --type f --glob '*[0-4].txt' | sfrm s.sf -T -; sfstream tag s.sf first --delete",
    "sfcompact": "sfcompact s.sf --keep 0",
}


AT_EVERY_SIZE = (
    "sfpack --archive",
    "sfls -Rl",
    "sfcat -T, shuffled",
    "sfcat --tar --shuffle",
    "An epoch from Python",
    "sfcopy",
    "sfcheck",
    "sfrm",
    "sfcompact",
)
Results = dict[str, tuple[float, float]]


def run_tools(
    bench: Bench, sizes: list[int], per_directory: int, names: Iterable[str] = EVERY_TOOL, cold: bool = False
) -> list[Results]:
    """Runs each job on a store of each size in turn. The folders of the stores are numbered from 0."""
    measure(bench, "rm -rf ./*")
    for folder, files in enumerate(sizes):
        archive = bench.disk / f"corpus/{files}-{per_directory}.tar.zst"
        if not archive.exists():
            archive.parent.mkdir(exist_ok=True)
            measure(bench, f"python3 {GENERATOR} {files} {per_directory} | zstd -1 >new; mv new {archive}")
        measure(bench, f"mkdir {folder}; ln -s {archive} {folder}/input.tar.zst")
    results: list[Results] = [{} for _ in sizes]
    for name in names:
        if name == "sfcat -T, shuffled":
            for folder, files in enumerate(sizes):
                measure(bench, f"sfls s.sf -R --type f | shuf -n {files // 5} >list", str(folder))
        for folder, result in enumerate(results):
            # No job finds the tables of another, or waits for its writes.
            measure(bench, f"rm -rf ./*/cache ./*/copy; {FROM_COLD if cold else 'sync'}")
            result[name] = measure(bench, EVERY_TOOL[name], str(folder))
    return results


def growth(
    bench: Bench, files: int, memory_limit: int, names: Iterable[str] = EVERY_TOOL, cold: bool = False
) -> None:
    # A shared host changes its pace within minutes, so the small job runs right before the large one and right after.
    before, large, after = run_tools(bench, [files // 10, files, files // 10], 2000, names, cold)
    for name, (seconds, peak) in large.items():
        factor = seconds / statistics.mean([before[name][0], after[name][0]])
        bench.row(
            f"{files:,} files: {name}",
            f"{seconds:.1f} s, {peak:.0f} MB",
            f"{files // 10:,} files {before[name][0]:.2f} s, {after[name][0]:.2f} s",
            f"{factor:.1f}",
            f"at most 11, {memory_limit} MB",
            factor <= 11 and peak <= memory_limit,
        )


def report(bench: Bench, name: str, seconds: float, peak: float) -> None:
    bench.row(name, f"{seconds:.1f} s, {peak:.0f} MB", target=f"{MEMORY_LIMIT} MB", met=peak <= MEMORY_LIMIT)


def scale(bench: Bench) -> None:
    if bench.wants("10,000,000 files"):
        growth(bench, 10_000_000, MEMORY_LIMIT)
    if bench.wants("100,000,000 files"):
        # The corpora would take half of the memory.
        bench.run(f"rm -rf {bench.memory / 'corpus'}")
        # The larger store does not stay in the page cache, so neither may start there.
        growth(bench, 100_000_000, LARGEST_MEMORY_LIMIT, AT_EVERY_SIZE, cold=True)
    if bench.wants("One directory"):
        [results] = run_tools(bench, [2_000_000], 2_000_000)
        flat = bench.work / "flat"
        measure(bench, "zstd -d <0/input.tar.zst | sfpack s.sf --archive -")
        for name, command in {
            "sfcat --extract": f"sfcat s.sf --extract {flat}",
            "sfpack": f"sfpack t.sf {flat}",
            "sfstream scan": f"sfstream scan {flat}",
        }.items():
            results[name] = measure(bench, command)
        bench.run(f"rm -r {flat}")
        for name, result in results.items():
            report(bench, f"One directory of 2,000,000: {name}", *result)
    if bench.wants("A 20 GB file"):
        measure(
            bench,
            "rm -rf ./*; head -c 20G < <(openssl enc -aes-128-ctr -K 00 -iv 00 </dev/zero 2>/dev/null) >big; cksum <big >sum",
        )
        for name, command in {
            "sfpack": "sfpack s.sf big; rm big",
            "sfcat": "sfcat s.sf big",
            "sfcat into cksum": "sfcat s.sf big | cksum | cmp - sum",
            "sfcat --tar": "sfcat s.sf --tar",
            "sfcat --extract": "sfcat s.sf --extract out; rm -r out",
            "sfmount and cat": mounted("cksum <mnt/big | cmp - sum"),
            "sfcheck": "sfcheck s.sf",
            "sfdedup --exact": "sfdedup s.sf --exact",
            "sfmv, sfstream export": "sfmv s.sf big moved; sfstream export s.sf",
            "sfrm, sfcompact": "sfrm s.sf moved; sfcompact s.sf --keep 0",
        }.items():
            report(bench, f"A 20 GB file: {name}", *measure(bench, command))
