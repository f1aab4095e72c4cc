find_package(OpenSSL 3 REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/query/duckdb/")
fleetprof_library(fleetprof_query SOURCES ${sources}
  USES fleetprof_store fleetprof_http_client fleetprof_kafka_log fleetprof_timeline_messages PkgConfig::sqlite3
       PkgConfig::prometheus-cpp-core PkgConfig::re2 PkgConfig::snappy PkgConfig::zlib OpenSSL::Crypto)
add_subdirectory(web)

# Only fleetprof-sql links DuckDB.
file(GLOB archives ${FLEETPROF_DUCKDB}/*.a)
if(NOT archives)
  message(FATAL_ERROR "${FLEETPROF_DUCKDB} has no DuckDB; run deploy/fetch-duckdb ${FLEETPROF_DUCKDB}")
endif()
file(GLOB sources CONFIGURE_DEPENDS duckdb/*.cc)
fleetprof_library(fleetprof_duckdb SOURCES ${sources} USES fleetprof_query "$<LINK_GROUP:RESCAN,${archives}>" ${CMAKE_DL_LIBS})
target_include_directories(fleetprof_duckdb SYSTEM PUBLIC ${FLEETPROF_DUCKDB})
