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
