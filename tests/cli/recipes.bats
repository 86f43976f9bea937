#!/usr/bin/env bats
# The manual's recipes, with things going wrong.
load common

recipe() { python3 "$TESTS/manual.py" recipe "$ROOT/man/sftools.7.md" --heading "$1"; }

@test "the inbox keeps what arrives with an old mtime or a known name, and expires all of it in time" {
  not_under_sanitizer "faketime and the sanitizers both want to be loaded first"
  recipe "An inbox" >crontab.sh
  after() { NO_FAKE_STAT=1 DONT_FAKE_MONOTONIC=1 faketime -f "+$1d" bash -eo pipefail crontab.sh; }
  files inbox/camera/day/1.jpg=first
  touch -d 2001-01-01 inbox/camera/day/1.jpg
  ln -s day inbox/camera/latest
  after 2
  files inbox/camera/day/1.jpg=second
  after 50
  prints firstsecond sfcat logs.sf camera/day/1.jpg camera/day/1.jpg.1
  prints "" ls inbox
  after 100
  prints camera/day/1.jpg.1 sfls logs.sf -R --type f,l
  for day in 150 151 160; do after "$day"; done
  prints "" sfls logs.sf -R
  prints 0 stat_of logs.sf aggregates
}

# Makes a store and its off-site copy. The script "copy" brings that up to date.
offsite() {
  noise_files photos 5 3000
  recipe "An off-site copy" >whole
  grep -v '^sfpack' whole >copy
  bash whole
  cp -a photos.sf.data early
  noise_files photos/more 5 3000
  bash whole
  cp -a offsite.sf.data saved
}

@test "the off-site copy follows a store that is changed and compacted" {
  offsite
  sfrm photos.sf -r photos/more
  sfcompact photos.sf -q --expire-now --snapshot
  bash copy
  diff <(sfcat photos.sf --tar) <(sfcat offsite.sf --tar)
  prints "" find offsite.sf.data -perm /077
}

@test "the off-site copy survives a source that is lost, new, older, diverged or damaged" {
  offsite
  cp -a photos.sf.data good
  lost() { rm -r photos.sf photos.sf.data; }
  new() { lost && sfpack photos.sf photos/more; }
  older() { lost && cp -a early photos.sf.data && sfstream pull photos.sf; }
  diverged() { older && sfrm photos.sf -r photos && sfpack photos.sf copy && sfcompact photos.sf -q --snapshot; }
  damaged() { noise 3000 >photos/new && sfpack photos.sf photos && damage photos.sf photos/new; }
  emptied() { rm -r photos.sf.data/aggregates; }
  for harm in lost new older diverged damaged emptied; do
    "$harm"
    run ! bash copy
    diff -r saved offsite.sf.data
    sfcheck offsite.sf -q
    rm -rf photos.sf photos.sf.data
    cp -a good photos.sf.data
    sfstream pull photos.sf
  done
}

@test "the off-site copy is whole when it is cut off at any step" {
  offsite
  noise_files photos/late 5 3000
  sfpack photos.sf photos
  sfcompact photos.sf -q --snapshot
  mkdir shims
  # shellcheck disable=SC2016
  printf '#!/bin/sh\necho >>calls; [ "$(wc -l <calls)" -le "$LAST" ] && exec %s "$@"\n' "$(command -v rsync)" >shims/rsync
  chmod +x shims/rsync
  for last in 1 2 3; do
    rm -f calls offsite.sf
    run ! env LAST="$last" PATH="$PWD/shims:$PATH" bash copy
    sfstream pull offsite.sf
    sfcheck offsite.sf -q
  done
  bash copy
  diff <(sfcat photos.sf --tar) <(sfcat offsite.sf --tar)
}

@test "WebDataset gives each sample once, across ranks and workers" {
  not_under_sanitizer "the client is what this tests"
  python=${SFTOOLS_BUILD:-$ROOT/build}/clients/bin/python
  [[ -x $python || -n ${SFTOOLS_NO_SKIP:-} ]] || skip "WebDataset is not installed, and there is no micromamba"
  for number in {1..40}; do files "train/$number.txt=$number" "train/$number.cls=1"; done
  sfpack photos.sf train --tag v1
  for rank in 0 1; do
    RANK=$rank WORLD_SIZE=2 "$python" "$TESTS/webdataset_rank.py" "$ROOT/man/sfcat.1.md" >"rank$rank"
    prints 20 wc -l <"rank$rank"
  done
  diff <(seq 40) <(sort -n rank0 rank1)
}
