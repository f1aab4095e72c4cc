file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
fleetprof_library(fleetprof_store SOURCES ${sources} USES fleetprof_proto PkgConfig::rocksdb PkgConfig::libzstd
  PkgConfig::libarchive)
