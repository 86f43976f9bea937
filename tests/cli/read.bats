#!/usr/bin/env bats
load common

small_store() {
  files src/train/1.jpg=one src/train/2.png=three src/train/cats/3.jpg=eleven! src/test/4.jpg=
  ln -s 1.jpg src/train/link
  touch -d '2020-01-02 03:04:05' src/train/1.jpg
  new_store s.sf
  sfpack s.sf -C src .
}

@test "listing needs only the bundle" {
  small_store
  rm -r s.sf.data
  prints "test train" sfls s.sf
  for path in train ./train /train train/ .//train; do prints "train/1.jpg train/2.png train/cats train/link" sfls s.sf "$path"; done
  prints "-rw-r--r-- $(printf '%5d %5d' "$EUID" "$(id -g)")           3 2020-01-02 03:04:05 train/1.jpg" sfls s.sf -l train/1.jpg
  prints train sfls s.sf -d train
  prints "train/cats test/4.jpg" sfls s.sf -T - <<<$'train/cats\ntest/4.jpg'
  for flag in --stats --aggregates --tags --history --du --tree "--locate -R"; do
    read -ra flag <<<"$flag"
    sfls s.sf "${flag[@]}" >/dev/null
  done
  fails 4 "holds no store" sfcat s.sf train/1.jpg
}

@test "filters all have to hold" {
  small_store
  prints "test/4.jpg train/1.jpg train/cats/3.jpg" sfls s.sf -R --glob '*.jpg'
  prints "test train train/cats train/link" sfls s.sf -R --type d,l
  prints train/2.png sfls s.sf -R --type f --size +3 --size -7
  prints train/1.jpg sfls s.sf -R --older 90d
  prints train/1.jpg sfls s.sf -R --newer 2020-01-02 --older 2020-01-02T03:04:06
  prints train/cats/3.jpg sfls s.sf -R train --newer 2d --glob '*.jpg'
  for moment in 2024-02-31 2023; do fails 2 "is not a duration" sfls s.sf --older "$moment"; done
  fails 2 '--size: "big" is not a size' sfls s.sf --size big
}

@test "--du, --tree and --stats sum up" {
  small_store
  prints $'0\t1\ttest 15\t3\ttrain 15\t4\t.' sfls s.sf --du
  prints $'7\t1\ttrain/cats 10\t2\ttrain' sfls s.sf --du train --glob '*.jpg'
  prints "train ├── 1.jpg ├── 2.png ├── cats │   └── 3.jpg └── link -> 1.jpg" sfls s.sf --tree train
  prints "4 3 1 15 1" jq '.files, .directories, .other_entries, .bytes, .aggregates' <(sfls s.sf --stats --json)
}

@test "the files view answers in the stock sqlite3 shell, by index" {
  small_store
  prints "f|3|1577934245|420|text" sqlite3 s.sf "SELECT type, size, mtime, mode, typeof(path) FROM files WHERE path = 'train/1.jpg'"
  run ! grep SCAN <(sqlite3 s.sf "EXPLAIN QUERY PLAN SELECT * FROM files WHERE path = 'train/1.jpg'")
  prints "s.sf s.sf.data src" ls
}

@test "a file can be read with --locate, sqlite3, dd and zstd alone" {
  mkdir src
  seq -f '{"image": "%08g.png", "split": "train", "label": "ankle boot", "boxes": [[1, 2, 3, 4]]}' 3000 | split -l 2 -a 4 -d - src/
  sfpack s.sf -C src .
  IFS=$'\t' read -r _ path offset length codec dictionary _ < <(sfls s.sf --locate 1234)
  [[ $codec == zstd && $dictionary != 0 ]]
  sqlite3 s.sf "SELECT writefile('dictionary', bytes) FROM dictionaries WHERE id = $dictionary"
  dd if="s.sf.data/$path" bs=1 skip="$offset" count="$length" status=none | zstd -dc -D dictionary | cmp - src/1234
}

# bats test_tags=any-backend
@test "contents come in the order asked, and what is missing is reported" {
  small_store
  prints threeonethree sfcat s.sf train/2.png /train//1.jpg train/2.png
  fails 1 "sfcat: nothing: not in the store" sfcat s.sf train/1.jpg nothing train train/link train/2.png
  prints onethree cat .stdout
  prints 3 wc -l <.stderr
  prints "" sfcat s.sf -T /dev/null
  fails 2 "cannot be empty" sfcat s.sf ""
  fails 1 "cannot be empty" sfcat s.sf -0 -T <(printf '\0')
}

# bats test_tags=any-backend
@test "a long shuffled list comes out in its order" {
  noise_files src 6000 300
  noise 20000000 >src/large
  new_store s.sf
  sfpack s.sf src --aggregate-size 1M
  find src -type f | shuf >list
  sfcat s.sf -T list | cmp - <(xargs cat <list)
}

# bats test_tags=any-backend
@test "ranges cross chunks and holes" {
  rich_tree src
  new_store s.sf
  sfpack s.sf -C src .
  for name in large sparse text dir/small; do
    for range in 0:1 3:1000000 2999990:100 4000000:2000000 9000000:5; do
      sfcat s.sf "$name" --range "$range" | cmp - <(tail -c +$((${range%:*} + 1)) "src/$name" | head -c "${range#*:}")
    done
  done
  prints lo sfcat s.sf dir/small --range 3:
}

# bats test_tags=any-backend
@test "--batch answers each request before it needs the next" {
  small_store
  coproc sfcat s.sf --batch
  ask() {
    echo "$1" >&"${COPROC[1]}"
    local line
    for expected in "${@:2}"; do IFS= read -r -t 20 line <&"${COPROC[0]}" && [[ $line == "$expected" ]] || return; done
  }
  ask train/1.jpg 3 one
  ask nothing missing
  ask train "error is a directory, not a file"
  ask "" "error a path cannot be empty"
  ask $'test/4.jpg\ntrain/2.png\r' 0 "" 5 three
  STARTED+=("$COPROC_PID")
}

@test "a copied bundle reads through --data, and never through another store's data" {
  small_store
  mkdir elsewhere
  cp s.sf elsewhere
  prints one sfcat elsewhere/s.sf --data s.sf.data train/1.jpg
  sfpack other.sf src
  fails 3 "holds another store" sfcat s.sf --data other.sf.data train/1.jpg
  fails 3 "holds another store" sfpack s.sf --data other.sf.data src
}

@test "a named data location is recorded, and the default one is not" {
  files f=1 g=2
  sfpack named.sf f --data named-data
  sfpack s.sf f --data s.sf.data
  mkdir copy
  cp -a named.sf s.sf s.sf.data copy
  (cd copy && prints 1 sfcat named.sf f)
  sfpack copy/s.sf g
  sfpack s.sf f --prefix other
  prints "f other" sfls s.sf
  fails 3 diverged sfpack copy/s.sf g --data s.sf.data
}

@test "a local read loads none of libcurl, libcrypto, libarchive and libfuse" {
  small_store
  LD_DEBUG=files sfcat s.sf train/1.jpg 2>loaded
  grep -q libc.so loaded
  run ! grep -E 'lib(curl|crypto|archive|fuse)[0-9]*\.so' loaded
}

@test "--batch gives the same answers once it uses a table" {
  noise_files src 50 300
  files src/empty=
  noise 2000000 >src/large
  sfpack s.sf src
  damage s.sf src/f00007
  python3 - <<'END'
import pathlib, subprocess
server = subprocess.Popen(["sfcat", "s.sf", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
for path in 3 * (sorted(map(str, pathlib.Path("src").iterdir())) + ["none", "src", "./src/f00001"]):
    server.stdin.write(path.encode() + b"\n")
    server.stdin.flush()
    answer = server.stdout.readline().split()[0]
    if path in ("none", "src", "src/f00007"):
        assert answer == (b"missing" if path == "none" else b"error"), path
    else:
        assert server.stdout.read(int(answer) + 1) == pathlib.Path(path).read_bytes() + b"\n", path
server.stdin.close()
assert server.wait() == 4
END
}

@test "a long list is read in its order, around what is missing or damaged" {
  local size
  for size in 20 3000; do
    rm -rf src s.sf*
    noise_files src 30000 "$size"
    noise 3000000 >src/large
    : >src/empty
    sfpack s.sf -C src .
    sfls s.sf | grep ^f | shuf --random-source=<(seq 999999) >list
    printf '%s\n' large empty f00000 >>list
    (cd src && xargs cat) <list >expected
    sfcat s.sf -T list | cmp - expected
    damage s.sf "$(sed -n 29000p list)"
    fails 4 "absent" sfcat s.sf -T <(sed 22000iabsent list)
    grep -qF "$(sed -n 29000p list): s.sf.data/aggregates/" .stderr
    sed 29000d list | (cd src && xargs cat) | cmp - .stdout
  done
}

# Reads `list` into `out`, and runs a command while the pipe is full.
read_list_around() {
  sfcat s.sf -j 2 -T list 2>errors | {
    dd bs=1M count=20 iflag=fullblock status=none
    "$@" >&2
    cat
  } >out
  echo "${PIPESTATUS[0]}" >status
}

@test "a long list goes on when its version expires, or one of its files is purged" {
  noise_files src 30000 3000
  sfpack s.sf -C src . --aggregate-size 2M
  sfls s.sf | sed 1d >list
  read_list_around sh -c 'sfrm s.sf f00000 && sfcompact s.sf --expire-now --threshold 0'
  prints 0 cat status errors
  (cd src && xargs cat) <list | cmp - out
  rm -r s.sf*
  sfpack s.sf -C src . --aggregate-size 2M
  read_list_around sfrm s.sf --purge f28000
  # The reader still has the file if it had mapped its aggregate.
  if grep -q f28000 errors; then
    prints 1 cat status
    sed -i /f28000/d list
  else
    prints 0 cat status
  fi
  (cd src && xargs cat) <list | cmp - out
}

@test "a long list stops asking the disk ahead for files that are in memory, however slow the reader is" {
  noise_files src 10000 3000
  sfpack s.sf -C src .
  for _ in 1 2 3; do sfls s.sf; done | shuf --random-source=<(seq 999999) >list
  strace -f -e madvise -o calls sfcat s.sf -j 2 -T list >out
  (cd src && xargs cat) <list | cmp - out
  requests=$(grep -c WILLNEED calls)
  ((requests > 0 && requests < 10000))
}

@test "a long list asks the disk ahead again when it comes to files that are not in memory" {
  [[ $(stat -f -c %T .) != tmpfs ]] || skip "the files of a tmpfs cannot leave memory"
  noise_files src/warm 15000 3000
  noise_files src/cold 15000 3001
  sfpack s.sf -C src cold
  cold=$(find s.sf.data -name '*.sfa')
  sfpack s.sf -C src warm
  for part in warm cold; do sfls s.sf "$part" -R --type f | shuf --random-source=<(seq 999999); done >list
  for aggregate in $cold; do dd if="$aggregate" iflag=nocache count=0 status=none; done
  strace -f -y -s0 -e madvise,write -o calls sfcat s.sf -j 2 -T list >out
  (cd src && xargs cat) <list | cmp - out
  # The requests that every run starts with come well before the 45 MB of warm files are out.
  awk -F', ' '/write.*\/out>/ { bytes += $3 } /WILLNEED/ { last = bytes } END { exit !(last > 40e6) }' calls
}
