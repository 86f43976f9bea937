#!/usr/bin/env bats
# What other programs expect of any file system.
load common

mount_writable() {
  needs_fuse
  sfpack s.sf "$@"
  sfmount s.sf mnt --writable --merge-interval "${INTERVAL:-1h}"
}

@test "mount and fstab can mount it" {
  needs_fuse
  ((EUID == 0)) || skip "this needs root"
  files a=1 b=2
  sfpack s.sf a --tag v1
  sfpack s.sf b
  echo "$WORK/s.sf $WORK/mnt fuse.sfmount defaults,nofail,noexec,x-systemd.automount,merge_interval=1h 0 0" >fstab
  # mount looks for the program only in the system's directories.
  unshare -m bash -ec "mount --bind $(dirname "$(command -v sfmount)") /usr/local/bin
    mount -t fuse.sfmount s.sf mnt -o ro,allow_other,at=v1; ls mnt >pinned; umount mnt
    mount -T fstab $WORK/mnt; echo 3 >mnt/c; findmnt -no OPTIONS mnt >options; umount mnt"
  prints a cat pinned
  grep -q "rw,nosuid,nodev,noexec" options
  sfpack s.sf --pending
  prints 123 sfcat s.sf a b c
  fails 2 '"colour" is no option' sfmount s.sf mnt -o colour=blue
}

@test "the commands of the manual's unit start it again after a kill" {
  needs_fuse
  ((EUID == 0)) || skip "this needs root"
  unit() { sed -n "s|/usr[a-z/]*/bin/||; s|/srv/||; s|/mnt/|$WORK/|; s|^$1=-\?||p" "$ROOT/man/sfmount.1.md"; }
  new_store photos.sf
  mkdir photos
  start bash -c "exec $(unit ExecStart) -f"
  eventually mountpoint -q photos
  echo kept | dd of=photos/file conv=fsync status=none
  kill -9 $!
  wait $! || true
  bash -c "$(unit ExecStopPost)"
  bash -c "$(unit ExecStart)" 3>&-
  prints kept cat photos/file
}

@test "a directory has a link for each subdirectory, and pending files show in the totals" {
  files src/d/one/f=1 src/d/two/f=2 src/e/f=3
  mount_writable -C src .
  prints "4 4 2" stat -c %h mnt mnt/d mnt/e
  mkdir mnt/d/three
  mv mnt/d/one mnt/e/
  rm -r mnt/d/two
  mkdir mnt/empty
  mv -T mnt/empty mnt/d/three
  prints "4 3 3" stat -c %h mnt mnt/d mnt/e
  echo four >mnt/new
  before=$(stat -c %z mnt/new)
  sleep 0.02
  ln mnt/new mnt/linked
  [[ $(stat -c %z mnt/new) != "$before" ]]
  prints "1 5" jq '.pending_files, .pending_bytes' <(sfls s.sf --stats --json)
}

@test "a name that is too long is refused, and one in the store leaves its directory listable" {
  python3 -c 'import tarfile
with tarfile.open("long.tar", "w") as tar:
    for name in "a", "m" * 5000, "n" * 300, "z": tar.addfile(tarfile.TarInfo(name))'
  mount_writable --archive long.tar
  rm mnt/nnn*
  prints "a z" ls mnt
  fails 1 "File name too long" stat "mnt/$(printf 'x%.0s' {1..256})"
}

@test "an offset in a directory outlasts the removal of earlier names, also in another descriptor" {
  noise_files src 3000 1
  INTERVAL=0.2 mount_writable -C src .
  python3 - <<'PYTHON'
import ctypes, os, time
libc = ctypes.CDLL(None)
libc.opendir.restype = libc.readdir.restype = ctypes.c_void_p
libc.telldir.restype = ctypes.c_long
def names(directory, count):
    entries = iter(lambda: libc.readdir(directory), None)
    return [ctypes.string_at(entry + 19) for _, entry in zip(range(count), entries)]
directory = ctypes.c_void_p(libc.opendir(b"mnt"))
earlier = names(directory, 1500)
offset = ctypes.c_long(libc.telldir(directory))
later = names(directory, 9999)
assert len(later) == 1502
for name in earlier[2:]:
    os.unlink(b"mnt/" + name)
for stream in directory, ctypes.c_void_p(libc.opendir(b"mnt")):
    libc.seekdir(stream, offset)
    assert names(stream, 9999) == later
    time.sleep(0.5)
PYTHON
}

@test "a file that is open can be synced after it has been unlinked, and merged away" {
  files src/packed=1 src/read=2 src/folder/f=3
  INTERVAL=0.1 mount_writable -C src .
  python3 - <<'PYTHON'
import os, time
opened = [os.open("mnt/" + name, flags) for name, flags in
          [("packed", os.O_RDWR), ("read", os.O_RDONLY), ("new", os.O_RDWR | os.O_CREAT), ("folder", os.O_RDONLY)]]
os.write(opened[2], b"new")
for name in "packed", "read", "new", "folder/f":
    os.unlink("mnt/" + name)
os.rmdir("mnt/folder")
for _ in range(3):
    for descriptor in opened:
        os.fsync(descriptor)
    os.pwrite(opened[0], b"more", 1)
    time.sleep(0.4)
assert os.pread(opened[0], 9, 0) == b"1more" and os.fstat(opened[2]).st_nlink == 0
PYTHON
}
