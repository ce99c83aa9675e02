# libquern, as quern::quern (shared) and quern::static. Each shows its users quern.h, and no symbol
# but quern_*.
add_library(quern_shared SHARED $<TARGET_OBJECTS:quern_engine>)
add_library(quern::quern ALIAS quern_shared)
target_link_options(quern_shared PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(quern_shared PROPERTIES EXPORT_NAME quern SOVERSION ${abi_version})

# Hidden visibility means nothing between the members of an archive, so this one has a single member.
add_custom_command(OUTPUT libquern.o
  COMMAND ${CMAKE_LINKER} -r -o libquern.o $<TARGET_OBJECTS:quern_engine>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden libquern.o
  DEPENDS quern_engine $<TARGET_OBJECTS:quern_engine>
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(quern_static STATIC ${PROJECT_BINARY_DIR}/libquern.o)
add_library(quern::static ALIAS quern_static)
target_link_libraries(quern_static INTERFACE "$<INSTALL_INTERFACE:${link_flags}>")
set_target_properties(quern_static PROPERTIES EXPORT_NAME static LINKER_LANGUAGE C)

foreach(library quern_shared quern_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:quern_common>)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME quern)
endforeach()
