#!/usr/bin/env bats
# What is run before the originals are deleted.
load common

# bats test_tags=any-backend
@test "--against passes a tree that is all there, however it was packed" {
  rich_tree src
  new_store s.sf
  sfpack s.sf src
  sfcheck s.sf --against src | grep "with src in the store: all equal"
  sfpack root.sf -C src .
  sfcheck root.sf --against src -q
  sfpack deep.sf -C src . --prefix a/b
  fails 1 "give that with --prefix" sfcheck deep.sf --against src
  sfcheck deep.sf --against src/ --prefix a/b -q
  rm src/text
  sfcheck s.sf --against src -q
}

@test "--against names each entry that is missing, differs or is damaged" {
  rich_tree first
  sfpack s.sf -C first . --tag v1
  edit() {
    flip_byte "src/$1" "$2"
    touch -r "first/$1" "src/$1"
  }
  while IFS='|' read -r change text; do
    rm -rf src
    cp -a first src
    eval "$change"
    fails 1 "$text" sfcheck s.sf --against src
    prints 1 wc -l <.stderr
  done <<'CASES'
files src/deep/new=1|src/deep/new: is missing
mkdir src/folder|src/folder: is missing
edit dir.x 0|src/dir.x: differs in its content
edit large 2999999|src/large: differs in its content
edit sparse 100|src/sparse: differs in its content
echo >>src/dir/empty|src/dir/empty: differs in its content
ln -sfn other src/symlink|src/symlink: differs in its content
rm src/fifo; touch src/fifo|src/fifo: differs: it is a
chmod 600 src/large|differs in its mode
chmod 700 src|src: differs in its mode
touch src/large|differs in its mtime
CASES
  sfcheck s.sf --against src --content -q
  sfrm s.sf text
  prints 1 jq -s '.[-1].missing' <(sfcheck s.sf --against first --json)
  sfcheck s.sf --against first --at v1 -q
  damage s.sf large
  fails 4 "first/large: " sfcheck s.sf --against first --at v1
  fails 3 "No such file" sfcheck s.sf --against absent
}

@test "--against does not pass a directory that the store needs, or cannot see into" {
  files src/closed/a=1
  sfpack src/s.sf -C src .
  fails 1 "src/s.sf: belongs to the store" sfcheck src/s.sf --against src
  mv src/s.sf* .
  mv s.sf.data/aggregates/0/0/1.sfa src/moved
  ln -s "$PWD/src/moved" s.sf.data/aggregates/0/0/1.sfa
  sfpack s.sf -C src moved
  fails 1 "src/moved: belongs to the store" sfcheck s.sf --against src
  mv -f src/moved s.sf.data/aggregates/0/0/1.sfa
  sfstream scan src | sfstream import view.sf --origin src
  fails 1 "is only imported" sfcheck view.sf --against src
  cp s.sf stale.sf
  sfrm s.sf closed/a
  fails 1 "closed/a: is missing" sfcheck stale.sf --data s.sf.data --against src
  sfpack s.sf -C src .
  give_away .
  chmod 0 src/closed
  fails 1 "Permission denied" unprivileged sfcheck s.sf --against src --content
  chmod 755 src/closed
  rm s.sf.data/log/segments/*1.sfl
  fails 4 "the log has a gap" sfcheck s.sf --against src --content
}

@test "--against does not pass a mount of the store" {
  needs_fuse
  files a=1
  sfpack s.sf a
  sfmount s.sf mnt
  fails 1 "is a mount of this store" sfcheck s.sf --against mnt
}

@test "--sha256 writes what sha256sum writes" {
  rich_tree src
  files 'src/back\slash=1' src/$'new\nline=2' src/-=3
  echo end | dd of=src/holes bs=1 seek=40000000 status=none
  sfpack s.sf -C src .
  sfcat s.sf --sha256 >sums
  (cd src && sha256sum --quiet --strict -c ../sums </dev/null)
  diff <(find src -type f -printf x | wc -c) <(wc -l <sums)
  sfcat s.sf --sha256 -0 $'new\nline' | cmp - <(cd src && sha256sum -z $'new\nline')
  damage s.sf text
  fails 4 "text: " sfcat s.sf --sha256 text dir/small
  prints 1 wc -l <.stdout
}

@test "--diff --content tells a changed file from a touched one" {
  files src/touched=1 src/changed=2 src/copied=3 src/gone=4
  sfpack s.sf -C src . --tag v1
  touch -d 2001-01-01 src/touched src/copied
  files src/changed=5
  rm src/gone
  sfrm s.sf copied
  sfpack s.sf -C src . --delete --no-dedup
  prints "M	changed M	copied D	gone M	touched" sfls s.sf --diff v1
  prints "M	changed D	gone" sfls s.sf --diff v1 --content
}
