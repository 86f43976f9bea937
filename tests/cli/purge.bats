#!/usr/bin/env bats
load common

traces() { python3 "$TESTS/traces.py" "$1" "${@:2}" s.sf* .cache; }
has_no_trace() { prints "" traces "$@"; }

# Enough alike for a dictionary to be trained, and to take in the secret.
records() {
  mkdir -p "$1"
  seq -f "{\"row\": %g, \"token\": \"$2\", \"note\": \"much the same in every record\"}" 2000 | split -l 4 -a 3 -d - "$1/${3:-r}"
}

store_with_secrets() {
  records src/private hunter2hunter2 diary
  records src/public nothing-to-hide
  seq -f 'hunter2hunter2 %g' 100000 >src/private/diary-large
  ln -s hunter2hunter2 src/private/diary-link
  sfpack s.sf -C src . --tag v1
  files src/public/r000=changed src/private/diary000=hunter2hunter2
  sfpack s.sf -C src . --tag v2
}

@test "a purge leaves no trace of names or bytes, and keeps all other history" {
  for flag in --dry-run --recompress; do
    rm -rf src s.sf*
    store_with_secrets
    [[ $(sqlite3 s.sf "SELECT count(*) FROM dictionaries WHERE instr(bytes, CAST('hunter2' AS BLOB))") != 0 ]]
    sfcompact s.sf -q "$flag"
    sfls s.sf.data
    for version in v1 v2; do sfcat s.sf --tar --at "$version" public >"$version.tar"; done
    [[ $(traces hunter2) == *.sfa* && $(traces diary) == *.sfl* ]]
    prints 503 wc -l < <(sfrm s.sf --purge -r private --dry-run)
    fails 0 "not reached: copies" sfrm s.sf --purge -r private
    for word in hunter2 diary private; do has_no_trace "$word"; done
    for version in v1 v2; do sfcat s.sf --tar --at "$version" | cmp - "$version.tar"; done
    sfcheck s.sf -q
    sfcheck s.sf --rebuild -q
    sfcat s.sf --tar --at v1 | cmp - v1.tar
  done
}

@test "a purge reaches what was removed earlier, other bundles that pull, and a pruned copy" {
  store_with_secrets
  sfstream pull reader.sf --data s.sf.data
  sfcopy s.sf copy -q
  sfrm s.sf -r private
  sfrm s.sf --purge -r private
  sfstream pull reader.sf
  sfcopy s.sf copy -q --prune
  for word in hunter2 diary; do has_no_trace "$word" reader.sf copy; done
  sfcheck copy -q
  sfcheck reader.sf -q
}

@test "content that another name has stays, and that name is told" {
  files src/secret=hunter2 src/twin=hunter2 src/other=1
  sfpack s.sf -C src .
  sfmv s.sf secret renamed
  fails 1 "twin: has, in some version, content that was purged" sfrm s.sf --purge renamed
  grep -q "secret: has" .stderr
  prints hunter2 sfcat s.sf twin
  sfrm s.sf --purge twin secret
  has_no_trace hunter2
  prints other sfls s.sf
}

@test "a purge refuses what sfrm would, and what is unknown" {
  files src/folder/a=1
  sfpack s.sf -C src .
  sfls s.sf --history >before
  fails 1 "-r purges it" sfrm s.sf --purge folder
  fails 1 "is the whole store" sfrm s.sf --purge -r .
  sfls s.sf --history | cmp - before
  fails 1 "is in no version" sfrm s.sf --purge absent
  prints 1 sfcat s.sf folder/a
}

@test "a purge that is killed is finished by the next compaction, in the user's caches too" {
  store_with_secrets
  export TMPDIR=$PWD/.cache/tmp
  mkdir -p "$TMPDIR"
  sfls s.sf.data
  XDG_CACHE_HOME='' HOME='' sfls s.sf.data
  [[ $(traces diary) == *sftools-bundles-* && $(traces diary) == *sftools/bundles/* ]]
  run -137 strace -f -o /dev/null -P "$PWD/s.sf.data/aggregates/0/0/1.sfa" -e inject=unlink,unlinkat:signal=KILL \
    sfrm "$PWD/s.sf" --purge -r private
  [[ -n $(traces hunter2) ]]
  sfcompact s.sf -q
  for word in hunter2 diary; do has_no_trace "$word"; done
  sfcheck s.sf -q
}

@test "an ordinary compaction drops unused dictionaries and expired names" {
  records src/private hunter2hunter2 diary
  sfpack s.sf -C src .
  sfrm s.sf -r private
  sfcompact s.sf -q --expire-now --snapshot
  for word in hunter2 diary; do has_no_trace "$word"; done
}

# bats test_tags=any-backend
@test "a purge works in format 1, and in a bucket" {
  tar -xzf "$ROOT/tests/fixtures/format-1.tar.gz"
  at=${SFTOOLS_TEST_S3:+$SFTOOLS_TEST_S3/${WORK##*/}/}copy
  sfcopy store.sf "$at" -q
  sfrm "$at" --purge -r labels renamed
  sfcopy "$at" s.sf.data -q
  sfstream pull s.sf
  has_no_trace "ankle boot"
  sfcat s.sf --at v1 large | cmp - <(sfcat store.sf large)
  sfcheck s.sf -q
}

@test "a pack beside an unfinished purge keeps no dictionary of before it" {
  store_with_secrets
  run -137 strace -f -o /dev/null -P "$PWD/s.sf.data/aggregates/0/0/1.sfa" -e inject=unlink,unlinkat:signal=KILL \
    sfrm "$PWD/s.sf" --purge -r private
  prints 1 stat_of s.sf pending_purge
  files "more/f=$(sed s/nothing/little/ src/public/r001)"
  sfpack s.sf more
  prints 0 cut -f6 < <(sfls s.sf --locate more/f)
  sfcompact s.sf -q
  prints 0 stat_of s.sf pending_purge
  has_no_trace hunter2
}

@test "a purge names the earlier name of a symlink, and forgets the origin of a view" {
  files elsewhere/f=1
  ln -s hunter2 link
  sfpack s.sf link
  sfmv s.sf link renamed
  fails 1 "link: has, in some version" sfrm s.sf --purge renamed
  sfstream scan elsewhere | sfstream import s.sf --origin "$PWD/elsewhere" --prefix imported
  sfrm s.sf --purge -r imported link
  for word in hunter2 elsewhere imported; do has_no_trace "$word"; done
  sfcheck s.sf -q
}

@test "a mount of a tag loses what is purged" {
  needs_fuse
  files src/folder/secret=hunter2 src/folder/kept=1
  sfpack s.sf -C src . --tag v1
  sfmount s.sf mnt --at v1
  prints hunter2 cat mnt/folder/secret
  sfrm s.sf --purge folder/secret
  eventually test ! -e mnt/folder/secret
  prints 1 cat mnt/folder/kept
}

@test "a purge ends although it trains the dictionary that was there" {
  records src/public nothing-to-hide
  sfpack s.sf -C src .
  for name in one two; do
    ln -s hunter2 "$name"
    sfpack s.sf "$name"
    sfrm s.sf --purge "$name"
    prints 0 stat_of s.sf pending_purge
  done
}
