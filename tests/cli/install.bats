#!/usr/bin/env bats
load common

BUILD=${SFTOOLS_BUILD:-$ROOT/build}

# Does the main job with nothing but what is beneath the prefix.
works_from() {
  rich_tree src
  for tool in pack ls cat grep rm mv dedup compact check copy stream mount; do
    [[ -x $1/bin/sf$tool && -s $1/share/man/man1/sf$tool.1 && -s $1/share/bash-completion/completions/sf$tool ]]
    [[ -s $1/share/fish/vendor_completions.d/sf$tool.fish ]]
  done
  env -i "$1/bin/sfpack" s.sf -C src .
  env -i "$1/bin/sfcat" s.sf --extract out
  same_tree src out
}

@test "install and uninstall honour PREFIX and DESTDIR" {
  make -s -C "$ROOT" -f Makefile.dist install -o build BUILD="$BUILD" PREFIX=/opt/sf DESTDIR="$WORK/stage" >/dev/null
  works_from stage/opt/sf
  grep -q -- '-\\\?-tar' stage/opt/sf/share/man/man1/sfcat.1
  make -s -C "$ROOT" -f Makefile.dist uninstall BUILD=absent PREFIX=/opt/sf DESTDIR="$WORK/stage"
  prints "" find stage -type f
}

@test "a tilde that the shell has left in PREFIX means the home directory" {
  HOME=$WORK/home make -s -C "$ROOT" -f Makefile.dist install -o build BUILD="$BUILD" PREFIX=\~/.local >/dev/null
  home/.local/bin/sfls --version
  HOME=$WORK/home make -s -C "$ROOT" -f Makefile.dist uninstall PREFIX=\~/.local
  prints "" find home -type f
}

@test "the Debian package holds the tools and names their libraries" {
  command -v dpkg-deb >/dev/null || skip "this is not Debian"
  [[ -z ${CONDA_PREFIX:-} ]] || skip "the libraries are conda's"
  cpack --config "$BUILD/CPackConfig.cmake" -B package >/dev/null
  dpkg-deb -x package/sftools_*.deb root
  works_from root/usr
  [[ -s root/usr/share/zsh/vendor-completions/_sftools ]]
  grep -q "Yann Collet" root/usr/share/doc/sftools/licences/xxhash/*
  for library in libarchive libfuse3 libcurl4 libc6; do dpkg-deb -f package/sftools_*.deb Depends | grep -q "$library"; done
}

@test "without root, the build says what is missing and how to get it" {
  command -v dpkg-query >/dev/null || skip "this is not Debian"
  cp "$ROOT"/{Makefile.dist,CMakeLists.txt} .
  mkdir bin
  ln -s /bin/false bin/sudo
  PATH=$WORK/bin:$PATH CONDA_PREFIX='' fails 2 "apt-get install no-such-package" unprivileged make -f Makefile.dist BUILD_PACKAGES=no-such-package
  grep -q environment.yml .stderr
}

@test "an old compiler or CMake is named, with the way to a new one" {
  cp "$ROOT"/{Makefile.dist,CMakeLists.txt} .
  files "old/c++=echo 12" "old/cmake=echo cmake version 3.25.1"
  chmod +x old/*
  fails 2 "old/c++ is 12" make -f Makefile.dist CXX=old/c++
  PATH=$WORK/old:$PATH fails 2 "cmake is 3.25.1" make -f Makefile.dist
  grep -q environment.yml .stderr
}
