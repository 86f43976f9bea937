#!/usr/bin/env bats
# Pipes, limits, locks and crashes.
load common

many_names() { python3 "$TESTS/archives.py" flat 30000 | sfpack s.sf --archive -; }

@test "a reader that leaves stops the tool quietly" {
  many_names
  for disposition in - ''; do
    for tool in "sfls s.sf -R" "sfcat s.sf --tar" "sfstream export s.sf --follow"; do
      bash -c "trap '$disposition' PIPE; $tool | head -c 1" >/dev/null 2>errors
      [[ ! -s errors ]]
    done
  done
  prints "errors s.sf s.sf.data" ls
}

@test "output to a full device fails" {
  files f=x
  sfpack s.sf f
  for tool in "sfls s.sf" "sfcat s.sf f" "sfcat s.sf --tar" "sfstream export s.sf" "sfcheck s.sf"; do
    fails 3 "No space left on device" bash -c "$tool >/dev/full"
  done
}

@test "a reader piped into a writer of the same store does not deadlock" {
  many_names
  timeout 120 bash -o pipefail -c 'sfcat s.sf --tar | sfpack s.sf --archive - --prefix copy'
  prints 60000 stat_of s.sf files
  timeout 120 bash -o pipefail -c 'sfls s.sf -R --type f | sfrm s.sf -T -'
  prints 0 stat_of s.sf files
}

@test "a read-only store is read by another user, who creates nothing" {
  rich_tree src
  mkdir store
  sfpack store/s.sf -C src .
  chmod -R a+rX,a-w store
  describe_tree store >before
  unprivileged sfcat store/s.sf large | cmp - src/large
  unprivileged sfls store/s.sf -R >/dev/null
  unprivileged sfcheck store/s.sf -q
  unprivileged sfstream export store/s.sf >/dev/null
  fails 3 "Permission denied" unprivileged sfrm store/s.sf large
  diff before <(describe_tree store)
}

@test "a full disk loses nothing, and space can still be freed" {
  mount_tmpfs disk 12m
  noise_files src/keep 300 10000
  noise_files src/drop 300 10000
  noise_files more 1000 10000
  paste -d '\n' <(find src/keep -type f) <(find src/drop -type f) | sfpack disk/s.sf -T - --aggregate-size 400K
  fails 3 "No space left on device" sfpack disk/s.sf more --aggregate-size 400K
  noise 20000000 >disk/filler 2>/dev/null || true
  fails 3 "No space left on device" sfpack disk/s.sf more
  sfcheck disk/s.sf -q
  sfrm disk/s.sf -r src/drop
  sfcompact disk/s.sf -q --keep 0
  (($(du -sk disk/s.sf.data/aggregates | cut -f1) < 3200))
  sfcat disk/s.sf --extract out
  diff -r src/keep out/src/keep
  sfcheck disk/s.sf -q
}

@test "a compaction that finds no room fails and loses nothing" {
  mount_tmpfs disk 8m
  noise_files src 500 10000
  sfpack disk/s.sf -C src .
  sfls disk/s.sf | head -150 | tee gone | sfrm disk/s.sf -T -
  noise 20000000 >disk/filler 2>/dev/null || true
  fails 3 "No space left on device" sfcompact disk/s.sf --keep 0
  (cd src && xargs rm <../gone)
  holds_tree disk/s.sf src
  rm disk/filler
  mount -o remount,size=10m disk
  sfcompact disk/s.sf -q
  holds_tree disk/s.sf src
}

@test "200 aggregates work with 32 descriptors" {
  noise_files src 220 3000
  (
    ulimit -n 32
    sfpack s.sf -C src . --aggregate-size 4K
    (($(stat_of s.sf aggregates) >= 200))
    sfls s.sf | shuf | sfcat s.sf -T - >/dev/null
    sfcheck s.sf -q
    sfcat s.sf --extract out
    sfdedup s.sf -q
    sfcompact s.sf -q
  )
  same_tree src out
}

@test "eight writers run beside readers and a compactor" {
  python3 "$TESTS/crowd.py" --rounds 12
}

@test "kill -9 at random moments loses nothing" {
  python3 "$TESTS/kill_storm.py" --kills 60 --seed 1
}

@test "many one-file commits compact to a few files" {
  for number in {1..200}; do
    echo "$number" >f
    sfpack s.sf f --prefix "$number"
    ((number % 50 != 0)) || sfcompact s.sf -q
  done
  (($(find s.sf.data -type f | wc -l) < 10))
  diff <(seq 200) <(seq -f %g/f 200 | sfcat s.sf -T -)
  prints 400 wc -l < <(sfstream export s.sf)
}

@test "wrong usage is status 2" {
  fails 2 "operand is missing" sfls
  fails 2 "unknown option --frob" sfls s.sf --frob
  fails 2 "unknown option --recur" sfls s.sf --recur
  fails 2 "unknown option -R%" sfls s.sf -R%
  fails 2 "--json takes no value" sfls s.sf --json=no
  fails 2 "-T needs a value" sfcat s.sf -T
  fails 2 "--at needs a value" sfls s.sf --at
  fails 2 "given twice" sfls s.sf --at 1 --at 2
  fails 2 "cannot be combined" sfcat s.sf --tar --batch
  fails 2 "nothing to pack" sfpack s.sf
  fails 2 "is not one of" sfpack s.sf . --existing merge
  fails 2 "unknown command" sfstream frob
  fails 2 "from 0 to 3" sfcat s.sf --tar --shard 4/4
  [[ ! -e s.sf ]]
}
