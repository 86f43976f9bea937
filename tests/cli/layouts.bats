#!/usr/bin/env bats
# A layout leads to the bytes that it was made for, or to an error.
load common
load streams

# Packs "first" and exports it. Then the store goes back, and "second" gets the same numbers.
reuse_numbers() {
  files seed=0
  sfpack s.sf seed
  keep_copy s.sf
  noise "$1" >first
  touch -d @1500000000 first
  sfpack s.sf first
  sfstream export s.sf >stream
  go_back s.sf
  noise "$1" >second
  sfpack s.sf second
}

without_checksums() { jq -c 'if .layout.chunk then . else del(.layout.checksum) end' "$@"; }

# Turns the last record of a stream into a request for a file "copy", and edits it with a jq filter.
request_copy() { tail -n 1 | jq -c "{seq: 1, txn: 1, op: \"create\", id: 99, parent: 1, name: \"copy\", type, size, mtime, mtime_ns, layout} | ${1:-.}"; }

@test "a view and apply refuse content whose numbers were given out again" {
  for size in 100 3000000; do
    rm -rf s.sf* view.sf* old.sf*
    reuse_numbers "$size"
    sfstream import view.sf --origin s.sf stream
    fails 4 "first: has changed at its origin" sfcat view.sf first
    without_checksums stream | sfstream import old.sf --origin s.sf
    fails 4 "first: has changed at its origin" sfcat old.sf first
    request_copy <stream | fails 3 "carries no content" sfstream apply s.sf
    without_checksums stream | request_copy | fails 3 "carries no content" sfstream apply s.sf
    request_copy '.op = "update" | .id = 3 | .name = "second"' <stream | fails 3 "carries no content" sfstream apply s.sf
  done
}

@test "layouts without a checksum are read while the store has their files" {
  rich_tree src
  truncate -s 5000000 src/hole
  sfpack s.sf -C src . --tag v1
  sfstream export s.sf | without_checksums | sfstream import view.sf --origin s.sf
  sfrm s.sf large
  sfstream rollback s.sf v1
  sfstream tag s.sf v1 --delete
  sfcompact s.sf -q --keep 0
  holds_tree view.sf src
}

@test "apply takes a layout only with its own size" {
  noise 3000000 >large
  truncate -s 3000000 hole
  for name in large hole; do
    rm -rf s.sf*
    sfpack s.sf "$name"
    sfstream export s.sf >stream
    request_copy '.size += 1' <stream | fails 3 "carries no content" sfstream apply s.sf
    without_checksums stream | request_copy '.size += 1' | fails 3 "carries no content" sfstream apply s.sf
    request_copy <stream | sfstream apply s.sf
    without_checksums stream | request_copy '.name = "other"' | sfstream apply s.sf
    cmp <(sfcat s.sf copy other) <(cat "$name" "$name")
  done
}

@test "an old version keeps its content through a dedup and a compaction" {
  files v1/a=AAAA v1/b=AAAA v2/b=BBBB
  noise 3000000 | tee v1/large >v1/twin
  sfpack s.sf -C v1 . --no-dedup --tag v1
  sfstream export s.sf | sfstream import before.sf --origin s.sf
  sfpack s.sf -C v2 b
  sfdedup s.sf -q --exact
  sfcompact s.sf -q --threshold 0
  sfstream export s.sf --at v1 | sfstream import after.sf --origin s.sf
  holds_tree before.sf v1
  holds_tree after.sf v1
}

@test "history names a deduplicated file's content when the row of its record has expired" {
  files src/a=same src/d/b=same
  sfpack s.sf -C src . --no-dedup
  sfmv s.sf d e
  sfdedup s.sf -q --exact
  sfcompact s.sf -q --threshold 0 --keep 0
  sfstream export s.sf | sfstream import view.sf --origin s.sf
  prints same sfcat view.sf e/b
}

@test "a view reads what its origin has healed" {
  noise_files src 1 500
  noise 3000000 >src/large
  sfpack s.sf -C src .
  sfstream export s.sf | sfstream import view.sf --origin s.sf
  damage s.sf f00000
  flip_byte "s.sf.data/$(sfls s.sf --locate large | head -n 1 | cut -f 2)" 100000
  fails 4 large sfcheck s.sf --repair
  sfpack s.sf -C src .
  holds_tree view.sf src
}
