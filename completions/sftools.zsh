#compdef sfcat sfcheck sfcompact sfcopy sfdedup sfgrep sfls sfmount sfmv sfpack sfrm sfstream
# Each tool lists its own candidates, and fails where file names fit.

local output
local -a typed candidates
typed=("${(@Q)words[1,CURRENT]}")
typed=("${(@)typed/#\~\//$HOME/}")
if output=$("$typed[1]" --complete "${(@)typed[2,-1]}" 2>/dev/null); then
  candidates=(${(f)output})
  compadd -S '' -- ${(M)candidates:#*/}
  compadd -- ${candidates:#*/}
else
  _files
fi
