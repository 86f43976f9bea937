#!/usr/bin/env bats
# Data locations that are copied, moved, foreign or on odd file systems.
load common

@test "a store that is copied with its data uses the copy" {
  files a=1
  for data in content ../beside "$WORK/one/bundles/whole"; do
    rm -rf one two
    mkdir -p one/bundles
    (cd one/bundles && sfpack s.sf -C ../.. a --data "$data")
    cp -a one two
    sfrm two/bundles/s.sf a
    sfcompact two/bundles/s.sf -q --keep 0
    prints 1 sfcat one/bundles/s.sf a
    sfcheck one/bundles/s.sf -q
    cp one/bundles/s.sf alone.sf
    prints 1 sfcat alone.sf a
  done
  mv one moved
  prints 1 sfcat moved/bundles/s.sf a
}

@test "a copied bundle that records only a whole path does not write before it is told where" {
  files a=1
  mkdir -p one/meta
  sfpack one/meta/s.sf a --data one/content
  sqlite3 one/meta/s.sf "UPDATE store SET data = '$WORK/one/content'"
  cp -a one two
  cp one/meta/s.sf third.sf
  cp -a one/content third.sf.data
  for bundle in two/meta/s.sf third.sf; do fails 3 "say which is its own" sfrm "$bundle" a; done
  sfstream pull two/meta/s.sf --data two/content
  sfrm two/meta/s.sf a
  sfcompact two/meta/s.sf -q --keep 0
  sfpack one/meta/s.sf a --prefix again
  prints 11 sfcat one/meta/s.sf a again/a
}

@test "pull records a data location that has moved, and no other" {
  files a=1
  sfpack s.sf a
  cp -a s.sf.data copy
  fails 0 "keeps its own data location" sfstream pull s.sf --data copy
  prints s.sf.data data_of s.sf
  mv s.sf.data moved
  fails 4 "sfstream pull with --data" sfcat s.sf a
  fails 0 "now records" sfstream pull s.sf --data moved
  prints 1 sfcat s.sf a
}

@test "a directory that has another use is refused untouched" {
  files f=1 one/lock= one/tmp/thesis=draft two/lock=pid three/lock= three/notes=1 four/tmp/x=1
  touch -d '2 days ago' one/tmp/thesis
  describe_tree . >.before
  for directory in one two three four; do fails 3 "is not empty" sfpack s.sf f --data "$directory"; done
  diff <(grep -v '\.before' .before) <(describe_tree . | grep -Ev '\.(before|stdout|stderr)')
  sfpack s.sf f
  cp -p one/tmp/thesis s.sf.data/tmp
  sfrm s.sf f
  prints draft cat s.sf.data/tmp/thesis
}

@test "a user's files with the names of a journal or a spool are not taken for them" {
  files f=1 diary-journal=precious mail.spool/files/1=letter
  fails 3 "is in the way" sfpack diary f
  sfpack mail mail.spool
  prints letter sfcat mail mail.spool/files/1
  sfpack mail --pending
  prints preciousletter cat diary-journal mail.spool/files/1
}

@test "repair refuses an older copy, also one that lacks only metadata" {
  files old=1 keep=2
  sfpack s.sf old keep
  cp -a s.sf.data backup
  sfrm s.sf old
  fails 4 "as an older copy does" sfcheck s.sf --repair --data backup
  rm -r s.sf.data
  cp -a backup s.sf.data
  fails 4 "as an older copy does" sfcheck s.sf --repair
  diff -r backup s.sf.data
  sfcheck s.sf --repair --force -q
  sfcheck s.sf --rebuild -q
  prints keep sfls s.sf
}

@test "a pull that was killed leaves nothing once it has run again" {
  files a=1
  sfpack s.sf a
  mkdir reader
  run strace -f -o /dev/null -e inject=fsync:signal=KILL sfstream pull reader/r.sf --data s.sf.data
  [[ $(ls reader) == r.sf-unfinished-* ]]
  sfstream pull reader/r.sf --data s.sf.data
  prints r.sf ls reader
}

@test "a store works where there are no links and no exclusive renames" {
  mount_exfat disk
  noise_files src 20 1000
  for job in 1 2 3 4; do start sfpack disk/s.sf -C src . --prefix "$job"; done
  for job in "${STARTED[@]}"; do wait "$job"; done
  sfrm disk/s.sf -r 1
  sfcompact disk/s.sf -q --keep 0
  sfcheck disk/s.sf --rebuild -q
  sfcheck disk/s.sf -q
  prints 60 stat_of disk/s.sf files
}

@test "a pack that was killed leaves no aggregate behind once it has run again" {
  noise_files src 30 10000
  sfpack s.sf -T /dev/null
  run -137 strace -f -o /dev/null -P "$PWD/s.sf-journal" -e inject=openat:signal=KILL sfpack "$PWD/s.sf" src --aggregate-size 100K
  [[ -e s.sf.data/aggregates/0/0/1.sfa ]]
  sfpack s.sf src
  diff <(sfls s.sf --aggregates | cut -f2) <(cd s.sf.data && find aggregates tmp -type f ! -name claims)
  sfcheck s.sf -q
}
