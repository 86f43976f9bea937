#!/usr/bin/env bats
# A full disk always has a way out.
load common

fill() { cat /dev/zero >>"$1/filler" 2>/dev/null || true; }
free_kib() { df --output=avail -k "$1" | tail -1; }

@test "the reserve comes back after a failure" {
  mount_tmpfs disk 8m
  noise_files src 200 20000
  sfpack disk/s.sf src
  sfrm disk/s.sf src/f000{00..60}
  fill disk
  fails 3 "disk/s.sf.data/tmp/" sfcompact disk/s.sf --keep 0
  fill disk
  sfrm disk/s.sf -r src
  fill disk
  sfcompact disk/s.sf -q
  (($(free_kib disk) > 3000))
}

@test "a disk that is getting full has a reserve for removing many files" {
  mount_tmpfs disk 64m
  python3 "$TESTS/archives.py" flat 30000 | sfpack disk/s.sf --archive -
  fill disk
  sfrm disk/s.sf -r flat
  sfcompact disk/s.sf -q --keep 0
  (($(stat_of disk/s.sf bundle_bytes) < 200000))
}

@test "a disk without free inodes can be freed" {
  mount_tmpfs disk 8m,nr_inodes=60
  noise_files src 20 20000
  sfpack disk/s.sf src --aggregate-size 64K
  sfrm disk/s.sf src/f00019
  touch disk/{1..60} 2>/dev/null || true
  fails 3 "No space left on device" sfmv disk/s.sf src moved
  sfrm disk/s.sf -r src
  sfcompact disk/s.sf -q --keep 0
  prints "" find disk -name '*.sfa'
}

@test "a bundle on a full disk of its own is named, and does not keep space from being freed" {
  mount_tmpfs disk 8m
  noise_files src 2000 100
  sfpack disk/s.sf src --data data
  fill disk
  fails 3 "disk/s.sf-journal: cannot write: No space left" sfmv disk/s.sf src moved
  sfrm disk/s.sf -r src
  sfcompact disk/s.sf -q --keep 0
  prints 0 stat_of disk/s.sf aggregates
}

@test "a full temporary directory is named" {
  mount_tmpfs disk 4k
  python3 "$TESTS/archives.py" flat 10000 | sfpack s.sf --archive - --prefix "$(printf 'x%.0s' {1..2000})"
  TMPDIR=$PWD/disk fails 3 "temporary file in $PWD/disk: cannot write: No space left" sfcheck s.sf
}

@test "the reserve grows where there is no fallocate" {
  files a=1
  sfpack s.sf a
  truncate -s 100 s.sf.data/reserve
  strace -f -o /dev/null -e inject=fallocate:error=EOPNOTSUPP sfpack s.sf a
  (($(gzip <s.sf.data/reserve | wc -c) >= 500000))
}

@test "an aggregate that has no room beside the old one waits in a spare directory" {
  mount_tmpfs disk 8m
  noise_files src 500 10000
  sfpack disk/s.sf -C src .
  sfls disk/s.sf | awk 'NR % 3 == 0' | tee gone | sfrm disk/s.sf -T -
  (cd src && xargs rm <../gone)
  fill disk
  mkdir spare
  fails 3 "with --spare" sfcompact disk/s.sf --expire-now
  run -137 strace -f -o /dev/null -e inject=rename:signal=KILL sfcompact disk/s.sf --spare spare
  [[ -L disk/s.sf.data/aggregates/0/0/2.sfa ]]
  sfcheck disk/s.sf -q
  sfcompact disk/s.sf -q
  prints "" find spare disk -mindepth 1 -name 'sftools-spare-*' -o -type l
  holds_tree disk/s.sf src
  (($(free_kib disk) > 1000))
}
