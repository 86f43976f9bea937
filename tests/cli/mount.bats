#!/usr/bin/env bats
load common



# Returns once all that was pending is in the store.
unmount() { fusermount3 -u mnt && sfpack s.sf --pending; }

mount_in_foreground() {
  start sfmount s.sf mnt --foreground "$@"
  DAEMON=$!
  eventually mountpoint -q mnt
}

# bats test_tags=any-backend
@test "a mount shows the tree as it was packed" {
  needs_fuse
  rich_tree src
  new_store s.sf
  sfpack s.sf -C src .
  sfmount s.sf mnt
  same_tree src mnt
  [[ mnt/link -ef mnt/dir/small ]]
  prints "$(sfls s.sf --json large | jq .id)" stat -c %i mnt/large
  fails 1 "Read-only file system" touch mnt/new
}

@test "listing never touches the data location, and damage is a logged EIO" {
  needs_fuse
  rich_tree src
  sfpack s.sf -C src .
  damage s.sf text
  mv s.sf.data away
  sfmount s.sf mnt --log log
  ls -lR mnt >/dev/null
  getfattr -R -d mnt >/dev/null
  [[ ! -s log ]]
  mv away s.sf.data
  fails 1 "Input/output error" cat mnt/text
  grep -q "text: .*is damaged" log
  prints hello cat mnt/link
}

@test "the command returns when the mount has failed" {
  needs_fuse
  files f=1
  fails 3 "no such bundle" sfmount s.sf mnt
  sfpack s.sf f
  fails 3 "No such file" sfmount s.sf absent
  fails 3 "would hide" sfmount s.sf .
  fails 3 "no tag" sfmount s.sf mnt --at v9
}

# bats test_tags=any-backend
@test "a mount follows commits, and an open file keeps its content" {
  needs_fuse
  files src/gone=1 src/dir/stays=2
  noise 3000000 | tee original >src/changes
  new_store s.sf
  sfpack s.sf -C src . --tag v1
  mkdir pinned
  sfmount s.sf pinned --at v1
  for flags in "" --writable; do
    sfmount s.sf mnt ${flags:+"$flags"}
    exec {open}<mnt/changes
    [[ -e mnt/gone && ! -e mnt/new && -e mnt/dir/stays ]]
    files changes=short new=3
    sfpack s.sf changes new
    sfrm s.sf gone
    sfmv s.sf dir moved
    sfcompact s.sf -q --threshold 0
    eventually prints "changes moved new" ls mnt
    eventually prints short23 cat mnt/changes mnt/moved/stays mnt/new
    eventually test ! -e mnt/dir/stays
    [[ ! -e mnt/gone ]]
    cmp original - <&"$open"
    exec {open}<&-
    eventually unmount
    sfstream rollback s.sf v1
  done
  same_tree src pinned
}

@test "an open file outlasts the end of its retention" {
  needs_fuse
  noise 300000 | tee original >f
  sfpack s.sf f
  sfmount s.sf mnt
  exec {open}<mnt/f
  files f=new
  sfpack s.sf f
  eventually prints new cat mnt/f
  sfcompact s.sf -q --keep 0
  cmp original - <&"$open"
}

@test "a union view can be mounted" {
  needs_fuse
  rich_tree src
  sfstream scan src | sfstream import s.sf --origin src
  sfmount s.sf mnt
  same_tree src mnt
}

@test "eight processes list a large directory, and seekdir goes back" {
  needs_fuse
  python3 "$TESTS/archives.py" flat 20000 | sfpack s.sf --archive -
  sfmount s.sf mnt
  sfls s.sf flat | cut -d/ -f2 >expected
  seq 8 | xargs -P8 -I{} bash -c 'ls -U mnt/flat | cmp - expected'
  perl -e 'opendir my $dir, "mnt/flat" or die; my (@places, @names);
    do { push @places, telldir $dir } while defined($names[@names] = readdir $dir);
    for my $at (19000, 3, 514, 12345, 0) { seekdir $dir, $places[$at]; readdir($dir) eq $names[$at] or die "at $at" }
    rewinddir $dir; my @again = readdir $dir; @again == 20002 or die'
}

# bats test_tags=any-backend
@test "cp, rsync, tar and git work, and are there after a remount" {
  needs_fuse
  rich_tree src
  git init -q repository
  cp -r "$TESTS" repository
  git -C repository add .
  git -C repository -c user.name=test -c user.email=test@localhost commit -qm files
  new_store s.sf
  sfmount s.sf mnt --writable --merge-interval 0.2
  cp -a src mnt/cp
  rsync -aHX src/ mnt/rsync
  mkdir mnt/tar
  tar -c -C src --format pax --xattrs . | tar -xp -C mnt/tar --xattrs
  git clone -q --no-local repository mnt/clone
  for _ in mounted remounted; do
    for copy in cp rsync tar; do same_tree src "mnt/$copy"; done
    git -C mnt/clone fsck --strict
    prints "" git -C mnt/clone status --porcelain
    inodes=${inodes:-$(find mnt -printf '%i %p\n')}
    [[ $(find mnt -printf '%i %p\n') == "$inodes" ]]
    unmount
    sfmount s.sf mnt
  done
  prints "" ls s.sf.spool/files
  sfcheck s.sf -q
}

@test "small files wait for the timer, large ones do not, and cron runs beside the mount" {
  needs_fuse
  files f=1
  sfpack s.sf f
  sfmount s.sf mnt --writable --merge-interval 1h
  echo small >mnt/small
  prints "f small" ls -A mnt
  prints small cat s.sf.spool/files/*
  prints f sfls s.sf
  sfcompact s.sf -q --wait 0
  fails 75 "a writable mount is using it" sfpack s.sf --pending
  noise 2000000 | tee large >mnt/large
  eventually sfls s.sf large
  prints true jq -s 'map(select(.large)) | length == 1' <(sfls s.sf --aggregates --json)
  cmp large mnt/large
}

@test "changes appear in the stream" {
  needs_fuse
  files src/a=1 src/b=2 src/c=3
  sfpack s.sf -C src .
  sfmount s.sf mnt --writable
  mkdir mnt/d
  mv mnt/a mnt/d/a
  ln mnt/b mnt/d/b
  rm mnt/c
  chmod 600 mnt/d/a
  unmount
  prints "create:d move:d/a update:b create:b create:d/b delete:c update:d/a" jq -r '.op + ":" + .path' <(sfstream export s.sf --since 3 --paths)
}

@test "what fsync acknowledged survives kill -9" {
  needs_fuse
  files src/old=before
  sfpack s.sf -C src .
  for recover in "sfpack s.sf --pending" "sfmount s.sf mnt --writable"; do
    mount_in_foreground --writable --merge-interval 0.05
    exec {open}>>mnt/still-open
    echo line >&"$open"
    mkdir -p mnt/dir
    echo "$recover" >mnt/dir/new
    printf + >>mnt/old
    sleep 0.3
    echo line >&"$open"
    echo late >mnt/late
    sync mnt/still-open mnt/dir/new mnt/old mnt/late
    kill -9 "$DAEMON"
    exec {open}>&-
    fusermount3 -uz mnt
    $recover
    prints "$recover late" sfcat s.sf dir/new late
  done
  prints "before++line line line line" sfcat s.sf old still-open
}

@test "a file that cannot be merged stays, is reported, and is tried again" {
  needs_fuse
  files src/name/inner=1
  new_store s.sf
  sfmount s.sf mnt --writable --merge-interval 1h --log log
  echo precious >mnt/name
  echo fine >mnt/other
  sfpack s.sf -C src .
  fails 1 "name: is a directory in the store" unmount
  grep -q "name: is a directory" log
  prints fine sfcat s.sf other
  sfmv s.sf name moved
  sfpack s.sf --pending
  prints precious sfcat s.sf name
}

# Closing a large file makes the mount merge.
merge_now() {
  noise 1100000 >"mnt/large$1"
  eventually sfls s.sf "large$1"
}

@test "a merge replaces another writer's entries only under the names that it ends with" {
  needs_fuse
  files src/d/old=1 theirs/x=precious theirs/n/two=2 theirs/k/inner=3
  sfpack s.sf -C src .
  sfmount s.sf mnt --writable --merge-interval 1h
  files mnt/x=mine mnt/n/one=1 mnt/d/new=4 mnt/t=linked
  mv mnt/x mnt/y
  mv mnt/n mnt/final
  ln mnt/t mnt/k
  rm mnt/t
  sfpack s.sf -C theirs .
  sfmv s.sf d e
  unmount
  prints preciousmine1243 sfcat s.sf x y final/one n/two e/new k/inner
  prints linked sfcat s.sf "$(sfls s.sf --glob '.sfmount-*')"
}

@test "readers of the store keep a file until the one renamed over it is merged" {
  needs_fuse
  files f=old
  sfpack s.sf f
  sfmount s.sf mnt --writable --merge-interval 1h
  exec {open}>mnt/t
  printf new >&"$open"
  mv mnt/t mnt/f
  for round in 1 2; do
    merge_now "$round"
    prints oldnew cat <(sfcat s.sf f) mnt/f
  done
  exec {open}>&-
  fails 1 "is in a mount of this store" sfpack s.sf -C mnt . --remove-source
  unmount
  prints new sfcat s.sf f
}

@test "an open file is the version that was opened, and a new one the newest" {
  needs_fuse
  files f=version-1 g=before other=1
  sfpack s.sf f g
  sfmount s.sf mnt --writable --merge-interval 1h
  printf version-2 >mnt/f
  merge_now 1
  exec {open}<mnt/f
  prints before cat mnt/g
  chmod 600 mnt/g
  sfpack s.sf other
  eventually test -e mnt/other
  files f=version-3 g=after!
  sfpack s.sf f g
  eventually prints version-3 cat mnt/f
  dd if=/dev/stdin iflag=nocache count=0 status=none <&"$open"
  prints version-2 cat <&"$open"
  merge_now 2
  eventually prints after! cat mnt/g
}

@test "random operations agree with a real directory" {
  needs_fuse
  mkdir real
  new_store s.sf
  for seed in 1 2 3; do
    sfmount s.sf mnt --writable --merge-interval "0.0$seed" --log log
    python3 "$TESTS/random_operations.py" real mnt --seed "$seed" --steps 1200
    unmount
    sfcat s.sf --extract "out$seed"
    python3 "$TESTS/random_operations.py" real "out$seed" --steps 0
  done
  [[ ! -s log ]]
  sfcheck s.sf -q
}
