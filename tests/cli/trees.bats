#!/usr/bin/env bats
# Trees that break packers.
load common

# bats test_tags=any-backend
@test "every kind of entry comes back as it was" {
  rich_tree src
  new_store s.sf
  sfpack s.sf -C src .
  holds_tree s.sf src
  sfcheck s.sf -q
}

@test "names that are not UTF-8 stay distinct in listings, JSON and tar" {
  files $'src/n\xe9=one' $'src/n\xe8=two' $'src/\xc3\xa9=composed' $'src/e\xcc\x81=decomposed'
  ln -s $'n\xe9' src/link
  sfpack s.sf -C src .
  diff <(sfls s.sf) <(ls src)
  prints "bug= buk=" jq -r '.path_base64 // empty' <(sfls s.sf --json)
  prints "buk=" jq -r '.target_base64' <(sfls s.sf --json link)
  mkdir out
  sfcat s.sf --tar | tar -x -C out
  same_tree src out
}

@test "awkward names survive a pipe, with and without -0, and never reach a terminal raw" {
  mkdir src
  for name in $'new\nline' $'cr\r' '[x]' '[a,b]' '*' '#c' -rf %s "\\" '"' '"quoted"' ' edge ' $'\e[31m' $'\xef\xbb\xbfmark' $'\x9b'; do
    printf '<%s>' "$name" >"src/$name"
  done
  sfpack s.sf -C src .
  (cd src && find . -type f -print0 | sort -z | xargs -0 cat) >expected
  sfls s.sf | sfcat s.sf -T - | cmp - expected
  sfls s.sf -0 | sfcat s.sf -0 -T - | cmp - expected
  prints '<-rf><[a,b]>' sfcat s.sf -- -rf '[a,b]'
  prints '<[a,b]><[x]>' sfcat s.sf -j1 '[a,b]' '[x]'
  for flags in '' -0 -l --tree --json --du; do
    script -qec "sfls s.sf $flags" /dev/null </dev/null >shown
    run ! grep -aq $'[\e\x9b]' shown
  done
  fails 1 '"\033gone": not in the store' sfcat s.sf $'\egone'
}

@test "a directory is not confused with names like it" {
  for name in a_b axb A_B a% a_b.x a_b0; do files "src/$name/f=$name"; done
  sfpack s.sf -C src .
  prints a_b/f sfls s.sf -R a_b
  prints "A_B a% a_b a_b.x a_b0 axb" sfls s.sf
  diff <(sfcat s.sf --tar | tar -t) <(tar -c --sort=name -C src A_B a% a_b a_b.x a_b0 axb | tar -t)
  sfrm s.sf -r a_b
  prints "A_B/f a%/f a_b.x/f a_b0/f axb/f" sfls s.sf -R --type f
}

@test "1,500 levels are packed and extracted with 64 descriptors" {
  python3 -c '
import os
os.mkdir("src"); os.chdir("src")
for _ in range(1500): os.mkdir("level"); os.chdir("level")
open("leaf", "w").write("bottom")'
  (ulimit -n 64 && sfpack s.sf -C src . && sfcat s.sf --extract out)
  diff <(find src -mindepth 1 -printf '%d %f %T@\n') <(find out -mindepth 1 -printf '%d %f %T@\n')
  prints bottom find out -name leaf -execdir cat {} +
}

@test "a path past the limit is refused" {
  files f=x
  fails 2 "limit of 65535" sfpack s.sf f --prefix "$(printf 'p/%.0s' {1..40000})"
  fails 1 "limit of 65535" sfpack s.sf f --prefix "$(printf 'p%.0s' {1..65535})"
}

@test "a directory larger than the sort buffer is listed in order" {
  python3 "$TESTS/archives.py" flat 300000 | sfpack s.sf --archive -
  sfls s.sf flat >listed
  sort -c listed
  prints 300000 wc -l <listed
}

@test "extreme times are kept exactly" {
  mount_tmpfs t 10m
  files t/src/before= t/src/epoch= t/src/wide= t/src/far=
  touch -d @-1.25 t/src/before
  touch -d @0 t/src/epoch
  touch -d @4294967296 t/src/wide
  touch -d @253402300800 t/src/far
  sfpack s.sf -C t/src .
  sfcat s.sf --extract t/out
  same_tree t/src t/out
  sfls s.sf -l far | grep -q ' 10000-01-01 00:00:00 far'
  mkdir t/untarred
  sfcat s.sf --tar | tar -x -C t/untarred --warning=no-timestamp
  same_tree t/src t/untarred
}

@test "a sparse 100 GB file keeps its length and its holes" {
  mkdir src out
  printf data | dd of=src/big bs=1 seek=60G status=none
  truncate -s 100G src/big src/hole
  sfpack s.sf -C src .
  sfcat s.sf --extract copy
  sfcat s.sf --tar | tee s.tar | tar -x -C out
  sfpack again.sf --archive s.tar
  for dir in copy out; do
    prints "107374182400 107374182400" stat -c %s "$dir/big" "$dir/hole"
    (($(du -sk "$dir" | cut -f1) < 200))
    prints data dd if="$dir/big" bs=1 skip=60G count=4 status=none
  done
  prints data sfcat again.sf big --range 60G:4
}

@test "a dense file over 4 GiB has the right length and end" {
  not_under_sanitizer "it would take minutes"
  python3 "$TESTS/archives.py" dense 4300 | sfpack s.sf --archive -
  prints $((4300 << 20)) jq .size <(sfls s.sf --json)
  prints 00004299 sfcat s.sf dense --range $((4299 << 20)):8
}

@test "a hard link keeps its data when the first name goes, and equal content is no link" {
  noise_files src 1 5000
  ln src/f00000 src/second
  ln src/f00000 src/third
  cp -p src/f00000 src/copy
  sfpack s.sf -C src .
  holds_tree s.sf src
  sfrm s.sf f00000
  rm src/f00000
  sfcompact s.sf -q --keep 0 --threshold 0
  holds_tree s.sf src
  cp -p src/third split
  mv split src/third
  echo more >>src/second
  sfpack s.sf -C src .
  holds_tree s.sf src
}

@test "special files and broken symlinks are never opened or followed" {
  mkdir src
  mkfifo src/fifo
  ln -s nowhere src/dangling
  ln -s loop src/loop
  ln -s /usr src/outside
  python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("src/socket")'
  mknod src/zero c 1 5 2>/dev/null || true
  timeout 20 sfpack s.sf -C src .
  holds_tree s.sf src
  fails 1 "fifo: is a fifo" sfcat s.sf fifo
}

@test "what cannot be read is reported, and its earlier version stays" {
  files w/src/secret=old w/src/closed/inner=kept w/src/open=fine
  give_away w
  unprivileged sfpack w/s.sf -C w/src .
  files w/src/secret=new w/src/fresh=unread
  chmod 0 w/src/secret w/src/closed w/src/fresh
  fails 1 "w/src/secret: cannot open: Permission denied" unprivileged sfpack w/s.sf -C w/src . --delete --tag v
  grep -q "w/src/closed: cannot" .stderr
  prints oldkept sfcat w/s.sf secret closed/inner
  prints "closed open secret" sfls w/s.sf
  prints "" sfls w/s.sf --tags
}

@test "a file that changes while it is read is never stored torn" {
  mkdir src
  start python3 -c '
import itertools, os
for letter in itertools.cycle(b"abc"):
    for name, size in ("small", 300000), ("large", 6000000):
        with open("src/" + name, "wb", buffering=0) as file: file.write(bytes([letter]) * size)
    open("src/brief", "w").close(); os.unlink("src/brief")'
  for _ in {1..15}; do
    sfpack s.sf -C src . 2>/dev/null || (($? == 1))
    for name in $(sfls s.sf); do (($(sfcat s.sf "$name" | tr -s abc | wc -c) <= 1)); done
  done
}

@test "an edit is seen with size and mtime put back" {
  files src/f=before
  sfpack s.sf src
  touch -r src/f time
  printf after! >src/f
  touch -r time src/f
  sfpack s.sf src
  prints after! sfcat s.sf src/f
}

@test "read-only directories are extracted without privileges, and again" {
  files w/src/locked/inner/f=x
  chmod 400 w/src/locked/inner/f
  chmod 500 w/src/locked/inner w/src/locked
  give_away w
  sfpack s.sf -C w/src . --shared all
  for _ in 1 2; do unprivileged sfcat s.sf --extract w/out; done
  same_tree w/src w/out
}

@test "a store works under an odd name and through a symlink" {
  files f=x 'a#b?c%41 d/keep='
  sfpack 'a#b?c%41 d/file:s.sf' f
  ln -s 'a#b?c%41 d/file:s.sf' link.sf
  files g=y
  sfpack link.sf g
  prints xy sfcat 'a#b?c%41 d/file:s.sf' f g
  [[ ! -e link.sf.data ]]
}

@test "extraction never writes outside its directory" {
  mkdir outside out
  files src/dir/f=x src/file=y outside/victim=untouched
  sfpack s.sf -C src .
  ln -s ../outside out/dir
  ln -s ../outside/victim out/file
  fails 1 "dir/f" sfcat s.sf --extract out dir/f
  sfcat s.sf --extract out
  same_tree src out
  sqlite3 s.sf "UPDATE nodes SET path = '../outside/escaped' WHERE path = 'file'"
  fails 1 "escaped" sfcat s.sf --extract out
  prints untouched cat outside/*
}

@test "a rename of many entries keeps them all, and one that would make a path too long is refused whole" {
  noise_files src/many 4200 8
  ln -s f00001 src/many/link
  files other/f=1
  sfpack s.sf -C src many
  sfpack s.sf other
  sfmv s.sf many moved
  mv src/many src/moved
  sfcat s.sf --extract out moved
  same_tree src/moved out/moved
  sfpack s.sf other/f --prefix "moved/z$(printf 'p%.0s' {1..65500})"
  target=$(printf 't%.0s' {1..100})
  fails 1 "limit of 65535" sfmv s.sf moved other "$target/"
  prints "moved $target" sfls s.sf
  prints 1 sfcat s.sf "$target/other/f"
  sfcheck s.sf -q
}

@test "a directory that is swapped during a walk costs no file, and proves nothing" {
  files src/top=0 src/a/p/f=1 src/a/q/f=2
  # The walk is then still under way when the names in src/a are looked at.
  mkdir src/z
  (cd src/z && seq 20000 | xargs touch)
  sfpack s.sf -C src .
  # Runs a tool, and swaps src/a for a copy and empties the old one while the tool lists src/a/p.
  with_swap() {
    rm -rf old trace
    cp -a src/a new
    start strace -f --seccomp-bpf -o trace -e trace=getdents64 -e inject=getdents64:delay_enter=2000000:when=1 \
      -P "$PWD/src/a/p" "$@"
    eventually grep -q getdents64 trace
    mv src/a old
    mv new src/a
    find old -type f -delete
    wait "$!"
  }
  fails 1 "Stale file handle" with_swap sfpack s.sf -C src . --delete
  prints 12 sfcat s.sf a/p/f a/q/f
  fails 1 "Stale file handle" with_swap sfcheck s.sf --against src
}
