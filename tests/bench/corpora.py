"""Builds the corpora from Debian packages. The images are Fashion-MNIST, by Zalando Research."""
import gzip
import io
import json
import random
import subprocess
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

WIDTH = 28
KERNEL = "linux-source-6.1"


def fetch(package: str, scratch: Path) -> Path:
    subprocess.run(
        ["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", package], cwd=scratch, check=True
    )
    [archive] = scratch.glob("*.deb")
    subprocess.run(["dpkg-deb", "--extract", archive, scratch], check=True)
    archive.unlink()
    return scratch


def encode_png(pixels: bytes) -> bytes:
    scanlines = bytearray()
    for row in range(WIDTH):
        scanlines += b"\0" + pixels[row * WIDTH : (row + 1) * WIDTH]
    image = b"\x89PNG\r\n\x1a\n"
    for block in (
        b"IHDR" + WIDTH.to_bytes(4, "big") * 2 + bytes([8, 0, 0, 0, 0]),
        b"IDAT" + zlib.compress(scanlines),
        b"IEND",
    ):
        image += (len(block) - 4).to_bytes(4, "big") + block + zlib.crc32(block).to_bytes(4, "big")
    return image


def load_images(scratch: Path) -> list[tuple[str, int, bytes]]:
    folder = fetch("dataset-fashion-mnist", scratch) / "usr/share/datasets/fashion-mnist"
    images = []
    for split, prefix in {"train": "train", "test": "t10k"}.items():
        with gzip.open(folder / f"{prefix}-images-idx3-ubyte.gz") as pixels, gzip.open(
            folder / f"{prefix}-labels-idx1-ubyte.gz"
        ) as labels:
            pixels.seek(16)
            labels.seek(8)
            images += [(split, label, pixels.read(WIDTH * WIDTH)) for label in labels.read()]
    return images


def save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def build_fashion(target: Path, scratch: Path) -> None:
    for number, (split, label, pixels) in enumerate(load_images(scratch)):
        save(target / f"{split}/{label}/{number:05}.png", encode_png(pixels))


def build_million(target: Path, scratch: Path) -> None:
    images = load_images(scratch)
    chance = random.Random(1)
    for number in range(500_000):
        split, label, pixels = images[number % len(images)]
        shift = number // len(images)
        path = target / f"{number // 1000:04}/{number:08}.png"
        save(path, encode_png(pixels[shift:] + pixels[:shift]))
        boxes = [[chance.randrange(WIDTH) for _ in "xywh"] for _ in range(chance.randrange(1, 6))]
        label_file = dict(
            image=path.name,
            split=split,
            label=label,
            shift=shift,
            score=round(chance.random(), 6),
            boxes=boxes,
        )
        save(path.with_suffix(".json"), f"{json.dumps(label_file)}\n".encode())


def build_kernel(target: Path, scratch: Path, package: str = KERNEL) -> None:
    target.mkdir(parents=True)
    subprocess.run(
        [
            "tar",
            "-x",
            "--strip-components=1",
            "-C",
            target,
            "-f",
            fetch(package, scratch) / f"usr/src/{KERNEL}.tar.xz",
        ],
        check=True,
    )


def build_versions(target: Path, scratch: Path) -> None:
    offers = subprocess.run(
        ["apt-cache", "madison", KERNEL], check=True, capture_output=True, text=True
    ).stdout.splitlines()
    releases = list(dict.fromkeys(offer.split()[2] for offer in offers))
    for number, release in enumerate(releases[::-1][:3]):
        build_kernel(target / f"v{number}", scratch, f"{KERNEL}={release}")


def build_icons(target: Path, scratch: Path) -> None:
    subprocess.run(["cp", "-a", fetch("papirus-icon-theme", scratch) / "usr/share/icons", target], check=True)


def build_photos(target: Path, scratch: Path) -> None:
    """Stands in for JPEGs, which do not compress either."""
    chance = random.Random(2)
    for number in range(400):
        save(target / f"{number // 50}/{number}.jpg", chance.randbytes(chance.randrange(200_000, 5_000_000)))


def build_jpegs(target: Path, scratch: Path) -> None:
    """Crops of the photographs among the MATE desktop's backgrounds."""
    from PIL import Image

    folder = fetch("mate-backgrounds", scratch) / "usr/share/backgrounds/mate/nature"
    originals = [Image.open(path).convert("RGB") for path in sorted(folder.glob("*.jpg"))]
    chance = random.Random(4)
    for number in range(10_000):
        original = chance.choice(originals)
        size = chance.randrange(480, 960), chance.randrange(360, 720)
        x, y = (chance.randrange(whole - part) for whole, part in zip(original.size, size))
        encoded = io.BytesIO()
        original.crop((x, y, x + size[0], y + size[1])).save(encoded, "JPEG", quality=98)
        save(target / f"{number % 100}/{number}.jpg", encoded.getvalue())


def build_flat(target: Path, scratch: Path) -> None:
    chance = random.Random(3)
    for _ in range(200_000):
        lines = (
            f"t={chance.randrange(10**9)} sensor={chance.randrange(40)} ok\n"
            for _ in range(chance.randrange(1, 60))
        )
        save(target / f"{chance.getrandbits(128):032x}.log", "".join(lines).encode())


BUILDERS: dict[str, Callable[[Path, Path], None]] = {
    "fashion": build_fashion,
    "million": build_million,
    "kernel": build_kernel,
    "versions": build_versions,
    "icons": build_icons,
    "photos": build_photos,
    "jpegs": build_jpegs,
    "flat": build_flat,
}


def provide(name: str, folder: Path) -> Path:
    """Returns the corpus, which is built unless `folder` has it."""
    target = folder / name
    if not target.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory(dir=folder) as unfinished:
            BUILDERS[name](Path(unfinished, name), Path(scratch))
            Path(unfinished, name).rename(target)
    return target
