#!/usr/bin/env bats
# --remove-source takes only what is safely stored.
load common

# Runs sfpack on the inbox, and holds it for a second as it enters a system call. Its id is in $!.
drain_slowly() {
  start strace -f -o trace -e "trace=$1" -e "inject=$1:delay_enter=1000000" -P "$PWD/in" \
    sfpack s.sf -C in . --remove-source 2>errors
  eventually grep -q "$1" trace
}

@test "a file that is opened for writing, or replaced, just before its removal stays" {
  files in/a=first
  drain_slowly renameat2
  printf second >>in/a
  wait "$!" || true
  prints firstsecond cat in/a
  grep -q "in/a: changed after it was read" errors

  rm s.sf trace
  rm -r s.sf.data
  drain_slowly renameat2
  files replacement=third
  mv replacement in/a
  wait "$!" || true
  prints "a third" cat <(ls -A in) in/a
}

@test "a file that is opened while the run goes on stays" {
  files in/a=first
  sfpack s.sf -T /dev/null
  start strace -f -o trace -e trace=renameat2 -e inject=renameat2:delay_exit=500000:when=1 sfpack s.sf -C in . --remove-source 2>errors
  eventually test -e s.sf.data/aggregates/0/0/1.sfa
  exec {log}>>in/a
  wait "$!" || true
  printf second >&"$log"
  prints firstsecond cat in/a
  grep -q "was opened for writing" errors
}

@test "a run that is killed as it removes leaves nothing once it has run again" {
  files in/a=1
  run strace -f -o /dev/null -P "$PWD/in" -e inject=unlinkat:signal=KILL sfpack s.sf -C in . --remove-source
  [[ $(ls -A in) == .sfpack-leaving-a ]]
  files in/a=2
  sfpack s.sf -C in . --remove-source --existing rename
  prints "" ls -A in
  prints "a a.1 12" cat <(sfls s.sf) <(sfcat s.sf a a.1)
}

@test "another user's file is removed only with --min-age" {
  ((EUID == 0)) || skip "a second user needs root"
  files in/theirs=1
  chmod 777 . in
  fails 1 "another user owns it" unprivileged sfpack s.sf -C in . --remove-source
  prints 1 cat in/theirs
  sleep 0.1
  unprivileged sfpack s.sf -C in . --remove-source --min-age 0.05s
  prints "" ls -A in
  prints 1 sfcat s.sf theirs
}

@test "a file on a file system that others may write to is removed only with --min-age" {
  needs_fuse
  files real/a=1
  bindfs --no-allow-other real mnt
  fails 1 "is not on a local file system" sfpack s.sf -C mnt . --remove-source
  sfpack s.sf -C mnt . --remove-source --min-age 0
  prints "" ls -A real
}

@test "a file that is open is left with a word" {
  mkdir in
  exec {log}>in/log
  fails 0 "in/log: is open for writing" sfpack s.sf in --remove-source
}

@test "a file that is dated in the future is drained" {
  files in/a=1 in/b=2
  touch -d '+10 years' in/a
  touch -d '+1 hour' in/b
  sfpack s.sf -C in . --remove-source --min-age 1h
  prints "a b" ls in
  sleep 0.1
  sfpack s.sf -C in . --remove-source --min-age 0.05s
  prints "" ls in
}

@test "nothing that the store needs is removed" {
  files in/a=1
  mkdir in/real in/disk2
  sfpack in/real/s.sf in/a --data in/real/content
  mv in/real/content/aggregates in/disk2
  ln -s ../../disk2/aggregates in/real/content/aggregates
  ln -s real in/way
  ln -s way/s.sf in/s.sf
  sfpack in/s.sf -C in . --remove-source --no-dedup
  prints 11 sfcat in/s.sf in/a a
  [[ ! -e in/a ]]
  sfcheck in/s.sf -q

  files origin/f=2
  sfstream scan origin | sfstream import view.sf --origin origin
  fails 1 "lies in an origin" sfpack view.sf origin --remove-source
  prints 2 sfcat view.sf f
}

# bats test_tags=any-backend
@test "--existing rename keeps a name that comes again, once" {
  new_store s.sf
  for content in one two three two; do
    files "in/d/a.log=$content"
    ln in/d/a.log in/link
    sfpack s.sf -C in . --remove-source --existing rename
    prints "" find in -type f
  done
  prints "d/a.log d/a.log.1 d/a.log.2 link link.1 link.2" sfls s.sf -R --type f
  prints onetwothreeonetwothree sfcat s.sf d/a.log{,.1,.2} link{,.1,.2}
  files in/d/a.log=four
  prints $'add\td/a.log.3' grep add <(sfpack s.sf -C in . --existing rename --dry-run)
}

@test "the store is not removed where it is reached by another way" {
  needs_fuse
  files in/a=1
  sfpack in/s.sf in/a
  bindfs --no-allow-other in mnt
  fails 1 "belongs to this store or to a copy of it" sfpack in/s.sf -C mnt . --remove-source --min-age 0
  mkdir part
  mount --bind in/s.sf.data/aggregates part 2>/dev/null || skip "mounting needs root"
  fails 1 "belongs to this store or to a copy of it" sfpack in/s.sf part --remove-source
  prints 11 sfcat in/s.sf in/a a
  sfcheck in/s.sf -q
}

@test "--existing rename lets a directory have the name of a file" {
  files in/x=file
  sfpack s.sf -C in . --remove-source
  files in/x/y=inner in/.sfpack-leaving-z=left
  sfpack s.sf -C in . --remove-source --existing rename --exclude '.*'
  prints fileinnerleft sfcat s.sf x.1 x/y z
}
