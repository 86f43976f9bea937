#!/usr/bin/env bats
load common
load archives

# Writes whole.FORMAT with the files a=first and b=second.
make_sample() {
  files a=first b=second
  case $1 in
    rar4 | rar5 | cab | lha | warc) build "$1" a=first b=second >"whole.$1" ;;
    7zip) bsdtar -cf whole.7zip --format 7zip --options compression=store a b ;;
    xar) bsdtar -cf whole.xar --format xar --options compression=none a b ;;
    crc | newc | odc | bin) printf '%s\n' a b | cpio -o --quiet -C 1 -H "$1" >"whole.$1" ;;
    *) bsdtar -cf "whole.$1" --format "$1" a b ;;
  esac
}

@test "every format is read from a file, from a pipe and compressed, and refused when cut" {
  for format in 7zip rar4 rar5 cab lha iso9660 xar ar warc crc newc odc bin; do
    make_sample "$format"
    gives "whole.$format" firstsecond a b
    gzip <"whole.$format" | pack_anew
    prints "a b" stored_names
    content=$(offset_of "whole.$format" second)
    for length in $((content - 3)) $((content + 3)); do
      head -c "$length" "whole.$format" | refused "standard input"
    done
  done
}

@test "a missing end, or data after it, is noticed" {
  for format_and_end in rar4:7 rar5:8 lha:1 newc:124 odc:87 iso9660:2048 warc:4; do
    make_sample "${format_and_end%:*}"
    head -c "-${format_and_end#*:}" "whole.${format_and_end%:*}" | refused "standard input"
  done
  for format in 7zip rar4 rar5 cab lha ar; do
    make_sample "$format"
    cat "whole.$format" "whole.$format" | refused "standard input"
  done
  cat whole.iso9660 a | reported "what follows its ISO 9660 file system"
}

@test "7z, ISO and xar keep a tree's links and modes" {
  files src/dir/script=run src/empty=
  chmod 555 src/dir/script src/dir
  chmod 444 src/empty
  ln -s dir/script src/link
  printf %032768d 0 >src/sparse
  truncate -s 98304 src/sparse
  for format in 7zip xar iso9660 "iso9660 --options zisofs"; do
    read -ra options <<<"$format"
    bsdtar -cf tree --format "${options[@]}" -C src .
    pack_anew <tree
    out=$(mktemp -d out.XXXXXX)
    sfcat s.sf --extract "$out"
    diff -r --no-dereference src "$out"
    prints "555 444" stat -c %a "$out/dir/script" "$out/empty"
  done
}

@test "every checksum is verified, also of members that are not packed" {
  for format in 7zip rar4 rar5 cab lha xar crc; do
    make_sample "$format"
    flipped "whole.$format" second | refused "standard input"
    flipped "whole.$format" second | refused "standard input" --exclude b
  done
  build rar4 link=target,mode=0o120777 >link.rar4
  ln -s target link
  bsdtar -cf link.7zip --format 7zip --options compression=store link
  for archive in link.rar4 link.7zip; do
    pack_anew <"$archive"
    flipped "$archive" target | refused "standard input"
  done
  build rar5 empty=,crc=7 | refused "standard input"
}

@test "a malformed cpio header is damage, even the last" {
  for format in newc odc; do
    make_sample "$format"
    flipped "whole.$format" '(?<=first)\0*\K0707' | refused "standard input"
  done
  make_sample bin
  flipped whole.bin '(?<=first)\0*\K\xc7' | refused "a cpio header is malformed"
}

@test "files that share a cut inode number in a cpio are not links" {
  files a=first b=longer
  ln a a2
  ln b b2
  printf '%s\n' a b | cpio -o --quiet -H odc >whole.odc
  dd if=whole.odc of=whole.odc bs=1 skip=12 seek=$((76 + 2 + 5 + 12)) count=6 conv=notrunc status=none
  gives whole.odc firstlonger a b
}

@test "volumes and encryption are refused by name" {
  for format in rar4 rar5; do build "$format" a=1,archive_flags=1 | refused "one volume of several"; done
  build cab a=1,archive_flags=2 | refused "one volume of several"
  make_sample 7zip
  head -c 40 whole.7zip | refused "one volume of several"
  build rar4 a=1,flags=4 | refused "is encrypted"
  build rar4 a=1,archive_flags=0x80 | refused "is encrypted"
  build rar5 'a=1,extra=\1\0\0' | refused "is encrypted"
}

@test "self-extractors are read" {
  for format in 7zip rar4 rar5 cab; do
    make_sample "$format"
    cat <(printf 'MZ Rar!\32\7\0 code 7z\274\257\47\34 %099d' 0) "whole.$format" >extractor.exe
    gives extractor.exe firstsecond a b
  done
}

@test "what is left out of an archive is reported, but not its index" {
  build rar5 a=1 'b=,extra=\5\5\0\1a' | reported "b: is a reference to an identical member"
  build rar5 a=1 STM=stream,service | reported "a: is packed without its NTFS streams"
  build warc info=,WARC-Type=warcinfo a=1 a=get,WARC-Type=request dir/=page | reported "2 records without a file name"
  build warc a=1,WARC-Block-Digest=sha1:X | reported "digests are not verified"
  files one/f=1 two/f=2 a-name-longer-than-sixteen=3
  bsdtar -cf twice.a --format ar one/f two/f
  reported "f: replaces an earlier member" <twice.a
  ar rc library.a a-name-longer-than-sixteen
  pack_anew <library.a
  prints a-name-longer-than-sixteen stored_names
  make_sample iso9660
  printf '\0NSR02' | dd of=whole.iso9660 bs=2048 seek=31 conv=notrunc status=none
  reported "UDF file system is left out" <whole.iso9660
}

@test "a WARC record may be larger than a block" {
  noise 1000000 >big
  files small=after
  bsdtar -cf - --format warc big small | pack_anew
  sfcat s.sf big small | cmp - <(cat big small)
}

@test "legacy names keep their bytes, or are converted" {
  for format in rar4 cab; do
    build "$format" 'caf\x82\\f=x' | pack_anew
    prints $'caf\x82 caf\x82/f' stored_names
    build "$format" 'caf\x82\\f=x' | pack_anew --charset CP437
    prints "café café/f" stored_names
  done
}

@test "every compression is undone without running a program, and verified" {
  noise 200000 >f
  tar -cf whole.tar f
  for filter in gzip bzip2 xz lzma lzip lz4 zstd compress uuencode b64encode; do
    bsdtar -cf "$filter" --format raw "--$filter" whole.tar
    rm -rf s.sf*
    env PATH=/nowhere "$(command -v sfpack)" s.sf --archive "$filter"
    sfcat s.sf f | cmp - f
    head -c 100000 "$filter" | refused "standard input"
  done
  for filter in gzip bzip2 xz lzip lz4; do
    cat "$filter" "$filter" | pack_anew
    cat "$filter" f | refused "standard input"
    flip_byte "$filter" 100000
    refused "standard input" <"$filter"
  done
  cat <(build rpm-header) <(cpio -o --quiet -H newc <<<f | zstd) | xz | pack_anew
  sfcat s.sf f | cmp - f
}

@test "zstd may have a long window, skippable frames and padding" {
  build tar a=first >whole.tar
  zstd --long=31 < <(cat whole.tar) >long.zst
  # As pzstd writes it: a skippable frame with the size of the next.
  cat <(printf '\x50\x2a\x4d\x18\4\0\0\0size') <(zstd <whole.tar) >parallel.zst
  cat long.zst parallel.zst <(head -c 1000 /dev/zero) >padded.zst
  for archive in long.zst parallel.zst padded.zst; do gives "$archive" first a; done
  head -c -1 long.zst | refused "cut short"
  cat long.zst whole.tar | refused "zstd stream"
}

@test "text is no archive, not even an mtree" {
  files secret=local
  printf '#mtree\nsecret type=file contents=secret\n' | refused "Unrecognized archive format"
  seq 10 | gzip | refused "Unrecognized archive format"
  gzip </dev/null | refused "is empty"
  printf '\x89LZO\0\r\n\x1a\n%099d' 0 >packed.lzo
  files bin/lzop=$'#!/bin/sh\n: >ran'
  chmod +x bin/lzop
  PATH=$PWD/bin:$PATH refused "standard input" <packed.lzo
  [[ ! -e ran ]]
}
