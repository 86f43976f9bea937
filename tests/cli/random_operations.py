"""Does the same random things in two directories, and expects the same results and the same trees."""
import argparse
import os
import random
import stat

NAMES = ["a", "a.b", "a0", "b", "n\udce9"]
SET_TIME_LIMIT = 1_500_000_000 * 10**9


def fail(error):
    raise error


def describe(root):
    entries, first_names = {}, {}
    for directory, folders, files in sorted(os.walk(root, onerror=fail)):
        for name in sorted(folders + files):
            path = os.path.join(directory, name)
            status = os.lstat(path)
            relative = os.path.relpath(path, root)
            # Times that the clock gave differ; those that were set must not.
            entry = [status.st_mode, status.st_uid, status.st_gid, min(status.st_mtime_ns, SET_TIME_LIMIT)]
            if stat.S_ISLNK(status.st_mode):
                entry.append(os.readlink(path))
            else:
                entry.append({key: os.getxattr(path, key) for key in os.listxattr(path)})
            if stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    entry += [status.st_size, hash(file.read()), status.st_nlink]
            entries[relative] = entry + [first_names.setdefault(status.st_ino, relative)]
    return entries


def choose_operation(chance):
    def path():
        return "/".join(chance.choices(NAMES, k=chance.choice([1, 1, 2, 2, 3])))

    one, other, slot = path(), path(), chance.randrange(3)
    data = chance.randbytes(chance.choice([0, 10, 10, 5000, 5000, 1_200_000 if chance.random() < 0.2 else 1]))
    offset, time = chance.choice([0, 0, 7, 70_000]), chance.randrange(SET_TIME_LIMIT)
    flags = os.O_RDWR | os.O_CREAT | chance.choice([0, 0, os.O_TRUNC, os.O_APPEND, os.O_EXCL])
    mode, owner = chance.choice([0o700, 0o755, 0o1777]), chance.randrange(3) if os.geteuid() == 0 else -1

    def write(at, held):
        file = os.open(at(one), flags, 0o644)
        os.pwrite(file, data, offset)
        os.close(file)

    def hold(at, held):
        if slot in held:
            os.close(held.pop(slot))
        held[slot] = os.open(at(one), flags if offset else os.O_RDONLY, 0o644)

    return chance.choice(
        [
            write,
            write,
            write,
            hold,
            lambda at, held: slot in held and os.pwrite(held[slot], data, offset),
            lambda at, held: slot in held and hash(os.pread(held[slot], 100_000, offset)),
            lambda at, held: os.mkdir(at(one)),
            lambda at, held: os.mkdir(at(one)),
            lambda at, held: os.rmdir(at(one)),
            lambda at, held: os.unlink(at(one)),
            lambda at, held: os.unlink(at(one)),
            lambda at, held: os.rename(at(one), at(other)),
            lambda at, held: os.rename(at(one), at(other)),
            lambda at, held: os.link(at(one), at(other), follow_symlinks=False),
            lambda at, held: os.symlink("nowhere/" + other, at(one)),
            lambda at, held: os.truncate(at(one), offset + 1),
            lambda at, held: os.chmod(at(one), mode),
            lambda at, held: os.lchown(at(one), owner, owner),
            lambda at, held: os.utime(at(one), ns=(time, time), follow_symlinks=False),
            lambda at, held: os.setxattr(at(one), f"user.{slot}", data[:20]),
            lambda at, held: os.removexattr(at(one), f"user.{slot}"),
            lambda at, held: sorted(os.listdir(at(one))),
        ]
    )


def outcome(operation, root, held):
    try:
        return operation(lambda path: os.path.join(root, path), held)
    except OSError as error:
        return error.strerror


def expect_equal(roots, when):
    expected, actual = map(describe, roots)
    for path in sorted(expected.keys() | actual.keys()):
        assert expected.get(path) == actual.get(path), (when, path, expected.get(path), actual.get(path))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs=2)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    held = [{}, {}]
    for step in range(options.steps):
        if step % 50 == 0:
            expect_equal(options.roots, step)
        operation = choose_operation(chance)
        expected, actual = (outcome(operation, root, files) for root, files in zip(options.roots, held))
        assert expected == actual, (step, operation.__code__.co_firstlineno, expected, actual)
    expect_equal(options.roots, "the end")
    assert describe(options.roots[0]), "there was nothing to compare"


main()
