#!/usr/bin/env bats
load common

two_aggregates() {
  noise_files src/a 10 5000
  noise_files src/b 10 5000
  sfpack s.sf -C src a
  sfpack s.sf -C src b
}

@test "a flipped bit is an error that names the file, never wrong output" {
  two_aggregates
  damage s.sf a/f00003
  fails 4 "a/f00003: s.sf.data/aggregates/0/0/1.sfa is damaged" sfcat s.sf a/f00002 a/f00003 a/f00004
  cat src/a/f0000{2,4} | cmp - .stdout
  fails 4 a/f00003 sfcat s.sf --tar
  prints 21 wc -l < <(tar -t <.stdout)
  fails 4 a/f00003 sfcat s.sf --extract out
  [[ ! -e out/a/f00003 && -e out/a/f00004 ]]
  fails 4 a/f00003 sfcat s.sf --batch <<<a/f00003
  grep -q '^error ' .stdout
  fails 4 a/f00003 sfcheck s.sf --json
  prints a/f00003 jq -r '.path // empty' .stdout
  sfcheck s.sf --quick -q
}

@test "no part comes out of a damaged file of up to 16 MiB" {
  local name
  mkdir src
  for name in a b c; do noise 9000000 >src/$name; done
  sfpack s.sf -C src .
  flip_byte s.sf.data/aggregates/0/0/1.sfa 17000000
  fails 4 "b: s.sf.data" sfcat s.sf a b c
  cat src/{a,c} | cmp - .stdout
  fails 4 "b: s.sf.data" sfcat s.sf --tar
  prints "a c" tar -tf .stdout
  fails 4 "b: s.sf.data" sfcat s.sf --batch <<<$'b\nc'
  head -1 .stdout | grep -q '^error '
  { echo 9000000 && cat src/c && echo; } | cmp - <(tail -n +2 .stdout)
  flip_byte s.sf.data/aggregates/0/0/1.sfa 17000000
  sqlite3 s.sf "UPDATE extents SET length = length + 1 WHERE list = 2 AND offset = 0"
  fails 4 "b: s.sf: the bundle is damaged" sfcat s.sf a b c
  cat src/{a,c} | cmp - .stdout
}

@test "damage in a large file leaves the extracted copy that was there" {
  noise 20000000 >large
  sfpack s.sf large
  sfcat s.sf --extract out
  flip_byte s.sf.data/aggregates/0/0/1.sfa 19000000
  fails 4 large sfcat s.sf --extract out
  prints large ls -A out
  cmp large out/large
}

@test "after --repair, packing the source again heals every version" {
  for harm in "damage s.sf a/f00003" "rm s.sf.data/aggregates/0/0/1.sfa" "truncate -s 20000 s.sf.data/aggregates/0/0/1.sfa"; do
    rm -rf s.sf* src
    two_aggregates
    sfstream tag s.sf v1
    eval "$harm"
    fails 4 a/f00003 sfcheck s.sf --repair
    fails 4 a/f00003 sfcheck s.sf --quick
    sfpack s.sf -C src a b
    sfcheck s.sf -q
    holds_tree s.sf src --at v1
    sfcompact s.sf -q --threshold 0
    sfcheck s.sf -q
  done
}

@test "repair discards nothing: data that comes back is used again" {
  two_aggregates
  mv s.sf.data/aggregates/0/0/1.sfa away
  fails 4 "is missing" sfcheck s.sf --repair
  mv away s.sf.data/aggregates/0/0/1.sfa
  holds_tree s.sf src
  sfcheck s.sf --repair -q
  prints 0 sqlite3 s.sf 'SELECT count(*) FROM damage'
}

@test "beside a lost aggregate everything else reads and compacts" {
  two_aggregates
  rm s.sf.data/aggregates/0/0/1.sfa
  fails 4 "a/f00000: s.sf.data/aggregates/0/0/1.sfa is missing" sfcheck s.sf --quick
  prints 10 grep -c "^sfcheck: a/" .stderr
  sfrm s.sf b/f0000{0..7}
  fails 4 "aggregate 1" sfcompact s.sf --keep 0
  [[ ! -e s.sf.data/aggregates/0/0/2.sfa ]]
  sfcat s.sf b/f00009 | cmp - src/b/f00009
  sfrm s.sf -r a
  sfcompact s.sf -q
  sfcheck s.sf -q
}

@test "nothing is deduplicated against a damaged or missing chunk" {
  two_aggregates
  damage s.sf a/f00003
  rm s.sf.data/aggregates/0/0/2.sfa
  sfpack s.sf src
  sfcat s.sf --extract out src
  same_tree src out/src
}

@test "a damaged header, and damaged digests in format 1, are found and mended" {
  for offset in 3 50100; do
    rm -rf s.sf* src
    mkdir s.sf.data
    printf '{"format": 1, "store": "%032d", "fan_out": 1000}' 1 >s.sf.data/store.json
    two_aggregates
    flip_byte s.sf.data/aggregates/0/0/1.sfa "$offset"
    fails 4 "1.sfa has" sfcheck s.sf
    sfcheck s.sf --repair -q
    sfcheck s.sf -q
    holds_tree s.sf src
  done
}

@test "a damaged or shortened log is mended from the bundle" {
  for harm in "flip_byte s.sf.data/log/segments/*1.sfl 100" "flip_byte s.sf.data/log/segments/*2.sfl 2" "rm s.sf.data/log/segments/*1.sfl" "rm s.sf.data/log/segments/*2.sfl"; do
    rm -rf s.sf* src
    two_aggregates
    eval "$harm"
    fails 4 "s.sf" sfcheck s.sf
    fails 4 "s.sf" sfcheck s.sf --rebuild
    sfcheck s.sf --repair -q
    rm s.sf
    sfcheck s.sf --rebuild -q
    holds_tree s.sf src
  done
}

@test "repair leaves a restored backup and a diverged copy as they are" {
  two_aggregates
  cp -a s.sf.data backup
  cp -a s.sf.data fork.sf.data
  cp s.sf fork.sf
  sfpack fork.sf src
  sfcompact fork.sf -q --aggregate-size 1K
  sfrm s.sf a/f00001
  sfcompact s.sf -q --keep 0 --threshold 0
  describe_tree backup >before
  fails 4 "as an older copy does" sfcheck s.sf --data backup --repair
  diff before <(describe_tree backup)
  fails 3 diverged sfcheck s.sf --data fork.sf.data --repair
  sfcheck fork.sf -q
}

@test "commits that the bundle lacks are checked too" {
  files a=1 b=2
  sfpack s.sf a
  cp s.sf behind.sf
  sfpack s.sf b
  rm s.sf.data/aggregates/0/0/2.sfa
  fails 4 "b: s.sf.data/aggregates/0/0/2.sfa is missing" sfcheck behind.sf --data s.sf.data
  prints a sfls behind.sf
}

@test "a bundle that has lost rows deletes nothing, and is mended from the log" {
  for harm in "DELETE FROM nodes WHERE path LIKE 'a/%'" "DELETE FROM slices WHERE aggregate = 1" "DELETE FROM aggregates WHERE id = 1"; do
    rm -rf s.sf* src
    two_aggregates
    sqlite3 s.sf "$harm"
    fails 4 "the bundle is damaged" sfcompact s.sf --keep 0
    fails 4 "the bundle is damaged" sfcheck s.sf
    sfcheck s.sf --repair -q
    holds_tree s.sf src
  done
}

@test "a damaged or hostile bundle gives an error, and never a crash or a hang" {
  rich_tree src
  sfpack s.sf -C src . --tag v1
  sfrm s.sf -r deep
  python3 "$TESTS/mangle_bundle.py" s.sf --rounds 40 --seed 1
}

@test "a newer format is refused by name" {
  files f=1
  sfpack s.sf f
  sed -i 's/"format":2/"format":3/' s.sf.data/store.json
  fails 3 "is in format 3" sfcat s.sf f
  sqlite3 s.sf 'PRAGMA user_version = 3'
  fails 3 "is in format 3" sfls s.sf
}

@test "a bundle whose counters or deaths are wrong is found out, and written to no further" {
  noise 2000000 >first
  noise 2000000 >second
  for harm in "store SET next_extent_list = 1" "store SET next_chunk = 1" "store SET next_node = 2" "nodes SET died = 0"; do
    rm -rf s.sf*
    sfpack s.sf first
    sqlite3 s.sf "UPDATE $harm"
    fails 4 "the bundle is damaged" sfcheck s.sf
    [[ $harm == nodes* ]] || fails 4 "a counter is behind" sfpack s.sf second
    sfcheck s.sf --repair -q
    sfcat s.sf first | cmp - first
  done
}

@test "packing again heals a file that only a tagged version has" {
  noise 5000 >f
  sfpack s.sf f --tag v1
  damage s.sf f
  sfrm s.sf f
  fails 4 "f: " sfcheck s.sf --repair
  sfpack s.sf f
  sfcat s.sf f --at v1 | cmp - f
}

@test "damage right after a missing aggregate is named with its own cause" {
  files a=first b=second
  sfpack s.sf a
  sfpack s.sf b
  rm s.sf.data/aggregates/0/0/1.sfa
  LC_ALL=C sed -i s/second/sekond/ s.sf.data/aggregates/0/0/2.sfa
  run -4 sfcheck s.sf
  grep -q '\bb: .*2\.sfa' <<<"$output"
}
