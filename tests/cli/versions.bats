#!/usr/bin/env bats
# Removing, moving, tagging and compacting.
# bats file_tags=any-backend
load common

@test "removing and moving write no data" {
  files src/a/1=one src/a/2=two src/b/3=three src/c=four
  new_store s.sf
  sfpack s.sf -C src .
  sfls s.sf --aggregates | cut -f1-3 >before
  fails 1 "a: is a directory" sfrm s.sf a c
  fails 1 "not in the store" sfrm s.sf c
  fails 1 "whole store" sfrm s.sf -r /
  sfrm s.sf -f c
  prints "a a/1 a/2" sfrm s.sf -r a --dry-run
  prints "a a/1 a/2" sfrm s.sf -r a/1 a a/2 --dry-run
  sfmv s.sf a new/place
  sfmv s.sf new/place/1 new/place/2 b
  fails 1 "b/3 exists" sfmv s.sf b/1 b/3
  fails 1 "into itself" sfmv s.sf new new/place
  fails 1 "is not a directory" sfmv s.sf b/1 b/2/x
  sfmv s.sf b/1 b/3 --force
  prints "b b/2 b/3 new new/place" sfls s.sf -R
  prints one sfcat s.sf b/3
  sfls s.sf -R | sfrm s.sf -r -T -
  diff before <(sfls s.sf --aggregates | cut -f1-3)
}

@test "tags name versions that every reader can read" {
  rich_tree src
  new_store s.sf
  sfpack s.sf -C src . --tag v1
  cp -a src old
  rm src/large
  files src/added=new src/text=changed
  sfpack s.sf -C src . --delete --tag v2
  prints $'A\tadded D\tlarge M\ttext' sfls s.sf --diff v1 v2
  prints "v1 v2" cut -f1 <(sfls s.sf --tags)
  prints "added modified" cut -f3 <(sfls s.sf --history text)
  prints "added deleted" jq -r .change <(sfls s.sf --history large --json)
  sfcompact s.sf -q --keep 0 --threshold 0
  holds_tree s.sf old --at v1
  holds_tree s.sf src --at 2
  sfstream rollback s.sf v1
  holds_tree s.sf old
  prints "" sfls s.sf --diff v1
  prints "pack compact rollback" uniq <(sfls s.sf --history | cut -f3)
}

@test "a tag moves only with --force, and is no number" {
  files f=1
  new_store s.sf
  sfpack s.sf f --tag v
  files f=2
  fails 3 "--force" sfpack s.sf f --tag v
  prints 1 sfcat s.sf f
  fails 2 "number" sfpack s.sf f --tag 2024
  sfpack s.sf f
  fails 3 "--force" sfstream tag s.sf v
  sfstream tag s.sf v --force
  sfstream tag s.sf first --at 1
  prints 21 cat <(sfcat s.sf f --at v) <(sfcat s.sf f --at first)
  sfstream tag s.sf v --delete
  fails 3 'no tag "v"' sfls s.sf --at v
  fails 3 "no transaction 99" sfls s.sf --at 99
}

@test "compaction says what holds space, and frees it when told" {
  noise_files src/keep 20 10000
  noise_files src/tagged 30 10000
  noise_files src/recent 50 10000
  new_store s.sf
  sfpack s.sf -C src keep tagged --tag v1
  sfpack s.sf -C src recent
  sfrm s.sf -r tagged recent
  sfcompact s.sf >report
  grep -q "tags hold 293.0 KiB; sfstream tag --delete" report
  grep -q "window of 7d holds 488.3 KiB; --expire-now" report
  sfcompact s.sf --keep 0 --dry-run --json >planned
  prints 604800 stat_of s.sf keep_seconds
  sfcompact s.sf --keep 0 --json >carried-out
  prints "500000 500000" jq .bytes_freed planned carried-out
  fails 3 "version 2 has expired" sfls s.sf --at 2
  sfstream tag s.sf v1 --delete
  prints 0.60 cut -f7 <(sfls s.sf --aggregates)
  prints 0 jq .bytes_freed <(sfcompact s.sf --threshold 0.7 --json)
  prints "" sfcompact s.sf -q
  prints 200032 stat_of s.sf stored_bytes
  sfcat s.sf --extract out
  diff -r src/keep out/keep
}

@test "a chunk that is shared is dead only when its last user is" {
  noise_files src 2 10000
  cp src/f00000 src/twin
  new_store s.sf
  sfpack s.sf -C src .
  sfcompact s.sf -q --keep 0
  sfrm s.sf f00000
  prints 0.00 cut -f7 <(sfls s.sf --aggregates)
  sfcompact s.sf -q --threshold 0
  sfcat s.sf twin | cmp - src/twin
  sfrm s.sf twin
  prints 0.50 cut -f7 <(sfls s.sf --aggregates)
}

@test "--max-time stops between aggregates, and the next run goes on" {
  noise_files src 400 1000
  new_store s.sf
  sfpack s.sf -C src . --aggregate-size 64K
  sfrm s.sf -T <(sfls s.sf --glob '*[02468]')
  prints true jq '.out_of_time and .aggregates_written == 1' <(sfcompact s.sf --keep 0 --aggregate-size 64K --max-time 0 --json)
  sfcompact s.sf -q
  prints 0 stat_of s.sf dead_bytes
  sfcheck s.sf -q
}

@test "the bundle gives its free pages back" {
  new_store s.sf
  python3 "$TESTS/archives.py" flat 30000 | sfpack s.sf --archive -
  sfrm s.sf -r flat
  sfcompact s.sf -q --keep 0
  (($(stat -c %s s.sf) < 300000))
}

@test "an older copy of the bundle reads on after a compaction, unchanged" {
  noise_files src 10 10000
  new_store s.sf
  sfpack s.sf -C src .
  cp s.sf old.sf
  cp s.sf original
  sfrm s.sf f0000{0..5}
  sfcompact s.sf -q --keep 0
  sfcat old.sf --data "$(data_of s.sf)" f00009 | cmp - src/f00009
  fails 3 expired sfcat old.sf --data "$(data_of s.sf)" f00000
  cmp old.sf original
}

@test "a lost bundle is rebuilt with its tags" {
  rich_tree src
  new_store s.sf
  sfpack s.sf -C src . --tag v1
  sfrm s.sf -r dir
  sfcompact s.sf -q --keep 0 --snapshot
  sfmv s.sf deep shallow
  data=$(data_of s.sf)
  sqlite3 s.sf 'SELECT * FROM files' >before
  rm s.sf
  fails 3 "--rebuild" sfls s.sf --data "$data"
  sfcheck s.sf --rebuild --data "$data" -q
  diff before <(sqlite3 s.sf 'SELECT * FROM files')
  holds_tree s.sf src --at v1
}

@test "duplicates cost nothing, in a run, across runs and after an insertion" {
  noise_files src/a 100 3000
  cp -r src/a src/b
  noise 8000000 >src/large
  new_store s.sf
  prints 300000 jq .duplicate_bytes <(sfpack s.sf src --json)
  size=$(stat_of s.sf stored_bytes)
  sfpack s.sf src --prefix again
  prints "$size" stat_of s.sf stored_bytes
  { head -c 4000000 src/large; noise 100; tail -c +4000001 src/large; } >longer
  sfpack s.sf longer
  (($(stat_of s.sf stored_bytes) - size < 1100000))
  sfcat s.sf longer | cmp - longer
}

@test "sfdedup points every version at one copy" {
  noise_files src/a 100 3000
  cp -r src/a src/b
  noise 2000000 | tee src/a/large >src/b/large
  cp -a src tagged
  for mode in --exact --sample=1; do
    new_store "s$mode.sf"
    sfpack "s$mode.sf" -C tagged . --no-dedup --tag v1
    sfrm "s$mode.sf" -r b
    for flags in --dry-run -q; do prints 2300000 jq .duplicate_bytes <(sfdedup "s$mode.sf" "$mode" "$flags" --json); done
    sfdedup "s$mode.sf" | grep -q "^0 of "
    sfcompact "s$mode.sf" -q --keep 0
    (($(stat_of "s$mode.sf" stored_bytes) < 2400000))
    holds_tree "s$mode.sf" tagged --at v1
  done
}

@test "sfdedup --list finds the test files that leaked into training" {
  files src/train/1=cat src/train/2=dog src/test/9=cat src/test/8=bird src/empty1= src/empty2=
  noise 2000000 | tee src/train/large >src/test/large
  new_store s.sf
  sfpack s.sf -C src . --no-dedup
  prints '["test/9","train/1"] ["test/large","train/large"]' sort <(sfdedup s.sf --list --json | jq -c '[.files[].path]')
  diff <(sfdedup s.sf --list) <(sfdedup s.sf --list -0 | tr '\0' '\n')
  prints 5 wc -l < <(sfdedup s.sf --list)
}

@test "a run goes on into a directory, and ends where the walk comes back" {
  mkdir -p src/a/b src/c
  touch src/a/b/{1,2} src/c/3
  sfpack s.sf -C src . --tag first
  prints 'a|a/b/2 c|c/3' sqlite3 s.sf 'SELECT first_path, last_path FROM runs ORDER BY first_id'
  touch src/a/b/11
  sfpack s.sf -C src a/b/11 --tag second
  prints 1 wc -l < <(sfls s.sf --diff first second)
}

@test "updates add no runs, and versions still compare after a snapshot" {
  noise_files src 300 10
  sfpack s.sf -C src . --tag first
  runs() { sqlite3 "$1" 'SELECT count(*) FROM runs'; }
  before=$(runs s.sf)
  for round in {0..9}; do
    for name in src/f00??"$round"; do echo "$round" >"$name"; done
    sfpack s.sf -C src .
    ((round != 4)) || sfstream tag s.sf middle
    sfcompact s.sf -q --expire-now
  done
  prints "$before" runs s.sf
  sfmv s.sf f00000 away
  sfstream tag s.sf moved
  sfmv s.sf away f00000
  sfcompact s.sf -q --expire-now --snapshot
  sfstream pull new.sf --data s.sf.data
  (($(runs new.sf) <= before + 3))
  for bundle in s.sf new.sf; do
    prints 150 wc -l < <(sfls "$bundle" --diff first middle)
    prints 150 wc -l < <(sfls "$bundle" --diff middle)
    prints $'D\taway A\tf00000' sfls "$bundle" --diff moved
  done
}

@test "a replay that expires once agrees with the store that expired every time" {
  noise 2000000 >large
  for round in {1..12}; do
    echo "$round" >>large
    echo "$round" >small
    sfpack s.sf large small
    sfstream tag s.sf "t$round"
    ((round % 3 != 0)) || sfstream tag s.sf "t$((round - 2))" --delete
    ((round % 2 != 0)) || sfcompact s.sf -q --expire-now
    sfcheck s.sf -q
  done
  sfstream tag s.sf t2 --delete
  sfcheck s.sf -q
  prints 1 sqlite3 s.sf "SELECT count(*) FROM sqlite_schema WHERE name = 'tags_by_txn'"
}

@test "a snapshot replaces a log of expired versions before it outgrows the bundle" {
  noise_files src 60000 8
  sfpack s.sf -C src .
  sfcompact s.sf -q --expire-now
  prints 0 wc -l < <(find s.sf.data/log -name '000000000000-*')
  noise_files src 30000 9
  sfpack s.sf -C src .
  for number in {1..64}; do sfstream tag s.sf "t$number"; done
  sfcompact s.sf -q --expire-now
  prints 1 wc -l < <(find s.sf.data/log -name '000000000000-*')
  sfcheck s.sf -q
}

@test "large renames and removals replay as they were made, also with new and spared entries among them" {
  noise_files src/a 5000 4
  noise_files src/b 3000 4
  files $'src/a/n\xe9=latin' src/c=1
  sfpack s.sf -C src .
  sfmv s.sf c a/
  sfmv s.sf a b
  mv src/c src/a
  mv src/a src/b
  diff <(cd src && find b | sort) <(sfls s.sf -R)
  sfls s.sf -R --type f --glob 'b/a/*' | sed 2500d | tac | sfrm s.sf -T -
  prints b/a/f02498 sfls s.sf b/a
  sfrm s.sf b/f00002 -r b
  prints "" sfls s.sf -R
  sfcheck s.sf -q
  prints 8002 wc -l < <(sfls s.sf -R --type f --at 3)
}

@test "a compaction removes the copy of the bundle that a killed commit has left" {
  not_under_sanitizer "it is slow there"
  python3 -c 'import sys, tarfile
for n in range(60000): sys.stdout.buffer.write(tarfile.TarInfo(f"d/{n:090}").tobuf())
sys.stdout.buffer.write(bytes(1024))' | sfpack s.sf --archive -
  run strace -f -o /dev/null -e inject=fsync,fdatasync:signal=KILL sfmv s.sf d e
  compgen -G 's.sf-unfinished-*'
  sfcompact s.sf -q
  prints "s.sf s.sf.data" ls
}
