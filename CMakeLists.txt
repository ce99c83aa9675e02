cmake_minimum_required(VERSION 3.21)

file(READ include/quern.h header)
string(REGEX MATCH "define QUERN_ABI_VERSION ([0-9]+)" _ "${header}")
set(abi_version ${CMAKE_MATCH_1})
string(REGEX MATCH "define QUERN_VERSION \"([0-9.]+)" _ "${header}")
project(quern VERSION ${CMAKE_MATCH_1} DESCRIPTION "MapReduce without the platform" LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
string(REPLACE "-DNDEBUG" "" CMAKE_C_FLAGS_RELWITHDEBINFO "${CMAKE_C_FLAGS_RELWITHDEBINFO}")
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

option(QUERN_WERROR "Treat warnings as errors" OFF)
option(QUERN_INSTALL "Add the rules to install and package quern" ${PROJECT_IS_TOP_LEVEL})
option(QUERN_TESTS "Build the tests" OFF)
option(QUERN_FUZZ "Build the fuzzers among the tests; needs clang and QUERN_SANITIZE" OFF)
set(QUERN_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")

if(QUERN_SANITIZE)
  add_compile_options(-fsanitize=${QUERN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${QUERN_SANITIZE})
endif()
if(QUERN_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# What every part of quern is compiled with, and links to.
add_library(quern_common INTERFACE)
target_include_directories(quern_common INTERFACE include src)
target_compile_definitions(quern_common INTERFACE _GNU_SOURCE _FILE_OFFSET_BITS=64)
include(cmake/libraries.cmake)

# Left to itself, the compiler pairs up the words of small structs in vector registers, which halves the
# speed of the merge. Where vectors pay, the code uses them by hand.
target_compile_options(quern_common INTERFACE -fno-tree-slp-vectorize)

set(warnings -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wvla
  $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes -Wmissing-prototypes>
  $<$<BOOL:${QUERN_WERROR}>:-Werror>)

file(GLOB engine_sources CONFIGURE_DEPENDS src/*/*.c src/store/*/*.c src/records/*/*.c src/task/*/*.c
  src/worker/*/*.c)
list(FILTER engine_sources EXCLUDE REGEX "src/store/s3/[^/]*$") # see s3_sources
list(FILTER engine_sources EXCLUDE REGEX "src/(cli|hadoop|jobs|python|streaming)/[^/]*$")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(src/base/hash_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
add_library(quern_engine OBJECT ${engine_sources} ${s3_sources})
target_link_libraries(quern_engine PUBLIC quern_common)
target_compile_options(quern_engine PRIVATE ${warnings} -fno-semantic-interposition)

include(cmake/libquern.cmake)

# The program's jobs, which the tests link too.
file(GLOB job_sources CONFIGURE_DEPENDS src/jobs/*.c src/jobs/*/*.c src/streaming/*.c)
add_library(quern_jobs OBJECT ${job_sources})
target_link_libraries(quern_jobs PUBLIC quern_common)
target_compile_options(quern_jobs PRIVATE ${warnings} -fno-semantic-interposition)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_library(quern_cli OBJECT ${cli_sources})
target_link_libraries(quern_cli PUBLIC quern_common)
target_compile_options(quern_cli PRIVATE ${warnings})

# The program exports quern_* to the jobs that it loads.
add_executable(quern src/main.c)
target_link_libraries(quern PRIVATE quern_cli quern_jobs quern_engine)
target_compile_options(quern PRIVATE ${warnings})
target_link_options(quern PRIVATE LINKER:--as-needed)
set_target_properties(quern PROPERTIES ENABLE_EXPORTS ON)
# For src/base/embed.h.
set_source_files_properties(src/cli/user_job/job_compiler.c src/cli/views/report_page.c
  src/worker/spark/submit.c PROPERTIES COMPILE_DEFINITIONS QN_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
file(GLOB page_files CONFIGURE_DEPENDS src/cli/views/report/*)
set_source_files_properties(src/cli/views/report_page.c PROPERTIES OBJECT_DEPENDS "${page_files}")
file(GLOB driver_files CONFIGURE_DEPENDS src/worker/spark/*.py)
set_source_files_properties(src/worker/spark/submit.c PROPERTIES OBJECT_DEPENDS "${driver_files}")

option(QUERN_WITH_HADOOP "Build `quern streaming` and the stand-ins for Hadoop's commands" ON)
if(QUERN_WITH_HADOOP)
  include(cmake/hadoop.cmake)
else()
  message(NOTICE "quern: building without HADOOP")
  list(APPEND absent_libraries HADOOP)
endif()

include(cmake/python.cmake)

if(QUERN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(QUERN_INSTALL)
  include(cmake/install.cmake)
elseif(NOT PROJECT_IS_TOP_LEVEL AND NOT QUERN_TESTS)
  # Another project builds only what it links.
  set_target_properties(quern quern_cli quern_jobs quern_engine quern_shared quern_static
    PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
if(QUERN_INSTALL AND PROJECT_IS_TOP_LEVEL)
  include(cmake/package.cmake)
endif()
