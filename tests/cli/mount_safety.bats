#!/usr/bin/env bats
# What a mount must not leak, hide or lose.
load common

unmount() { fusermount3 -u mnt && sfpack "${1:-s.sf}" --pending; }

# Leaves the changes that a command makes in the spool, as a mount does that is killed.
abandon() {
  start sfmount s.sf mnt --foreground --writable --merge-interval 1h
  eventually mountpoint -q mnt
  bash -ec "cd mnt; $1"
  kill -9 "$!"
  fusermount3 -uz mnt
}

# reads UID GID FILE
reads() { (cd "$(dirname "$3")" && setpriv --reuid "$1" --regid "$2" --clear-groups cat "${3##*/}"); }

@test "access lists are honoured" {
  needs_fuse
  ((EUID == 0)) || skip "acting as several users needs root"
  files src/f=secret
  chgrp 4000 src/f
  chmod 600 src/f
  setfacl -m u:4001:r src/f
  sfpack s.sf -C src .
  for mode in "" --writable; do
    sfmount s.sf mnt --allow-other $mode
    prints secret reads 4001 4001 mnt/f
    fails 1 "Permission denied" reads 4002 4000 mnt/f
    unmount
  done
}

@test "access lists are set, inherited and masked as in a real directory" {
  needs_fuse
  mkdir real
  new_store s.sf
  sfmount s.sf mnt --writable
  for top in real mnt; do
    (
      cd "$top"
      umask 027
      mkdir d plain
      setfacl -m d:u:4001:rwx,d:o::r,g:4000:rx d
      mkdir d/sub
      touch d/f d/g plain/f
      chmod 640 d/g
      setfacl -m u:4002:rwx plain/f
      cp -p d/f copy
      setfacl -b d/f
    )
  done
  lists() (cd "$1" && find . -mindepth 1 | sort | xargs getfacl -n)
  diff <(lists real) <(lists mnt)
  unmount
  sfcat s.sf --extract out
  diff <(lists real) <(lists out)
}

@test "the root has its packed attributes, and keeps new ones" {
  needs_fuse
  files src/f=1
  chmod 710 src
  sfpack s.sf -C src .
  sfmount s.sf mnt --writable
  prints 710 stat -c %a mnt
  chmod 750 mnt
  unmount
  sfmount s.sf mnt
  prints 750 stat -c %a mnt
  sfpack s.sf -C src .
  eventually prints 710 stat -c %a mnt
}

@test "the ctime changes with every change, and with nothing else" {
  needs_fuse
  files f=AAAA
  touch -d @1000 f
  sfpack s.sf f
  sfmount s.sf mnt --writable --merge-interval 1h
  ctime() { stat --cached=never -c %.9Z mnt/f; }
  last=$(ctime)
  for change in "printf BBBB >f; touch -d @1000 f" "chmod 600 f" "ln f g" "rm g" "mv f g; mv g f" "setfattr -n user.a f"; do
    sleep 0.02
    (cd mnt && eval "$change")
    [[ $(ctime) != "$last" ]]
    last=$(ctime)
  done
  noise 1100000 >mnt/large
  eventually sfls s.sf large
  prints "$last" ctime
  unmount
}

@test "packing from a mount sees a change under the same size and mtime" {
  needs_fuse
  for text in AAAA BBBB; do
    files "f=$text"
    touch -d @1000 f
    sfpack s.sf f
    sfmount s.sf mnt
    sfpack copy.sf -C mnt .
    prints 0 jq .bytes_read <(sfpack copy.sf -C mnt . --json)
    unmount
    prints "$text" sfcat copy.sf f
  done
}

@test "an old spool gives way to what was stored since" {
  needs_fuse
  files src/{edited,removed,other,renamed,opened,gone}=first
  sfpack s.sf -C src .
  abandon 'printf old >edited; printf old >new; rm removed; printf mine >other; mv renamed backup; chmod 666 opened; echo >>gone'
  files src/{edited,removed,new,renamed}=newer
  chmod 600 src/opened
  sfpack s.sf -C src edited removed new renamed opened
  sfrm s.sf gone
  fails 1 "edited: was stored anew after a mount had changed it" sfpack s.sf --pending
  grep -q "gone: was removed after" .stderr
  prints 384 jq .mode <(sfls s.sf opened --json)
  prints newernewernewernewer sfcat s.sf edited removed new renamed
  prints oldoldmine sfcat s.sf edited.1 new.1 other
  sfpack s.sf --pending
}

@test "a spool is not merged into a copy where its ids mean other files" {
  needs_fuse
  files a=1 mine=2 theirs=3
  sfpack s.sf a
  cp -a s.sf.data backup
  sfpack s.sf mine
  abandon 'printf changed >mine'
  rm -r s.sf s.sf.data
  mv backup s.sf.data
  sfpack s.sf theirs
  fails 3 "diverged copy" sfpack s.sf --pending
  prints 3 sfcat s.sf theirs
  prints changed cat s.sf.spool/files/*
}

@test "small files that would fill the disk in the spool are merged to make room" {
  needs_fuse
  mount_tmpfs disk 8m
  sfpack disk/s.sf -T /dev/null
  sfmount disk/s.sf mnt --writable --merge-interval 1h --log log
  bash -ec 'for number in {1..3000}; do echo "$number" >"mnt/$number"; done'
  unmount disk/s.sf
  diff <(seq 3000) <(seq 3000 | sfcat disk/s.sf -T -)
}

@test "a file that fills the disk can be deleted, in this mount or the next" {
  needs_fuse
  mount_tmpfs disk 8m
  sfpack disk/s.sf -T /dev/null
  sfmount disk/s.sf mnt --writable --merge-interval 0.2 --log log
  for remount in false true; do
    files mnt/small=kept
    fails 1 "No space left" dd if=/dev/urandom of=mnt/huge bs=64K
    eventually grep -q "files wait in the spool" log
    cat /dev/zero >disk/filler 2>/dev/null || true
    if $remount; then
      fails 3 "the spool keeps 1 file" unmount disk/s.sf
      sfmount disk/s.sf mnt --writable --merge-interval 1h --log log
    fi
    rm mnt/huge
    noise 2000000 >mnt/after
    rm mnt/after disk/filler
    : >log
    sfcompact disk/s.sf -q --expire-now
  done
  unmount disk/s.sf
  prints kept sfcat disk/s.sf small
  sfcheck disk/s.sf -q
}

@test "a write to a full disk waits for the merge that is giving room back" {
  needs_fuse
  mount_tmpfs disk 8m
  sfpack disk/s.sf -T /dev/null
  start strace -f -o trace -e trace=unlink,unlinkat -e inject=unlink,unlinkat:delay_enter=500000 \
    sfmount disk/s.sf mnt --foreground --writable --merge-interval 1h
  eventually mountpoint -q mnt
  exec {after}>mnt/after
  fails 1 "No space left" dd if=/dev/urandom of=mnt/huge bs=64K
  huge=$(stat -c %i mnt/huge)
  cat /dev/zero >disk/filler 2>/dev/null || true
  rm mnt/huge
  eventually grep -q "files/$huge\"" trace
  noise 2000000 >&"$after"
  exec {after}>&-
  rm disk/filler
  unmount disk/s.sf
  [ "$(sfcat disk/s.sf after | wc -c)" = 2000000 ]
}
