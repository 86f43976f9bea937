# What the suites for streams, views and mirrors share.

id_of() { sfls "$1" -d --json "$2" | jq .id; }

# record SEQ TXN OP ID PARENT [MEMBERS]
record() { printf '{"seq":%s,"txn":%s,"op":"%s","id":%s,"parent":%s%s}\n' "${@:1:5}" "${6:+,$6}"; }

keep_copy() { cp -a "$1.data" "$1.copy"; }

# Takes a store back to what keep_copy kept, so that it gives out its later numbers again.
go_back() {
  rm -r "$1" "$1.data"
  cp -a "$1.copy" "$1.data"
  sfcheck "$1" --rebuild -q
}

# Gives a file other content of the same size, and its old time.
edit_unseen() {
  touch -r "$1" "$WORK/.time"
  printf %s "$2" | dd of="$1" bs=1 seek="${3:-0}" conv=notrunc status=none
  touch -r "$WORK/.time" "$1"
}

last_position() { tail -n 1 "$1" | jq -r .reaches; }
