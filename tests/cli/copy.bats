#!/usr/bin/env bats
load common

# Where a copy of this name goes: into a bucket if the suite runs under with-minio.
place() { echo "${SFTOOLS_TEST_S3:+$SFTOOLS_TEST_S3/${WORK##*/}/}$1"; }

# Makes photos.sf and its copy "offsite". "early" is the store as it was before, and "saved" the copy as it is.
offsite() {
  noise_files photos 5 3000
  sfpack photos.sf photos
  sfcopy photos.sf offsite -q
  cp -a photos.sf.data early
  noise_files photos/more 5 3000
  sfpack photos.sf photos
  sfcopy photos.sf offsite -q
  cp -a offsite saved
}

sent() { sfcopy "$@" --json | jq -r '"\(.transactions) \(.aggregates) \(.aggregates_deleted)"'; }

# bats test_tags=any-backend
@test "a copy has the history, gets only what is new, and can be copied back" {
  rich_tree src
  sfpack s.sf -C src . --tag v1
  cp -a src first
  sfrm s.sf text
  copy=$(place copy)
  prints "2 2 0" sent s.sf "$copy" --dry-run
  run -3 sfls "$copy"
  prints "2 2 0" sent s.sf "$copy"
  prints "0 0 0" sent s.sf "$copy"
  files src/new=1
  sfpack s.sf -C src new
  prints "1 1 0" sent s.sf "$copy"
  diff <(sfstream export s.sf) <(sfstream export "$copy")
  holds_tree "$copy" first --at v1
  sfcopy "$copy" "$(place second)" -q
  sfcopy "$(place second)" back.sf.data -q
  sfstream pull back.sf
  sfcheck back.sf -q
  diff <(sfcat s.sf --tar) <(sfcat back.sf --tar)
  prints "" find back.sf.data -perm /077
}

# bats test_tags=any-backend
@test "a copy keeps what the source has freed until it is pruned" {
  noise_files src 5 3000
  sfpack s.sf src
  copy=$(place copy)
  sfcopy s.sf "$copy" -q
  for round in 1 2 3; do
    noise_files src 5 3000
    sfpack s.sf src
    sfcompact s.sf -q --expire-now --snapshot
    sfstream tag s.sf "t$round"
    sfstream tag s.sf "t$round" -d
    sfcopy s.sf "$copy" -q
  done
  prints "0 0 3" sent s.sf "$copy" --prune --dry-run
  prints "0 0 3" sent s.sf "$copy" --prune
  prints "0 0 0" sent s.sf "$copy" --prune
  sfcheck "$copy" -q
  diff <(sfcat s.sf --tar) <(sfcat "$copy" --tar)
  [[ -n ${SFTOOLS_TEST_S3:-} ]] || prints 2 wc -l < <(find copy/log -name '*.sfl')
}

@test "the copy survives a source that is lost, new, older, diverged or damaged" {
  offsite
  cp -a photos.sf.data good
  lost() { rm -r photos.sf photos.sf.data; }
  new() { lost && sfpack photos.sf photos/more; }
  older() { lost && cp -a early photos.sf.data && sfstream pull photos.sf; }
  diverged() { older && sfrm photos.sf -r photos && sfpack photos.sf early && sfcompact photos.sf -q --snapshot; }
  grown() { noise 3000 >photos/new && sfpack photos.sf photos; }
  damaged() { grown && damage photos.sf photos/new; }
  emptied() { grown && rm -r photos.sf.data/aggregates; }
  torn() { grown && flip_byte photos.sf.data/log/segments/000000000003.sfl 100; }
  while read -r harm status cause; do
    "$harm"
    fails "$status" "$cause" sfcopy photos.sf offsite --prune
    diff -r saved offsite
    rm -rf photos.sf photos.sf.data
    cp -a good photos.sf.data
    sfstream pull photos.sf
  done <<'CASES'
lost 3 no such bundle
new 3 holds another store
older 3 the source is an older copy
diverged 3 has diverged
damaged 4 is damaged at offset
emptied 4 is missing
torn 4 the log is damaged
CASES
}

@test "a destination that is something else is left alone" {
  offsite
  files full/letter=1
  fails 3 "is not empty" sfcopy photos.sf full
  fails 3 "is not empty" sfcopy photos.sf full --dry-run
  fails 3 "No such file" sfcopy photos.sf unmounted/copy
  fails 2 "is a file" sfcopy photos.sf full/letter
  fails 2 "belongs to the source" sfcopy photos.sf photos.sf.data/copy
  fails 3 "can only be read" sfcopy photos.sf http://127.0.0.1:1/copy
  prints letter ls full
  sfrm offsite photos/f00000
  fails 3 "older copy" sfcopy photos.sf offsite
  sfrm photos.sf photos/f00001
  fails 3 "has diverged" sfcopy photos.sf offsite
}

@test "what a killed run has left is verified, and what the copy has lost is sent again" {
  offsite
  noise 3000 >photos/new
  sfpack photos.sf photos
  cp photos.sf.data/aggregates/0/0/3.sfa offsite/aggregates/0/0/
  flip_byte offsite/aggregates/0/0/3.sfa 100
  fails 4 "once that is deleted" sfcopy photos.sf offsite
  diff -r saved/log offsite/log
  cp photos.sf.data/aggregates/0/0/3.sfa offsite/aggregates/0/0/
  rm offsite/aggregates/0/0/1.sfa
  prints "1 1 0" sent photos.sf offsite
  sfcheck offsite -q
}

@test "a store that was healed by packing, and one of format 1, are copied" {
  noise_files src 5 3000
  sfpack s.sf src
  damage s.sf src/f00002
  run sfcheck s.sf --repair
  sfpack s.sf src
  sfcopy s.sf copy -q
  sfcheck copy -q
  mkdir old
  tar -xf "$ROOT/tests/fixtures/format-1.tar.gz" -C old
  bundle=$(find old -name '*.sf')
  sfcopy "$bundle" old-copy -q
  cmp "$bundle.data/store.json" old-copy/store.json
  diff <(sfcat "$bundle" --tar) <(sfcat old-copy --tar)
}

@test "a copy stays whole while its source is written and compacted" {
  noise_files src 20 3000
  sfpack s.sf src
  start bash -ec 'until [[ -e stop ]]; do
    head -c 3000 /dev/urandom >src/f00000; sfpack s.sf src; sfcompact s.sf -q --expire-now --threshold 0; done'
  writer=$!
  for _ in {1..12}; do
    sfcopy s.sf copy -q --prune
    sfcheck copy -q
  done
  touch stop
  wait "$writer"
}

# bats test_tags=any-backend
@test "a store is healed from a copy that is older, and compacted in its own way" {
  rich_tree src
  sfpack s.sf -C src . --tag v1
  files late/f=late
  sfpack s.sf late
  sfcompact s.sf -q
  sfcopy s.sf "$(place copy)" -q
  files late/g=later
  sfpack s.sf late
  sfcompact s.sf -q
  damage s.sf large
  damage s.sf text
  fails 2 "needs --repair" sfcheck s.sf --from "$(place copy)"
  sfcheck s.sf --repair --from "$(place copy)"
  sfcheck s.sf -q
  holds_tree s.sf src --at v1
  rm -r s.sf.data/aggregates
  fails 4 "late/g" sfcheck s.sf --repair --from "$(place copy)"
  prints 1 grep -c 'is missing' .stderr
  holds_tree s.sf src --at v1
}

@test "a lost bundle, a damaged log and a lost store.json are mended from the copy together" {
  offsite
  noise 3000 >photos/new
  sfpack photos.sf photos
  rm photos.sf photos.sf.data/store.json photos.sf.data/aggregates/0/0/2.sfa
  flip_byte photos.sf.data/log/segments/000000000001.sfl 100
  sfcheck photos.sf --repair --from offsite
  sfcheck photos.sf --rebuild
  sfcat photos.sf --extract out
  same_tree photos out/photos
  sfcopy photos.sf offsite -q
  diff <(sfcat photos.sf --tar) <(sfcat offsite --tar)
}

@test "another store, or a copy that has diverged, heals nothing" {
  offsite
  sfpack other.sf photos
  sfrm early photos/f00000
  damage photos.sf photos/f00001
  fails 3 "is another store" sfcheck photos.sf --repair --from other.sf
  fails 3 "has diverged" sfcheck photos.sf --repair --from early
}

# bats test_tags=any-backend
@test "sfpack --from makes an equal store, a subset or a merge" {
  rich_tree src
  new_store s.sf
  sfpack s.sf -C src . --tag v1
  sfrm s.sf -r deep
  sfpack whole.sf --from "$(data_of s.sf)" --at v1
  holds_tree whole.sf src
  prints 0 jq '.added + .updated' <(sfpack whole.sf --from s.sf --at v1 --json)
  sfpack subset.sf --from s.sf --at v1 deep/er link
  prints "deep deep/er deep/er/still link" sfls subset.sf -R
  diff <(sfls whole.sf -Rl deep/er) <(sfls subset.sf -Rl deep/er)
  printf 'dir\nabsent\ndir/small\n' >list
  fails 1 absent sfpack listed.sf --from s.sf -T list --prefix a
  prints "a a/dir a/dir/small" sfls listed.sf -R
  sfpack merged.sf --from subset.sf --from listed.sf --exclude still
  prints "a/dir/small link" sfls merged.sf -R --type f
  fails 1 absent sfpack named.sf --from subset.sf --from listed.sf link a/dir/small absent
  prints 1 grep -c "not in the store" .stderr
  prints "a/dir/small link" sfls named.sf -R --type f
  fails 3 "no such bundle" sfpack none.sf --from absent.sf
  [[ ! -e none.sf ]]
}

@test "sfpack --from leaves out what is damaged, and copies the content of imported files" {
  rich_tree src
  sfpack s.sf -C src .
  damage s.sf large
  damage s.sf dir/small
  fails 4 "large: " sfpack t.sf --from s.sf --tag v1
  prints "" sfls t.sf --tags
  prints "" sfls t.sf -R --glob large --glob small --glob /link
  sfcat t.sf text | cmp - src/text
  sfstream scan src | sfstream import view.sf --origin src
  sfpack u.sf --from view.sf
  mv src moved
  sfcat u.sf large | cmp - moved/large
}

@test "a newer copy gives back the transactions that the store has lost" {
  offsite
  rm photos.sf photos.sf.data/log/segments/*2.sfl photos.sf.data/aggregates/0/0/1.sfa
  fails 0 "took 1 later transaction" sfcheck photos.sf --repair --from offsite
  diff <(sfcat photos.sf --tar) <(sfcat offsite --tar)
  sfcopy photos.sf offsite -q
}

@test "a copy that another program has begun is taken up, unless its log is cut" {
  files a=1 b=2 c=3
  for name in a b; do sfpack s.sf "$name"; done
  cp -a s.sf.data whole
  cp -a s.sf.data cut
  truncate -s -30 cut/log/segments/*1.sfl
  sfpack s.sf c
  fails 4 "is cut short" sfcopy s.sf cut
  rm cut/log/segments/*
  for copy in whole cut; do
    sfcopy s.sf "$copy" -q
    prints 123 sfcat "$copy" a b c
  done
}
