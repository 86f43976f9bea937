#!/usr/bin/env bats
# The retention window, with clocks that are right and wrong.
load common

@test "a removal under a wrong clock has the whole window, and then expires" {
  files a=1 b=2
  for wrong in -3000 +3000; do
    rm -rf s.sf*
    at -30 sfpack s.sf a b
    at "$wrong" sfrm s.sf a
    sfcompact s.sf -q
    at +6 sfcompact s.sf -q
    prints 1 sfcat s.sf --at 1 a
    at +8 sfcompact s.sf -q
    fails 3 "has expired" sfcat s.sf --at 1 a
  done
}

@test "one commit under a wrong clock does not hold up the others" {
  files a=1 b=2 c=3
  for wrong in -3000 +3000; do
    rm -rf s.sf*
    at -30 sfpack s.sf a c
    at "$wrong" sfpack s.sf b
    at -20 sfrm s.sf a
    at -1 sfrm s.sf c
    sfcompact s.sf -q
    fails 3 "has expired" sfcat s.sf --at 2 a
    prints 3 sfcat s.sf --at 3 c
  done
}

@test "--expire-now leaves the window as it is" {
  files a=1 b=2
  sfpack s.sf a b
  sfrm s.sf a
  sfcompact s.sf -q --expire-now
  fails 3 "has expired" sfcat s.sf --at 1 a
  before=$(stat_of s.sf txn)
  sfrm s.sf b
  sfcompact s.sf -q
  prints 2 sfcat s.sf --at "$before" b
  sfcompact s.sf --keep 0 | grep -q "has no retention window"
}

@test "--arrived-before goes by the commit, and not by the mtime or a wrong clock" {
  files old=1 late=2 wrong=3
  touch -d 2001-01-01 late
  at -100 sfpack s.sf old
  at -3000 sfpack s.sf wrong
  sfpack s.sf late
  prints old sfls s.sf --arrived-before 90d
  prints "late old wrong" sfls s.sf --arrived-before 0s
  fails 2 "cannot be combined" sfls s.sf --history --arrived-before 90d
}

@test "empty directories are listed, and removed only while they are empty" {
  files src/full/a=1 src/nothing=
  mkdir src/bare src/filled
  sfpack s.sf -C src .
  prints "bare filled nothing" sfls s.sf -R --empty
  files src/filled/late=1
  sfpack s.sf -C src .
  fails 1 "filled: is a directory" sfrm s.sf -d bare filled
  prints "filled full nothing" sfls s.sf
}
