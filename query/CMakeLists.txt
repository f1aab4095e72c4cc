find_package(OpenSSL 3 REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
fleetprof_library(fleetprof_query SOURCES ${sources}
  USES fleetprof_store fleetprof_http_client fleetprof_kafka_log PkgConfig::sqlite3 PkgConfig::prometheus-cpp-core
       PkgConfig::re2 PkgConfig::snappy PkgConfig::zlib OpenSSL::Crypto)
add_subdirectory(web)
