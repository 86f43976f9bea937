"""What years of change do to a store."""
import random
from collections.abc import Iterator

from harness import Bench, Job, duration

TAGS = 3
MOST = 2
STORES = ("aged", "fresh")


def age(bench: Bench, rounds: int) -> Iterator[int]:
    """Changes 1% of the files and compacts, again and again. Three of the versions get a tag."""
    bench.run(f"cp -r {bench.corpus('fashion')} tree; sfpack aged.sf -C tree .")
    tree = bench.work / "tree"
    names = sorted(str(path.relative_to(tree)) for path in tree.rglob("*.png"))
    chance = random.Random(1)
    tagged = {rounds * number // TAGS: f"v{number}" for number in range(TAGS)}
    for number in range(rounds):
        if number in tagged:
            bench.run(f"sfstream tag aged.sf {tagged[number]}")
        changed = sorted(chance.sample(names, len(names) // 100))
        for name in changed:
            (tree / name).write_bytes((tree / name).read_bytes()[:-4] + chance.randbytes(4))
        (bench.work / "changed").write_text("\n".join(changed) + "\n")
        bench.run("sfpack aged.sf -C tree -T changed; sfcompact aged.sf -q --expire-now")
        yield number + 1


def pack_retained_versions(bench: Bench) -> None:
    """From directories, as the aged store was packed."""
    bench.run("rm -rf fresh.sf*")
    for number in range(TAGS):
        bench.run(f"[ -e v{number} ] || sfcat aged.sf --extract v{number} --at v{number}")
        bench.run(f"sfpack fresh.sf -C v{number} . --tag v{number}")
    bench.run("sfpack fresh.sf -C tree .; sfcompact fresh.sf -q --expire-now")


def ageing(bench: Bench, rounds: int = 1000) -> None:
    """A snapshot renews the log now and then, so the worst of the last rounds counts."""
    jobs = {"A pull": "sfstream pull new.sf --data {}.sf.data", "A check": "sfcheck {}.sf"}
    worst: dict[str, tuple[float, str, str]] = {}
    for done in age(bench, rounds):
        if done <= rounds - 30 or done % 6 != 4:
            continue
        pack_retained_versions(bench)
        for name, path in ("Bundle", "{}.sf"), ("Log", "{}.sf.data/log"):
            aged, fresh = (bench.size(path.format(store)) / 1e6 for store in STORES)
            worst[name] = max(
                worst.get(name, (0, "", "")), (aged / fresh, f"{aged:.1f} MB", f"{fresh:.1f} MB")
            )
        for name, line in jobs.items():
            aged, fresh = (bench.seconds(Job(name, line.format(store), "rm -f new.sf")) for store in STORES)
            worst[name] = max(worst.get(name, (0, "", "")), (aged / fresh, duration(aged), duration(fresh)))
    for name, (ratio, own, other) in worst.items():
        label = f"{name} after {rounds:,} rounds"
        bench.row(label, own, f"a fresh store {other}", f"{ratio:.2f}", f"at most {MOST}", ratio <= MOST)


def with_commits(count: int, flags: str = "") -> str:
    return f"for n in $(seq {count}); do echo $n >top/file; sfpack s.sf top {flags}; done"


def with_depth(depth: int) -> str:
    folder = "top" + "/d" * depth
    return f"mkdir -p {folder}; (cd {folder}; seq 20000 | xargs touch); sfpack s.sf top"


def growth(bench: Bench) -> None:
    """Ten times the commits, the tags or the depth may cost ten times the time, and no more."""
    pristine = "rm -rf t.sf* new.sf out; cp -a s.sf t.sf; cp -a s.sf.data t.sf.data"
    commands = {
        "sfpack": "sfpack t.sf top --prefix again",
        "sfls": "sfls t.sf -Rl",
        "sfcat": "sfcat t.sf --extract out",
        "sfmv": "sfmv t.sf top moved",
        "sfrm": "sfrm t.sf -r top",
        "sfcompact": "sfcompact t.sf --expire-now",
        "sfcheck": "sfcheck t.sf",
        "pull": "sfstream pull new.sf --data t.sf.data",
        "export": "sfstream export t.sf",
    }
    for name, makers in {
        "300 and 3,000 commits": [with_commits(count) for count in (300, 3000)],
        "300 and 3,000 tags": [with_commits(count, "--tag t$n") for count in (300, 3000)],
        "Depth 20 and 200": [with_depth(depth) for depth in (20, 200)],
    }.items():
        times = []
        for make in makers:
            bench.run(f"rm -rf s.sf* top; mkdir top; {make}")
            times.append({tool: bench.seconds(Job(tool, line, pristine)) for tool, line in commands.items()})
        small, large = times
        worst = max(commands, key=lambda tool: large[tool] / small[tool])
        ratio = large[worst] / small[worst]
        bench.row(
            f"{name}: {worst} grows most",
            duration(large[worst]),
            duration(small[worst]),
            f"{ratio:.2f}",
            "at most 11",
            ratio <= 11,
        )
