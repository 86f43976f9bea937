#!/usr/bin/env bats
# Readers and writers beside each other. A wait would show as status 75 or as a timeout.
load common

empty_files() {
  mkdir "$1"
  (cd "$1" && seq "$2" | xargs touch)
}

# Runs statements on s.sf with another SQLite, which then keeps its locks. Its id is in $!.
hold_with_sqlite() {
  start python3 -c '
import sqlite3, sys, time
db = sqlite3.connect("s.sf", isolation_level=None)
cursors = [db.execute(statement) for statement in sys.argv[1:]]
open("holding", "w"); time.sleep(600)' "$@"
  eventually rm holding
}

# Kills a writer before its write of this number to the bundle itself.
kill_at_write() {
  run -137 strace -f -o /dev/null -P "$PWD/s.sf" -e "inject=pwrite64:signal=KILL:when=$1" "${@:2}"
}

@test "a paused query holds up neither writers nor readers" {
  empty_files many 100
  files f=1 g=2
  sfpack s.sf many f
  chmod 640 s.sf
  hold_with_sqlite "SELECT * FROM files"
  timeout 20 sfpack s.sf g --wait 0
  timeout 20 sfcompact s.sf -q --wait 0
  prints 12 timeout 20 sfcat s.sf f g
  prints 640 stat -c %a s.sf
  prints "s.sf s.sf.data" ls -d s.sf*
  sfcheck s.sf -q
}

@test "a paused query holds up no removal on a full disk" {
  mount_tmpfs disk 32M
  cd disk
  empty_files ../many 3000
  sfpack s.sf ../many
  hold_with_sqlite "SELECT * FROM files"
  run ! cp /dev/zero filler
  timeout 20 sfrm s.sf -r many
  prints "" sfls s.sf
}

@test "another program's lock holds up no reader, and a writer names it" {
  empty_files many 3000
  sfpack s.sf many
  hold_with_sqlite "PRAGMA cache_size = 1" "BEGIN EXCLUSIVE" "DELETE FROM nodes"
  fails 75 "another writer holds the bundle (python3, process $!)" sfrm s.sf many/1 --wait 0.1
  prints 3000 wc -l < <(timeout 20 sfls s.sf many)
}

@test "a writer that waits says for whom" {
  files f=1 g=2
  sfpack s.sf f
  start flock -F s.sf.data/lock sleep 600
  holder=$!
  eventually fails 75 "another writer holds the store (sleep, process $holder)" sfrm s.sf -f none --wait 0
  start sfpack s.sf g 2>said
  waiter=$!
  eventually grep -qF "(sleep, process $holder); waiting" said
  prints 1 sfcat s.sf f
  kill -9 "$holder"
  wait "$waiter"
  prints 12 sfcat s.sf f g
}

@test "a pack on an idle pipe holds no lock, and keeps what it has written and reused" {
  noise_files src 40 100000
  noise_files more 400 100000
  sfpack s.sf src
  sfrm s.sf -r src
  mkfifo input
  start sfpack s.sf --archive input --aggregate-size 1M
  writer=$!
  exec {input}>input
  tar -c src more >all.tar
  head -c 44000000 all.tar >&"$input"
  has_published() { (($(find s.sf.data/aggregates -type f | wc -l) > 1)); }
  eventually has_published
  files f=1
  sfpack s.sf f --wait 0
  sfcompact s.sf --expire-now --wait 0 | grep -q "running writers need 1 aggregate"
  tail -c +44000001 all.tar >&"$input"
  exec {input}>&-
  wait "$writer"
  cmp <(cat src/* more/*) <(sfcat s.sf src/* more/*)
  sfcheck s.sf -q
}

@test "two runs on one inbox take turns, and runs on two inboxes do not" {
  files one/a=1 two/b=2 f=0
  sfpack s.sf f
  start flock -F s.sf.data/lock sleep 600
  holder=$!
  eventually fails 75 "(sleep," sfrm s.sf -f none --wait 0
  start sfpack s.sf one --remove-source 2>said
  first=$!
  eventually grep -q waiting said
  fails 75 "for these sources (sfpack, process $first)" sfpack s.sf one --remove-source --wait 0
  fails 75 "(sleep," sfpack s.sf two --remove-source --wait 0
  kill "$holder"
  wait "$first"
  prints 1 sfcat s.sf one/a
  [[ -e two/b && ! -e one/a ]]
}

@test "a dead writer's journal is read through without write access, and any SQLite plays it back" {
  empty_files many 3000
  sfpack s.sf many --shared all
  kill_at_write 3 sfrm s.sf -r many
  cp -a s.sf copy.sf
  cp -a s.sf-journal copy.sf-journal
  prints "ok 3001" sqlite3 copy.sf "PRAGMA integrity_check" "SELECT count(*) FROM files"
  prints 3000 wc -l < <(unprivileged sfls s.sf many)
  cp s.sf-journal stale
  sfstream pull s.sf
  prints 0 sqlite3 -readonly s.sf "SELECT count(*) FROM files"
  rm s.sf
  mv stale s.sf-journal
  sfcheck s.sf --rebuild -q
  sfcheck s.sf -q
}

@test "the journal of another SQLite is read through and played back" {
  empty_files many 3000
  sfpack s.sf many
  hold_with_sqlite "PRAGMA cache_size = 1" BEGIN "DELETE FROM nodes WHERE path > ''"
  kill -9 "$!"
  wait "$!" || true
  prints 3000 stat_of s.sf files
  sfrm s.sf many/1
  prints 2999 stat_of s.sf files
  sfcheck s.sf -q
}

@test "a commit is undone even if a connection to an older file has deleted its journal" {
  empty_files many 3000
  sfpack s.sf many
  kill_at_write 3 sfrm s.sf -r many
  rm s.sf-journal
  prints 3000 stat_of s.sf files
  sfstream pull s.sf
  prints "s.sf s.sf.data" ls -d s.sf*
  sfcheck s.sf -q
}

@test "a bundle that is torn and has lost its journal is noticed, and rebuilt" {
  empty_files many 3000
  files f=1
  sfpack s.sf many f
  kill_at_write 3 sfrm s.sf -r many
  rm s.sf-*journal
  fails 4 "a commit was cut off" sfls s.sf
  fails 4 "a commit was cut off" sfpack s.sf f
  sfcheck s.sf --repair -q
  prints f sfls s.sf
}

@test "readers open the bundle for reading only" {
  files f=1
  sfpack s.sf f
  for command in "sfcat s.sf f" "sfls s.sf" "sfcheck s.sf -q" "sfstream export s.sf" "sfpack s.sf f --dry-run"; do
    read -ra words <<<"$command"
    strace -f -o calls -e trace=openat "${words[@]}" >/dev/null
    grep -q 's.sf", O_RDONLY' calls
    run ! grep 's.sf", O_RDWR' calls
  done
}

@test "a lock that cannot be had at all is an error at once" {
  files f=1
  sfpack s.sf f
  without_locks() { strace -f -o /dev/null -P "$PWD/$1" -e "inject=$2:error=ENOLCK" timeout 20 "${@:3}"; }
  fails 3 "s.sf: cannot lock: No locks available" without_locks s.sf fcntl sfcat s.sf f
  fails 3 "lock: cannot lock: No locks available" without_locks s.sf.data/lock flock sfrm s.sf f
}

@test "a reader's threads may see commits in any order" {
  noise_files src 300 100
  sfpack s.sf src
  for _ in {1..100}; do sfls s.sf -R --type f; done >list
  sfcat s.sf --sha256 -T list >expected
  touch going
  while [[ -e going ]]; do
    date +%N >one
    sfpack s.sf one
  done 3>&- &
  writer=$!
  for _ in {1..100}; do sfcat s.sf --sha256 -T list -j 8 | cmp - expected || break; done >problems 2>&1
  rm going
  wait "$writer"
  prints "" cat problems
}

@test "a store that another writer starts at the same moment is not taken for a damaged one" {
  files a=1 b=2
  mkdir data
  start strace -f -o trace -e trace=%%stat -e inject=%%stat:delay_enter=2000000:when=1 -P "$PWD/data/log/segments" \
    sfpack one.sf --data "$PWD/data" a
  eventually grep -q segments trace
  sfpack two.sf --data "$PWD/data" b
  wait "$!"
  prints 12 sfcat data a b
}

@test "a copy that another run starts at the same moment is not taken for a damaged one" {
  files a=1
  sfpack s.sf a
  mkdir copy
  start strace -f -o trace -e trace=openat -e inject=openat:delay_enter=2000000:when=1 -P "$PWD/copy" \
    sfcopy s.sf "$PWD/copy"
  eventually grep -q copy trace
  sfcopy s.sf "$PWD/copy"
  wait "$!"
  prints 1 sfcat copy a
}
