cmake_minimum_required(VERSION 3.25)
# With precompiled headers, Clang takes half of GCC's time.
if(NOT DEFINED ENV{CXX})
  find_program(CMAKE_CXX_COMPILER NAMES clang++-19 c++)
endif()
project(fleetprof VERSION 0.1.0 LANGUAGES C CXX)
set(FLEETPROF_RELEASE_DATE "2026/12/25")

option(FLEETPROF_TESTS "Build the tests" ON)
option(FLEETPROF_FUZZ "Build for libFuzzer, with ASan and UBSan; needs Clang" OFF)
option(FLEETPROF_UNITY "Compile each folder as one unit" ON)
set(FLEETPROF_RDKAFKA_PREFIX "" CACHE PATH "Link the librdkafka.a under this prefix, for one newer than the system's")
set(FLEETPROF_DUCKDB ${PROJECT_SOURCE_DIR}/build/duckdb CACHE PATH "DuckDB's header and archives, as deploy/fetch-duckdb leaves them")
set(FLEETPROF_PORTABLE "" CACHE PATH "Build only the agent, from the archives there; deploy/portable/build sets it")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include(GNUInstallDirs)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# For line numbers in profiles and crash reports, choose RelWithDebInfo.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  # The first lets it work with precompiled headers, and the second spares it a run of the preprocessor.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1 ${CCACHE})
endif()

find_package(Threads REQUIRED)
if(FLEETPROF_PORTABLE)
  include(deploy/portable/libraries.cmake)
else()
  include(deploy/libraries.cmake)
endif()

include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)
# Designated initialisers leave out the fields that keep their defaults.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -pthread)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # Clang 19 objects to the inside of libstdc++ 12's stable_sort, and would mangle fmt 9's vformat_to differently from
  # the GCC that built Debian's library.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror;-Wno-deprecated-declarations;-fclang-abi-compat=17>"
                      "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-Xclang -fno-pch-timestamp>")
else()
  # GCC takes the files of a unit for headers, and would object to their unnamed namespaces.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()

if(FLEETPROF_FUZZ)
  add_compile_options(-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
                      -D_GLIBCXX_ASSERTIONS -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/ignored.txt)
  add_link_options(-fsanitize=address,undefined)
endif()

include(deploy/targets.cmake)

if(FLEETPROF_PORTABLE)
  foreach(folder base proto ingest app deploy/portable)
    add_subdirectory(${folder})
  endforeach()
  return()
endif()

foreach(folder base proto ingest store parse query app deploy)
  add_subdirectory(${folder})
endforeach()
if(FLEETPROF_TESTS)
  add_subdirectory(tests)
endif()
if(FLEETPROF_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
