# Fish completion for all sftools commands. Each tool lists its own candidates, and fails where file names fit.
function __sftools_complete
    set -l typed (commandline -opc | string replace -r '^~/' $HOME/)
    set -l current (commandline -ct | string unescape)
    $typed[1] --complete $typed[2..] "$current" 2>/dev/null
    or __fish_complete_path "$current"
end

for tool in sfcat sfcheck sfcompact sfcopy sfdedup sfgrep sfls sfmount sfmv sfpack sfrm sfstream
    complete -c $tool -e
    complete -c $tool -f -a '(__sftools_complete)'
end
