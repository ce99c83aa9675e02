# The libraries that quern uses. Each optional one has a switch, QUERN_WITH_<NAME>, that is on when the
# library is found, and defines QN_HAVE_<NAME>.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

pkg_check_modules(REQUIRED_LIBRARIES REQUIRED IMPORTED_TARGET libpcre2-8 libutf8proc jansson)
pkg_check_modules(XXHASH REQUIRED libxxhash)
target_include_directories(quern_common SYSTEM INTERFACE ${XXHASH_INCLUDE_DIRS})
target_link_libraries(quern_common INTERFACE
  PkgConfig::REQUIRED_LIBRARIES Threads::Threads m ${CMAKE_DL_LIBS})

# With no LIBRARY only the header is needed: the code loads the library when it is first used.
function(optional_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;LIBRARY" "PATH_SUFFIXES")
  find_path(${name}_INCLUDE ${arg_HEADER} PATH_SUFFIXES ${arg_PATH_SUFFIXES})
  if(arg_LIBRARY)
    find_library(${name}_LIBRARY ${arg_LIBRARY})
  endif()
  option(QUERN_WITH_${name} "Use ${name} if it is found" ON)
  if(QUERN_WITH_${name} AND ${name}_INCLUDE AND (${name}_LIBRARY OR NOT arg_LIBRARY))
    target_compile_definitions(quern_common INTERFACE QN_HAVE_${name})
    target_include_directories(quern_common SYSTEM INTERFACE ${${name}_INCLUDE})
    target_link_libraries(quern_common INTERFACE ${${name}_LIBRARY})
    set(HAVE_${name} ON PARENT_SCOPE)
  else()
    message(STATUS "quern: building without ${name}")
  endif()
endfunction()

optional_library(ISAL HEADER isa-l/igzip_lib.h LIBRARY isal)
optional_library(ZLIB HEADER zlib.h LIBRARY z)
optional_library(ZSTD HEADER zstd.h LIBRARY zstd)
optional_library(BZIP2 HEADER bzlib.h LIBRARY bz2)
optional_library(XZ HEADER lzma.h LIBRARY lzma)
optional_library(ICU HEADER unicode/ubrk.h)
