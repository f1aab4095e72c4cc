# The portable agent's dependencies, under their usual target names: archives from the Debian packages that
# deploy/portable/build has unpacked in FLEETPROF_PORTABLE, and the librdkafka that it has built.
set(debian ${FLEETPROF_PORTABLE}/usr)
set(triplet ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)

file(GLOB archives ${debian}/lib/${triplet}/libabsl_*.a)
foreach(name protobuf xxhash curl nghttp2 idn2 unistring psl ssh2 brotlidec brotlicommon ssl crypto dw elf iberty zstd lz4 lzma bz2 z)
  list(APPEND archives ${debian}/lib/${triplet}/lib${name}.a)
endforeach()
# After xxhash, of which it has a part.
list(APPEND archives ${FLEETPROF_RDKAFKA_PREFIX}/lib/librdkafka.a)

add_library(portable_libraries INTERFACE IMPORTED)
target_include_directories(portable_libraries INTERFACE ${debian}/include ${debian}/include/${triplet})
# Debian has no archives of fmt and toml++. glibc 2.28 has no name for openat2, which has one number everywhere.
target_compile_definitions(portable_libraries INTERFACE FMT_HEADER_ONLY TOML_HEADER_ONLY=1 SYS_openat2=437)
# This GCC is newer than the one that vets the sources, and has false alarms of its own.
target_compile_options(portable_libraries INTERFACE -Wno-error)
target_link_libraries(portable_libraries INTERFACE
  "$<LINK_GROUP:RESCAN,${archives}>" Threads::Threads ${CMAKE_DL_LIBS})
foreach(name absl::status absl::statusor absl::time absl::flat_hash_map absl::flat_hash_set absl::cleanup fmt::fmt
    protobuf::libprotobuf PkgConfig::rdkafka PkgConfig::libzstd PkgConfig::libxxhash PkgConfig::libcurl
    PkgConfig::tomlplusplus PkgConfig::libelf PkgConfig::libdw PkgConfig::zlib)
  add_library(${name} ALIAS portable_libraries)
endforeach()
set(FLEETPROF_LIBIBERTY portable_libraries)
set(FLEETPROF_PROTOBUF_ARCHIVE portable_libraries)

# The machine's own, which is of the same release as the archive.
find_program(FLEETPROF_PROTOC protoc PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)
add_executable(protobuf::protoc IMPORTED)
set_target_properties(protobuf::protoc PROPERTIES IMPORTED_LOCATION ${FLEETPROF_PROTOC})

add_compile_options(-fPIE -fstack-protector-strong -ffunction-sections -fdata-sections
  -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
