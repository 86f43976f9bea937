#!/usr/bin/env bats
load common

@test "names are stored as tar gives them" {
  files top/a/f=1 top/b/g=2
  (cd top/a && sfpack ../../s.sf ./f ../b//g "$WORK/top/b")
  prints "b/g f ${WORK#/}/top/b/g" sort <(sfls s.sf -R --type f)
}

@test "-C, --prefix and --exclude choose the names" {
  files src/keep/a.jpg=1 src/keep/a.tmp=2 src/cache/x=3 src/keep/cache/y=4
  sfpack s.sf -C src . --prefix /p/q/ --exclude '*.tmp' --exclude cache
  prints "p p/q p/q/keep p/q/keep/a.jpg" sfls s.sf -R
}

# bats test_tags=any-backend
@test "packing again adds what is new or changed, and otherwise commits nothing" {
  files src/a=1 src/b=2
  new_store s.sf
  sfpack s.sf src
  sfpack s.sf src
  sfpack s.sf src --checksum
  prints 1 stat_of s.sf txn
  files src/b=changed src/c=3
  prints "1 2 1 8" jq '.added, .updated, .unchanged, .bytes_read' <(sfpack s.sf src --json)
  prints 1changed3 sfcat s.sf src/{a,b,c}
}

@test "lists are names, as users save them, and directories in them are not descended into" {
  files src/a=1 'src/*=2' src/dir/inner=3 src/unlisted=4
  printf '\xef\xbb\xbfsrc/a\r\n\r\nsrc/*\r\nsrc/dir' >list
  sfpack s.sf -T list
  prints "src/* src/a src/dir" sfls s.sf -R src
  printf 'src/a\0src/dir\0' >list0
  fails 3 "use -0" sfpack s.sf -T list0
  fails 1 "gone: cannot stat: No such file" sfpack s.sf -T - <<<gone
}

@test "a dry run prints the plan and makes nothing" {
  files src/a=1 src/b=2
  prints $'add\ta add\tb' sfpack s.sf -C src . --dry-run
  [[ ! -e s.sf && ! -e s.sf.data ]]
  sfpack s.sf -C src .
  rm src/a
  files src/b=3 src/c=4
  prints $'update\tb add\tc delete\ta' sfpack s.sf -C src . --dry-run --delete
  prints 12 sfcat s.sf a b
}

@test "aggregates close at their limit, and large files get their own" {
  noise_files src 200 1000
  noise 300000 >src/large
  sfpack s.sf -C src . --aggregate-size 64K --small-file-limit 100K
  sfls s.sf --aggregates --json >aggregates
  prints true jq -s 'map(select(.large | not).size) | length >= 4 and max <= 65536' aggregates
  prints true jq -s 'map(.id) == [range(1; length + 1)]' aggregates
  diff <(sfls s.sf --locate large | cut -f1 | sort -un) <(jq 'select(.large).id' aggregates)
  [[ -f s.sf.data/aggregates/0/0/1.sfa ]]
}

@test "levels trade time for space, and 0 stores raw" {
  seq 50000 >f
  for level in 0 1 19; do sfpack "$level.sf" f --level "$level"; done
  (($(stat_of 19.sf stored_bytes) < $(stat_of 1.sf stored_bytes)))
  prints raw cut -f5 <(sfls 0.sf --locate f)
  sfcat 19.sf f | cmp - f
  fails 2 "from 0 to 19" sfpack s.sf f --level 20
}

@test "the store's own files are never packed" {
  files f=1
  sfpack s.sf .
  sfpack s.sf "$WORK" --prefix absolute
  find . | sfpack s.sf -T -
  prints "absolute$WORK/f f" sfls s.sf -R --type f
}

@test "a file that is not a bundle is refused untouched" {
  files empty= text=precious f=1
  sqlite3 other.db 'CREATE TABLE t(x)'
  sha256sum empty text other.db >sums
  for name in empty text other.db; do
    fails 3 "is not an sftools bundle" sfpack "$name" f
    fails 3 "is not an sftools bundle" sfcheck "$name" --rebuild
    [[ ! -e $name.data ]]
  done
  sha256sum --quiet -c sums
  fails 3 "no such bundle" sfpack s.sf f --no-create
  fails 3 "is not empty" sfpack s.sf f --data .
}

@test "--failed never overwrites the store" {
  files f=1
  sfpack s.sf f
  for name in s.sf ./s.sf.data/store.json; do fails 2 "belongs to the store" sfpack s.sf f --failed "$name"; done
  sfcheck s.sf -q
}

@test "--failed lists what a retry finds, however -C is spelled, and a dry run leaves the list" {
  files in/sub/a=1
  sfpack s.sf -C in .
  files in/sub/a=2
  for directory in in ./in .//in/ in// "$PWD/in"; do
    fails 1 "other content" sfpack s.sf -C "$directory" absent sub --remove-source --failed failed
    prints "absent sub/a" sort failed
  done
  files in/absent=here
  sfpack s.sf -C in -n -T failed --failed failed
  prints "absent sub/a" sort failed
}

@test "--remove-source takes a name with doubled slashes for a relative one" {
  files in/a=1
  find .// -path '*in/a' | sfpack s.sf -T - --remove-source
  prints 1 sfcat s.sf in/a
  [[ ! -e in/a ]]
}

@test "two sources for one name are reported" {
  files one/f=1 one/sub/f=2
  cd one/sub
  fails 1 "another source of this run" sfpack ../../s.sf f ../f
  prints 2 sfcat ../../s.sf f
  sfpack ../../t.sf f . ./f
}

@test "a file replaces a directory only in a mirror" {
  files src/x/inner=1
  sfpack s.sf -C src .
  rm -r src/x
  files src/x=file
  fails 1 "is not empty" sfpack s.sf -C src .
  prints 1 sfcat s.sf x/inner
  sfpack s.sf -C src . --delete
  holds_tree s.sf src
}

@test "--existing skips or fails" {
  files a=1 b=2
  sfpack s.sf a b
  files a=changed
  touch b
  sfpack s.sf a b --existing skip
  fails 1 "a: the store has other content" sfpack s.sf a b --existing fail
  prints 1 wc -l <.stderr
  prints 12 sfcat s.sf a b
}

# bats test_tags=any-backend
@test "--delete acts only beneath its operands, and spares what is excluded" {
  files src/a/gone=1 src/a/stays=2 src/a/old/spared.tmp=3 src/a.b/other=4 src/b/other=5
  new_store s.sf
  sfpack s.sf -C src . --prefix p
  rm -r src/a/gone src/a/old src/a.b src/b
  prints $'delete\tp/a/gone' grep delete <(sfpack s.sf -C src a --prefix p --delete --exclude '*.tmp' --dry-run)
  sfpack s.sf -C src a --prefix p --delete --exclude '*.tmp'
  prints "p/a.b/other p/a/old/spared.tmp p/a/stays p/b/other" sfls s.sf -R --type f
}

@test "--delete spares a missing operand that lies within another, and lets a link replace a directory" {
  files src/a=1 src/c/x=2 other/x=3
  sfpack s.sf -C src . ../other
  rm -r other src/c
  ln src/a src/c
  fails 1 "other: cannot stat" sfpack s.sf -C src . ../other --delete
  prints "a c other other/x" sfls s.sf -R
}

@test "--remove-source keeps a link whose first name was refused" {
  files d/a=AAAA
  touch -d @1000 d/a
  tar -c d/a | sfpack s.sf --archive -
  files d/a=BBBB
  touch -d @1000 d/a
  ln d/a d/b
  fails 1 "d/b: is a hard link" sfpack s.sf d --remove-source --tag v
  prints "a b" ls d
  prints "" sfls s.sf --tags
}

@test "--delete refuses an empty or missing source" {
  files src/a=1
  sfpack s.sf src
  rm src/a
  fails 3 "--force" sfpack s.sf src --delete
  rmdir src
  fails 1 "No such file" sfpack s.sf src --delete
  fails 1 "No such file" sfpack s.sf src/ --delete
  prints src/a sfls s.sf src
  mkdir src
  sfpack s.sf src --delete --force
  prints "" sfls s.sf src
  for flags in "-T /dev/null" "--min-age 1s" --remove-source; do
    read -ra flags <<<"$flags"
    fails 2 "cannot be combined" sfpack s.sf src --delete "${flags[@]}"
  done
}

# bats test_tags=any-backend
@test "an inbox loses what was merged, and keeps and lists what failed" {
  files in/a=1 in/sub/b=2
  ln in/a in/link
  new_store s.sf
  sfpack s.sf -C in . --remove-source --min-age 1h
  prints "" sfls s.sf -R --type f
  sfpack s.sf -C in . --remove-source
  prints "" find in -type f
  files in/a=different in/sub/b=2
  fails 1 "in/a: the store has other content" sfpack s.sf -C in . --remove-source --failed failed
  prints "a in/a" cat failed <(find in -type f)
  mv in/a in/renamed
  sfpack s.sf -C in . --remove-source --failed failed
  prints 112different sfcat s.sf a link sub/b renamed
  [[ ! -s failed ]]
}

@test "an inbox is drained while producers write to it" {
  mkdir in
  produce() {
    for number in {1..150}; do { echo "start $1 $number"; sleep 0.002; echo end; } >"in/$1-$number"; done
    touch "$1.done"
  }
  start produce a
  start produce b
  until [[ -e a.done && -e b.done ]]; do sfpack s.sf -C in . --remove-source --min-age 0.05s; done
  sfpack s.sf -C in . --remove-source
  prints "" ls in
  prints 300 grep -c '^end$' <(sfls s.sf | sfcat s.sf -T -)
}

@test "--remove-source leaves a file that is open for writing" {
  mkdir in
  exec {log}>in/log
  echo first >&"$log"
  sfpack s.sf -C in . --remove-source
  echo second >&"$log"
  exec {log}>&-
  sfpack s.sf -C in . --remove-source
  prints "first second" sfcat s.sf log
}

@test "--remove-source does not trust a stored copy that is damaged" {
  noise 5000 >original
  sfpack s.sf original
  damage s.sf original
  cp original copy
  sfpack s.sf copy --remove-source
  [[ ! -e copy ]]
  sfcat s.sf copy | cmp - original
}

@test "progress shows only on a terminal" {
  slow() { python3 "$TESTS/archives.py" flat 20000 0.5 | sfpack "$1" --archive -; }
  export -f slow
  export TESTS
  SHELL=$BASH script -qec 'slow a.sf' /dev/null </dev/null | grep -aq 'sfpack: [0-9]* files, '
  [[ -z $(slow b.sf 2>&1) ]]
}

@test "a dry run decides what the pack then does" {
  files src/kept=1 src/changed=1 src/was-directory/a=1 src/was-file=1 src/touched=1 src/gone=1 src/first=1 src/second=1
  sfpack s.sf -C src .
  rm -r src/was-directory src/was-file src/gone
  files src/changed=2 src/was-directory=2 src/was-file/b=2 src/new=2
  chmod u+r src/touched
  ln -f src/first src/second
  outcome() {
    local status=0
    sfpack t.sf -C src . --json "$@" >report 2>errors || status=$?
    echo "$status"
    cat errors
    jq -ec 'select(.action == null) | [.added, .updated, .unchanged, .deleted, .failed]' report
  }
  for flags in --existing=fail --existing=rename --existing=replace --delete; do
    rm -rf t.sf*
    cp -a s.sf t.sf
    cp -a s.sf.data t.sf.data
    planned=$(outcome "$flags" --dry-run)
    cmp s.sf t.sf
    diff <(echo "$planned") <(outcome "$flags")
  done
}

@test "an option that would be ignored is refused" {
  files a=1
  sfpack s.sf a --tag v1
  fails 2 --tag sfpack s.sf --pending --tag v2
  fails 2 -T sfls s.sf --diff v1 -T /dev/null
}
