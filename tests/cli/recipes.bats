#!/usr/bin/env bats
# The manual's recipes, with things going wrong.
load common

recipe() { python3 "$TESTS/manual.py" recipe "$ROOT/man/sftools.7.md" --heading "$1"; }

@test "the inbox keeps what arrives with an old mtime or a known name, and expires all of it in time" {
  recipe "An inbox" >crontab.sh
  after() { at "+$1" bash -eo pipefail crontab.sh; }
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
  for day in 150 160; do after "$day"; done
  prints "" sfls logs.sf -R
  prints 0 stat_of logs.sf aggregates
}

# Runs a script in which each tool is killed at its Nth sync, for one N after another.
with_kills() {
  local step tool
  mkdir -p killing
  for step in 1 2 3 4; do
    for tool in sfpack sfrm sfcompact sfcopy; do
      printf '#!/bin/sh\nexec strace -f -o /dev/null -e trace=fsync,fdatasync -e inject=fsync,fdatasync:signal=KILL:when=%d %s "$@"\n' \
        "$step" "$(command -v "$tool")" >"killing/$tool"
    done
    chmod +x killing/*
    PATH=$WORK/killing:$PATH ASAN_OPTIONS=detect_leaks=0 bash "$1" >>kills.log 2>&1 || true
  done
  grep -q -i 'killed\|signal 9' kills.log
}

@test "the inbox keeps a file that comes again in the moment when it expires" {
  recipe "An inbox" | sed 's/--min-age 5m/--min-age 0/' >crontab.sh
  grep sfpack crontab.sh >pack.sh
  files inbox/again=1 inbox/once=2
  at -91 bash pack.sh
  files inbox/again=1
  # Whatever feeds sfrm has ended when the pack commits.
  sfrm() { cat >list && bash pack.sh && command sfrm "$@" <list; }
  eval "$(grep sfrm crontab.sh)" </dev/null
  prints "" ls inbox
  prints again sfls logs.sf
}

@test "the inbox loses nothing to kills or a lost inbox" {
  recipe "An inbox" | sed 's/--min-age 5m/--min-age 0/' >crontab.sh
  noise_files kept 50 1000
  cp -r kept inbox
  with_kills crontab.sh
  bash -eo pipefail crontab.sh
  prints "" ls -A inbox
  rmdir inbox
  fails 3 inbox bash -eo pipefail crontab.sh
  sfcheck logs.sf --against kept --content -q
}

@test "cluster jobs that are killed lose no result, and can be run again" {
  recipe "500 cluster jobs" | sed 's/500/4/' >jobs.sh
  with_kills jobs.sh
  bash -eo pipefail jobs.sh
  prints "1 2 3 4" sfcat results.sf job-{1,2,3,4}/result.txt
  prints "" find scratch -type f
  # A job whose scratch space is lost, or whose result is cut, replaces nothing.
  rm -r scratch/1
  truncate -s 0 scratch/2/result.txt
  sed 's/mkdir .*/:/' jobs.sh >again.sh
  fails 123 scratch/1 bash -e again.sh
  prints "1 2 3 4" sfcat results.sf job-{1,2,3,4}/result.txt
}

@test "the off-site copy outlasts kills, a cut aggregate, and the loss of the photos and of the store" {
  recipe "An off-site copy" >crontab.sh
  noise_files photos 50 1000
  with_kills crontab.sh
  bash -eo pipefail crontab.sh
  mv photos kept
  fails 1 photos bash -eo pipefail crontab.sh
  files photos/new=new
  sfpack photos.sf photos/
  truncate -s -1 "photos.sf.data/$(sfls photos.sf --locate photos/new | cut -f2)"
  grep sfcopy crontab.sh >copy.sh
  fails 4 .sfa bash copy.sh
  rm -r photos.sf*
  fails 3 "no such bundle" bash copy.sh
  sfpack photos.sf photos/
  fails 3 "another store" bash copy.sh
  sfcheck offsite --against kept --prefix photos -q
}

@test "every example loses nothing to kills, lost sources or cut input" {
  python3 "$TESTS/troubled_examples.py" "$ROOT"/man/*.md "$ROOT/README.md"
}

@test "WebDataset gives each sample once, across ranks and workers, or fails" {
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
  train() { RANK=0 WORLD_SIZE=2 "$python" "$TESTS/webdataset_rank.py" "$ROOT/man/sfcat.1.md"; }
  # This ends right after a member, where the tar alone looks whole.
  mkdir killing
  printf '#!/bin/sh\n%s "$@" | head -c 4096\nsleep 1\nkill -9 $$\n' "$(command -v sfcat)" >killing/sfcat
  chmod +x killing/sfcat
  PATH=$WORK/killing:$PATH fails 1 sfcat train
  truncate -s 100 photos.sf.data/aggregates/0/0/1.sfa
  fails 1 1.sfa train
  rm -r photos.sf.data
  fails 1 photos.sf.data train
}
