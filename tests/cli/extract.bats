#!/usr/bin/env bats
# Extraction opens nothing, harms no store, and can be killed.
load common

@test "parents and the root get their stored attributes, unless they are there" {
  files src/private/deep/f=1 src/other=2
  chmod 700 src/private
  chmod 750 src
  touch -d @1000 src/private/deep src/private src
  sfpack s.sf -C src . --tag v1
  chmod 711 src
  sfpack s.sf -C src .
  sfcat s.sf --extract out private/deep/f --at v1
  echo private/deep/f | sfcat s.sf --extract listed -T -
  prints "750:1000 700:1000 755:1000 711:1000 700:1000" stat -c %a:%Y out{,/private,/private/deep} listed{,/private}
  chmod 705 out out/private
  sfcat s.sf --extract out private/deep/f
  prints "705 705" stat -c %a out out/private
}

@test "the root's attributes last through archives, compaction, rebuilding and rollback, and reach a mirror" {
  files src/a=1
  chmod 700 src
  tar -c -C src . | sfpack s.sf --archive - --tag v1
  for mode in 710 750; do
    chmod "$mode" src
    sfpack s.sf -C src .
  done
  sfcompact s.sf -q --expire-now --snapshot
  sfcheck s.sf -q
  sfcheck s.sf --rebuild -q
  sfcat s.sf --extract new
  sfstream rollback s.sf v1
  sfcat s.sf --extract old
  sfstream mirror s.sf mirror
  prints "750 700 700 600 600" stat -c %a new old mirror s.sf.mirror-*
}

@test "an extraction does not overwrite the store that it reads" {
  files home/f=1
  sfpack home/s.sf -C home .
  cp -a home snapshot
  sfpack home/s.sf -C snapshot .
  files home/g=2
  sfpack home/s.sf -C home g
  ln -s home way
  fails 1 "s.sf.data/store.json: is not extracted" sfcat home/s.sf --extract way
  fails 1 "f: is not extracted" sfcat home/s.sf --extract home/s.sf.data f
  sfstream export home/s.sf | sfstream import view.sf --origin home/s.sf
  fails 1 "s.sf: is not extracted" sfcat view.sf --extract home
  prints 12 sfcat home/s.sf f g
  sfcheck home/s.sf -q
}

@test "a killed extraction leaves only whole files, and no litter once it has run again" {
  not_under_sanitizer "the sanitizers make system calls of their own"
  needs_fuse
  mkdir real
  bindfs --no-allow-other real mnt
  files src/d/{1,2,3}=content src/top=content
  sfpack s.sf -C src .
  # The second has no nameless files.
  for out in out mnt/out; do
    for kill in write:when=2 renameat:when=1 renameat:when=4; do
      run -137 strace -f -o /dev/null -e "inject=${kill/:/:signal=KILL:}" sfcat s.sf --extract "$out" -j 1
      prints "" find "$out" -type f ! -name '.*' ! -size 7c
      sfcat s.sf --extract "$out"
      same_tree src "$out"
    done
  done
}

@test "the extended attributes of macOS are left out with one note" {
  files a=1 b=2
  tar -c --format pax --pax-option SCHILY.xattr.com.apple.provenance:=abc a b | sfpack s.sf --archive -
  fails 0 com.apple.provenance sfcat s.sf --extract out
  prints "1 12" cat <(wc -l <.stderr) out/a out/b
}

@test "where an access list cannot be kept, its mask does not go to the group" {
  mkdir disk
  mount -t ramfs ramfs disk 2>/dev/null || skip "mounting needs root"
  files f=1
  chmod 600 f
  setfacl -m u:4001:rw f
  sfpack s.sf f
  fails 1 "system.posix_acl_access" sfcat s.sf --extract disk
  prints 600 stat -c %a disk/f
}

@test "an extraction knows its store under a second mount" {
  files src/s.sf=old src/s.sf.data/store.json=old src/f=1
  mkdir home bound
  sfpack home/s.sf -C src .
  mount --bind home bound 2>/dev/null || skip "mounting needs root"
  fails 1 "s.sf.data/store.json: is not extracted" sfcat home/s.sf --extract bound
  sfcheck home/s.sf -q
  prints 1 cat home/f
}

@test "extracting a view leaves its origin as it is" {
  files origin/a=1 origin/b=2
  sfstream scan origin | sfstream import view.sf --origin origin
  sfmv view.sf a b --force
  fails 1 "b: is not extracted" sfcat view.sf --extract origin
  sfcat view.sf --extract origin/restored
  prints 121 cat origin/a origin/b origin/restored/b
}

@test "on exFAT, names that differ only in case are reported, and a mirror outlasts its inode numbers" {
  mount_exfat disk
  files src/Äpfel=1 src/äpfel=2 src/d/f=3
  chmod -R 777 src
  sfpack s.sf -C src .
  fails 1 "cannot tell it from Äpfel" sfcat s.sf --extract disk/out
  prints 1 cat disk/out/Äpfel
  sfrm s.sf äpfel
  sfstream mirror s.sf disk/mirror
  mount -i -o remount disk
  files src/d/f=new
  sfpack s.sf -C src d/f
  sfstream mirror s.sf disk/mirror
  prints new cat disk/mirror/d/f
  rm -r disk/mirror
  fails 3 "--full fills it again" sfstream mirror s.sf disk/mirror
  fails 0 "is empty" sfstream scan disk/mirror
  sfstream mirror s.sf disk/mirror --full
  prints new cat disk/mirror/d/f
}

@test "large files are written at once, and a damaged one among them costs only itself" {
  mkdir src
  for name in a b c; do noise 9000000 >"src/$name"; done
  truncate -s 20M src/c
  sfpack s.sf -C src .
  printf '%s\n' a c a a | sfcat s.sf --extract twice -T -
  cmp src/a twice/a
  cmp src/c twice/c
  flip_byte "$(find s.sf.data/aggregates -type f)" 13000000
  fails 4 b sfcat s.sf --extract out
  prints "a c" ls -A out
  cmp src/a out/a
  cmp src/c out/c
}

@test "a damaged file gives its room back at once, and many large ones need few descriptors" {
  mkdir src
  noise 90000000 >src/a
  noise_files src/z 20 3000
  sfpack s.sf -C src .
  flip_byte "$(find s.sf.data/aggregates -type f -size +50M)" 100
  mount_tmpfs disk 45m
  fails 4 a sfcat s.sf --extract disk/out -j 2
  same_tree src/z disk/out/z
  noise_files sparse 40 1100000
  truncate -s 20M sparse/*
  sfpack t.sf sparse
  (
    ulimit -n 32
    sfcat t.sf --extract out
  )
  diff -r sparse out/sparse
}
