"""S3 behind a proxy that adds 30 ms to each request."""
import json
import os
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import jobs
from harness import Bench, duration

HERE = Path(__file__).parent


@dataclass
class Cost:
    seconds: float
    requests: int
    fetched: int


def time_row(name: str, seconds: float, most: float) -> None:
    Bench.row(name, duration(seconds), target=f"at most {most:g} s", met=seconds <= most)


class Link:
    def __init__(self, bench: Bench, endpoint: str) -> None:
        self.bench, self.endpoint = bench, endpoint

    def counts(self) -> dict[str, int]:
        with urllib.request.urlopen(f"{self.endpoint}/counts") as reply:
            return dict(json.load(reply))

    def cost(self, command: str) -> Cost:
        self.counts()
        started = time.perf_counter()
        self.bench.run(f"export AWS_ENDPOINT_URL={self.endpoint}; {{ {command}; }} >{os.devnull}")
        seconds, counts = time.perf_counter() - started, self.counts()
        return Cost(seconds, counts["requests"], counts["fetched"])

    def requests_row(self, name: str, command: str, most: int) -> None:
        cost = self.cost(command)
        own = f"{cost.requests:,} requests, {duration(cost.seconds)}"
        Bench.row(name, own, target=f"at most {most:,}", met=cost.requests <= most)

    def bytes_row(self, name: str, command: str, against: str, size: int, most: float) -> None:
        cost = self.cost(command)
        own, ratio = f"{cost.fetched / 1e6:.1f} MB, {duration(cost.seconds)}", cost.fetched / size
        Bench.row(
            name, own, f"{against} {size / 1e6:.1f} MB", f"{ratio:.2f}", f"at most {most}", ratio <= most
        )


@contextmanager
def slow_link(bench: Bench) -> Iterator[Link]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    upstream = os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2]
    with subprocess.Popen([sys.executable, HERE / "slow_link.py", str(port), upstream, "0.03"]) as proxy:
        try:
            time.sleep(1)
            yield Link(bench, f"http://127.0.0.1:{port}")
        finally:
            proxy.terminate()


def commits(bench: Bench, link: Link) -> None:
    at = "s3://tests/commits"
    bench.run(f"for n in $(seq 500); do echo $n >f; sfpack c.sf f --data {at}; done")
    time_row("Pull 500 one-file commits", link.cost(f"sfstream pull first.sf --data {at}").seconds, 1.5)
    link.requests_row("A one-file commit from a current bundle", "echo new >f; sfpack c.sf f", 8)
    bench.run(f"sfcompact c.sf -q; sfcopy {at} s3://tests/copy")
    link.requests_row("Pull them after a compaction", f"sfstream pull second.sf --data {at}", 15)
    link.requests_row("sfcopy with nothing new, between buckets", f"sfcopy {at} s3://tests/copy", 10)


def crowd(bench: Bench, link: Link) -> None:
    bench.run("sfpack crowd.sf -T /dev/null --data s3://tests/crowd")
    job = "echo JOB >job-JOB; sfpack JOB.sf job-JOB --data s3://tests/crowd"
    link.requests_row("200 one-file writers at once", f"seq 200 | xargs -P 200 -I JOB sh -c '{job}'", 40_000)
    bench.run("test $(sfls s3://tests/crowd | wc -l) = 200")


def upload(bench: Bench, name: str) -> str:
    bench.run(f"test -e {name}.sf || sfpack {name}.sf -C {bench.corpus(name)} . --data s3://tests/{name}")
    return f"{name}.sf"


def aggregates_of(bench: Bench, store: str) -> list[int]:
    return [json.loads(line)["size"] for line in bench.run(f"sfls {store} --aggregates --json").splitlines()]


def reads(bench: Bench, link: Link) -> None:
    fashion, million = upload(bench, "fashion"), upload(bench, "million")
    jobs.shuffle_list(bench, 60_000, fashion)
    size = sum(aggregates_of(bench, fashion))
    link.bytes_row(
        "Read 60,000 shuffled files of fashion", f"sfcat {fashion} -T list", "the store", size, 1.2
    )
    shard = f"sfcat {million} --tar --shuffle 7 --shuffle-block 4M --shard 0/8"
    places = bench.run(f"{shard} | tar -t | sfls {million} --locate -T - | cut -f4")
    link.bytes_row(
        "Shard 0/8 of million, in blocks of 4M", shard, "its chunks", sum(map(int, places.split())), 1.3
    )
    link.cost(f"sfcat {million} --tar --cache cache")
    files, most = int(bench.run("find cache -type f | wc -l")), 2 * len(aggregates_of(bench, million))
    Bench.row("Files in the cache of million", str(files), target=f"at most {most}", met=files <= most)


def mounts(bench: Bench, link: Link) -> None:
    for name in "fashion", "jpegs":
        store = upload(bench, name)
        bench.run(f"mkdir -p mnt; sfls {store} -R --type f | sed -n '2001,3000s|^|mnt/|p' >list")
        times = []
        for _ in range(5):
            link.cost(f"sfmount {store} mnt")
            try:
                times.append(link.cost("xargs cat <list").seconds)
            finally:
                bench.run("fusermount3 -u mnt")
        time_row(f"Read 1,000 neighbouring files of {name} through the mount", statistics.median(times), 1)


def epoch(bench: Bench, link: Link) -> None:
    store = upload(bench, "jpegs")
    plain = f"\":s3,provider=Minio,env_auth,endpoint='{os.environ['AWS_ENDPOINT_URL']}':public\""
    policy = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject"],
        "Resource": ["arn:aws:s3:::public/*"],
    }
    request = jobs.CLI_TESTS / "s3-request"
    bench.run(f"env -u AWS_CA_BUNDLE rclone -q --config /dev/null copy {bench.corpus('jpegs')} {plain}")
    text = json.dumps({"Version": "2012-10-17", "Statement": [policy]})
    bench.run(f"{request} PUT 'public?policy=' -H 'Content-Type: application/json' -d '{text}'")
    link.cost(f"{jobs.client_python('remote_epoch.py')} {store} {link.endpoint}/public >row")
    print((bench.work / "row").read_text(), end="", flush=True)


def remote(bench: Bench) -> None:
    if jobs.runs_beside_minio(bench, "remote"):
        return
    os.environ["XDG_CACHE_HOME"] = str(bench.work / "home")
    with slow_link(bench) as link:
        for part in commits, crowd, reads, mounts, epoch:
            if bench.wants(part.__name__):
                part(bench, link)
