"""Runs commands, and prints what they took."""
import json
import os
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import corpora

MOST_RUNS = 5
ENOUGH_SECONDS = 8


@dataclass
class Job:
    """A shell command, and what must be done, untimed, before each run of it."""

    label: str
    command: str
    before: str = ""
    brief: bool = False
    times_itself: bool = False


@dataclass
class Ratio:
    name: str
    peer: str
    value: float
    target: float


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.2f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


class Bench:
    def __init__(self, memory: Path, disk: Path, only: str, runs: int = 0) -> None:
        self.memory, self.disk, self.only, self.runs = memory, disk, only, runs
        self.work = memory / "work"
        self.ratios: list[Ratio] = []

    def begin(self, section: str) -> None:
        subprocess.run(["rm", "-rf", self.work, self.disk / "work"], check=True)
        self.work.mkdir(parents=True)
        (self.disk / "work").mkdir(parents=True)
        print(
            f"\n## {section}\n\n| Job | sftools | Against | Ratio | Target |\n|---|---|---|---|---|",
            flush=True,
        )

    def corpus(self, name: str) -> Path:
        return corpora.provide(name, self.memory / "corpus")

    def run(self, command: str) -> str:
        return subprocess.run(
            ["bash", "-eo", "pipefail", "-c", command],
            cwd=self.work,
            check=True,
            stdout=subprocess.PIPE,
            text=True,
        ).stdout

    def report(self, command: str) -> Any:
        return json.loads(self.run(command))

    def size(self, paths: str) -> int:
        return int(self.run(f"du -cb --apparent-size {paths} | tail -1 | cut -f1"))

    def peak_megabytes(self, command: str) -> float:
        self.run(f"/usr/bin/time -o peak -f %M {command} >/dev/null")
        return int((self.work / "peak").read_text()) * 1024 / 1e6

    def once(self, job: Job) -> float:
        """For a brief job, the median of many runs."""
        if job.brief:
            prepare = ["--prepare", job.before] if job.before else []
            subprocess.run(
                ["hyperfine", "-N", "-w5", "-r30", "--export-json=times", *prepare, job.command],
                cwd=self.work,
                check=True,
                capture_output=True,
            )
            return float(json.loads((self.work / "times").read_text())["results"][0]["median"])
        self.run(job.before)
        if job.times_itself:
            return float(self.run(job.command))
        started = time.perf_counter()
        self.run(f"{{ {job.command}; }} >{os.devnull}")
        return time.perf_counter() - started

    def in_turns(self, *jobs: Job) -> list[float]:
        """Medians of as many runs as are affordable. The jobs take turns, since the machine's speed drifts."""
        # The first touch of memory can be slow, and would count against whichever job comes first.
        if len(jobs) > 1 and not jobs[0].brief:
            self.once(jobs[0])
        times: list[list[float]] = [[] for _ in jobs]
        for _ in range(self.runs or MOST_RUNS):
            for job, taken in zip(jobs, times):
                if self.runs or sum(taken) < ENOUGH_SECONDS:
                    taken.append(self.once(job))
        return [statistics.median(taken) for taken in times]

    def seconds(self, job: Job) -> float:
        return self.in_turns(job)[0]

    def wants(self, name: str) -> bool:
        return self.only in name

    def compare(self, name: str, own: Job, *peers: tuple[Job, float]) -> float:
        """Each peer comes with the least ratio of its time to that of sftools, or 0 for none."""
        if not self.wants(name):
            return 0
        own_time, *peer_times = self.in_turns(own, *(peer for peer, _ in peers))
        if not peers:
            self.row(name, duration(own_time))
        for (peer, target), peer_time in zip(peers, peer_times):
            self.ratios.append(Ratio(name, peer.label, peer_time / own_time, target))
            self.row(
                name,
                duration(own_time),
                f"{peer.label} {duration(peer_time)}",
                f"{peer_time / own_time:.2f}",
                f"{target:g}" if target else "",
                peer_time / own_time >= target,
            )
        return own_time

    @staticmethod
    def row(
        name: str, own: str, against: str = "", ratio: str = "", target: str = "", met: bool = True
    ) -> None:
        print(f"| {name} | {own} | {against} | {ratio} | {target}{'' if met else ', missed'} |", flush=True)
