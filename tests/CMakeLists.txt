# Tests are found by their names; docs/development.md describes each kind.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# A sanitizer's exit status must not pass for quern's own 1.
list(JOIN absent_libraries " " absent)
set(test_environment
  QUERN=${PROJECT_BINARY_DIR}/quern
  QUERN_SOURCE_DIR=${PROJECT_SOURCE_DIR}
  QUERN_BUILD_DIR=${PROJECT_BINARY_DIR}
  QUERN_SANITIZE=${QUERN_SANITIZE}
  QUERN_ABSENT=${absent}
  PYTHONDONTWRITEBYTECODE=1
  ASAN_OPTIONS=exitcode=66
  UBSAN_OPTIONS=exitcode=66:print_stacktrace=1
  TSAN_OPTIONS=halt_on_error=1)

# Leaves out the files that are named after an absent library, such as sqlite_test.sh or hadoop.md.
function(find_tests variable pattern)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  foreach(name ${absent_libraries})
    string(TOLOWER ${name} name)
    list(FILTER files EXCLUDE REGEX "/${name}[_.][^/]*$")
  endforeach()
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

function(add_quern_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "${test_environment}")
endfunction()

# It holds the engine too, since libquern hides the functions that unit tests call.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources}
  $<TARGET_OBJECTS:quern_engine> $<TARGET_OBJECTS:quern_jobs>)
target_include_directories(test_support PUBLIC support)
target_link_libraries(test_support PUBLIC quern_common PkgConfig::CMOCKA)

find_tests(unit_sources unit/*_test.c)
foreach(source ${unit_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} test_support)
  add_quern_test(${name} ${name})
endforeach()

# The linker sends the library's calls to the wrappers that support/faults.c defines.
file(STRINGS support/faults.c wrappers REGEX "^WRAP")
list(TRANSFORM wrappers REPLACE "^WRAP[A-Z_]*\\(([a-z0-9_]+).*" "LINKER:--wrap=\\1")
target_link_options(fault_sweep_test PRIVATE ${wrappers})

# The model of a cluster's sort, which `make bench-shuffle` runs.
add_executable(scale ${PROJECT_SOURCE_DIR}/bench/scale.c)
target_link_libraries(scale test_support)

# The examples that are programs; python/examples_test.py runs them.
add_executable(components ${PROJECT_SOURCE_DIR}/examples/components.c)
target_link_libraries(components quern_static)
target_compile_options(components PRIVATE ${warnings})
add_executable(embed ${PROJECT_SOURCE_DIR}/examples/embed.c)
target_link_libraries(embed quern_static)
target_compile_options(embed PRIVATE ${warnings})
# The same as it was released, for cli/released_test.sh.
add_executable(released_embed released/examples/embed.c)
target_link_libraries(released_embed quern_static)

find_tests(cli_tests cli/*_test.sh)
foreach(script ${cli_tests})
  get_filename_component(name ${script} NAME_WE)
  add_quern_test(cli/${name} bash ${script})
endforeach()

# unittest's own runner, so that a file without a call of unittest.main() still runs its cases.
find_tests(python_tests python/*_test.py)
foreach(script ${python_tests})
  get_filename_component(name ${script} NAME_WE)
  set(interpreter python3)
  if(name MATCHES ^python_) # it imports the package
    set(interpreter ${python_launcher})
  elseif(name MATCHES ^parquet) # it needs the other programs that read and write Parquet
    set(interpreter ${PROJECT_SOURCE_DIR}/scripts/with-parquet-tools python)
  endif()
  add_quern_test(python/${name} ${interpreter} -m unittest discover --verbose
    --start-directory ${CMAKE_CURRENT_SOURCE_DIR}/python --pattern ${name}.py)
endforeach()

# A sanitizer would learn nothing more from the browser, which is slow to start.
if(NOT QUERN_SANITIZE)
  add_quern_test(browser/report_test python3 -m unittest discover --verbose
    --start-directory ${CMAKE_CURRENT_SOURCE_DIR}/browser --pattern *_test.py)
endif()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
add_quern_test(docs/links ${CMAKE_CURRENT_SOURCE_DIR}/docs/check-links ${pages})
find_tests(pages "${pages}")
foreach(page ${pages})
  get_filename_component(name ${page} NAME_WE)
  file(STRINGS ${page} blocks REGEX "```console$")
  if(blocks)
    add_quern_test(docs/${name} ${CMAKE_CURRENT_SOURCE_DIR}/docs/run-examples ${page})
  endif()
endforeach()

# Without libFuzzer the targets are still compiled, so that they keep up with the library.
find_tests(fuzz_sources fuzz/*_fuzz.c)
foreach(source ${fuzz_sources})
  get_filename_component(name ${source} NAME_WE)
  if(QUERN_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} test_support)
endforeach()
