# rattler-build build --recipe conda/recipe.yaml --channel conda-forge
package:
  name: sftools
  version: 2.0.0

source:
  path: ..

build:
  script:
    - cmake -B conda-build ${CMAKE_ARGS} -DPython_EXECUTABLE="$PYTHON" -DSFTOOLS_PYTHON_DIRECTORY="$SP_DIR"
    - cmake --build conda-build -j "$CPU_COUNT"
    - cmake --install conda-build --strip

requirements:
  build:
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake >=4.4
    - make
    - pandoc
  host:
    - libarchive
    - libcurl
    - libfuse3
    - libiconv
    - openssl
    - pcre2
    - pugixml
    - pybind11
    - python
    - rapidjson
    - libsqlite
    - xxhash
    - zlib
    - zstd
  run:
    - python

tests:
  - script:
      - grep -qr "Yann Collet" "$PREFIX/share/doc/sftools/licences/xxhash"
      - mkdir files && echo content >files/name
      - sfpack test.sf files
      - sfcheck test.sf --against files
      - python -c "import sftools; assert sftools.open('test.sf')['files/name'] == b'content\n'"

about:
  summary: Pack millions of small files into a store that can be read at random and changed
  license: MIT
  license_file: LICENSE
