#!/usr/bin/env bats
# A store that release 1.0 wrote. The fixture is never made again.
load common

holds_both_versions() {
  for version in v1 v2; do
    diff <(sfcat store.sf --tar --at "$version" | tar -tv --full-time) "$version.listing"
    rm -rf out
    sfcat store.sf --extract out --at "$version"
    (cd out && sha256sum --quiet -c "../$version.sums")
  done
  sfcheck store.sf -q
}

@test "format 1 opens, rebuilds and takes changes" {
  tar -xzf "$ROOT/tests/fixtures/format-1.tar.gz"
  holds_both_versions
  rm store.sf
  sfcheck store.sf --rebuild -q
  holds_both_versions
  prints 0 jq '.bytes_read - .duplicate_bytes' <(sfpack store.sf out --json)
  sfcompact store.sf -q --keep 0 --threshold 0 --snapshot
  holds_both_versions
}

@test "a reader written from sftools-format(5) reads format 1" {
  tar -xzf "$ROOT/tests/fixtures/format-1.tar.gz"
  python3 "$TESTS/plain_reader.py" store.sf out
  (cd out && sha256sum --quiet -c ../v2.sums)
}
