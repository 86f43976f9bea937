#!/usr/bin/env bats
load common
load archives

@test "a zip is read after a launcher, whether or not its offsets count that" {
  files a=first b=second
  # A self-extractor's code holds the signatures too.
  printf '#!/bin/sh\nPK\3\4\0\0PK\5\6\0\0%080d\n' 0 >launcher
  zip -q plain.zip a b
  zip -q -fz wide.zip a b
  for archive in plain.zip wide.zip; do
    cat launcher "$archive" >launched.zip
    gives launched.zip firstsecond a b
    cat launcher "$archive" "$archive" | refused "joined together"
    cat launcher <(head -c 90 "$archive") "$archive" | refused "joined together"
    head -c -1 launched.zip | refused "cut short"
  done
  cat launcher plain.zip >adjusted.zip
  zip -qA adjusted.zip
  gives adjusted.zip firstsecond a b
  build signed-program <plain.zip >signed.exe
  gives signed.exe firstsecond a b
}

@test "a damaged tar is not taken for the launcher of a zip in it" {
  build zip a=1 >inner.zip
  tar -cf outer.tar inner.zip
  flipped outer.tar inner | refused "standard input"
}

@test "empty, padded, streamed and long-commented zips are read" {
  build zip | pack_anew
  files a=content
  bsdtar -cf - --format zip a >padded.zip
  gives padded.zip content a
  zip -q - a | cat >streamed.zip
  gives streamed.zip content a
  build zip a=content | head -c -2 >commented.zip
  printf '\0\x80%032768d' 0 >>commented.zip
  gives commented.zip content a
  cat streamed.zip a | refused "more data after"
  cat streamed.zip <(echo) | pack_anew
}

@test "a zip whose directory and members disagree is refused" {
  build zip good=1 safe=2,local=evil | refused "named both safe and evil"
  build zip a=1,unicode=é >unicode.zip
  flipped unicode.zip '\xa9' | refused "named both"
  build zip a=1 b=2,unlisted c=3 | refused "lacks a member"
  build zip a=1,unlisted b=2 | refused "lacks members"
  build zip a=1 a=1,offset=0 | refused "no header of its own"
  build zip a=1 b=2 >whole.zip
  flipped whole.zip 'PK\x05\x06' 10 | refused "wrong number of members"
}

@test "every CRC of a zip is verified, also of members that are not packed" {
  for member in f=stored f= f/=,mode=0o40755 f=target,mode=0o120777 'f\xe9=x,flags=0x800'; do
    build zip "$member" | pack_anew
    build zip "$member,crc=7" | refused CRC
    build zip "$member,crc=7" | refused CRC --exclude 'f*'
  done
  build zip f=stored | pack_anew
  build zip f=stored,crc=7 | fails 3 CRC sfpack s.sf --archive - --existing skip
  build zip f=stored,crc=7 | fails 3 CRC sfpack new.sf --archive - --dry-run
  files a=content
  zip -q - a | cat >streamed.zip
  flipped streamed.zip 'PK\x07\x08' 4 | refused "two different CRCs"
}

@test "split and encrypted zips are refused by name" {
  noise 100000 >big
  zip -q -s 64k split.zip big
  refused "one volume of several" <split.z01
  refused "one volume of several" <split.zip
  zip -q -P secret locked.zip big
  refused "big is encrypted" <locked.zip
}

@test "backslashes separate only in zips from Windows, and never within a character" {
  build zip 'dir\\plain=,system=0' 'dir\\caf\x82\\=,system=0' 'dir\\caf\x82\\f=,system=11' | pack_anew
  prints $'dir dir/caf\x82 dir/caf\x82/f dir/plain' stored_names
  build zip '\x95\x5c\\\x83\x5c.txt=,system=0' '\x95\x5c\\\x94\x5c=x,system=0' >japanese.zip
  pack_anew <japanese.zip
  prints $'\x95\x5c \x95\x5c/\x83\x5c.txt \x95\x5c/\x94\x5c' stored_names
  for charset in CP932 SHIFT_JIS; do
    pack_anew --charset "$charset" <japanese.zip
    prints "表 表/ソ.txt 表/能" stored_names
  done
  build zip 'Men\x81\\f=,system=0' | fails 0 "--charset settles" pack_anew
  prints $'Men\x81 Men\x81/f' stored_names
  build zip 'Malm\x94\\f=,system=0' | pack_anew --charset CP437
  prints "Malmö Malmö/f" stored_names
  build zip 'a\\b=1' 'c\xe9\\d=2' 'e\\=' | pack_anew
  prints $'a\\b c\xe9\\d e\\' stored_names
  prints "" sfls s.sf --type d
}

@test "a zip's Unicode names win over --charset, and content is not dropped silently" {
  build zip '\x82=,unicode=日' '本=,flags=0x800' '\x8e=' | pack_anew --charset CP437
  prints "Ä 日 本" stored_names
  build zip dir/=content | reported "has content, but is not marked as a regular file"
}
