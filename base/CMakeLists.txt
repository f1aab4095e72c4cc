fleetprof_library(fleetprof_base SOURCES files.cc json_writer.cc logging.cc text.cc time.cc
  USES absl::status absl::statusor absl::time absl::flat_hash_map absl::flat_hash_set absl::cleanup fmt::fmt
       PkgConfig::libxxhash Threads::Threads)

fleetprof_library(fleetprof_compression SOURCES compression.cc USES fleetprof_base PkgConfig::libzstd)

file(GLOB http CONFIGURE_DEPENDS http/*.cc)
fleetprof_library(fleetprof_http_client SOURCES ${http} USES fleetprof_compression PkgConfig::libcurl)

if(NOT FLEETPROF_PORTABLE)
  find_package(OpenSSL 3 REQUIRED)
  file(GLOB bucket CONFIGURE_DEPENDS bucket/*.cc)
  fleetprof_library(fleetprof_bucket SOURCES ${bucket} USES fleetprof_http_client PkgConfig::inih OpenSSL::Crypto)
endif()
