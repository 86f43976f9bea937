#!/usr/bin/env bats
load common

@test "--help, the manual and the completions name the same flags" {
  python3 "$TESTS/manual.py" flags "$ROOT"/man/*.1.md
}

@test "the examples and recipes work" {
  python3 "$TESTS/manual.py" examples "$ROOT"/man/*.md "$ROOT/README.md"
}

@test "the example of a mount works" {
  needs_fuse
  python3 "$TESTS/manual.py" examples "$ROOT/man/sfmount.1.md" --needing fuse
}

complete_in_bash() {
  # shellcheck source=/dev/null
  source "$ROOT/completions/sftools.bash"
  COMP_LINE=$1 COMP_POINT=${#1} _sftools
  printf '%s\n' "${COMPREPLY[@]}" | tr -d "\\\\"
}

complete_in_fish() { HOME=$WORK fish -c "source '$ROOT/completions/sftools.fish'; complete -C '$1'" | cut -f1; }

# The completion system needs a terminal, so its one call is replaced.
complete_in_zsh() {
  # shellcheck disable=SC2016
  zsh -fc 'compadd() { while [[ $1 != -- ]]; do shift; done; shift; (($# == 0)) || print -rl -- "$@"; }
    run() { source "$1"; }; line=$1.; words=(${(z)line}); words[-1]=${words[-1]%.}; CURRENT=$#words; run "$2"' \
    zsh "$1" "$ROOT/completions/sftools.zsh"
}

@test "each shell completes flags, commands, paths in a bundle and tags" {
  files "src/train/a b=1" src/train/cats/c=2 src/test=3
  sfpack s.sf -C src . --tag v1
  for shell in bash fish zsh; do
    prints --shard "complete_in_$shell" "sfcat s.sf --shar"
    prints mirror "complete_in_$shell" "sfstream mi"
    prints train/ "complete_in_$shell" "sfls s.sf tr"
    prints "train/a b" "complete_in_$shell" "sfcat s.sf --at v1 train/a"
    prints v1 "complete_in_$shell" "sfls s.sf --at "
    prints v1 "complete_in_$shell" "sfstream rollback s.sf v"
    prints skip "complete_in_$shell" "sfpack s.sf --existing s"
  done
}
