#!/usr/bin/env bats
# An import changes only what is its own, and says when it changes nothing.
load common
load streams

# import_tree DIRECTORY [PREFIX]
import_tree() {
  sfstream scan "$1" >"$1.seen"
  sfstream import view.sf --prefix "${2:-$1}" --origin "$1" "$1.seen"
}

import_changes() {
  sfstream scan "$1" --against "$1.seen" >changes
  sfstream import view.sf --prefix "${2:-$1}" changes
  cat changes >>"$1.seen"
}

@test "what was packed into a view outlasts a stream's delete, update and move" {
  files in/deleted=1 in/edited=2 in/moved=3 in/covered=4 in/d/gone=5 in/linked=6
  ln -s target in/symlink
  ln in/linked in/second
  import_tree in
  sfpack view.sf in
  files in/other=7
  import_changes in
  rm -r in/deleted in/d in/symlink in/linked in/second
  files in/edited=changed
  mv in/moved in/there
  mv in/other in/covered
  fails 0 "stays as it was packed" import_changes in
  prints "in/covered in/d in/d/gone in/deleted in/edited in/linked in/moved in/second in/symlink in/there" sfls view.sf -R in
  prints 12345663 sfcat view.sf in/{deleted,edited,moved,covered,d/gone,linked,second,there}
  files in/d/new=8 in/deleted=again
  mv in/covered in/back
  import_changes in
  prints 8147 sfcat view.sf in/{d/new,deleted,covered,back}
}

@test "what was packed into a view outlasts a merged stream, and the move of its directory" {
  files in/d/packed=1 in/d/plain=2 in/kept=3
  import_tree in
  sfpack view.sf in/d/packed in/kept
  mv in/d in/e
  import_changes in
  prints 12 sfcat view.sf in/d/packed in/e/plain
  files in/kept=changed
  fails 0 "in/kept: stays as it was packed" import_tree in
  prints 1123 sfcat view.sf in/d/packed in/e/packed in/e/plain in/kept
  rm in/kept
  import_changes in
  prints 3 sfcat view.sf in/kept
}

@test "a change to what has left the view is refused, with the way out" {
  files in/f=1
  import_tree in
  sfrm view.sf in/f
  files in/f=changed
  sfstream scan in --against in.seen | fails 3 "a merged stream replaces the tree" sfstream import view.sf --prefix in
}

@test "a first import does not hide behind packed files" {
  files in/f=1
  sfpack view.sf in
  sfstream scan in | fails 3 "in/f exists already" sfstream import view.sf --prefix in --origin in
}

@test "a directory moves without the imports that are nested in it" {
  files outer/b/own=1 outer/b/c/both/own=2 inner/theirs=3 inner/both/theirs=4
  mkdir outer/b/c/empty inner/empty
  import_tree outer a
  import_tree inner a/b/c
  mv outer/b outer/x
  import_changes outer a
  prints "a/b/c/both/theirs a/b/c/theirs a/x/c/both/own a/x/own" grep -E 'own|theirs' <(sfls view.sf -R)
  files outer/x/c/both/later=5 outer/x/c/empty/later=6 inner/both/new=7 inner/empty/new=8
  import_changes outer a
  import_changes inner a/b/c
  holds_tree_at() {
    sfcat view.sf --extract "out$1"
    diff -r "$2" "out$1/$3"
  }
  holds_tree_at 1 outer/x a/x
  holds_tree_at 2 inner a/b/c
  mv outer/x outer/b
  import_changes outer a
  prints a/b sfls view.sf a
  prints 124578 sfcat view.sf a/b/own a/b/c/{both/own,both/theirs,both/later,both/new,empty/new}
  rm -r outer/b
  import_changes outer a
  holds_tree_at 3 inner a/b/c
}

@test "a whole stream brings back what was removed or rolled back" {
  files in/a=1 in/d/b=2
  import_tree in
  fails 0 "passed over 3 records" import_tree in
  prints 1 stat_of view.sf txn
  for undo in "sfrm view.sf -r in" "sfrm view.sf in/d/b" "sfmv view.sf in/d in/e"; do
    $undo
    import_tree in
    prints "in/a in/d in/d/b" sfls view.sf -R in
  done
  sfstream tag view.sf before
  mv in/a in/renamed
  import_tree in
  sfstream rollback view.sf before
  import_tree in
  prints "in/d in/d/b in/renamed" sfls view.sf -R in
}

@test "a store's history brings back what was removed or rolled back" {
  files a=1 b=2 c=3
  import_all() { sfstream export s.sf | sfstream import view.sf --prefix p --origin s.sf; }
  for name in a b; do
    sfpack s.sf "$name"
    import_all
  done
  fails 0 "passed over 2 records" import_all
  sfstream rollback view.sf 1
  import_all
  prints 12 sfcat view.sf p/a p/b
  sfrm view.sf -r p
  import_all
  prints 12 sfcat view.sf p/a p/b
  sfstream rollback view.sf 1
  sfpack s.sf c
  sfstream export s.sf --since 2 | fails 0 "a rollback has undone" sfstream import view.sf --prefix p
}

@test "an empty tree empties a view, and an empty stream does not" {
  files in/f=1
  fails 3 "the stream is empty" sfstream import view.sf --prefix in --origin in /dev/null
  import_tree in
  fails 0 "the stream is empty" sfstream import view.sf --prefix in /dev/null
  prints "" sh -c 'sfstream import view.sf --prefix in -q /dev/null 2>&1'
  fails 3 "keeps its origin" sfstream import view.sf --prefix in --origin . --force /dev/null
  prints 1 sfcat view.sf in/f
  rm in/f
  import_tree in
  prints in sfls view.sf -R
  files in/g=2
  import_changes in
  prints 2 sfcat view.sf in/g
}

@test "a view refuses the records of a store that went back to a copy" {
  files a=1 b=2 c=3 d=4 e=5 f=6
  sfpack s.sf a
  keep_copy s.sf
  sfpack s.sf b
  sfpack s.sf c
  sfstream export s.sf | sfstream import view.sf --origin s.sf
  sfstream export s.sf --merged | sfstream import merged.sf --origin s.sf
  go_back s.sf
  sfpack s.sf d
  sfstream export s.sf | fails 3 "other records under these numbers" sfstream import view.sf
  sfstream export s.sf | fails 1 "may be of another history" sfstream import merged.sf
  cp -a s.sf.data later.sf.data
  sfpack later.sf e f
  sfpack s.sf e
  sfpack s.sf f
  for view in view.sf merged.sf; do
    for store in s.sf later.sf; do
      sfstream export "$store" --since 3 | fails 3 "other records under these numbers" sfstream import "$view"
    done
    prints "a b c" sfls "$view"
    sfstream export s.sf --merged | sfstream import "$view"
    prints 1456 sfcat "$view" a d e f
  done
}

@test "a view refuses changes that follow a scan that it did not import" {
  files in/a=1
  import_tree in
  cp in.seen first
  files in/b=2
  import_changes in
  mv in/b in/c
  sfstream scan in --against first | cat first - >other
  files in/d=3
  sfstream scan in --against other | fails 3 "other records under these numbers" sfstream import view.sf --prefix in
}

@test "a view that knows no positions goes on with a stream that has them" {
  files a=1 b=2
  sfpack s.sf a
  sfstream export s.sf | jq -c 'del(.follows, .reaches)' | sfstream import view.sf --origin s.sf
  sfpack s.sf b
  sfstream export s.sf | sfstream import view.sf
  prints 12 sfcat view.sf a b
}

@test "a rescan sees an edit that keeps the size and the time" {
  files in/f=before
  import_tree in
  edit_unseen in/f after
  import_changes in
  prints aftere sfcat view.sf in/f
}

@test "a source whose inode numbers change gives the right bytes or says why not" {
  needs_fuse
  files src/{a,b,c}/{1,2,3}=
  for name in src/*/*; do printf %s "$name" >"$name"; done
  truncate -s 8M image
  mkfs.exfat image >/dev/null || skip "there is no mkfs.exfat"
  mount -t exfat-fuse -o loop image mnt || skip "mounting exFAT needs root and exfat-fuse"
  cp -r src/* mnt
  touch -d @1500000000 mnt/*/*
  fails 0 "shows no ctimes" import_tree mnt
  umount mnt
  mount -t exfat-fuse -o loop image mnt
  stat mnt/{c,b,a}/{3,2,1} >/dev/null
  fails 4 "does not keep inode numbers" sfcat view.sf mnt/a/1
  import_changes mnt
  sfcat view.sf --extract out
  diff -r src out/mnt
}
