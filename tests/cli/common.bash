# What every suite shares. Each test starts in an empty directory of its own.
bats_require_minimum_version 1.8.0

TESTS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
ROOT=$(dirname "$(dirname "$TESTS")")
export PATH="${SFTOOLS_BIN:-$ROOT/build/bin}:$PATH" LC_ALL=C TZ=UTC
# FUSE refuses a remount through the newer system calls, which util-linux uses from 2.39 on.
export LIBMOUNT_FORCE_MOUNT2=always
# The tests must reach nothing but the servers that they start.
unset http_proxy https_proxy all_proxy HTTPS_PROXY ALL_PROXY

setup() {
  WORK=$(mktemp -d "${TMPDIR:-/tmp}/sftools-test.XXXXXX")
  chmod 755 "$WORK"
  cd "$WORK" || return
  export XDG_CACHE_HOME=$WORK/.cache XDG_STATE_HOME=$WORK/.state
  umask 022
  STARTED=()
}

teardown() {
  local pid point
  for pid in "${STARTED[@]}"; do kill -9 "$pid" 2>/dev/null || true; done
  cd /
  while read -r point; do
    umount -l "$point" 2>/dev/null || fusermount3 -uz "$point"
  done < <(findmnt -rn -o TARGET | grep -F "$WORK/" | sort -r)
  chmod -R u+rwX "$WORK" 2>/dev/null || true
  rm -rf "$WORK" 2>/dev/null || { sleep 1; rm -rf "$WORK"; }
}

# Starts a command that teardown ends. Its id is in $!.
start() {
  "$@" 3>&- &
  STARTED+=("$!")
}

# Makes an empty store, with its data in a bucket if the suite runs under with-minio.
new_store() {
  sfpack "$1" -T /dev/null ${SFTOOLS_TEST_S3:+--data "$SFTOOLS_TEST_S3/${WORK##*/}/$1"}
}

data_of() { sfls "$1" --stats --json | jq -r .data; }
stat_of() { sfls "$1" --stats --json | jq -r ".$2"; }

# Writes the files NAME=CONTENT.
files() {
  local pair
  for pair in "$@"; do
    mkdir -p "$(dirname "${pair%%=*}")"
    printf %s "${pair#*=}" >"${pair%%=*}"
  done
}

noise() { head -c "$1" /dev/urandom; }

# Fills DIR with COUNT files of SIZE random bytes.
noise_files() {
  mkdir -p "$1"
  noise $(($2 * $3)) | split -b "$3" -a 5 -d - "$1/f"
}

# A tree with one of everything that an unprivileged user can make.
rich_tree() {
  files "$1/dir/small=hello" "$1/dir/empty=" "$1/dir.x=beside" "$1/deep/er/still=down"
  noise 3000000 >"$1/large"
  seq 100000 >"$1/text"
  printf middle | dd of="$1/sparse" bs=1 seek=5000000 status=none
  truncate -s 9000000 "$1/sparse"
  ln "$1/dir/small" "$1/link"
  ln -s dir/small "$1/symlink"
  mkfifo "$1/fifo"
  printf latin >"$1/"$'n\xe9'
  printf long >"$1/deep/$(printf 'x%.0s' {1..200})"
  setfattr -n user.colour -v 0x00ff0a "$1/text" 2>/dev/null || true
  chmod 4750 "$1/text"
  chmod 700 "$1/deep/er"
  find "$1" -exec touch -h -d @1600000000.123456789 {} +
  touch -d @1500000000 "$1/dir" "$1/large"
}

# All that find, getfattr and sha256sum can tell about what is beneath a directory.
describe_tree() (
  cd "$1" || return
  find . -mindepth 1 \( -type d -printf '%P d %m %U %G %T@\n' -o -printf '%P %y %m %U %G %T@ %s %n %l\n' \) | sort
  find . -type f -print0 | sort -z | xargs -0r sha256sum
  find . -mindepth 1 -print0 | sort -z | xargs -0r getfattr -h -d -e hex
)

same_tree() { diff <(describe_tree "$1") <(describe_tree "$2"); }

# Extracts a store, with any further options, and compares it with a directory.
holds_tree() {
  local out
  out=$(mktemp -d "$WORK/extracted.XXXXXX")
  sfcat "$1" --extract "$out" "${@:3}" && same_tree "$2" "$out"
}

# Compares the standard output of a command with its lines, given first and joined by spaces.
prints() {
  local actual
  actual=$("${@:2}") || return
  diff <(echo "$1") <(echo "${actual//$'\n'/ }")
}

# fails STATUS TEXT COMMAND...: the command ends with that status, and says TEXT on standard error.
fails() {
  local status=0
  "${@:3}" >"$WORK/.stdout" 2>"$WORK/.stderr" || status=$?
  [[ $status == "$1" ]] && grep -qF -- "$2" "$WORK/.stderr" && return
  echo "expected status $1 and \"$2\", got status $status and: $(cat "$WORK/.stderr")"
  return 1
}

# Runs a tool without privileges, on a copy that any user can reach.
unprivileged() {
  ((EUID == 0)) || { "$@"; return; }
  install -D "$(command -v "$1")" "$WORK/.bin/$1"
  setpriv --reuid 65534 --regid 65534 --clear-groups "$WORK/.bin/$1" "${@:2}"
}

# Makes the unprivileged user the owner of paths.
give_away() { ((EUID != 0)) || chown -R 65534:65534 "$@"; }

# Repeats a command until it succeeds, for up to half a minute.
eventually() {
  local _
  for _ in {1..600}; do
    "$@" >/dev/null 2>&1 && return
    sleep 0.05
  done
  "$@"
}

flip_byte() {
  local byte
  byte=$(od -An -tu1 -j "$2" -N1 "$1")
  printf %b "\\0$(printf %o $((byte ^ 1)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# Flips a stored byte of a file.
damage() {
  local path offset
  IFS=$'\t' read -r _ path offset _ < <(sfls "$1" --locate "$2")
  flip_byte "$1.data/$path" $((offset + 2))
}

mount_tmpfs() {
  mkdir "$1"
  mount -t tmpfs -o "size=$2" tmpfs "$1" 2>/dev/null || skip "mounting a tmpfs needs root"
}

# Through FUSE, exFAT has no links, no ctime and no lasting inode numbers.
mount_exfat() {
  local device
  needs_fuse
  mkdir "$1"
  truncate -s 64M "$1.image"
  PATH=$PATH:/usr/sbin mkfs.exfat "$1.image" >/dev/null
  device=$(losetup -f --show "$1.image" 2>/dev/null) || skip "a loop device needs root"
  mount.exfat-fuse "$device" "$1" >/dev/null
  # The device goes once the mount does.
  losetup -d "$device"
}

needs_fuse() {
  mkdir -p mnt
  { : <>/dev/fuse; } 2>/dev/null || skip "there is no FUSE"
}

# The leak check does not work under a tracer.
strace() { ASAN_OPTIONS=detect_leaks=0 command strace "$@"; }

free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

not_under_sanitizer() { [[ -z ${SFTOOLS_SANITIZE:-} ]] || skip "$1"; }

# at DAYS COMMAND...: runs a command with the clock that many days from now.
at() {
  not_under_sanitizer "faketime and the sanitizers both want to be loaded first"
  NO_FAKE_STAT=1 DONT_FAKE_MONOTONIC=1 faketime -f "$1d" "${@:2}"
}
