cmake_minimum_required(VERSION 3.25)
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
# Line tables cost little, and make profiles and crash reports readable.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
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
add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers)
# GCC takes the files of a unit for headers, and would object to their unnamed namespaces.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
# Clang 19 objects to the inside of libstdc++ 12's stable_sort.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
# Clang 19 mangles fmt 9's vformat_to differently from the GCC that built Debian's library.
add_compile_definitions($<$<CXX_COMPILER_ID:Clang>:FMT_HEADER_ONLY>)

if(FLEETPROF_FUZZ)
  add_compile_options(-O1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
                      -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/ignored.txt)
  add_link_options(-fsanitize=address,undefined)
endif()

# The sources of one folder are compiled as one unit. Reading the protobuf and Abseil headers is most of what a file
# costs the compiler and clang-tidy, so this makes both several times faster. Local names must differ within a folder.
function(fleetprof_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${FLEETPROF_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "in_${group}")
  endforeach()
endfunction()

# fleetprof_library(NAME SOURCES file... USES target...)
function(fleetprof_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_USES})
  fleetprof_unite(${name})
endfunction()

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
