#!/usr/bin/env bats
load common
load streams

# bats test_tags=any-backend
@test "a mirror renames what moved, and leaves what is not its own" {
  rich_tree src
  new_store s.sf
  sfpack s.sf -C src .
  sfstream mirror s.sf copy
  same_tree src copy
  inodes=$(stat -c %i copy/large copy/deep/er/still)
  files copy/dir/theirs=mine copy/taken=mine copy/text=edited taken=store
  sfmv s.sf large huge
  sfmv s.sf deep shallow
  sfrm s.sf -r dir text
  sfpack s.sf taken
  fails 1 "taken: is in the way" sfstream mirror s.sf copy
  [[ $(stat -c %i copy/huge copy/shallow/er/still) == "$inodes" ]]
  prints minemineedited cat copy/dir/* copy/taken copy/text
  rm -r copy/taken copy/dir copy/text copy/huge
  sfstream mirror s.sf copy --full
  holds_tree s.sf copy
}

@test "a user's files stay in sight when their directory cannot move" {
  files d/x=1
  sfpack s.sf d
  sfstream mirror s.sf copy
  files copy/d/mine=2
  mkdir copy/e
  sfmv s.sf d e
  sfstream mirror s.sf copy
  prints "copy/d/mine copy/e/x" sort <(find copy -type f)
}

@test "a mirror fills a new directory that has the name of a removed one" {
  files d/old=1
  sfpack s.sf d
  sfstream mirror s.sf copy
  rm -r d
  files d/new/f=2
  sfrm s.sf -r d
  sfpack s.sf d
  sfstream mirror s.sf copy
  holds_tree s.sf copy
}

@test "a mirror that is killed resumes" {
  noise_files src/a 1500 100
  sfpack s.sf -C src .
  for round in {1..12}; do
    timeout -s KILL "0.0$((round % 6 + 1))5" sfstream mirror s.sf copy || (($? == 137))
    ((round % 4 != 0)) || sfmv s.sf "$(sfls s.sf)" "name$round"
  done
  sfstream mirror s.sf copy
  holds_tree s.sf copy
}

@test "a mirror that is killed at any rename or removal leaves only whole files, and then no litter" {
  strace -o /dev/null true || skip "strace does not work here"
  files old/d/edited=old old/d/moved=1 old/e/gone=2 old/e/kept=3
  ln old/e/kept old/second
  sfpack s.sf -C old . --tag old
  sfmv s.sf d/moved e/moved
  sfrm s.sf e/gone
  files new/d/edited=new
  sfpack s.sf -C new d/edited
  sfcat s.sf --extract wanted
  for call in renameat2 unlinkat utimensat; do
    for version in old 4; do
      for ((count = 1; ; count++)); do
        rm -rf copy s.sf.mirror-*
        sfstream mirror s.sf copy --at "$([[ $version == old ]] && echo 4 || echo old)"
        killed=0
        strace -f -o /dev/null -e inject="$call:signal=KILL:when=$count" sfstream mirror s.sf copy --at "$version" || killed=$?
        [[ ! -e copy/d/edited ]] || grep -qxE 'old|new' copy/d/edited
        sfstream mirror s.sf copy
        same_tree wanted copy
        ((killed != 0)) || break
        ((killed == 137))
      done
    done
  done
}

@test "an edit that keeps the size and the time is not overwritten, removed or moved" {
  files src/replaced=1111 src/removed=2222 src/moved=3333 src/linked=4444 src/touched=5555
  ln src/linked src/second
  truncate -s 9000000 src/sparse
  sfpack s.sf -C src .
  sfstream export s.sf | sfstream import view.sf --origin s.sf
  sfstream mirror s.sf copy
  sfstream mirror view.sf seen
  for name in copy/{replaced,removed,moved,linked} seen/removed; do edit_unseen "$name" mine; done
  edit_unseen copy/sparse mine 5000000
  chmod 600 copy/touched seen/touched
  files src/replaced=newer
  sfpack s.sf -C src replaced
  sfrm s.sf removed second sparse touched
  sfmv s.sf moved there
  fails 1 "replaced: is in the way" sfstream mirror s.sf copy
  prints minemineminemine3333 cat copy/{replaced,removed,moved,second,there}
  prints "linked moved removed replaced second sparse there" ls -A copy
  sfrm view.sf removed touched
  sfstream mirror view.sf seen
  prints "linked moved removed replaced second sparse" ls -A seen
}

@test "a mirror knows its own files that it may not read" {
  files home/f=1 home/d/g=2
  ln home/f home/second
  sfpack s.sf -C home .
  record 1 1 update "$(id_of s.sf f)" "$(id_of s.sf f)" '"mode":0' | sfstream apply s.sf
  mkdir out
  give_away out
  chmod -R a+rX s.sf*
  unprivileged sfstream mirror s.sf out/copy --state out/state
  sfrm s.sf second
  chmod -R a+rX s.sf*
  unprivileged sfstream mirror s.sf out/copy --state out/state
  prints "d f" ls -A out/copy
  prints 0 stat -c %a out/copy/f
}

# The mirror has a history that the store then loses, and the new one has the same numbers, sizes and times.
mirror_lost_history() {
  files src/kept=0
  sfpack s.sf -C src kept
  keep_copy s.sf
  files src/small=1111 src/d/lost=2
  noise 3000000 >src/large
  touch -d @1500000000 src/*
  sfpack s.sf -C src d large small
  sfstream mirror s.sf copy --state state
  go_back s.sf
  mv src/d/lost src/d/found
  edit_unseen src/small 9999
  edit_unseen src/large changed
  touch -d @1500000000 src/d
  sfpack s.sf -C src d large small
}

# Leaves in a state what release 1.0 kept: no history, and of each mark the inode, the size and the mtime.
as_first_release() { python3 "$TESTS/first_mirror_state.py" "$1"; }

@test "a mirror follows a store that went back to a copy" {
  mirror_lost_history
  inode=$(stat -c %i copy/kept)
  sfstream mirror s.sf copy --state state
  holds_tree s.sf copy
  prints "$inode" stat -c %i copy/kept
  go_back s.sf
  sfstream mirror s.sf copy --state state
  prints kept ls -A copy
}

@test "a state of release 1.0 is checked against the store and the disk" {
  mirror_lost_history
  as_first_release state
  sfstream mirror s.sf copy --state state
  holds_tree s.sf copy
  as_first_release state
  edit_unseen copy/small mine
  chmod 600 copy/kept
  inode=$(stat -c %i copy/large)
  sfrm s.sf small kept
  sfmv s.sf large moved
  fails 0 "small: stays" sfstream mirror s.sf copy --state state
  prints "d moved small" ls -A copy
  prints "$inode" stat -c %i copy/moved
}

@test "a mirror leaves alone the store that it reads, and its own state" {
  files src/s.sf-journal=1 src/s.sf.data/log/segments/000000000002.sfl=2 src/state-journal=3 src/s.sf.txt=4
  mkdir here
  sfpack here/s.sf -C src .
  fails 1 "s.sf-journal: is left out" sfstream mirror here/s.sf here --state here/state
  grep -q "state-journal: is left out" .stderr
  [[ ! -e here/s.sf.data/log/segments/000000000002.sfl ]]
  prints 4 cat here/s.sf.txt
  fails 3 "is a part of the store" sfstream mirror here/s.sf here/s.sf.data/log
  fails 3 "is a part of the store" sfstream mirror here/s.sf copy --state here/s.sf.data/lock
  sfcheck here/s.sf -q
}

@test "a mirror does not move the directory that holds its state" {
  files d/f=1
  sfpack s.sf d
  sfstream mirror s.sf copy --state state
  mv state copy/d
  sfmv s.sf d e
  sfstream mirror s.sf copy --state copy/d/state
  prints 1 cat copy/e/f
  [[ -s copy/d/state ]]
}
