#!/usr/bin/env bats
load common
load streams

# bats test_tags=any-backend
@test "export numbers every change, and ids survive moves and compaction" {
  files src/dir/f=content
  new_store s.sf
  sfpack s.sf -C src .
  sfmv s.sf dir renamed
  sfcompact s.sf -q
  sfrm s.sf renamed/f
  sfstream export s.sf --paths >stream
  prints '[1,1,"create",2,1,"dir"] [2,1,"create",3,2,"dir/f"] [3,2,"move",2,1,"renamed"] [4,3,"delete",3,2,"renamed/f"]' \
    jq -c '[.seq, .txn, .op, .id, .parent, .path]' stream
  prints '["file",7,420,1,32,7,"raw"]' jq -c 'select(.seq == 2) | [.type, .size, .mode] + (.layout | [.aggregate, .offset, .length, .codec])' stream
  for since in 0 1 2 3 4; do diff <(sfstream export s.sf --paths --since "$since") <(tail -n +$((since + 1)) stream); done
  fails 3 "has no record 5" sfstream export s.sf --since 5
  sfcompact s.sf -q --snapshot
  fails 3 "folded away" sfstream export s.sf --since 1
  prints "" sfstream export s.sf --since 4
  prints '[4,"renamed",true]' jq -c '[.seq, .name, .merged]' <(sfstream export s.sf)
}

@test "a second name is three records, and removing a name is one" {
  files src/a=x
  mkdir src/d
  ln src/a src/d/b
  sfpack s.sf -C src .
  sfrm s.sf a
  prints '["update",2,2,null,true] ["create",2,1,"a",false] ["create",2,3,"b",false] ["delete",2,1,"a",false]' \
    jq -c '[.op, .id, .parent, .name, has("mode")]' <(sfstream export s.sf --since 2)
  prints '"d" "b"' jq .name <(sfstream export s.sf --merged)
}

# bats test_tags=any-backend
@test "followers get each new transaction whole" {
  files a=1 b=2 c=3
  new_store s.sf
  sfpack s.sf a
  sfstream pull reader.sf --data "$(data_of s.sf)"
  start sfstream pull reader.sf --follow
  start sfstream export reader.sf --follow >stream
  start sfstream mirror reader.sf copy --follow
  sfpack s.sf b c
  sfrm s.sf a
  sfcompact s.sf -q
  eventually grep -q delete stream
  prints "false true false false" jq .more stream
  eventually prints "b c" sfls reader.sf
  eventually prints "b c" ls -A copy
}

@test "merge gives the same tree, also with a node under a younger parent" {
  files src/old=1 src/gone=2
  sfpack s.sf -C src .
  sfmv s.sf old young/old
  sfrm s.sf gone
  sfstream export s.sf | sfstream merge --paths >short
  prints "young young/old" jq -r .path short
  diff <(jq -c 'del(.layout)' short) <(sfstream export s.sf --merged --paths | jq -c 'del(.layout)')
  sfstream import view.sf --origin s.sf <short
  prints 1 sfcat view.sf young/old
}

# bats test_tags=any-backend
@test "a union view lists offline and reads from each origin" {
  rich_tree src
  new_store s.sf
  sfpack s.sf -C src .
  sfstream scan src | sfstream import view.sf --prefix plain --origin src
  sfstream export s.sf | sfstream import view.sf --prefix packed --origin s.sf
  sfstream export s.sf | sfstream import view.sf --prefix by/data --origin "$(data_of s.sf)"
  prints 0 stat_of view.sf aggregates
  sfcat view.sf --extract out
  for copy in plain packed by/data; do same_tree src "out/$copy"; done
  sfrm s.sf large
  sfcompact s.sf -q --keep 0 --threshold 0
  prints hello sfcat view.sf packed/link
  mv src offline
  sfls view.sf -Rl >/dev/null
  fails 4 "cannot be read at its origin" sfcat view.sf plain/text
  sfcheck view.sf -q
}

@test "a file that has changed at its origin is an error" {
  files src/f=before src/g=same
  sfstream scan src >first
  sfstream import view.sf --origin src first
  touch -r src/f time
  printf after! >src/f
  touch -r time src/f
  fails 4 "f: has changed at its origin" sfcat view.sf f
  sfstream scan src --against first | sfstream import view.sf
  prints after!same sfcat view.sf f g
  printf SAME >twin
  touch -r src/g twin
  mv twin src/g
  fails 4 "g: has changed at its origin" sfcat view.sf g
  files src/f=again!
  sfstream scan src --against first | fails 3 "other records under these numbers" sfstream import view.sf
  fails 3 "was imported from" sfstream import view.sf --origin . first
}

@test "a rescan emits only what changed" {
  files src/dir/a=1 src/dir/b=2 src/edited=3 src/gone=4 src/same=5
  sfstream scan src >first
  prints "" sfstream scan src --against first
  files src/edited=changed src/new=6
  mv src/dir src/moved
  rm src/gone
  sfstream scan src --against first --paths >second
  prints "update:edited move:moved create:new delete:gone" jq -r '.op + ":" + .path' second
  prints "" sfstream scan src --against <(cat first second | sfstream merge)
  cat first second | sfstream import view.sf --origin src
  for _ in 1 2; do sfstream import view.sf second; done
  holds_tree view.sf src
  prints 2 stat_of view.sf txn
}

@test "a rescan deletes nothing beneath what it cannot read" {
  files src/closed/f=1
  sfstream scan src >first
  chmod 0 src/closed
  fails 1 "Permission denied" unprivileged sfstream scan src --against first
  prints update jq -r .op .stdout
}

@test "a stream cannot lead a reader outside its origin" {
  files secret/key=hidden origin/keep=
  ln -s ../secret origin/link
  sfstream scan . | jq -c 'select(.name == "key") | .seq = 2 | .id = 3 | .parent = 2 | del(.merged) | .more = false | .layout.path = "../secret/key"' >forged
  { record 1 1 create 2 1 '"name":"link","type":"directory"' && cat forged; } | sfstream import view.sf --origin origin
  fails 4 "link/key" sfcat view.sf link/key
  [[ ! -s .stdout ]]
}

@test "a bad record is refused by line, with nothing of its transaction" {
  refused() {
    rm -rf view.sf* s.sf*
    { record 1 1 create 2 1 '"name":"good","type":"directory","more":false'
      record 2 2 create 3 2 '"name":"partial","type":"directory"'
      echo "$2"; } >stream
    fails 3 "line 3: $1" sfstream import view.sf --origin . <stream
    sfpack s.sf -T /dev/null
    fails 3 "line 3: $1" sfstream apply s.sf <stream
    fails 3 "line 3: $1" sfstream merge <stream
    prints "good good" cat <(sfls view.sf -R) <(sfls s.sf -R)
  }
  refused "not JSON" '{"seq":3,'
  refused '"id" must be a whole number' "$(record 3 2 create '"4"' 1)"
  refused "parent 9 is unknown" "$(record 3 2 create 4 9 '"name":"x","type":"file"')"
  refused "node 2 cannot move beneath itself" "$(record 3 2 move 2 3 '"name":"x"')"
  refused "the sequence has a gap" "$(record 4 2 create 4 1 '"name":"x","type":"file"')"
  refused "transaction 2 is cut off" "$(record 3 2 create 4 1 '"name":"x","type":"file","more":true')"
  refused "good exists already" "$(record 3 2 create 4 1 '"name":"good","type":"file"')"
  for name in '"name":".."' '"name":"a/b"' '"name":""' '"name_base64":"Li4="'; do
    refused '"name" cannot be' "$(record 3 2 create 4 1 "$name,\"type\":\"file\"")"
  done
  record 5 3 delete 2 1 | fails 3 "line 1: the sequence has a gap" sfstream import view.sf
}

@test "unknown keys, CRLF, blank lines and a byte-order mark are accepted" {
  rich_tree src
  sfstream scan src | jq -c '.future = {"a": [1]}' | sed '1s/^/\xef\xbb\xbf/; s/$/\r\n \r/' | sfstream import view.sf --origin src
  holds_tree view.sf src
}

# bats test_tags=any-backend
@test "apply carries out each kind of change, once" {
  files src/a=1 src/b=2 src/c=3
  new_store s.sf
  sfpack s.sf -C src .
  a=$(id_of s.sf a) b=$(id_of s.sf b) c=$(id_of s.sf c)
  { record 1 1 create 100 1 '"name":"new","type":"directory"'
    record 2 1 move "$a" 100 '"name":"moved"'
    record 3 1 update "$a" 100 '"mode":384'
    record 4 2 link "$b" 100 '"name":"second"'
    record 5 2 unlink "$b" 1
    record 6 2 delete "$c" 1 '"name":"c"'
    record 7 2 create "$c" 100 '"name":"symlink","type":"symlink","target":"moved"'; } >changes
  for _ in 1 2; do sfstream apply s.sf <changes; done
  prints 3 stat_of s.sf txn
  prints "new new/moved new/second new/symlink" sfls s.sf -R
  prints 384 jq .mode <(sfls s.sf --json new/moved)
  prints 12 sfcat s.sf new/moved new/second
  record 1 1 create 200 1 '"name":"full","type":"file","size":5' | fails 3 "carries no content" sfstream apply s.sf
}
