# Bash completion for all sftools commands. Each tool lists its own candidates, and fails where file names fit.
_sftools() {
  local -a words
  local candidates candidate
  # Without -r, so that escaped spaces stay within their words. COMP_WORDS would split at colons and equals signs.
  # shellcheck disable=SC2162
  read -a words <<<"${COMP_LINE:0:COMP_POINT}."
  words[-1]=${words[-1]%.}
  words=("${words[@]/#\~\//$HOME/}")
  COMPREPLY=()
  if ! candidates=$("${words[0]}" --complete "${words[@]:1}" 2>/dev/null); then
    compopt -o default 2>/dev/null
    return 0
  fi
  local kept=${words[-1]%"${words[-1]##*[:=]}"}
  while IFS= read -r candidate; do
    [[ -n $candidate ]] && COMPREPLY+=("$(printf %q "${candidate#"$kept"}")")
  done <<<"$candidates"
  [[ ${COMPREPLY[0]-} != */ ]] || compopt -o nospace 2>/dev/null
  return 0
}

complete -F _sftools sfcat sfcheck sfcompact sfcopy sfdedup sfgrep sfls sfmount sfmv sfpack sfrm sfstream
