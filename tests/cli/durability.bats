#!/usr/bin/env bats
# Power cuts, and bundles that are replaced while they are in use.
load common

@test "what was acknowledged is visible after a power cut" {
  ((EUID == 0)) || skip "mounting an image needs root"
  mkdir disk after
  truncate -s 32M image
  PATH=$PATH:/usr/sbin mkfs.ext4 -q image
  mount -o loop,commit=600 image disk 2>/dev/null || skip "there is no loop device"
  files a=1 b=2
  sfpack disk/s.sf a b
  sfmv disk/s.sf a moved
  cp image cut
  mount -o loop cut after
  prints "b moved" sfls after/s.sf
}

@test "sfcheck says when the bundle is behind its log" {
  files a=1 b=2
  sfpack s.sf a
  cp s.sf old
  sfpack s.sf b
  mv old s.sf
  fails 0 "shows transaction 1, and the log has 2" sfcheck s.sf -q
}

@test "followers go on in a bundle that was rebuilt" {
  needs_fuse
  files a=1 b=2 c=3
  sfpack s.sf a
  sfmount s.sf mnt --writable --merge-interval 0.1 --log log
  start sfstream export s.sf --follow --paths >stream
  start sfstream pull s.sf --follow
  puller=$!
  eventually grep -q '"a"' stream
  sfcheck s.sf --rebuild -q
  sfpack s.sf b
  eventually prints 2 cat mnt/b
  sfstream pull other.sf --data s.sf.data
  rm s.sf
  sfpack other.sf c
  # The followers see that commit while they have no bundle.
  sleep 0.3
  sfcheck s.sf --rebuild -q
  echo 4 >mnt/d
  eventually prints 1234 sfcat s.sf a b c d
  eventually prints "a b c d" jq -r .path stream
  kill -0 "$puller"
}

@test "a reader of a replaced bundle leaves the new one's journal alone" {
  files a=1
  sfpack s.sf a
  coproc sfcat s.sf --batch
  ask() {
    echo a >&"${COPROC[1]}"
    read -r size <&"${COPROC[0]}"
    read -r content <&"${COPROC[0]}"
    [[ $size$content == 11 ]]
  }
  ask
  for replace in "sfcheck s.sf --rebuild -q" "mv s.sf moved.sf"; do
    $replace
    # With synchronous off, the journal is whole from its first write on, as one in the middle of a commit is.
    start python3 -c '
import sqlite3, time
db = sqlite3.connect("s.sf"); db.execute("PRAGMA synchronous = OFF"); db.execute("CREATE TABLE IF NOT EXISTS t(x)")
db.execute("INSERT INTO t VALUES(1)"); open("writing", "w"); time.sleep(60)'
    eventually rm writing
    [[ ! -e moved.sf ]] || rm s.sf
    ask
    [[ -s s.sf-journal ]]
    kill "$!"
    wait "$!" || true
  done
}

@test "a running reader refuses a bundle that went another way" {
  files a=1 b=mine
  sfpack s.sf a
  cp -a s.sf fork.sf
  cp -a s.sf.data fork.sf.data
  sfpack s.sf b
  files b=other
  sfpack fork.sf b
  mkfifo requests
  start bash -c 'exec sfcat s.sf --batch <requests >answers 2>errors'
  exec {requests}>requests
  echo a >&"$requests"
  eventually test -s answers
  rm -r s.sf.data
  mv fork.sf s.sf
  mv fork.sf.data s.sf.data
  echo b >&"$requests"
  eventually grep -q "diverged copy" errors
  prints "1 1" cat answers
}
