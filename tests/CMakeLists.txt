find_package(GTest REQUIRED)
find_program(BATS bats REQUIRED)

# Optimising the tests would take longer than it saves.
sf_folder(tests/support UNOPTIMISED USES check edit extract pack GTest::gtest)
sf_folder(tests/unit PROGRAM UNOPTIMISED USES support cli dedup mirror sample stream table tar GTest::gtest_main)
sf_folder(tests/fault PROGRAM UNOPTIMISED USES support copy dedup mirror spool stream GTest::gtest_main)

function(sf_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77 ENVIRONMENT
                       "SFTOOLS_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};SFTOOLS_BUILD=${PROJECT_BINARY_DIR};SFTOOLS_SANITIZE=${SFTOOLS_SANITIZE}")
endfunction()

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
sf_test(unit $<TARGET_FILE:unit>)
sf_test(fault $<TARGET_FILE:fault> --gtest_filter=-Crash.*)
sf_test(fault-crash $<TARGET_FILE:fault> --gtest_filter=Crash.*)
file(GLOB suites CONFIGURE_DEPENDS "${here}/cli/*.bats")
foreach(suite IN LISTS suites)
  get_filename_component(name "${suite}" NAME_WE)
  if(NOT name STREQUAL "s3")
    sf_test(cli-${name} ${BATS} --print-output-on-failure "${suite}")
  endif()
endforeach()

# The same suites again, with the data in a bucket.
sf_test(s3-fault "${here}/cli/with-minio" $<TARGET_FILE:fault> --gtest_filter=Race.*:Backend.*:Copy.IsWholeWhichever*:Copy.Keeps*)
sf_test(s3-cli "${here}/cli/with-minio" ${BATS} --print-output-on-failure "${here}/cli/s3.bats")
sf_test(s3-cli-shared "${here}/cli/with-minio" ${BATS} --print-output-on-failure --filter-tags any-backend "${here}/cli")

# The tests tagged one-server are slow, and ask nothing new of another server or another libcurl.
set(varied ${BATS} --print-output-on-failure --filter-tags !one-server)
sf_test(seaweedfs-fault "${here}/cli/with-seaweedfs" $<TARGET_FILE:fault> --gtest_filter=Backend.*)
sf_test(seaweedfs-cli "${here}/cli/with-seaweedfs" ${varied} "${here}/cli/s3.bats")

# libcurl is loaded at run time, so users meet other versions than the system's. Debian 13 has 8.14.
if(NOT SFTOOLS_SANITIZE)
  foreach(version 8.14 newest)
    sf_test(libcurl-${version} "${here}/cli/with-libcurl" ${version} "${here}/cli/with-minio" ${varied}
            "${here}/cli/signing.bats" "${here}/cli/s3.bats" "${here}/cli/http.bats")
    set_tests_properties(libcurl-${version} PROPERTIES COST 800)
  endforeach()
endif()

if(TARGET binding)
  sf_test(python-installed "${here}/cli/with-minio" "${here}/python/run")
  sf_test(python-built "${CMAKE_COMMAND}" -E env "PYTHONPATH=${PROJECT_BINARY_DIR}/python" "${Python_EXECUTABLE}" -B -c
          "import sftools, sys\nsys.exit(sftools.__version__ != '${PROJECT_VERSION}')")
  set_tests_properties(python-installed PROPERTIES COST 1000)
endif()
# The longest start first.
set_tests_properties(fault-crash s3-cli-shared PROPERTIES COST 900)
set_tests_properties(cli-damage cli-versions s3-cli seaweedfs-cli PROPERTIES COST 800)
set_tests_properties(fault s3-fault cli-read cli-recipes cli-running cli-trees PROPERTIES COST 500)
