#!/usr/bin/env bats
# Who can read and change a store.
load common

needs_root() { ((EUID == 0)) || skip "acting as several users needs root"; }

# as UID COMMAND...: runs a tool as a user whose own group has that number, and who is also in group 4000.
as() {
  install -D "$(command -v "$2")" "$WORK/.bin/$2"
  setpriv --reuid "$1" --regid "$1" --groups 4000 "$WORK/.bin/$2" "${@:3}"
}

# Each kind of file that the paths have, with its mode, owner and group.
kinds() { find "$@" -printf '%y:%m:%U:%G\n' | sort -u; }

# Adds a file of every kind that a store can have.
use_store() {
  "$@" sfpack s.sf src --prefix "$RANDOM" --no-dedup
  "$@" sfcompact s.sf -q --snapshot
  "$@" sfcheck s.sf --rebuild -q
  "$@" sfstream pull reader.sf --data s.sf.data
}

@test "a new store is private, whatever the umask" {
  files src/a=1
  mkdir -m 755 made.sf.data
  umask 0
  sfpack s.sf src
  sfpack made.sf src
  use_store
  prints "d:700:$EUID:$(id -g) f:600:$EUID:$(id -g)" kinds ./*.sf*
}

@test "--shared opens a new store, and later runs keep its modes" {
  files src/a=1
  umask 077
  sfpack all.sf src --shared all
  sfpack s.sf src --shared group
  use_store
  prints "d:2770:$EUID:$(id -g) f:660:$EUID:$(id -g)" kinds s.sf* reader.sf
  prints "d:2775:$EUID:$(id -g) f:664:$EUID:$(id -g)" kinds all.sf*
  prints "" sfpack s.sf src --shared group
  fails 0 "--shared is for a new store" sfpack s.sf src --shared all
  chmod -R g=rX,o=rX,g-s s.sf*
  rm reader.sf
  use_store
  prints "d:755:$EUID:$(id -g) f:644:$EUID:$(id -g)" kinds s.sf* reader.sf
}

@test "what root adds belongs to the store's owner" {
  needs_root
  needs_fuse
  files src/a=1
  chown 4001 .
  as 4001 sfpack s.sf src
  rm -r s.sf s.sf.data/{lock,reserve,tmp}
  use_store
  sfmount s.sf mnt --writable --merge-interval 1h
  echo pending >mnt/new
  prints "d:700:4001:4001 f:600:4001:4001" kinds s.sf* reader.sf
  fusermount3 -u mnt
  as 4001 sfpack s.sf --pending
  use_store as 4001
}

@test "the members of a group take turns, also after a crash" {
  needs_root
  files src/a=1
  chmod 777 .
  as 4001 sfpack s.sf src --shared group
  chgrp -R 4000 s.sf*
  chmod -R g-s s.sf.data
  umask 077
  use_store as 4002
  as 4002 sfls s.sf >/dev/null
  run strace -f -o /dev/null -P "$PWD/s.sf-journal" -e inject=unlink:signal=KILL \
    setpriv --reuid 4002 --regid 4002 --groups 4000 .bin/sfpack "$PWD/s.sf" src --prefix killed
  prints "f:660:4002:4000" kinds s.sf-journal
  use_store as 4001
  prints 1 as 4001 sfcat s.sf killed/src/a
  prints 4000 sort -u <(find s.sf* -printf '%G\n')
}

@test "a store that is shared by an access list does not open to its group" {
  needs_root
  files src/a=1
  sfpack s.sf src
  chgrp -R 4000 s.sf*
  setfacl -R -m u:4001:rX s.sf* || skip "there are no access lists"
  sfpack s.sf src --prefix later --no-dedup
  use_store
  prints 1 as 4001 sfcat s.sf later/src/a
  prints group::--- sort -u <(getfacl -R s.sf* | grep ^group:)
}

@test "a writer whom an access list lets in does not lock the owner out" {
  needs_root
  needs_fuse
  files src/a=1
  chmod 777 .
  as 4001 sfpack s.sf src
  setfacl -R -m u:4002:rwX,u:4003:rX s.sf* || skip "there are no access lists"
  use_store as 4002
  rm reader.sf
  use_store as 4001
  as 4003 sfcheck s.sf -q
  fails 3 "Permission denied" as 4004 sfls s.sf
  sfmount s.sf mnt --writable
  prints user:4003:--- grep 4003 <(getfacl -n s.sf.spool)
}

@test "a run that is killed before it has set a mode is made up for" {
  files src/a=1
  for step in 1 2 3 4; do
    rm -rf s.sf*
    run -137 strace -f -o /dev/null -e "inject=fchmod:signal=KILL:when=$step" sfpack s.sf src --shared group
    sfpack s.sf src --shared group
    prints "d:2770:$EUID:$(id -g) f:660:$EUID:$(id -g)" kinds s.sf*
  done
}
