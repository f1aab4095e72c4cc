# Each log is a target of its own, so that a producer links only the ones it uses.
fleetprof_library(fleetprof_embedded_log SOURCES log/embedded/embedded_log.cc USES fleetprof_proto PkgConfig::rocksdb)

file(GLOB kafka CONFIGURE_DEPENDS log/kafka/*.cc)
fleetprof_library(fleetprof_kafka_log SOURCES ${kafka} USES fleetprof_proto PkgConfig::rdkafka)

file(GLOB http CONFIGURE_DEPENDS log/http/*.cc)
fleetprof_library(fleetprof_http_log SOURCES ${http} USES fleetprof_proto PkgConfig::libcurl)

fleetprof_library(fleetprof_record_packer SOURCES log/record_packer.cc USES fleetprof_proto)

file(GLOB capture CONFIGURE_DEPENDS capture/*.cc)
fleetprof_library(fleetprof_capture SOURCES ${capture}
  USES fleetprof_record_packer PkgConfig::zlib PkgConfig::libzstd PkgConfig::libarchive)
