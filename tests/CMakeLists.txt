# Each unit/NAME_test.c is a cmocka program.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC support)
target_link_libraries(test_support PUBLIC quern_static PkgConfig::CMOCKA)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*_test.c)
foreach(source ${unit_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
