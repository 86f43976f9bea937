#!/usr/bin/env bats
load common

# Both get the same words. Only the order of the files may differ, and the tools' names in messages.
agrees() {
  local own=0 theirs=0
  sfgrep s.sf "$@" >own 2>own.errors || own=$?
  (cd src && grep -r "${@/#-0/-Z}") >theirs 2>theirs.errors || theirs=$?
  if ((own == theirs)) && cmp <(tr '\0' '\n' <own | sort) <(tr '\0' '\n' <theirs | sort) &&
    { ((own == 2)) || diff <(grep -c 'binary file matches' own.errors) <(grep -c 'binary file matches' theirs.errors); }; then
    return
  fi
  echo "differs for: $*; statuses $own and $theirs"
  diff <(sort own) <(sort theirs) | head
  return 1
}

samples() {
  mkdir -p src/sub
  printf '%s\n' 'foo bar' 'Foobar foo_x' '' 'a+b (c) {2} a|b' 'aab abab aaab' '*star ^hat $' 'tab	here'  a--b € 'x-y]z\w' 'élan ÉLAN' 'crlf'$'\r' >src/text
  cp src/text src/sub/twin
  printf 'no newline foo' >src/cut
  printf 'foo\0bar\nfoo again\n\0\0' >src/binary
  printf 'good foo\nbad \xff foo\nlater foo\n' >src/latin
  files src/digit=٣ src/empty= "src/odd: name=foo" src/$'new\nline=foo' src/$'\xe9=foo' src/-dash=foo
  ln -s text src/link
  sfpack s.sf -C src .
}

@test "flags, output and statuses are those of GNU grep" {
  samples
  for LC_ALL in C C.UTF-8; do
    for flags in -n -c -l -L -o -on -v -vc -vn -vl -vL -i -w -ow -x -xc -a -an -I -Ic -IL -h -q -m1 -cm1 -F; do
      for pattern in foo bar '^' absent élan; do agrees "$flags" "$pattern"; done
    done
    agrees -n ''
    agrees -0 -l foo
    agrees -0 -n foo
    agrees -e foo -e 'ab$' -o
    agrees $'bar\nhat' -n
    agrees -e -y
    agrees -e --
    agrees -c '[[:digit:]]\|^[[:punct:]]$'
    agrees foo text
    agrees -c foo text
    agrees -H foo text
    agrees foo sub cut
    agrees foo absent text
    agrees -q foo absent text
  done
}

@test "basic and extended patterns mean what they mean to GNU grep" {
  samples
  while read -r pattern; do
    for LC_ALL in C C.UTF-8; do
      for flags in -an -aEn -ao -aEo -aiwo; do agrees "$flags" -e "$pattern" text cut; done
    done
  done <<'PATTERNS'
a+b
a\+b
(c)
\(ab\)\1
(ab)\1
a|aa|aab
a\|aa\|aab
a\{2,\}
a{2}
a{,2}b
a{x
a**
a+?b
^\*
a^
 ^hat
\$$
^$
r$\|^a
\<foo\>
\bb
o\Bo
\w\+\s\S
\W\W
[]x]
[^]a-z ]
[\w]
[x-]y
[[:upper:]][[:lower:]]*
[[:space:]]
[^x]*z
.lan
é*l
crlf.$
[:space:]
[a
\(a
a\
\2
PATTERNS
}

@test "lines are found across chunks, parts and holes, with their numbers" {
  mkdir src
  seq -f 'line %g of a file that comes in several parts' 450000 >src/large
  cp src/large src/twin
  { echo first; cat src/large src/large; } >src/double
  head -c 5000000 /dev/zero | tr '\0' x >>src/large
  echo needle >>src/large
  seq -f 'needle %g' 30000 >src/sparse
  echo 'needle after' | dd of=src/sparse bs=1 seek=30000000 status=none
  sfpack s.sf -C src .
  agrees -c '^line [0-9]* of a file that comes in several parts$'
  agrees -n '[05]00 of'
  agrees -on 'xneedle'
  agrees -c needle
  agrees -vc line large twin
  agrees needle sparse
  agrees -aon 'needle.*' sparse
  sfcompact s.sf -q --recompress
  agrees -n '999 of'
  damage s.sf twin
  fails 2 "twin: " sfgrep s.sf -c line
  grep -q "large: " .stderr
}

@test "filters, versions and JSON work, and damage gives status 2" {
  files src/a.json=needle src/b.txt=needle src/c.txt=hay
  sfpack s.sf -C src . --tag v1
  sfrm s.sf a.json
  prints a.json sfgrep s.sf -l needle --glob '*.json' --at v1
  prints '{"path":"b.txt","line":1,"text":"needle"}' sfgrep s.sf needle --json
  damage s.sf c.txt
  fails 2 "c.txt: " sfgrep s.sf needle
  prints b.txt:needle cat .stdout
  fails 2 "no such bundle" sfgrep absent.sf needle
}

@test "a pattern that would backtrack without end is answered" {
  files src/f="$(printf 'a%.0s' {1..200})!b"
  sfpack s.sf -C src .
  agrees -cE '^(a|aa)+b'
}

@test "a pattern may look like an option" {
  mkdir src
  printf '%s\n' 'use --help' 'or --version' >src/a
  sfpack s.sf -C src .
  prints "a:use --help" sfgrep s.sf -e --help
  prints "a:or --version" sfgrep s.sf -e --version
}

@test "a search fits any limit on addresses" {
  not_under_sanitizer "the sanitizers reserve terabytes of addresses"
  noise_files src 3000 7000
  echo needle >src/last
  sfpack s.sf -C src .
  for limit in $(seq 80000 20000 200000); do
    (
      ulimit -v "$limit"
      prints last sfgrep s.sf -l 'need*le' --jobs 2
    )
  done
}
