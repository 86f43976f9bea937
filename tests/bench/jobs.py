"""What is timed, and against what."""
import os
import shlex
import subprocess
import sys
from pathlib import Path

import corpora
from harness import Bench, Job

CLI_TESTS = Path(__file__).resolve().parents[1] / "cli"
FRESH = "rm -rf s.sf s.sf.data s.sf.spool"
FIND_LONG = r"-printf '%M %U %G %s %T+ %p\n'"
DROP_CACHES = "sync; echo 3 >/proc/sys/vm/drop_caches"


def sfpack(source: Path) -> Job:
    return Job("sfpack", f"sfpack s.sf -C {source} .", FRESH)


def mksquashfs(source: Path | str, flags: str = "", level: int = 1, image: str = "s.sqfs") -> Job:
    # It takes minutes to look for duplicates among a million files of a few sizes.
    flags += " -no-duplicates" if Path(source).name in ("million", "flat") else ""
    return Job(
        "mksquashfs",
        f"mksquashfs {source} {image} -noappend -quiet -no-progress -comp zstd -Xcompression-level {level} {flags}",
        f"rm -f {image}",
    )


def restic(source: Path, fresh: bool = True) -> Job:
    return Job(
        "restic",
        f"restic -q -r repo --cache-dir cache backup {source}",
        "rm -rf repo cache; restic -q -r repo init" if fresh else "",
    )


def tar_zstd(source: Path) -> Job:
    return Job("tar and zstd", f"tar -c -C {source} . | zstd -q -1 -T2 >s.tar.zst", "rm -f s.tar.zst")


def probe(tree: Path, step: str) -> tuple[Job, float]:
    """The unavoidable part of packing, reading or extracting. It has no target of its own."""
    line = ["pack", "read", "extract"].index(step) + 1
    listed = {"pack": "", "read": "list", "extract": os.devnull}[step]
    command = f"probe {tree} . {listed} | sed -n {line}p; rm -rf probe-*"
    return Job("the probe", command, "rm -rf out", times_itself=True), 0


def prepare(bench: Bench, *jobs: Job) -> None:
    for job in jobs:
        bench.run(f"{job.before or ':'}; {job.command} >/dev/null")


def shuffle_list(bench: Bench, count: int, store: str = "s.sf") -> None:
    bench.run(f"sfls {store} -R --type f >all; shuf -n {count} --random-source=<(seq 9999999) all >list")


def plain_reads(tree: Path | str, label: str = "plain tree", processes: int = 2, before: str = "") -> Job:
    return Job(label, f"(cd {tree} && xargs -P{processes} -n 2000 cat) <list", before)


def ten_files(bench: Bench, store: str) -> None:
    bench.run(f"mkdir -p ten; for n in $(seq 10); do seq $n 100 >ten/$n; done; sfpack {store} ten")


def compare_size(bench: Bench, name: str, most: float) -> None:
    own, peer = bench.size("s.sf s.sf.data"), bench.size("repo")
    bench.row(
        f"Size of {name}",
        f"{own / 1e6:.1f} MB",
        f"restic {peer / 1e6:.1f} MB",
        f"{own / peer:.2f}",
        f"at most {most:g}",
        own / peer <= most,
    )


def pack(bench: Bench) -> None:
    kernel, million = bench.corpus("kernel"), bench.corpus("million")
    if bench.compare(
        "Pack kernel",
        sfpack(kernel),
        (mksquashfs(kernel), 1.3),
        (tar_zstd(kernel), 1),
        probe(kernel, "pack"),
        (restic(kernel), 0),
    ):
        compare_size(bench, "kernel", 1)
    if not bench.compare(
        "Pack million",
        sfpack(million),
        (mksquashfs(million), 3),
        (tar_zstd(million), 1),
        probe(million, "pack"),
        (restic(million), 0),
    ):
        return
    compare_size(bench, "million", 0.8)
    per_file = bench.size("s.sf") / 1e6
    bench.row("Bundle of million", f"{per_file:.1f} bytes a file", target="at most 80", met=per_file <= 80)
    bench.run(FRESH)
    peak = bench.peak_megabytes(sfpack(million).command)
    bench.row("Peak memory to pack million", f"{peak:.0f} MB", target="at most 130", met=peak <= 130)
    bench.compare(
        "Pack million again, unchanged", Job("", sfpack(million).command), (restic(million, fresh=False), 10)
    )
    ten_files(bench, "ten.sf")
    change = "sh -c 'date +%N >one'"
    bench.compare(
        "Add one file to million",
        Job("", "sfpack s.sf one", change, True),
        (Job("a store of ten files", "sfpack ten.sf one", change, True), 0.5),
    )


def read(bench: Bench) -> None:
    for name, count, target in (("kernel", 50_000, 1.5), ("million", 200_000, 6)):
        tree = bench.corpus(name)
        if not (bench.only == "" or name in bench.only):
            continue
        prepare(bench, sfpack(tree), mksquashfs(tree))
        shuffle_list(bench, count)
        bench.compare(
            f"Read {count:,} shuffled files of {name}",
            Job("", "sfcat s.sf -T list"),
            (plain_reads(tree), target),
            *[probe(tree, "read")] * (name == "kernel"),
        )
        bench.compare(
            f"Extract {name}",
            Job("", "sfcat s.sf --extract out", "rm -rf out"),
            (Job("unsquashfs", "unsquashfs -q -n -d out s.sqfs", "rm -rf out"), 2),
            probe(tree, "extract"),
        )
        bench.run("rm -rf out")
    one = "0250/00250123.png"
    bench.compare(
        "Read one file of million",
        Job("", f"sfcat s.sf {one}", brief=True),
        (Job("unsquashfs", f"unsquashfs -cat s.sqfs {one}", brief=True), 2),
        (Job("the probe", f"lookup_probe s.sf {one}", brief=True), 0),
    )
    bench.compare("List million", Job("", "sfls s.sf -R"), (Job("unsquashfs", "unsquashfs -l s.sqfs"), 2))
    bench.compare(
        "List million, long form", Job("", "sfls s.sf -Rl"), (Job("find", f"find {tree} {FIND_LONG}"), 5)
    )
    bench.compare(
        "Read 200,000 files of million with --batch",
        Job("", "sfcat s.sf --batch <list"),
        (plain_reads(tree), 0),
    )


def everyday(bench: Bench) -> None:
    for name, patterns in (
        ("million", ("-l sandal", "-c '[0-9]\\{6\\}7'")),
        ("kernel", ("-n spin_lock_irq", "-iw 'x[a-f]*z'")),
    ):
        tree = bench.corpus(name)
        prepare(bench, sfpack(tree))
        for words in patterns:
            peer = Job("ripgrep", f"rg -uuu {words.replace(chr(92), '')} {tree} | cat || (($? == 1))")
            own = Job("", f"sfgrep s.sf {words} | cat || (($? == 1))")
            bench.compare(f"Search {name}: `{words}`", own, (peer, 4 if name == "million" else 0))
        sums = Job("sha256sum", f"find {tree} -type f -print0 | xargs -0 -P2 sha256sum")
        bench.compare(f"Prove {name}", Job("", f"sfcheck s.sf --against {tree}"), (sums, 0))
        bench.compare(f"SHA-256 of {name}", Job("", "sfcat s.sf --sha256"), (sums, 0))


def maintain(bench: Bench) -> None:
    kernel = bench.corpus("kernel")
    prepare(bench, sfpack(kernel), restic(kernel))
    peer = "restic -q -r repo --cache-dir cache"
    bench.compare("Verify kernel", Job("", "sfcheck s.sf"), (Job("restic", f"{peer} check --read-data"), 2))
    bench.run("mkdir saved; mv s.sf s.sf.data repo saved")
    own = Job(
        "",
        "sfls s.sf -R --type f,l --glob '*.h' -0 | sfrm s.sf -0 -T - && sfcompact s.sf --keep 0 --threshold 0",
        f"{FRESH}; cp -a saved/s.sf* .",
    )
    pruned = Job(
        "restic",
        f"{peer} rewrite --exclude '*.h' --forget && {peer} prune --max-unused 0",
        "rm -rf repo cache; cp -a saved/repo .",
    )
    bench.compare("Remove *.h from kernel and reclaim it", own, (pruned, 10))


def found_share(bench: Bench, found: int) -> float:
    """Of all the duplicate bytes that there were to find."""
    missed = int(bench.report("sfdedup s.sf --exact --dry-run --json")["duplicate_bytes"])
    return 100 * found / (found + missed)


def copies(bench: Bench) -> None:
    million = bench.corpus("million")
    prepare(bench, sfpack(million))
    bench.run(
        f"mkdir saved; mv s.sf* saved; (cd {million} && find . -type f | sort) >ordered; "
        "shuf --random-source=<(seq 9999999) ordered >shuffled"
    )
    for order, flags in [("shuffled", "")] + [
        (order, f"--sample {sample}") for order in ("ordered", "shuffled") for sample in (1, 16, 128)
    ]:
        job = Job(
            "",
            f"sfpack s.sf -C {million} -T {order} --prefix copy --json {flags} >report",
            f"{FRESH}; cp -a saved/s.sf* .",
        )
        seconds = bench.seconds(job)
        report = bench.report("cat report")
        share = found_share(bench, report["duplicate_bytes"])
        bench.row(
            f"Duplicates found in a copy of million, {order}, {flags or 'by default'}",
            f"{share:.2f}%",
            f"{seconds:.1f} s, index {report['index_memory'] / 1e6:.1f} MB",
            target="" if flags else "99%",
            met=bool(flags) or share >= 99,
        )
    share = found_share(
        bench,
        report["duplicate_bytes"]
        + bench.report("sfdedup s.sf --exact --memory 32M --json")["duplicate_bytes"],
    )
    bench.row(
        "The last, after sfdedup --exact --memory 32M", f"{share:.2f}%", target="100%", met=share == 100
    )


def dedup(bench: Bench) -> None:
    versions = bench.corpus("versions")
    if bench.compare(
        "Pack versions",
        sfpack(versions),
        (mksquashfs(versions, level=3), 3),
        probe(versions, "pack"),
        (restic(versions), 0),
    ):
        compare_size(bench, "versions", 1)
    for flags, target in (("", 99.9), ("--sample 128", 99)):
        bench.run(FRESH)
        found = sum(
            bench.report(f"sfpack s.sf -C {versions} {release.name} --json {flags}")["duplicate_bytes"]
            for release in sorted(versions.iterdir())
        )
        share = found_share(bench, found)
        bench.row(
            f"Duplicates found in versions, one a run, {flags or 'by default'}",
            f"{share:.2f}%",
            target=f"{target}%",
            met=share >= target,
        )
    bench.run(f"{FRESH}; rm -rf repo {versions}; head -c 1G /dev/urandom >big; sfpack s.sf big")
    before = bench.size("s.sf s.sf.data")
    bench.run("{ head -c 512M big; head -c 100 /dev/urandom; tail -c 512M big; } >longer; sfpack s.sf longer")
    growth = (bench.size("s.sf s.sf.data") - before) / 1e6
    bench.row("Growth for 100 bytes inserted in 1 GB", f"{growth:.2f} MB", target="under 2", met=growth < 2)


def archive(bench: Bench) -> None:
    million, fashion = bench.corpus("million"), bench.corpus("fashion")
    bench.run(f"tar -cf million.tar -C {million} .; (cd {fashion} && zip -qr - .) >fashion.zip")
    bench.compare(
        "Pack fashion from a zip",
        Job("", "sfpack s.sf --archive fashion.zip", FRESH),
        (Job("unzip", "unzip -q fashion.zip -d out", "rm -rf out"), 0),
    )
    bench.compare(
        "Pack million from a tar",
        Job("", "sfpack s.sf --archive million.tar", FRESH),
        (mksquashfs("-", "-tar -no-duplicates <million.tar"), 5),
    )
    prepare(bench, sfpack(million))
    # GNU tar reads nothing if its output is /dev/null.
    ordered = Job("in order", "sfcat s.sf --tar | cat")
    bench.compare("Million out as a tar", ordered, (Job("tar", f"tar -c -C {million} . | cat"), 3))
    bench.compare(
        "Million out as a shuffled tar", Job("", "sfcat s.sf --tar --shuffle 1 | cat"), (ordered, 0.5)
    )


def stream(bench: Bench) -> None:
    million = bench.corpus("million")
    find = Job("find", f"find {million} {FIND_LONG}")
    prepare(bench, sfpack(million))
    bench.compare("Export million as a stream", Job("", "sfstream export s.sf"), (find, 3))
    bench.compare("Scan million", Job("", f"sfstream scan {million}"), (find, 1.5))
    bench.run(f"sfstream export s.sf >exported; sfstream scan {million} >scanned")
    bench.compare(
        "Import million",
        Job("", "sfstream import view.sf --origin s.sf <exported", "rm -rf view.sf*"),
        (sfpack(million), 1),
    )
    bench.compare("Merge the stream of million", Job("", "sfstream merge <exported"))
    bench.compare(
        "Scan million against an earlier scan", Job("", f"sfstream scan {million} --against scanned")
    )
    bench.compare(
        "Mirror million",
        Job("", "sfstream mirror s.sf out", "rm -rf out s.sf.mirror*"),
        (Job("rsync", f"rsync -a {million}/ out", "rm -rf out"), 0),
    )
    ten_files(bench, "ten.sf")
    bench.run("rm -rf out; for store in s ten; do sfstream pull $store-reader.sf --data $store.sf.data; done")
    own, small = (
        Job(
            "a store of ten files",
            f"sfstream pull {store}-reader.sf",
            f"sh -c 'date +%N >one; sfpack {store}.sf one'",
            True,
        )
        for store in ("s", "ten")
    )
    bench.compare("Pull one commit into million", own, (small, 0.5))


def mount(bench: Bench) -> None:
    million, fashion = bench.corpus("million"), bench.corpus("fashion")
    prepare(bench, sfpack(million), mksquashfs(million))
    shuffle_list(bench, 20_000)
    unmount = "if mountpoint -q mnt; then fusermount3 -u mnt; fi; mkdir -p mnt"
    own, peer = f"{unmount}; sfmount s.sf mnt", f"{unmount}; squashfuse s.sqfs mnt"
    try:
        bench.compare(
            "Read 20,000 shuffled files through the mount",
            plain_reads("mnt", before=own),
            (plain_reads("mnt", "squashfuse", before=peer), 3),
        )
        bench.compare(
            "Read them through the mount again",
            plain_reads("mnt", before=f"{own}; {plain_reads('mnt').command} >/dev/null"),
            (plain_reads(million), 0.67),
        )
        bench.compare(
            "Find million through the mount",
            Job("", "find mnt", own),
            (Job("squashfuse", "find mnt", peer), 2),
        )
        copy = Job(
            "",
            f"cp -a {fashion} mnt/ && fusermount3 -u mnt && sfpack s.sf --pending",
            f"{unmount}; {FRESH}; sfpack s.sf -T /dev/null; sfmount s.sf mnt -w",
        )
        bench.compare(
            "Copy fashion into the mount, and merge it",
            copy,
            (Job("cp to a tmpfs", f"cp -a {fashion} out", "rm -rf out"), 0),
        )
    finally:
        bench.run(unmount)


def client_python(script: str) -> str:
    """The command that runs a script of this folder with the clients and the package."""
    here = Path(__file__).resolve().parent
    build = here.parents[1] / "build"
    package = os.environ.get("PYTHONPATH", str(build / "python"))
    return shlex.join(["env", f"PYTHONPATH={package}", f"{build}/clients/bin/python", str(here / script)])


def python(bench: Bench) -> None:
    folder = [bench.corpus(name) for name in ("million", "jpegs", "fashion")][0].parent
    print(bench.run(f"{client_python('from_python.py')} {folder} {bench.work} {bench.disk}/work"), end="")


def cold(bench: Bench) -> None:
    tree, store = corpora.provide("million", bench.disk / "corpus"), bench.disk / "work/s.sf"
    bench.compare(
        "Pack million, cold",
        Job("", f"sfpack {store} -C {tree} .", f"rm -rf {store}*; {DROP_CACHES}"),
        (Job("tar", f"tar -c -C {tree} . | cat", DROP_CACHES), 0),
    )
    bench.run(f"sfpack {store} -C {tree} .")
    shuffle_list(bench, 50_000, str(store))
    bench.compare(
        "Read 50,000 shuffled files of million, cold",
        Job("", f"sfcat {store} -T list", DROP_CACHES),
        (plain_reads(tree, processes=16, before=DROP_CACHES), 2),
    )


def runs_beside_minio(bench: Bench, section: str) -> bool:
    """Runs the section in another process that has a server, unless this is that process."""
    if "SFTOOLS_TEST_S3" in os.environ:
        return False
    options = [f"--memory={bench.memory}", f"--disk={bench.disk}", f"--only={bench.only}"]
    table = subprocess.run(
        [str(CLI_TESTS / "with-minio"), sys.executable, sys.argv[0], section, *options],
        env=os.environ | {"SFTOOLS_SERVER_DIR": str(bench.memory)},
        check=True,
        stdout=subprocess.PIPE,
        text=True,
    ).stdout
    print(table.rpartition("---|\n")[2], end="", flush=True)
    return True


def s3(bench: Bench) -> None:
    if runs_beside_minio(bench, "s3"):
        return
    fashion, endpoint = bench.corpus("fashion"), os.environ["AWS_ENDPOINT_URL"]
    rclone = "env -u AWS_CA_BUNDLE rclone -q --config /dev/null copy --transfers 32"
    objects = f"\":s3,provider=Minio,env_auth,endpoint='{endpoint}':tests/plain\""
    upload = f"sfpack s.sf -C {fashion} . --data s3://tests/$RANDOM$RANDOM"
    bench.compare(
        "Upload fashion",
        Job("", upload, FRESH),
        (Job("rclone", f"{rclone} {fashion} {objects}", f"{rclone.replace('copy', 'delete')} {objects}"), 30),
    )
    bench.compare(
        "Download fashion",
        Job("", "sfcat s.sf --extract out", "rm -rf out"),
        (Job("rclone", f"{rclone} {objects} out", "rm -rf out"), 20),
    )
    shuffle_list(bench, 10_000)
    bench.run(f"sed 's|.*|url = {endpoint}/tests/plain/&|' list >urls")
    gets = Job(
        "curl",
        "curl -sSf --no-progress-meter -Z --parallel-max 32 -K urls --aws-sigv4 aws:amz:us-east-1:s3 "
        "-u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD'",
    )
    bench.compare("Read 10,000 shuffled files of fashion from S3", Job("", "sfcat s.sf -T list"), (gets, 2))
    for name, command in (
        ("upload", f"{FRESH}; {upload}"),
        ("download", "sfcat s.sf --extract out"),
        ("shuffled read", "sfcat s.sf -T list"),
    ):
        bench.run(f"strace -f -e sendto -o calls bash -c '{command}' >/dev/null")
        bench.row(f"Requests for the {name}", bench.run("grep -cE '\"(GET|PUT|DELETE) /' calls").strip())


def untuned(bench: Bench) -> None:
    ten_files(bench, "ten.sf")
    for name in ("jpegs", "icons", "photos", "flat", "one large file"):
        if name == "one large file":
            bench.run(f"mkdir large; tar -cf large/kernel.tar -C {bench.corpus('kernel')} .")
        tree = bench.work / "large" if name == "one large file" else bench.corpus(name)
        peers = [
            (mksquashfs(tree), 1.3 if name == "one large file" else 0),
            (Job("tar", f"tar -cf s.tar -C {tree} .", "rm -f s.tar"), 1)
            if name == "jpegs"
            else (tar_zstd(tree), 1 if name in ("icons", "flat") else 0),
        ]
        if bench.compare(f"Pack {name}", sfpack(tree), *peers, probe(tree, "pack")):
            bench.run("rm -f s.tar*")
            is_judged = name in ("jpegs", "one large file")
            bench.compare(
                f"Extract {name}",
                Job("", "sfcat s.sf --extract out", "rm -rf out"),
                (Job("unsquashfs", "unsquashfs -q -n -d out s.sqfs", "rm -rf out"), 1.3 if is_judged else 0),
                *[probe(tree, "extract")] * is_judged,
            )
        bench.run(f"rm -rf out s.* {'' if name == 'jpegs' else tree}")
    bench.compare(
        "Pack ten files",
        Job("", "sfpack s.sf ten", FRESH, True),
        (Job("mksquashfs", mksquashfs("ten").command, brief=True), 0),
    )
