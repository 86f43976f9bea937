#!/usr/bin/env bats
# Restoring and packing as tar does, and seeing who did what.
load common

tree_of() { (cd "$1" && find . -mindepth 1 -printf '%P\n' | sort); }

@test "extraction takes patterns and strips directories as tar does" {
  rich_tree src/top/in
  files src/top/other/text=last src/shallow=1
  sfpack s.sf -C src .
  mkdir theirs
  sfcat s.sf --tar | tar -xp --xattrs --strip-components 2 -C theirs
  prints "" sfcat s.sf --extract own --strip-components 2
  diff <(cd theirs && find . -type f -print0 | sort -z | xargs -0 sha256sum) <(cd own && find . -type f -print0 | sort -z | xargs -0 sha256sum)
  diff <(tree_of theirs) <(tree_of own)
  [[ own/link -ef own/dir/small && $(stat -c %a own/deep/er) == 700 ]]
  echo 'top/other' >patterns
  sfcat s.sf --extract some --glob '*t' --glob still --exclude-from patterns --strip-components 1
  prints "in in/deep in/deep/er in/deep/er/still in/text" tree_of some
  prints downlast sfcat s.sf top --glob still --glob other/text
  prints shallow tar -t < <(sfcat s.sf --tar --glob shallow)
}

@test "a hard link keeps its content when stripping gives its first name to another file" {
  files src/a/f=A src/b/f=B src/c/other=C
  ln src/a/f src/c/f
  ln src/a/f src/c/g
  sfpack s.sf -C src .
  sfcat s.sf --extract out --strip-components 1
  prints AA cat out/f out/g
}

@test "extraction can spare what is there, and its dry run agrees" {
  files src/newer=store src/older=store src/absent=store src/folder/below=store
  touch -d 2020-01-01 src/* src/folder/*
  sfpack s.sf -C src .
  while read -r rule planned content; do
    rm -rf out
    files out/newer=disk out/older=disk out/folder=disk
    touch -d 2010-01-01 out/older
    prints "$planned" paste -sd, < <(sfcat s.sf --extract out --existing "$rule" -n --type f | cut -f2)
    prints diskdisk cat out/newer out/older
    sfcat s.sf --extract out --existing "$rule"
    prints "$content" cat out/newer out/older out/absent
  done <<'CASES'
skip absent diskdiskstore
older absent,older diskstorestore
replace absent,folder/below,newer,older storestorestore
CASES
  prints "add	absent" sfcat s.sf --extract new absent -n
  [[ ! -e new ]]
}

@test "a tree that cannot be written gives one error" {
  for folder in a b c; do noise_files "src/$folder/below" 50 10; done
  noise_files src 50 10
  sfpack s.sf -C src . --shared all
  mkdir -m 555 out
  fails 1 "Permission denied; " unprivileged sfcat s.sf --extract out
  prints 1 wc -l <.stderr
}

@test "rollback takes paths, and its dry run shows what it would drop" {
  files src/a/deep/one=1 src/a/two=2 src/b/three=3
  sfpack s.sf -C src . --tag v1
  sfrm s.sf -r a
  files src/b/three=changed src/b/new=4
  sfpack s.sf -C src b
  prints "add	a add	a/deep add	a/deep/one delete	b/new" sfstream rollback s.sf v1 a/deep b/new --dry-run
  prints 3 stat_of s.sf txn
  fails 3 "is in neither version" sfstream rollback s.sf v1 b typo
  sfstream rollback s.sf v1 a/deep b/new
  prints "a a/deep a/deep/one b b/three" sfls s.sf -R
  prints 1changed sfcat s.sf a/deep/one b/three
}

@test "sfrm takes the filters of sfls" {
  files src/a/x.tmp=1 src/a/keep=2 src/b.tmp/keep=3 src/c/y.tmp=4
  sfpack s.sf -C src .
  fails 1 "is a directory" sfrm s.sf . --glob '*.tmp'
  prints "a/x.tmp c/y.tmp" sfrm s.sf -r . --glob '*.tmp' -n
  sfrm s.sf -r . --glob '*.tmp'
  sfrm s.sf -r . --empty
  prints "a a/keep b.tmp b.tmp/keep" sfls s.sf -R
  fails 2 "cannot be combined" sfrm s.sf --purge -r a --size 1
}

@test "-L packs what links lead to, and reports loops and links to nothing" {
  files data/one=1 data/folder/two=2
  mkdir split
  ln -s ../data/one ../data/folder split/
  ln -s split operand
  sfpack s.sf -L operand
  prints "operand/folder/two operand/one" sfls s.sf -R --type f
  prints 0 jq '.added + .updated' <(sfpack s.sf -L operand --json)
  ln -s ../../split data/folder/back
  mv data/one data/moved
  fails 1 "makes a loop" sfpack s.sf -L operand --delete
  grep -q "one: cannot follow the symlink" .stderr
  prints 21 sfcat s.sf --type f
  fails 2 "cannot be combined" sfpack s.sf -L operand --remove-source
}

@test "--one-file-system stops at a mount point, and --exclude-from reads a list as it was saved" {
  files src/a=1 src/b.tmp=2 src/cache/c=3
  mount_tmpfs src/volume 1M
  files src/volume/d=4
  printf '\xef\xbb\xbf*.tmp\r\n\r\ncache/ \r\n' >patterns
  sfpack s.sf -C src . --one-file-system --exclude-from patterns
  prints "a volume" sfls s.sf -R
  sfpack s.sf -C src volume
  sfpack s.sf -C src . --one-file-system --delete
  prints 4 sfcat s.sf volume/d
  fails 3 "No such file" sfpack s.sf src --exclude-from absent
}

@test "the history has user, host and message, covers a directory, and follows a rename" {
  files src/old/a=1 src/other=2
  sfpack s.sf -C src . -m $'first\trun' --shared all
  sfmv s.sf old new -m tidy
  sfmv s.sf new/a new/b
  sfrm s.sf new/b other -m gone
  sfcompact s.sf -q --snapshot
  sfcheck s.sf --rebuild -q
  prints "$(id -un)@$(uname -n)	first\\trun" sed -n 1p < <(sfls s.sf --history | cut -f6,7)
  prints "1	added	old 1	added	old/a 2	renamed	new	old 3	renamed	new/b	new/a 4	deleted	new/b" cut -f1,3,5,6 < <(sfls s.sf --history new)
  prints "old/a new/a new/b new/b" jq -r .path <(sfls s.sf --history new/b --json)
  prints "$(id -un) gone" jq -r 'select(.txn == 4) | .user, .message' <(sfls s.sf --history other --json)
  ((EUID == 0)) || return 0
  give_away .
  unprivileged sfrm s.sf -r new
  prints "root nobody" uniq < <(sfls s.sf --history --json | jq -r .user)
}

@test "--at takes a time" {
  not_under_sanitizer "faketime does not work with it"
  files f=old
  faketime '2020-01-01 12:00:00' sfpack s.sf f
  files f=new
  faketime -f -1h sfpack s.sf f
  prints old sfcat s.sf f --at 2020-01-01T12:30:00
  prints old sfcat s.sf f --at 2h
  prints new sfcat s.sf f --at 30m
  fails 3 "no version that is as old" sfls s.sf --at 2019-01-01
  sfstream tag s.sf 2h
  prints new sfcat s.sf f --at 2h
  (($(date +%s) - $(stat_of s.sf last_commit) < 60))
}

@test "listings can be sorted, summed to a depth, and shown for people" {
  files src/a/b/small=1 src/middle=22
  noise 5000 >src/a/large
  touch -d 2001-01-01 src/middle
  touch -d 1960-01-01 src/a/large
  sfpack s.sf -C src .
  prints "a/large middle a/b/small" sfls s.sf -R --type f --sort size
  prints "a/b/small middle a/large" sfls s.sf -R --type f --sort time
  sfls s.sf -l --human a/large | grep "4.9 KiB"
  prints "1	1	a/b 5001	2	a 5003	3	." sfls s.sf --du --depth 2
  prints "4.9 KiB	3	." sfls s.sf --du --depth 0 --human
  prints "a middle" sfls s.sf --user "$(id -un)"
  prints "" sfls s.sf --user 4242
  script -qec 'sfls s.sf -l' /dev/null | grep -w "$(id -un)"
}
