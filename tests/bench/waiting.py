"""Who waits for whom, and what the largest changes cost."""
import random
import signal
import subprocess
import time
from collections.abc import Callable

from harness import Bench, Job, duration

LONGEST_READ = 0.25
LONGEST_COMMIT = 1
PRISTINE = "rm -rf s.sf*; cp m.sf s.sf; cp -al m.sf.data s.sf.data; rm s.sf.data/{lock,tmp/claims}"
QUERY = "sqlite3 -readonly s.sf 'SELECT * FROM files' | sleep 3 || true"


def timed(bench: Bench, command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=bench.work, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def read(bench: Bench) -> float:
    return timed(bench, ["sfcat", "s.sf", "kept"])


def commit(bench: Bench) -> float:
    (bench.work / "file").write_text(f"{time.time()}\n")
    return timed(bench, ["sfpack", "s.sf", "file"])


def longest_beside(bench: Bench, job: str, probe: Callable[[Bench], float]) -> float:
    times = []
    with subprocess.Popen(["bash", "-ec", job], cwd=bench.work, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            times.append(probe(bench))
            time.sleep(0.02)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, job)
    return max(times)


def longest_read_beside_stops(bench: Bench, command: list[str]) -> float:
    """Stops the writer every few milliseconds, and reads while it is stopped."""
    times = []
    chance = random.Random(1)
    with subprocess.Popen(command, cwd=bench.work) as process:
        while process.poll() is None:
            process.send_signal(signal.SIGSTOP)
            times.append(read(bench))
            process.send_signal(signal.SIGCONT)
            time.sleep(chance.uniform(0, 0.01))
    return max(times)


def waiting(bench: Bench) -> None:
    million = bench.corpus("million")
    bench.run(f"echo 1 >kept; sfpack m.sf kept; sfpack m.sf -C {million} . --prefix big")
    pack = f"sfpack s.sf -C {million} . --prefix again --no-dedup"
    thin_out = "sfls s.sf -R --glob '*.png' | sfrm s.sf -T -"
    compact = "sfcompact s.sf -q --expire-now"

    def row(name: str, seconds: float, most: float) -> None:
        bench.row(name, duration(seconds), target=f"at most {most:g} s", met=seconds <= most)

    for name, before, job in [
        ("a paused query and a writer", "", f"({QUERY}) & sleep 0.5; sfrm s.sf -r big/0000; wait"),
        ("a pack of million", "", pack),
        ("a rename of million", "", "sfmv s.sf big moved"),
        ("a removal of million", "", "sfrm s.sf -r big"),
        ("a compaction", thin_out, compact),
        ("a check and a writer", "", "sfcheck s.sf -q & sleep 0.3; sfrm s.sf -r big/0000; wait $!"),
    ]:
        bench.run(f"{PRISTINE}; {before}")
        row(f"Longest read beside {name}", longest_beside(bench, job, read), LONGEST_READ)
    bench.run(PRISTINE)
    row("Longest read beside a stopped pack", longest_read_beside_stops(bench, pack.split()), LONGEST_READ)
    for name, before, job in [
        ("a pack of million", "", pack),
        ("a compaction", thin_out, compact),
        ("a paused query", "", QUERY),
    ]:
        bench.run(f"{PRISTINE}; {before}")
        row(f"Longest commit beside {name}", longest_beside(bench, job, commit), LONGEST_COMMIT)

    def tenth(number: int) -> str:
        return f"sfpack s.sf -j 1 -C {million} $(ls {million} | grep '{number}$')"

    empty = "rm -rf s.sf*; sfpack s.sf kept"
    bench.compare(
        "Two packs with -j 1 at once",
        Job("at once", f"{tenth(1)} & {tenth(2)}; wait $!", empty),
        (Job("one after the other", f"{tenth(1)}; {tenth(2)}", empty), 0),
    )
    bench.compare("Rename a million entries", Job("sftools", "sfmv s.sf big moved", PRISTINE))
    bench.compare("Remove a million entries", Job("sftools", "sfrm s.sf -r big", PRISTINE))
