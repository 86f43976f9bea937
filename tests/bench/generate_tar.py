"""Writes a tar of small text files, one in ten a duplicate: generate_tar.py FILES FILES_PER_DIRECTORY"""
import sys
import tarfile

SIZE = 120


def main(files: int, per_directory: int) -> None:
    member = tarfile.TarInfo("")
    member.size = SIZE
    template = member.tobuf(tarfile.USTAR_FORMAT)
    empty_sum = int(template[148:154], 8)
    for number in range(files):
        name = b"data/%05d/%08d.txt" % (number // per_directory, number)
        seed = number - (number % 10 == 9)
        content = (
            b"sample %d, label %d, weight %d\n" % (seed, seed % 10, seed * 2654435761 % 2**32)
        ).ljust(SIZE, b".")
        header = (
            name.ljust(100, b"\0") + template[100:148] + b"%06o" % (empty_sum + sum(name)) + template[154:]
        )
        sys.stdout.buffer.write(header + content.ljust(512, b"\0"))
    sys.stdout.buffer.write(bytes(1024))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
