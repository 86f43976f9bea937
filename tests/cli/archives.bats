#!/usr/bin/env bats
load common

make_archive() { python3 "$TESTS/archives.py" "$@"; }

# Compares what sfpack makes of a tar with what GNU tar does.
packs_like_tar() {
  rm -rf s.sf* untarred
  mkdir untarred
  tar -xpf "$1" -C untarred --xattrs --numeric-owner --warning=no-timestamp
  sfpack s.sf --archive "$1"
  holds_tree s.sf untarred
}

@test "tar dialects and compressions give what GNU tar gives" {
  rich_tree src
  for format in pax gnu oldgnu; do
    tar -cf "$format.tar" -C src --format "$format" --sparse .
    packs_like_tar "$format.tar"
  done
  for format in ustar v7; do
    tar -cf "$format.tar" -C src --format "$format" dir link symlink
    packs_like_tar "$format.tar"
  done
  tar -cf all.tar -C src --format pax --xattrs .
  for compress in gzip zstd "xz -1" bzip2; do
    rm -rf s.sf*
    $compress <all.tar | sfpack s.sf --archive -
    holds_tree s.sf src
  done
}

@test "cpio keeps links, whichever name has the data" {
  files src/a=data src/dir/b=more
  ln src/a src/dir/link
  ln -s a src/symlink
  for format in newc odc crc; do
    (cd src && find . | cpio -o --quiet -H "$format") | gzip | sfpack "$format.sf" --archive -
    sfcat "$format.sf" --extract "$format"
    diff -r --no-dereference src "$format"
    [[ $format/a -ef $format/dir/link ]]
    (cd src && find . | cpio -o --quiet -H "$format") | sfpack "$format.sf" --archive - --existing fail
    prints 1 stat_of "$format.sf" txn
  done
  for left_out in a link; do
    (cd src && find . | cpio -o --quiet -H newc) | sfpack "no-$left_out.sf" --archive - --exclude "$left_out" 2>/dev/null || (($? == 1))
    prints "" sfls "no-$left_out.sf" -R --type f --size 0
  done
  (cd src && find a | cpio -o --quiet && find dir | cpio -o --quiet) >two.cpio
  fails 3 "more data after" sfpack s.sf --archive two.cpio
}

@test "a zip through a pipe has the same modes and symlinks as from a file" {
  files src/script=run src/dir/f=x
  chmod 751 src/script
  ln -s script src/link
  touch -h -d @1600000000 src/* src/dir/f
  (cd src && zip -qry ../a.zip .)
  sfpack file.sf --archive a.zip
  sfpack pipe.sf --archive - < <(cat a.zip)
  holds_tree file.sf src
  holds_tree pipe.sf src
  cat a.zip a.zip | fails 3 "joined together" sfpack s.sf --archive -
  (cd src && zip -qry -fz ../wide.zip .)
  sfpack wide.sf --archive wide.zip
  head -c -30 a.zip >cut.zip
  fails 3 "cut short" sfpack s.sf --archive cut.zip
  flip_byte a.zip "$(grep -abo run a.zip | cut -d: -f1)"
  fails 3 CRC sfpack s.sf --archive a.zip
  prints "" sfls s.sf
}

@test "names keep their bytes in every locale, and --charset converts" {
  make_archive names-tar >names.tar
  make_archive names-zip >names.zip
  printf '%s\0' $'e\xcc\x81' $'n\xe9' $'\x93\xfa\x96\x7b' $'\xc3\xa9' >expected
  for environment in "" LC_ALL=C LC_ALL=C.UTF-8; do
    for archive in names.tar names.zip; do
      rm -rf s.sf*
      env -i ${environment:+"$environment"} "$(command -v sfpack)" s.sf --archive "$archive"
      sfls s.sf -0 | cmp - expected
    done
  done
  make_archive legacy-zip 93fa967b | sfpack japanese.sf --archive - --charset CP932
  prints 日本 sfls japanese.sf
  make_archive legacy-zip 8e99 | sfpack dos.sf --archive - --charset CP437
  prints ÄÖ sfls dos.sf
  fails 2 "not a character set" sfpack s.sf --archive names.zip --charset klingon
}

@test "odd member names are normalised, and parents are implied until they come" {
  make_archive odd-names | fails 1 'up/../out: a path in a store cannot contain ".."' sfpack s.sf --archive -
  prints "a a/b abs abs/x late late/child x" sfls s.sf -R
  prints "493 448" jq .mode <(sfls s.sf -d --json a late)
}

@test "an implied parent does not change a directory that exists" {
  files private/f=1
  chmod 700 private
  tar -c private/f | sfpack s.sf --archive -
  sfcat s.sf --extract .
  prints 700 stat -c %a private
}

@test "access lists are kept, with or without their extended attributes" {
  files src/dir/f=1
  setfacl -m u:daemon:rw,g:4242:r,g::- src/dir/f 2>/dev/null || skip "the file system has no access lists"
  setfacl -d -m u:4243:rx src/dir
  for flags in --acls --xattrs; do
    tar -c -C src --acls "$flags" dir | sfpack "s$flags.sf" --archive -
    sfcat "s$flags.sf" --extract "out$flags"
    diff <(cd src && getfacl -R dir) <(cd "out$flags" && getfacl -R dir)
  done
}

@test "the last of a name wins, and links resolve at the end" {
  for _ in 1 2; do
    make_archive links | fails 1 "dangling: is a hard link to absent" sfpack s.sf --archive -
    prints "second|self|later|later|old|new|" sfcat s.sf twice self early target keeps-old replaced
  done
  make_archive early-links | sfpack s.sf --archive -
  prints "anew|anew|last|" sfcat s.sf early target superseded
  prints 1 jq -s 'map(.id) | unique | length' <(sfls s.sf --json early target)
}

@test "concatenated tars are both read, also gzipped" {
  files a=1 b=2
  tar -cf 1.tar a
  tar -cf 2.tar b
  cat 1.tar 2.tar | sfpack plain.sf --archive -
  cat <(gzip <1.tar) <(gzip <2.tar) | sfpack gzipped.sf --archive -
  cat <(bzip2 <1.tar) <(gzip <2.tar) | fails 3 "after a compressed stream" sfpack s.sf --archive -
  sfpack repeated.sf --archive 1.tar --archive 2.tar
  for store in plain gzipped repeated; do prints 12 sfcat "$store.sf" a b; done
  fails 1 "another source of this run" sfpack s.sf --archive 1.tar --archive 1.tar
}

@test "a cut or damaged archive fails, and nothing of it shows" {
  noise_files src 3 1024
  tar -cf whole.tar -C src f00000 f00001 f00002
  for length in 0 100 1000 1536 3072 4608 5120; do
    head -c "$length" whole.tar | fails 3 "standard input" sfpack s.sf --archive -
  done
  for compress in gzip zstd xz bzip2; do
    $compress <whole.tar >packed
    head -c -3 packed | fails 3 "standard input" sfpack s.sf --archive -
    flip_byte packed 1500
    fails 3 "packed: " sfpack s.sf --archive packed
  done
  seq 1000 | fails 3 "Unrecognized archive format" sfpack s.sf --archive -
  make_archive flat 120000 | gzip -1 >long.gz
  flip_byte long.gz $(($(stat -c %s long.gz) - 6))
  fails 3 "incorrect data check" sfpack s.sf --archive long.gz
  prints "" sfls s.sf
}

@test "times before 1970 agree with GNU tar" {
  files f=x
  tar -cf early.tar --format pax --mtime @-1.25 f
  sfpack s.sf --archive early.tar
  prints "-2 750000000" jq '.mtime, .mtime_ns' <(sfls s.sf --json)
  diff <(tar -tv --full-time --numeric-owner -f early.tar) <(sfcat s.sf --tar | tar -tv --full-time)
}

@test "archive members are compared by content" {
  files f=one
  tar -cf 1.tar --mtime @5 f
  files f=two
  tar -cf 2.tar --mtime @5 f
  for archive in 1.tar 1.tar 2.tar 2.tar; do sfpack s.sf --archive "$archive"; done
  prints two sfcat s.sf f
  prints 2 stat_of s.sf txn
}

# bats test_tags=any-backend
@test "GNU tar extracts --tar to the same tree without a warning, and the bytes never change" {
  rich_tree src
  cp src/large src/copy
  new_store s.sf
  sfpack s.sf -C src . --no-dedup --tag v1
  sfcat s.sf --tar >first.tar
  mkdir out
  tar -xpf first.tar -C out --xattrs 2>warnings
  [[ ! -s warnings ]]
  same_tree src out
  sfrm s.sf text
  sfdedup s.sf -q
  sfcompact s.sf -q --keep 0 --threshold 0
  sfcat s.sf --tar --at v1 | cmp - first.tar
  prints "dir/ dir/empty dir/small large" tar -tf <(sfcat s.sf --tar dir large)
  prints "large dir/ dir.x" tar -tf <(sfcat s.sf --tar -T - <<<$'large\ndir\ndir.x')
  prints "" tar -tf <(sfcat s.sf --tar -T /dev/null)
}

@test "shards hold whole samples, in an order that only names and seed decide" {
  for number in {10..32}; do files "src/d.1/$number.jpg=j" "src/d.1/$number.seg.png=p" "src/d.1/$number-b.jpg=b"; done
  sfpack s.sf -C src .
  find src -type f -printf '%P\n' | tee all | shuf | sfpack other.sf -C src -T -
  for shard in 0 1 2 3; do
    sfcat s.sf --tar --shuffle 7 --shard "$shard/4" | tar -t >"shard$shard"
    sfcat other.sf --tar --shuffle 7 --shard "$shard/4" | tar -t | diff - "shard$shard"
    cut -d. -f2 "shard$shard" | uniq | wc -l >>samples
    sfcat s.sf --tar --shuffle 7 --shard "$shard/4" --drop-last | tar -t | cut -d. -f2 | uniq | wc -l >>even
  done
  prints "12 12 11 11 11 11 11 11" cat samples even
  diff <(sort all) <(sort shard?)
  run ! cmp -s shard0 <(sfcat s.sf --tar --shuffle 8 --shard 0/4 | tar -t)
}
