#!/usr/bin/env bats
load common
load archives

owners_and_times() { sfls s.sf --json | jq -r '"\(.uid):\(.gid)@\(.mtime)"'; }

@test "a global pax header holds until a member, a later one or the archive's end overrides it" {
  build tar before= g=,type=g,uid=70,gid=80,mtime=90 i= j=,uid=71 k=,uid=,mtime= g=,type=g,gid= l= >first.tar
  build tar m= | cat first.tar - | pack_anew
  prints "1:2@3 70:80@90 71:80@90 1:80@3 70:2@90 1:2@3" owners_and_times
  build tar g=,type=g,SCHILY.xattr.user.all=yes f= | pack_anew
  sfcat s.sf --tar | grep -aq user.all=yes
  build tar g=,type=g,comment=nothing | pack_anew
  build tar g=,type=g,size=1 f= | refused 'sets "size"'
}

@test "a pax time keeps its sign in the last second of 1969" {
  build tar a=,mtime=-0.25 b=,mtime=-0.000000001 c=,mtime=-0 d=,mtime=0.25 | pack_anew
  prints "-1 750000000 -1 999999999 0 0 0 250000000" jq '.mtime, .mtime_ns' <(sfls s.sf --json)
}

@test "a malformed pax record is damage, also beside a name that is not UTF-8" {
  for name in plain 'n\xe9'; do
    build tar "f=x,path=$name,comment=hello" >whole.tar
    pack_anew <whole.tar
    prints "$(printf %b "$name")" stored_names
    for edit in 's/17 comment/1x comment/' 's/17 comment/18 comment/' 's/comment=/comment:/'; do
      sed "$edit" whole.tar | refused "standard input"
    done
    for record in uid=12x mtime=soon mtime=1.5x size=1x 'GNU.sparse.map=0\x2cx'; do
      build tar "f=x,path=$name,$record" | refused "standard input"
    done
  done
  build tar 'g=,type=g,comment=hello' f=x | sed 's/17 comment/1x comment/' | refused "pax record is malformed"
  python3 "$TESTS/archives.py" long-record | refused "over the limit"
}

@test "no volume of a multi-volume tar passes for a whole archive" {
  noise 25000 >big
  for format in gnu pax; do
    tar -cM --format "$format" -L 20 -f 1.tar -f 2.tar big
    refused "standard input" <1.tar
    refused "continues a file from another volume" <2.tar
  done
  files a=1 b=2
  tar -cM -b 1 -L 1 -f 1.tar -f 2.tar -f 3.tar -f 4.tar a b
  refused "lacks tar's end marker" <1.tar
}

@test "labels and the listings of an incremental dump are not members" {
  for format in gnu pax; do
    rm -rf src state
    files src/dir/f=content
    tar -c --format "$format" -V label -g state src | pack_anew
    prints "src src/dir src/dir/f" stored_names
    prints content sfcat s.sf src/dir/f
    mv src/dir src/moved
    tar -c --format "$format" -g state src | reported "renames directories"
  done
}

@test "zeros in place of headers do not hide members" {
  noise_files src 12 100
  tar -cf whole.tar -C src --sort name .
  zeroed whole.tar 0 1 | refused "zeros in place of a header"
  zeroed whole.tar 3 4 | reported "members are lost there"
  cat <(tar -c -C src f00000) <(head -c 1024000 /dev/zero) <(build tar last=) | pack_anew
  prints "f00000 last" stored_names
}

@test "what a store cannot hold of a tar is reported" {
  build tar odd=data,type=N kept= | reported "odd: has the unknown tar type 'N'"
  prints kept stored_names
  build tar .=data | reported "has the name of the root"
  build tar link=,type=1 | reported "hard link without a target"
  build tar f=,uid=4294967296 | reported "out of range"
  build tar f=,SCHILY.acl.ace=owner@:rwx::allow | reported "NFSv4"
  build tar f=,SCHILY.acl.access=nonsense | reported "access list is malformed"
}

@test "--charset converts tar names that are not declared UTF-8, and reports the rest" {
  build tar '\x93\xfa=' 'a=,path=\x96\x7b' b=,path=é 'c=,hdrcharset=BINARY,path=\xc3\xa9' | pack_anew --charset CP932
  prints "é 日 本 ﾃｩ" stored_names
  build tar 'bad\x93=' | reported "is not a name in CP932" --charset CP932
  prints $'bad\x93' stored_names
}

@test "a tar is a tar, whatever its first name looks like" {
  for name in 'BZh91AY&SY' 'PK\3\4' 070701 '\x1f\x8b\x08'; do
    build tar "$name=x" | pack_anew
    prints "$(printf %b "$name")" stored_names
  done
}

@test "headers are read whole however the input is split" {
  build tar g=,type=g,uid=70 "a=,path=$(printf 'x%.0s' {1..200}),mtime=9" b= >whole.tar
  # Each zstd frame arrives as a block of its own.
  split -b 333 --filter zstd whole.tar | pack_anew
  prints "70:2@3 70:2@9" owners_and_times
}

@test "the name of an extended attribute loses the escapes of every tar" {
  files src/f=1
  setfattr -n 'user.a%b=c d' -v 1 src/f || skip "the file system has no extended attributes"
  setfattr -n user.a%25 -v 2 src/f
  sfpack own.sf -C src f
  for writer in "sfcat own.sf --tar" "tar --xattrs -c -C src f" "bsdtar -c -C src f"; do
    rm -rf out t.sf*
    $writer | sfpack t.sf --archive -
    sfcat t.sf --extract out
    diff <(cd src && getfattr -d f) <(cd out && getfattr -d f)
  done
}
