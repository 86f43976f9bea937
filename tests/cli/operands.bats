#!/usr/bin/env bats
# A data location in place of a bundle.
load common

# bats test_tags=any-backend
@test "every tool takes a location, and sees what others have committed" {
  files src/a=1 src/b=2 src/c=1
  new_store s.sf
  at=$(data_of s.sf)
  sfpack "$at" -C src . --tag v1
  prints "a b c" sfls "$at"
  sfstream pull s.sf
  sfrm s.sf a
  prints "b c" sfls "$at/"
  sfmv "$at" b d
  prints 2 sfcat "$at" d
  prints 1 sfcat "$at" --at v1 a
  sfdedup "$at" -q
  sfcompact "$at" -q
  sfstream rollback "$at" v1
  sfstream mirror "$at" mirrored
  same_tree src mirrored
  sfcheck "$at" -q
  sfcheck "$at" --rebuild -q
  prints "add	src add	src/a" sfpack "$at" -n -T <(printf 'src\nsrc/a\n')
  fails 3 "${at#./}: has no" sfls "$at" --at v9
  fails 2 "is a data location itself" sfls "$at" --data "$at"
  prints "" find .cache/sftools .state/sftools -perm /077
}

@test "a directory without a store is never made into one" {
  files photos/a=1
  mkdir empty
  fails 3 "cannot find a store" sfpack empty photos
  fails 3 "cannot find a store" sfls photos
  prints "" ls empty
}

@test "what a location shows does not depend on the cache" {
  files a=1 b=2 c=3
  sfpack s.sf a
  cp -a s.sf.data early
  sfpack s.sf b
  prints "a b" sfls s.sf.data
  restore() { rm -r s.sf.data && cp -a early s.sf.data; }
  restore
  fails 0 "ends at transaction 1, and had 2" sfls s.sf.data
  prints a sfls s.sf.data
  sfpack s.sf.data b
  restore
  sfpack t.sf c --data s.sf.data
  prints "a c" sfls s.sf.data
  for harm in "-s 5000" "-s 0"; do
    # shellcheck disable=SC2086
    truncate $harm .cache/sftools/bundles/*.sf
    prints "a c" sfls s.sf.data
  done
  rm -r s.sf s.sf.data
  sfpack s.sf b
  prints b sfls s.sf.data
}

@test "processes share one bundle, and do without a home" {
  noise_files src 50 100
  sfpack s.sf src --shared all
  seq 8 | xargs -P8 -I{} sfpack s.sf.data src --prefix {}
  prints 1 wc -l < <(ls .cache/sftools/bundles)
  mkdir -m 1777 tmp
  XDG_CACHE_HOME=/proc/none TMPDIR=$WORK/tmp prints "1 2 3 4 5 6 7 8 src" sfls s.sf.data
  prints "" find tmp -mindepth 1 -perm /077
}

@test "a damaged log is an error, and the cached bundle mends it" {
  files a=1 b=2
  sfpack s.sf a
  sfpack s.sf b
  sfls s.sf.data
  flip_byte s.sf.data/log/segments/000000000002.sfl 3
  fails 4 "is damaged" sfls s.sf.data
  sfcheck s.sf.data --repair
  prints "a b" sfls s.sf.data
}

@test "the spool of a mounted location outlasts the cache" {
  needs_fuse
  new_store s.sf
  start sfmount "$(data_of s.sf)" mnt --writable --foreground --merge-interval 1h
  eventually mountpoint -q mnt
  echo kept | dd of=mnt/f conv=fsync status=none
  sync mnt
  kill -9 "$!"
  rm -rf .cache
  fails 0 "has not merged yet" sfcopy "$(data_of s.sf)" copy
  eventually sfpack "$(data_of s.sf)" --pending
  prints kept sfcat "$(data_of s.sf)" f
}

@test "a location that has lost the end of its log is damaged, and no writer deletes its content" {
  files a=1 b=2 c=3
  for name in a b; do sfpack s.sf "$name"; done
  sfcopy s.sf copy -q
  sfls s.sf.data
  sfls copy
  rm s.sf.data/log/segments/*2.sfl copy/log/checkpoints/*
  for at in s.sf.data copy; do
    fails 4 "transaction" sfcheck "$at"
    fails 4 "transaction" sfpack "$at" c
    # Without the cached bundle, the one beside it or the list of checkpoints tells.
    XDG_CACHE_HOME=$WORK/other fails 4 "transaction" sfcompact "$at"
    sfcheck "$at" --repair
    prints 12 sfcat "$at" a b
  done
}

@test "the bundle beside a location is the store's own, and so is its spool" {
  needs_fuse
  files inbox/a=1
  sfpack inbox/s.sf -T /dev/null
  start sfmount inbox/s.sf mnt --writable --foreground --merge-interval 1h
  eventually mountpoint -q mnt
  echo kept | dd of=mnt/f conv=fsync status=none
  sync mnt
  kill -9 "$!"
  fails 0 "has not merged yet" sfcopy inbox/s.sf.data copy
  eventually sfpack inbox/s.sf.data --pending
  sfpack inbox/s.sf.data -C inbox . --remove-source
  prints "a f" sfls inbox/s.sf.data
  [[ -e inbox/s.sf ]]
}
