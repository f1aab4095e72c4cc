# The libraries of this machine that the programs link.
find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(Protobuf REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(package rdkafka rocksdb prometheus-cpp-core sqlite3 libzstd libxxhash libcurl tomlplusplus zlib libarchive re2 snappy libelf libdw
                inih)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()

# The archive, with this machine's libraries under it: the shared one would bring its prefix's own libcurl, OpenSSL and
# libstdc++ into the process. The header stays the system's, as the ABI is stable, so a change here only relinks.
if(FLEETPROF_RDKAFKA_PREFIX)
  find_library(rdkafka_archive librdkafka.a PATHS ${FLEETPROF_RDKAFKA_PREFIX} PATH_SUFFIXES lib lib64 NO_DEFAULT_PATH NO_CACHE)
  if(NOT rdkafka_archive)
    message(FATAL_ERROR "FLEETPROF_RDKAFKA_PREFIX is ${FLEETPROF_RDKAFKA_PREFIX}, which has no lib/librdkafka.a")
  endif()
  pkg_check_modules(under_rdkafka REQUIRED libcurl libssl libcrypto libsasl2 liblz4 libzstd zlib)
  set_target_properties(PkgConfig::rdkafka PROPERTIES INTERFACE_LINK_LIBRARIES
    "${rdkafka_archive};${under_rdkafka_LINK_LIBRARIES};Threads::Threads;${CMAKE_DL_LIBS};m")
  # It defines names that are also glibc's, such as mtx_lock. And Debian 12's linker, given an object from a newer
  # assembler, would "relax" the push of a function's address into a call.
  target_link_options(PkgConfig::rdkafka INTERFACE LINKER:--exclude-libs=librdkafka.a,--no-relax)
endif()
