#!/usr/bin/env bats
# Sources and lists that are not what they seem.
load common

@test "--delete judges a source by what it would pack" {
  files vol/sub/a=1
  sfpack s.sf -C vol .
  rm vol/sub/a
  files vol/.keep= vol/lost+found/x=1
  fails 3 "has no file to pack" sfpack s.sf -C vol . --delete --exclude .keep --failed vol/failed
  fails 3 "has no file to pack" sfpack s.sf -C vol . --delete --exclude .keep --failed vol/failed --dry-run
  rm vol/failed vol/.keep
  run -3 bash -c 'sfpack s.sf -C vol . --delete 2>vol/log'
  prints 1 sfcat s.sf sub/a
}

@test "--delete refuses an operand that has changed its kind" {
  files disk/photos/a=1 note=2
  ln -s disk/photos photos
  sfpack s.sf photos/ note
  fails 3 "was a directory, and is now a symlink" sfpack s.sf photos --delete
  rm note
  mkdir note
  fails 3 "was a file, and is now a directory" sfpack s.sf note --delete
  prints 12 sfcat s.sf photos/a note
  sfpack s.sf photos --delete --force
  prints "note photos" sfls s.sf -R
}

@test "--delete refuses operands that would undo each other" {
  files photos/a=1 disk2/sub/b=2
  ln -s ../disk2 photos/more
  for inner in photos/more/ photos/more/sub; do
    fails 3 "photos/more: is a directory for the operand" sfpack s.sf photos "$inner" --delete --force
  done
  sfpack s.sf photos photos/a photos/more --delete
}

@test "--delete spares a volume that is not mounted" {
  files data/local=1 data/gone=2
  mount_tmpfs data/vol 1m
  files data/vol/a=3
  sfpack s.sf data
  sfpack vol.sf -C data/vol .
  umount data/vol
  rm data/gone
  files data/vol/stray=4
  sfpack s.sf data
  fails 1 "data/vol: was on a volume" sfpack s.sf data --delete
  prints "data/local data/vol/a data/vol/stray" sfls s.sf -R --type f
  fails 3 "was on a volume" sfpack vol.sf -C data/vol . --delete
  rm -r data/vol
  fails 1 "data/vol: was on a volume" sfpack s.sf data --delete
  sfpack s.sf data --delete --force
  prints data/local sfls s.sf -R data
}

@test "no tool that writes acts on a list that is cut short" {
  files logs/2024/a=1 logs/2025/a=2
  sfpack s.sf logs
  printf 'logs/2024/a\0logs/' >cut0
  printf 'logs/2024/a\nlogs/2025' >cut.txt
  fails 3 "lacks its last NUL" sfrm s.sf -r -0 -T cut0
  fails 3 "lacks its last NUL" sfpack s.sf -0 -T cut0 --remove-source
  fails 3 "lacks its last NUL" sfcat s.sf -0 -T cut0 --extract out
  fails 3 "may be cut short" sfrm s.sf -r -T cut.txt
  [[ ! -e out && -e logs/2024/a ]]
  prints 1 stat_of s.sf txn
  fails 0 "lacks its last NUL" sfls s.sf -0 -T cut0
  printf logs/2024/a | sfrm s.sf -r -T -
  printf 'logs/2025/a\0' | sfcat s.sf -0 -T - --extract out
  prints 2 cat out/logs/2025/a
}

@test "an exclude is spelt like an operand, or says that it did nothing" {
  files src/cache/f=1 src/g=2 'src/old[1]/h=3'
  mkdir job
  cd job
  for spelling in ../src/cache ../src//cache/ src/./cache; do
    rm -rf s.sf*
    sfpack s.sf ../src --exclude "$spelling" --exclude 'old*' --exclude no/such 2>errors
    prints src/g cat errors <(sfls s.sf -R --type f)
  done
  fails 0 "has left nothing out" sfpack s.sf ../src --exclude "$WORK/src/cache"
  fails 0 "has left nothing out" sfpack s.sf -C ../src . --exclude ../src/cache
  fails 0 "has left nothing out" sfpack s.sf -C ../src . --prefix p --exclude p/cache
  fails 0 "has left nothing out" sfpack s.sf -C ../src . --exclude 'old[1]'
}

@test "an operand that is left out is named, and one that only looks like the store's is packed" {
  files f=1 s.sf.mirror-notes=2 s.sf-unfinished-work=3 s.sf.spool/letter=4
  sfpack s.sf .
  prints 1234 sfcat s.sf f s.sf.mirror-notes s.sf-unfinished-work s.sf.spool/letter
  fails 0 "s.sf.data: is left out" sfpack s.sf s.sf.data
  fails 0 "f: is left out by --exclude" sfpack s.sf f --exclude f
  fails 1 "the tag v1 is not set" sfpack s.sf f absent --tag v1
}

@test "--failed keeps its list until a run is done" {
  files a=1
  sfpack s.sf a
  echo later >failed
  fails 75 "another writer" flock s.sf.data/lock sfpack s.sf -T failed --failed failed --wait 0
  prints later cat failed
  files later=2
  sfpack s.sf -T failed --failed failed
  prints "" cat failed
}

@test "a file whose aggregate is gone is packed again, for every version" {
  noise_files src 3 5000
  noise 2000000 >src/large
  for harm in rm "truncate -s 6000"; do
    rm -rf s.sf*
    sfpack s.sf -C src . --tag v1
    $harm s.sf.data/aggregates/0/0/*.sfa
    fails 4 "--existing skip leaves it so" sfpack s.sf -C src . --existing skip
    sfpack s.sf -C src . --existing fail
    holds_tree s.sf src
    holds_tree s.sf src --at v1
  done
}

@test "a source without lasting inode numbers or a ctime is packed, and its changes are seen" {
  mount_exfat disk
  for directory in {1..40}; do noise_files "disk/$directory" 20 100; done
  files disk/f=AAAA
  touch -d 2020-01-01 disk/f
  # The kernel then forgets the inodes, and FUSE numbers them anew.
  start bash -c 'while :; do mount -i -o remount disk; done'
  sfpack s.sf -C disk .
  files disk/f=BBBB
  touch -d 2020-01-01 disk/f
  sfpack s.sf -C disk .
  sfcat s.sf --extract out
  diff -r disk out
}

@test "an empty shard is announced" {
  files src/1.jpg=1 src/2.jpg=2
  sfpack s.sf src
  fails 0 "shard 0/4 is empty: the selection has 2 samples, which --drop-last" sfcat s.sf --tar --shard 0/4 --drop-last
  fails 0 "shard 2/4 is empty" sfcat s.sf --tar --shard 2/4
  sfcat s.sf --tar --shard 1/4 2>errors >/dev/null
  [[ ! -s errors ]]
}

@test "a source under rclone mount is packed" {
  needs_fuse
  files real/d/f=1
  start rclone --config /dev/null mount real mnt
  eventually test -e mnt/d
  sfpack s.sf -C mnt .
  prints 1 sfcat s.sf d/f
}

@test "--delete notices a volume above its operand, and another volume in the same place" {
  mount_tmpfs volume 1m
  files volume/photos/{1,2,3}=x
  sfpack s.sf -C volume/photos .
  sfpack above.sf -C volume .
  umount volume
  files volume/photos/stray=y host/stray=y
  fails 3 "was on a volume" sfpack s.sf -C volume/photos . --delete
  mount --bind host volume
  fails 3 "was on a volume" sfpack above.sf -C volume . --delete
  fails 2 "cannot be combined" sfpack s.sf host --delete --existing rename
}

@test "patterns from other tools work, or get a note" {
  files src/.env=1 src/d/.env=2 src/cache/a.log=3
  sfpack s.sf -C src . --exclude '**/.env' --exclude ./absent 2>errors
  prints cache/a.log cat errors <(sfls s.sf -R --type f)
  for pattern in /cache ./cache '*.{log,tmp}'; do fails 0 "has left nothing out" sfpack s.sf src --exclude "$pattern"; done
  printf 'src/.env\rsrc/d\r' | fails 3 "CR alone" sfpack s.sf -T -
}
