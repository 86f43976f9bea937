"""Writes an archive that is awkward to make with the usual tools: archives.py KIND [ARGUMENT]..."""
import io
import sys
import tarfile
import time
import zipfile

OUT = sys.stdout.buffer
LEGACY_NAMES = [b"n\xe9", b"\x93\xfa\x96\x7b"]
UNICODE_NAMES = ["\u00e9", "e\u0301"]


def write_tar(members):
    with tarfile.open(fileobj=OUT, mode="w|", format=tarfile.PAX_FORMAT, encoding="utf-8") as archive:
        for name, data, fields in members:
            info = tarfile.TarInfo(name)
            info.size = len(data)
            for key, value in fields.items():
                setattr(info, key, value)
            archive.addfile(info, io.BytesIO(data))


def write_zip(unicode_names, legacy_names):
    # zipfile cannot write a name that is not text, so those replace stand-ins of their length.
    stand_ins = {chr(ord("Q") + at) * len(name): name for at, name in enumerate(legacy_names)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in [*unicode_names, *stand_ins]:
            archive.writestr(zipfile.ZipInfo(name), b"")
    data = buffer.getvalue()
    for stand_in, name in stand_ins.items():
        data = data.replace(stand_in.encode(), name)
    OUT.write(data)


def header(name, size):
    info = tarfile.TarInfo(name)
    info.size = size
    return info.tobuf(tarfile.GNU_FORMAT)


def flat(count, pause="0"):
    # Every name has the same digits in its two halves but for their complements, and so the same checksum.
    template = header("flat/" + "0" * 7 + "9" * 7, 0)
    complement = bytes.maketrans(b"0123456789", b"9876543210")
    for number in range(int(count)):
        digits = b"%07d" % (number * 7919 % 10**7)
        OUT.write(b"flat/" + digits + digits.translate(complement) + template[19:])
        if number == int(count) // 2:
            time.sleep(float(pause))
    OUT.write(bytes(1024))


def dense(mebibytes):
    OUT.write(header("dense", int(mebibytes) << 20))
    for number in range(int(mebibytes)):
        OUT.write((b"%08d" % number).ljust(1 << 20, b"x"))
    OUT.write(bytes(1024))


def link(name, target):
    return name, b"", {"type": tarfile.LNKTYPE, "linkname": target}


KINDS = {
    "flat": flat,
    "dense": dense,
    "names-tar": lambda: write_tar(
        (name, b"", {})
        for name in UNICODE_NAMES + [name.decode(errors="surrogateescape") for name in LEGACY_NAMES]
    ),
    "names-zip": lambda: write_zip(UNICODE_NAMES, LEGACY_NAMES),
    "legacy-zip": lambda name: write_zip([], [bytes.fromhex(name)]),
    "long-record": lambda: write_tar([("f", b"", {"pax_headers": {"comment": "x" * 10**6, "path": "g"}})]),
    "odd-names": lambda: write_tar(
        [(name, b"x", {}) for name in ["./x", "/abs/x", "a//b", "up/../out", "late/child"]]
        + [("late", b"", {"type": tarfile.DIRTYPE, "mode": 0o700})]
    ),
    "early-links": lambda: write_tar(
        [
            link("early", "target"),
            link("superseded", "target"),
            ("target", b"anew|", {}),
            ("superseded", b"last|", {}),
        ]
    ),
    "links": lambda: write_tar(
        [
            ("twice", b"first|", {}),
            ("twice", b"second|", {}),
            ("self", b"self|", {}),
            link("self", "self"),
            link("early", "target"),
            ("target", b"later|", {}),
            ("replaced", b"old|", {}),
            link("keeps-old", "replaced"),
            ("replaced", b"new|", {}),
            link("dangling", "absent"),
        ]
    ),
}

if __name__ == "__main__":
    KINDS[sys.argv[1]](*sys.argv[2:])
