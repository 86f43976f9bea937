#!/usr/bin/env bats
# A stream tells where it starts, where it ends, and which history it belongs to.
load common
load streams

@test "export --since a position refuses another history" {
  files a=1 b=2 c=3 d=4
  sfpack s.sf a
  keep_copy s.sf
  sfstream export s.sf >early
  sfpack s.sf b
  sfstream export s.sf >late
  sfstream tag s.sf v1
  prints "" sfstream export s.sf --since "$(last_position late)"
  go_back s.sf
  sfpack s.sf c
  sfpack s.sf d
  fails 3 diverged sfstream export s.sf --since "$(last_position late)"
  prints "c d" jq -r .name <(sfstream export s.sf --since "$(last_position early)")
  sfstream export s.sf --since 2 | cat late - | fails 3 "line 3: this goes on from other records" sfstream merge
}

@test "a follower stops when its store goes back" {
  files a=1 b=2 c=3 d=4
  sfpack s.sf a
  keep_copy s.sf
  sfpack s.sf b
  start sfstream export s.sf --follow >stream
  follower=$! ended=0
  eventually grep -q '"b"' stream
  cp -a s.sf.copy other.sf.data
  sfpack other.sf c
  sfpack other.sf d
  kill -STOP "$follower"
  rm -r s.sf.data
  mv other.sf.data s.sf.data
  mv other.sf s.sf
  kill -CONT "$follower"
  wait "$follower" || ended=$?
  ((ended == 3 || ended == 4))
  prints "a b" jq -r .name stream
}

@test "an empty tree is one record, which keeps the stream's number" {
  files src/f=1
  sfpack s.sf -C src .
  sfrm s.sf f
  sfstream export s.sf | sfstream merge >short
  prints '[2,1,true]' jq -c '[.seq, .id, .merged]' short
  diff short <(sfstream export s.sf --merged)
  diff short <(sfstream merge short)
  sfpack s.sf -C src .
  prints '[3,"f"]' jq -c '[.seq, .name]' <(sfstream export s.sf --since 2 | cat short - | sfstream merge)
  jq -c '.mode = 448' short | fails 3 "node 1 is the root" sfstream merge
}

@test "a stream without its beginning gives no tree" {
  files src/a=1
  sfstream scan src >first
  files src/b=2
  sfstream scan src --against first >second
  fails 3 "lacks its beginning" sfstream merge second
  fails 3 "lacks its beginning" sfstream scan src --against second
}

@test "an export that fails between two transactions is seen to be cut" {
  files a=1 b=2 c=3
  for name in a b c; do sfpack s.sf "$name"; done
  flip_byte s.sf.data/log/segments/000000000002.sfl 80
  fails 4 damaged sfstream export s.sf
  mv .stdout stream
  fails 3 "not JSON" sfstream merge stream
}

@test "merge and apply say when they have nothing to do" {
  fails 0 "the stream is empty" sfstream merge /dev/null
  [[ ! -s .stdout ]]
  new_store s.sf
  fails 0 "the stream is empty" sfstream apply s.sf /dev/null
  record 1 1 create 2 1 '"name":"d","type":"directory"' >request
  sfstream apply s.sf request
  fails 0 "passed over 1 record" sfstream apply s.sf request
}

@test "a script may drop records and renumber the rest" {
  files a=1 b=2 c=3 d=4
  sfpack s.sf a
  sfpack s.sf b c
  sfpack s.sf d
  sfstream export s.sf | jq -sc 'map(select(.name != "b")) | to_entries[] | .value + {seq: (.key + 1)}' >edited
  sfstream import view.sf --origin s.sf edited
  prints "a c d" sfls view.sf
}
