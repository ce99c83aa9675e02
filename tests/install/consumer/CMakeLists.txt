# A user's project, which finds quern installed or fetches it from QUERN_URL.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C)

if(QUERN_URL)
  include(FetchContent)
  FetchContent_Declare(quern GIT_REPOSITORY ${QUERN_URL} GIT_TAG main)
  FetchContent_MakeAvailable(quern)
else()
  find_package(quern 0.1 REQUIRED)
endif()

add_executable(embed_shared ${EMBED_SOURCE})
target_link_libraries(embed_shared quern::quern)
add_executable(embed_static ${EMBED_SOURCE})
target_link_libraries(embed_static quern::static)
