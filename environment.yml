# All that builds and tests sftools without root:
#   micromamba create -f environment.yml && micromamba activate sftools
name: sftools
channels:
  - conda-forge
  - nodefaults
dependencies:
  # To build
  - binutils
  - gxx =16
  - sysroot_linux-64 =2.28
  - cmake >=4.4
  - make
  - libarchive
  - libcurl
  - libfuse3
  - openssl
  - pandoc
  - pcre2
  - pugixml
  - pybind11
  - python
  - rapidjson
  - sqlite >=3.40
  - xxhash
  - zlib
  - zstd
  # To test
  - attr
  - bats-core
  - bzip2
  - cpio
  - curl
  - file
  - fish
  - git
  - gtest
  - jq
  - libfaketime
  - lz4-c
  - nginx
  - perl
  - rclone
  - rsync
  - strace
  - xz
  - zip
  - zsh
