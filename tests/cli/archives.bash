# What the suites about archives share.

build() { python3 "$TESTS/archive_builder.py" "$@"; }

# Packs standard input into a new s.sf, with any further options.
pack_anew() {
  rm -rf s.sf*
  sfpack s.sf --archive - "$@"
}

# refused TEXT [OPTION]...: standard input gives status 3 and TEXT, and nothing of it is packed.
refused() {
  fails 3 "$1" pack_anew "${@:2}" || return
  prints "" sfls s.sf
}

# reported TEXT [OPTION]...: standard input gives status 1 and TEXT.
reported() { fails 1 "$1" pack_anew "${@:2}"; }

# gives ARCHIVE CONTENT NAME...: from a file and from a pipe, those names have that content together.
gives() {
  rm -rf s.sf*
  sfpack s.sf --archive "$1" || return
  prints "$2" sfcat s.sf "${@:3}" || return
  rm -rf s.sf*
  sfpack s.sf --archive - < <(cat "$1") || return
  prints "$2" sfcat s.sf "${@:3}"
}

# The offset of the first match of a Perl pattern in a file.
offset_of() { grep -aboP -- "$2" "$1" | head -1 | cut -d: -f1; }

# Prints FILE with one bit flipped, at the first match of PATTERN or DISTANCE bytes after it.
flipped() {
  local offset
  offset=$(offset_of "$1" "$2")
  cp "$1" flipped.tmp
  flip_byte flipped.tmp $((${offset:?} + ${3:-0}))
  cat flipped.tmp
}

# Prints FILE with COUNT blocks of zeros from block FIRST on.
zeroed() {
  cp "$1" zeroed.tmp
  dd if=/dev/zero of=zeroed.tmp bs=512 seek="$2" count="$3" conv=notrunc status=none
  cat zeroed.tmp
}

stored_names() { sfls s.sf -R -0 | tr '\0' '\n'; }
