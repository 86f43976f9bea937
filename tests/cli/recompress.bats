#!/usr/bin/env bats
load common

# Fills DIR with COUNT files that have much in common with their neighbours, and little with the rest.
similar_files() {
  python3 - "$@" <<'PYTHON'
import os, random, sys
folder, count = sys.argv[1], int(sys.argv[2])
os.makedirs(folder)
random.seed(folder)
for number in range(count):
    if number % 8 == 0:
        shared = random.randbytes(10000).hex()
    with open(f"{folder}/{number:04}.txt", "w") as file:
        file.write(f"{number} {shared}")
PYTHON
}

recompressed() { sfcompact "$@" --recompress --json | jq -r '"\(.chunks_recompressed) \(.chunks_left_alone)"'; }
codec_of() { sfls "$1" --locate "$2" --json | jq -r .codec | sort -u; }
data_size() { sfls "$1" --aggregates --json | jq -s 'map(.size) | add'; }

# bats test_tags=any-backend
@test "a recompressed store is smaller, and every tool and version reads as before" {
  rich_tree src
  similar_files src/texts 200
  new_store s.sf
  sfpack s.sf -C src . --tag v1
  cp -a src first
  sfrm s.sf texts/0007.txt
  rm src/texts/0007.txt
  sfcat s.sf --tar --shuffle 1 >shuffled.tar
  sfstream pull old.sf --data "$(data_of s.sf)"
  before=$(data_size s.sf)
  expected=$(recompressed s.sf --dry-run)
  prints "$before" data_size s.sf
  prints "$expected" recompressed s.sf
  prints solid codec_of s.sf texts/0000.txt
  (($(data_size s.sf) < before - 1000000))
  for bundle in s.sf old.sf; do
    holds_tree "$bundle" first --at v1
    sfcat "$bundle" --tar --shuffle 1 | cmp - shuffled.tar
    sfcheck "$bundle" -q
  done
  prints 0 jq '.bytes_read - .duplicate_bytes' <(sfpack s.sf first --json)
  sfcopy s.sf copy -q
  holds_tree copy first --at v1
  sfcheck s.sf --rebuild -q
  holds_tree s.sf first --at v1
}

@test "nothing is tried twice, and what would gain little stays as it is" {
  similar_files texts 40
  noise_files photos 20 30000
  sfpack s.sf texts photos
  prints "40 20" recompressed s.sf
  prints raw codec_of s.sf photos/f00003
  last=$(stat_of s.sf txn)
  prints "0 0" recompressed s.sf
  prints "0 0" recompressed s.sf --level 3
  prints "$last" stat_of s.sf txn
  similar_files more 16
  sfpack s.sf more
  prints "0 0" recompressed s.sf --older 1h
  prints "16 0" recompressed s.sf
  fails 2 "need --recompress" sfcompact s.sf --level 3
}

@test "a run that is out of time is continued by the next" {
  similar_files src 700
  sfpack s.sf -C src .
  total=0
  for _ in {1..4}; do
    read -r count _ < <(recompressed s.sf --max-time 0)
    ((count > 0 && count < 700))
    total=$((total + count))
  done
  ((total == 700))
  prints "0 0" recompressed s.sf
  holds_tree s.sf src
}

@test "later compactions and sfdedup work on frames" {
  similar_files src 64
  sfpack s.sf src
  sfpack s.sf src --prefix twin --no-dedup
  recompressed s.sf
  sfdedup s.sf -q
  rm src/00[0-4]*
  sfpack s.sf src --delete
  sfrm s.sf -r twin
  before=$(data_size s.sf)
  sfcompact s.sf -q --expire-now
  (($(data_size s.sf) < before / 2))
  prints solid codec_of s.sf src/0050.txt
  sfcat s.sf src/0050.txt | cmp - src/0050.txt
  sfcheck s.sf -q
}

@test "damage costs at most a frame, whose files are named and can be healed" {
  similar_files src 400
  sfpack s.sf -C src .
  recompressed s.sf
  sfcopy s.sf copy -q
  for heal in "sfpack s.sf -C src ." "sfcheck s.sf --repair --from copy"; do
    IFS=$'\t' read -r _ path offset _ < <(sfls s.sf --locate 0399.txt)
    flip_byte "s.sf.data/$path" $((offset + 9))
    fails 4 "0399.txt" sfcheck s.sf
    run ! grep 0000.txt .stderr
    fails 4 "is damaged" sfcat s.sf 0399.txt
    sfcat s.sf 0000.txt | cmp - src/0000.txt
    [[ $heal == *--from* ]] || run -4 sfcheck s.sf --repair
    $heal
    holds_tree s.sf src
    recompressed s.sf
  done
}

@test "a damaged chunk is reported, and the others are recompressed" {
  similar_files src 16
  sfpack s.sf -C src .
  damage s.sf 0003.txt
  fails 4 "is damaged" sfcompact s.sf --recompress
  prints solid codec_of s.sf 0004.txt
  fails 4 0003.txt sfcheck s.sf
}

@test "the mount reads frames" {
  needs_fuse
  similar_files src 40
  sfpack s.sf -C src .
  sfmount s.sf mnt
  recompressed s.sf
  diff -r src mnt
}

@test "what files of different names share lies together, and versions of a file stay with their neighbours" {
  similar_files src/v1 700
  cp -a src/v1 src/v2
  cp src/v1/0001.txt src/v2/early-copy.txt
  cp src/v1/0698.txt src/v2/late-copy.txt
  sfpack s.sf -C src .
  sfcompact s.sf --recompress -q
  frame_of() { sfls s.sf --locate "$1" --json | jq -c '[.aggregate, .offset]'; }
  prints "$(frame_of v1/0001.txt)" frame_of v1/0698.txt
  [[ $(frame_of v1/0002.txt) != "$(frame_of v1/0697.txt)" ]]
  holds_tree s.sf src
}

@test "under a limit on addresses, threads that wait are not joined by more" {
  not_under_sanitizer "the sanitizer needs terabytes of addresses"
  mkdir src
  seq 3000000 | split -l 5000 -d -a 4 - src/
  sfpack s.sf src
  sfcompact s.sf -q --recompress --level 1
  (
    ulimit -v 400000
    strace -f -o trace -e trace=clone,clone3,pread64 -e inject=pread64:delay_enter=3000 \
      taskset -c "$(awk '/Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)" sfcat s.sf --tar >out.tar
  )
  [ "$(grep -c 'clone3\?(' trace)" -le 8 ]
  diff <(tar -xOf out.tar) <(seq 3000000)
}
