"""What years of change do to a store."""
import random

from harness import Bench, Job, duration

TAGS = 3
MOST = 2


def age(bench: Bench, rounds: int) -> None:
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


def pack_retained_versions(bench: Bench) -> None:
    for number in range(TAGS):
        bench.run(f"sfcat aged.sf --tar --at v{number} | sfpack fresh.sf --archive - --tag v{number}")
    bench.run("sfcat aged.sf --tar | sfpack fresh.sf --archive -; sfcompact fresh.sf -q --expire-now")


def ageing(bench: Bench, rounds: int = 1000) -> None:
    age(bench, rounds)
    pack_retained_versions(bench)

    def row(name: str, aged: str, fresh: str, ratio: float) -> None:
        name = f"{name} after {rounds:,} rounds"
        bench.row(name, aged, f"a fresh store {fresh}", f"{ratio:.2f}", f"at most {MOST}", ratio <= MOST)

    for name, path in ("Bundle", "{}.sf"), ("Log", "{}.sf.data/log"):
        sizes = [bench.size(path.format(store)) / 1e6 for store in ("aged", "fresh")]
        row(name, f"{sizes[0]:.1f} MB", f"{sizes[1]:.1f} MB", sizes[0] / sizes[1])
    for name, command in ("A pull", "sfstream pull new.sf --data {}.sf.data"), ("A check", "sfcheck {}.sf"):
        times = [
            bench.seconds(Job(name, command.format(store), "rm -f new.sf")) for store in ("aged", "fresh")
        ]
        row(name, duration(times[0]), duration(times[1]), times[0] / times[1])
