#!/usr/bin/env bats
# The order and the grouping of sfcat --tar.
load common

members() { sfcat s.sf --tar "$@" | tar -t; }

pairs() {
  for number in $(seq -w "$1"); do files "src/$number.jpg=image $number" "src/$number.json=label $number"; done
  sfpack s.sf -C src .
}

@test "a seed gives the order that it gave in release 1.0" {
  pairs 6
  prints "4.jpg 4.json 2.jpg 2.json 3.jpg 3.json" members --shuffle 7 --shard 1/2
}

@test "--skip resumes, without reading what it leaves out" {
  pairs 40
  for flags in "--shard=1/3" "--shuffle=7" "--shuffle=7 --shuffle-block=64 --shard=0/3 --drop-last"; do
    read -ra words <<<"$flags"
    diff <(members "${words[@]}" | tail -n +11) <(members "${words[@]}" --skip 5)
  done
  damage s.sf 01.jpg
  sfcat s.sf --tar --skip 1 >rest.tar
  prints "" members --skip 40
}

@test "a sample key joins directories, or parts files" {
  files src/images/{1,2}.jpg=i src/labels/{1,2}.txt=l src/README=r src/scans/1.2.840.{1,2}.dcm=d
  sfpack s.sf -C src .
  prints "images/2.jpg labels/2.txt" members images labels --sample-key '(\d+)\.\w+$' --shard 1/2
  prints README members README images --sample-key '(\d+)\.\w+$' --shard 2/3
  prints "scans/1.2.840.2.dcm" members scans --sample-key file --shard 1/2
  fails 2 "is no pattern" sfcat s.sf --tar --sample-key '(a'
  fails 2 "with a group" sfcat s.sf --tar --sample-key name
}

@test "a list keeps its order in shards, and a repeated path is a sample of its own" {
  pairs 4
  printf '%s\n' 3.json 3.jpg 1.jpg 2.jpg 3.json 3.jpg 1.json >list
  prints "3.json 3.jpg 2.jpg" members -T list --shard 0/2
  prints "1.jpg 1.json 3.json 3.jpg" members -T list --shard 1/2
  diff <(sort list) <(members -T list --shuffle 1 | sort)
  diff <(members --shuffle 5) <(sfls s.sf | tac | members -T - --shuffle 5)
}

@test "blocks go whole to shards, which are complete, even and mixed" {
  pairs 400
  for shard in 0 1 2; do members --shuffle 7 --shuffle-block 180 --shard "$shard/3" >"shard$shard"; done
  diff <(sfls s.sf) <(sort shard?)
  prints "268 266 266" awk 'FNR == 1 && NR > 1 { print count } { count = FNR } END { print count }' shard?
  # A block is ten samples, so a third of the 400 touches at most 15 of them.
  (($(awk '{ print int(($0 - 1) / 10) }' shard1 | sort -u | wc -l) <= 15))
  (($(head -40 shard1 | awk '{ print int(($0 - 1) / 10) }' | sort -u | wc -l) >= 4))
  prints 266 wc -l < <(members --shuffle 7 --shuffle-block 180 --shard 0/3 --drop-last)
  fails 2 "needs --shuffle" sfcat s.sf --tar --shuffle-block 1M
}

@test "a sample with a damaged file is left out whole" {
  pairs 3
  noise 20000000 >src/3.large
  sfpack s.sf -C src .
  damage s.sf 2.json
  IFS=$'\t' read -r _ path offset _ < <(sfls s.sf --locate 3.large | tail -1)
  flip_byte "s.sf.data/$path" "$offset"
  fails 4 2.json sfcat s.sf --tar --shuffle 1
  prints "1.jpg 1.json" tar -tf .stdout
}

@test "--split writes whole archives that keep samples together" {
  pairs 20
  mkdir out
  sfcat s.sf --tar --shuffle 3 --split 20K --output 'out/100%%-%03d.tar'
  diff <(members --shuffle 3) <(for shard in out/*; do tar -tf "$shard"; done)
  prints "100%-000.tar 100%-001.tar 100%-002.tar 100%-003.tar 100%-004.tar" ls -A out
  for shard in out/*; do
    (($(stat -c %s "$shard") <= 20480 && $(tar -tf "$shard" | wc -l) % 2 == 0))
  done
  prints 644 stat -c %a out/100%-000.tar
  fails 0 "100%-001.tar: is not from this run" sfcat s.sf --tar --split 1G --output 'out/100%%-%03d.tar'
  fails 1 "no archive is written" sfcat s.sf --tar none --split 1G --output 'out/100%%-%03d.tar'
  prints 40 wc -l < <(tar -tf out/100%-000.tar)
  fails 2 "one place for the number" sfcat s.sf --tar --split 1G --output '%s%d'
  fails 2 "need each other" sfcat s.sf --tar --split 1G
  fails 3 "belongs to the store" sfcat s.sf --tar --split 1G --output 's.sf.data/%d.tar'
}

@test "a shuffle of tiny files fits any limit on addresses, also one below their size" {
  not_under_sanitizer "the sanitizers reserve terabytes of addresses"
  noise_files src 12000 7000
  sfpack s.sf src --aggregate-size 4M
  sfcat s.sf --tar --shuffle 1 >free.tar
  for limit in $(seq 70000 4000 130000); do
    (
      ulimit -v "$limit"
      sfcat s.sf --tar --shuffle 1 -j 2
    ) | cmp - free.tar
  done
}

@test "a larger sample does not reserve addresses that the limit has no room for" {
  not_under_sanitizer "the sanitizers reserve terabytes of addresses"
  noise_files src 20 600000
  sfpack s.sf src
  sfcat s.sf --tar --shuffle 1 >free.tar
  (
    ulimit -v 70000
    sfcat s.sf --tar --shuffle 1 -j 2
  ) | cmp - free.tar
}
