# How the libraries and programs are declared. Reading the standard, protobuf and Abseil headers is most of what a file
# costs the compiler and clang-tidy, so they are read as seldom as can be.

# Some libraries also go into the SDK's, and all that share precompiled headers must be compiled alike.
function(fleetprof_compile_alike target)
  target_compile_options(${target} PRIVATE -fPIC -fvisibility=hidden)
endfunction()

# fleetprof_precompile(NAME HEADERS header... USES target...)
function(fleetprof_precompile name)
  cmake_parse_arguments(ARG "" "" "HEADERS;USES" ${ARGN})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/empty.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/generated/empty.cc)
  target_link_libraries(${name} PRIVATE ${ARG_USES})
  target_precompile_headers(${name} PRIVATE ${ARG_HEADERS})
  fleetprof_compile_alike(${name})
  # Clang refuses them once a system header has changed, which Ninja cannot tell: a package's files keep old times.
  if(EXISTS /var/lib/dpkg/status)
    set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.dir/cmake_pch.hxx.cxx
                                PROPERTIES OBJECT_DEPENDS /var/lib/dpkg/status)
  endif()
endfunction()

# They save GCC little.
function(fleetprof_use_precompiled target name)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    target_precompile_headers(${target} REUSE_FROM ${name})
  endif()
endfunction()

# fleetprof_unite(TARGET [PRECOMPILED]) compiles each folder as one unit, so local names must differ within a folder.
function(fleetprof_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${FLEETPROF_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "in_${group}")
  endforeach()
  fleetprof_compile_alike(${target})
  if(ARGN)
    fleetprof_use_precompiled(${target} ${ARGN})
  elseif(TARGET fleetprof_common_headers)
    fleetprof_use_precompiled(${target} fleetprof_common_headers)
  endif()
endfunction()

# fleetprof_library(NAME SOURCES file... USES target... [PRECOMPILED name])
function(fleetprof_library name)
  cmake_parse_arguments(ARG "" PRECOMPILED "SOURCES;USES" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_USES})
  fleetprof_unite(${name} ${ARG_PRECOMPILED})
endfunction()

set(FLEETPROF_PROTOBUF_HEADERS generated_message_reflection generated_message_bases map_field_inl map_entry extension_set
  reflection_ops wire_format)
list(TRANSFORM FLEETPROF_PROTOBUF_HEADERS REPLACE ".+" "<google/protobuf/\\0.h>")
set(FLEETPROF_COMMON_HEADERS <algorithm> <condition_variable> <deque> <filesystem> <functional> <list> <map> <set> <span>
  <thread> <fmt/format.h> <absl/container/flat_hash_set.h> <base/text.h> <base/text_map.h> <proto/ids.h>)
list(TRANSFORM FLEETPROF_COMMON_HEADERS REPLACE "<((base|proto)/.*)>" "${PROJECT_SOURCE_DIR}/\\1")
