# The manual, the completions and the Debian package. sf_folder installs the tools.

# conda-forge has only the second.
find_program(MAN_CONVERTER NAMES lowdown pandoc)
if(MAN_CONVERTER)
  set(to_man -Tman --out-no-smarty -M "source=sftools ${PROJECT_VERSION}")
  if(MAN_CONVERTER MATCHES "pandoc$")
    set(to_man -f markdown-smart-tex_math_dollars-citations -t man -M "footer=sftools ${PROJECT_VERSION}")
  endif()
  file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/man/*.md")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/man")
  foreach(source IN LISTS pages)
    string(REGEX MATCH "([^/]+)\\.([0-9])\\.md$" _ "${source}")
    set(page "${PROJECT_BINARY_DIR}/man/${CMAKE_MATCH_1}.${CMAKE_MATCH_2}")
    add_custom_command(OUTPUT "${page}" DEPENDS "${source}" VERBATIM
                       COMMAND "${MAN_CONVERTER}" -s ${to_man} -M "title=${CMAKE_MATCH_1}" -M "section=${CMAKE_MATCH_2}"
                               -o "${page}" "${source}")
    install(FILES "${page}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man${CMAKE_MATCH_2}")
    list(APPEND built_pages "${page}")
  endforeach()
  add_custom_target(manual ALL DEPENDS ${built_pages})
else()
  message(WARNING "There is neither lowdown nor pandoc, so the man pages are neither built nor installed")
endif()

get_property(tools GLOBAL PROPERTY SFTOOLS_TOOLS)
foreach(tool IN LISTS tools)
  install(FILES completions/sftools.bash DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions" RENAME ${tool})
  install(FILES completions/sftools.fish DESTINATION "${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d" RENAME ${tool}.fish)
endforeach()
# Debian's zsh looks elsewhere beneath /usr than it does beneath /usr/local.
install(CODE "
  set(folder site-functions)
  if(CMAKE_INSTALL_PREFIX MATCHES \"/usr$\" AND EXISTS /etc/debian_version)
    set(folder vendor-completions)
  endif()
  file(INSTALL \"${PROJECT_SOURCE_DIR}/completions/sftools.zsh\" RENAME _sftools
       DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DATADIR}/zsh/\${folder}\")")
install(FILES README.md CHANGELOG.md DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DOCDIR}" RENAME copyright)
sf_install_licences("${CMAKE_INSTALL_DOCDIR}/licences")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The sftools authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Tools that pack, list, read, deduplicate, compact and mount stores of small files.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These two are needed at run time without being linked. libcurl brings libcrypto.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4 (>= 7.88), fuse3")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "sqlite3, jq")
include(CPack)
