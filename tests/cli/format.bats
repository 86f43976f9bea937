#!/usr/bin/env bats
# Stores that releases wrote. A released fixture is never made again.
load common

fixture() {
  rm -rf store.sf* out
  tar -xzf "$ROOT/tests/fixtures/format-$1.tar.gz"
}

holds_both_versions() {
  for version in v1 v2; do
    diff <(sfcat "${1:-store.sf}" --tar --at "$version" | tar -tv --full-time) "$version.listing"
    rm -rf out
    sfcat "${1:-store.sf}" --extract out --at "$version"
    (cd out && sha256sum --quiet -c "../$version.sums")
  done
  sfcheck "${1:-store.sf}" -q
}

formats() { echo "$(jq .format store.sf.data/store.json) $(sqlite3 store.sf 'PRAGMA user_version')"; }
stores_nothing_new() { prints 0 jq '.bytes_read - .duplicate_bytes' <(sfpack store.sf "$@" --json); }

@test "each format opens, rebuilds and takes changes" {
  for format in 1 2; do
    fixture "$format"
    holds_both_versions
    rm store.sf
    sfcheck store.sf --rebuild -q
    holds_both_versions
    stores_nothing_new out
    sfcompact store.sf -q --keep 0 --threshold 0 --snapshot
    holds_both_versions
    prints "$format $format" formats
  done
}

@test "a union view, a quarantine and a recorded data location of format 2 open, rebuild and take changes" {
  for rebuilds in false true; do
    rm -rf ./*
    fixture 2-view
    if $rebuilds; then
      rm view.sf origin.sf
      sfcheck view.sf --rebuild -q
      sfstream pull origin.sf --data elsewhere/data
    fi
    sfls view.sf -R --json | diff - view.listing
    fails 4 "harmed: " sfcheck origin.sf --quick
    last=$(sfstream export origin.sf | jq -s '.[-1].seq')
    sfmv origin.sf large folder/moved
    sfstream export origin.sf --since "$last" | sfstream import view.sf --prefix store --origin origin.sf --force
    sfcat view.sf store/folder/{small,moved} | cmp - <(cat src/folder/small src/large)
    sfpack origin.sf -C src harmed
    sfcheck origin.sf -q
  done
}

@test "a reader written from sftools-format(5) reads each format, and one that was upgraded" {
  reads() {
    python3 "$TESTS/plain_reader.py" store.sf out
    (cd out && sha256sum --quiet -c ../v2.sums)
  }
  for format in 2 1; do
    fixture "$format"
    reads
  done
  sfcompact store.sf -q --recompress --level 19
  rm -r out
  reads
}

@test "format 1 opens from read-only media" {
  mount_tmpfs disk 16M
  (cd disk && fixture 1 && cp v[12].* ..)
  mount -o remount,ro disk
  holds_both_versions disk/store.sf
  holds_both_versions disk/store.sf.data
}

@test "a spool that release 1.0 left is merged, also after an upgrade" {
  for flag in --dry-run --upgrade; do
    fixture 1-spool
    sfcompact store.sf -q "$flag"
    sfpack store.sf --pending
    prints "changed folder folder/moved folder/new kept" sfls store.sf -R
    prints "changed more moved new" sfcat store.sf changed folder/moved folder/new
    sfcheck store.sf -q
  done
}

@test "an upgrade rewrites no aggregate, and reaches other bundles and copies" {
  fixture 1
  sfcompact store.sf -q
  cp store.sf reader.sf
  sfcopy store.sf copy -q
  cp -a store.sf.data/aggregates before
  fails 0 "is now in format 2" sfcompact store.sf --upgrade
  prints "2 2" formats
  diff -r before store.sf.data/aggregates
  holds_both_versions
  stores_nothing_new out
  sfcat reader.sf --data store.sf.data large | cmp - out/large
  sfstream pull reader.sf --data store.sf.data
  sfcheck reader.sf --data store.sf.data -q
  sfcopy store.sf copy -q
  cmp store.sf.data/store.json copy/store.json
  holds_both_versions copy
  sfcheck store.sf --rebuild -q
  holds_both_versions
}

@test "a feature that this release lacks is refused by name, and one that is optional is kept" {
  fixture 2
  sqlite3 store.sf "INSERT INTO features VALUES('time-travel', 0, x'')"
  sfls store.sf
  sqlite3 store.sf "UPDATE features SET required = 1 WHERE name = 'time-travel'"
  for tool in sfls sfcheck sfcompact; do fails 3 'needs the feature "time-travel"' "$tool" store.sf; done
  jq -c '.features = ["telepathy"]' store.sf.data/store.json >info
  mv -f info store.sf.data/store.json
  fails 3 'needs the feature "telepathy"' sfls store.sf.data
}
