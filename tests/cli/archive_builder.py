"""Writes archives byte by byte, for formats and faults that no installed tool makes.

archive_builder.py FORMAT MEMBER...

A member is NAME=CONTENT, then any number of ",FIELD=VALUE". Python's escapes, such as \\xe9, work in all parts.
"""
import codecs
import os
import struct
import sys
import tarfile
import zlib

TIME = 1600000000
DOS_TIME = 0x512D6354


class Member:
    def __init__(self, text):
        pairs = [part.partition(b"=")[::2] for part in os.fsencode(text).split(b",")]
        (self.name, self.content), *fields = [
            [codecs.escape_decode(half)[0] for half in pair] for pair in pairs
        ]
        self.fields = {key.decode(): value for key, value in fields}
        self.mode = self.number("mode", 0o100644)
        self.crc = self.number("crc", zlib.crc32(self.content))
        self.size = len(self.content)

    def number(self, field, default=0):
        return int(self.fields[field], 0) if field in self.fields else default


def pax_record(key, value):
    text = b" %s=%s\n" % (key.encode(), value)
    length = len(text) + len(str(len(text) + len(str(len(text)))))
    return b"%d%s" % (length, text)


def tar_block(name, kind, content):
    info = tarfile.TarInfo(os.fsdecode(name))
    info.type, info.size, info.uid, info.gid, info.mtime = kind, len(content), 1, 2, 3
    return info.tobuf(tarfile.USTAR_FORMAT) + content + bytes(-len(content) % 512)


def tar(members):
    """Fields are pax records, but for "type". With type=g they make a global header."""
    out = b""
    for member in members:
        kind = member.fields.pop("type", b"0")
        records = b"".join(pax_record(*field) for field in member.fields.items())
        if records:
            out += tar_block(b"records", b"g" if kind == b"g" else b"x", records)
        if kind != b"g":
            out += tar_block(member.name, kind, member.content)
    return out + bytes(1024)


def zip_(members):
    """Fields: system, flags, mode, crc, unicode, local (another name there), offset, unlisted."""
    out, directory = b"", []
    for member in members:
        extra = b""
        if unicode := member.fields.get("unicode"):
            extra = struct.pack("<HHBI", 0x7075, 5 + len(unicode), 1, zlib.crc32(member.name)) + unicode
        shared = struct.pack("<HHHI", 20, member.number("flags"), 0, DOS_TIME)
        shared += struct.pack("<IIIHH", member.crc, member.size, member.size, len(member.name), len(extra))
        place = struct.pack("<6xII", member.mode << 16, member.number("offset", len(out)))
        if "unlisted" not in member.fields:
            made_by = bytes([20, member.number("system", 3)])
            directory.append(b"PK\1\2" + made_by + shared + place + member.name + extra)
        out += b"PK\3\4" + shared + member.fields.get("local", member.name) + extra + member.content
    listing = b"".join(directory)
    end = struct.pack("<4xHHIIH", len(directory), len(directory), len(listing), len(out), 0)
    return out + listing + b"PK\5\6" + end


def rar4(members):
    """Fields: mode, crc, flags, archive_flags."""

    def block(kind, flags, fields=b""):
        header = struct.pack("<BHH", kind, flags, 7 + len(fields)) + fields
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    out = b"Rar!\x1a\7\0" + block(0x73, members[0].number("archive_flags"), bytes(6))
    for member in members:
        fields = struct.pack("<IIBII", member.size, member.size, 3, member.crc, DOS_TIME)
        fields += struct.pack("<BBHI", 29, 0x30, len(member.name), member.mode) + member.name
        out += block(0x74, 0x8000 | member.number("flags"), fields) + member.content
    return out + block(0x7B, 0x4000)


def rar5(members):
    """Fields: mode, crc, extra (one record), service, archive_flags."""

    def numbers(*values):
        out = b""
        for value in values:
            while value >= 128:
                out += bytes([value & 127 | 128])
                value >>= 7
            out += bytes([value])
        return out

    def counted(data):
        return numbers(len(data)) + data

    def block(fields):
        return struct.pack("<I", zlib.crc32(counted(fields))) + counted(fields)

    out = b"Rar!\x1a\7\1\0" + block(numbers(1, 0, members[0].number("archive_flags")))
    for member in members:
        extra = counted(member.fields["extra"]) if "extra" in member.fields else b""
        fields = numbers(3 if "service" in member.fields else 2)
        fields += numbers(3, len(extra), member.size) if extra else numbers(2, member.size)
        fields += numbers(6, member.size, member.mode) + struct.pack("<II", TIME, member.crc)
        out += block(fields + numbers(0, 1) + counted(member.name) + extra) + member.content
    return out + block(numbers(5, 0, 0))


def cab(members):
    """Field: archive_flags."""

    def checksum(data):
        whole = len(data) // 4 * 4
        value = int.from_bytes(data[whole:], "big")
        for (word,) in struct.iter_unpack("<I", data[:whole]):
            value ^= word
        return value

    files, content = b"", b""
    for member in members:
        files += (
            struct.pack("<IIHHHH", member.size, len(content), 0, DOS_TIME >> 16, 0, 0) + member.name + b"\0"
        )
        content += member.content
    sizes = struct.pack("<HH", len(content), len(content))
    data = struct.pack("<I", checksum(content) ^ checksum(sizes)) + sizes + content
    start = 44 + len(files)
    header = struct.pack("<4xI4xI4xBB", start + len(data), 44, 3, 1)
    header += struct.pack("<HHH4x", 1, len(members), members[0].number("archive_flags"))
    return b"MSCF" + header + struct.pack("<IHH", start, 1, 0) + files + data


def lha(members):
    out = b""
    for member in members:
        crc = 0
        for byte in member.content:
            crc ^= byte
            for _ in range(8):
                crc = crc >> 1 ^ 0xA001 * (crc & 1)
        header = b"-lh0-" + struct.pack(
            "<IIIBBB", member.size, member.size, DOS_TIME, 0x20, 0, len(member.name)
        )
        header += member.name + struct.pack("<H", crc)
        out += bytes([len(header), sum(header) & 255]) + header + member.content
    return out + b"\0"


def warc(members):
    """Fields are header lines."""
    out = b""
    for member in members:
        fields = {"WARC-Type": b"resource", "WARC-Target-URI": b"file://" + member.name, **member.fields}
        fields.update({"WARC-Date": b"2020-09-13T12:26:40Z", "Content-Length": b"%d" % member.size})
        lines = b"".join(b"%s: %s\r\n" % (key.encode(), value) for key, value in fields.items())
        out += b"WARC/1.0\r\n" + lines + b"\r\n" + member.content + b"\r\n\r\n"
    return out


def rpm_header(_members):
    """What precedes the payload of a package."""
    return b"\xed\xab\xee\xdb\3".ljust(96, b"\0") + 2 * b"\x8e\xad\xe8\1".ljust(16, b"\0")


def signed_program(_members):
    """A Windows program with the archive on standard input, and a signature after that."""
    archive, signature = sys.stdin.buffer.read(), b"a signature"
    start = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I", 64) + b"PE".ljust(152, b"\0")
    return (
        (start + struct.pack("<II", 512 + len(archive), len(signature))).ljust(512, b"\0")
        + archive
        + signature
    )


FORMATS = {
    "tar": tar,
    "zip": zip_,
    "rar4": rar4,
    "rar5": rar5,
    "cab": cab,
    "lha": lha,
    "warc": warc,
    "rpm-header": rpm_header,
    "signed-program": signed_program,
}

if __name__ == "__main__":
    sys.stdout.buffer.write(FORMATS[sys.argv[1]]([Member(text) for text in sys.argv[2:]]))
