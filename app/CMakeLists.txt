file(GLOB flags CONFIGURE_DEPENDS flags/*.cc)
fleetprof_library(fleetprof_flags SOURCES ${flags} USES fleetprof_agent PkgConfig::tomlplusplus)
# CLI11 is slow enough to compile that an edit of a neighbour should not touch it.
set_source_files_properties(flags/command_line.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(fleetprof-agent agent/main.cc)
target_link_libraries(fleetprof-agent PRIVATE fleetprof_flags)
fleetprof_unite(fleetprof-agent)
# Saves 1 MB of memory, and lets a plugin bring a protobuf of its own.
set_target_properties(fleetprof-agent PROPERTIES STATIC_PROTOBUF ON)
target_link_options(fleetprof-agent PRIVATE LINKER:--gc-sections)

if(FLEETPROF_PORTABLE)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS admin/*.cc cli/*.cc server/*.cc server/access/*.cc server/transport/*.cc)
add_executable(fleetprof ${sources})
target_link_libraries(fleetprof PRIVATE
  fleetprof_flags fleetprof_capture fleetprof_embedded_log fleetprof_kafka_log fleetprof_parse fleetprof_query
  fleetprof_replay fleetprof_web)
find_package(OpenSSL 3 REQUIRED)
target_link_libraries(fleetprof PRIVATE OpenSSL::SSL)
fleetprof_unite(fleetprof)
# A sanitizer brings an allocator of its own.
if(NOT FLEETPROF_SANITIZER AND NOT FLEETPROF_FUZZ)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  target_sources(fleetprof PRIVATE heap.cc)
  target_link_libraries(fleetprof PRIVATE PkgConfig::jemalloc)
endif()

add_executable(fleetprof-sql sql/main.cc)
target_link_libraries(fleetprof-sql PRIVATE fleetprof_duckdb fleetprof_parse)
fleetprof_unite(fleetprof-sql)
# Without DuckDB's symbols it is a third smaller, and links sooner.
target_link_options(fleetprof-sql PRIVATE LINKER:--gc-sections,--as-needed,--exclude-libs=ALL)
add_dependencies(fleetprof fleetprof-sql)

install(TARGETS fleetprof fleetprof-sql COMPONENT server)
install(TARGETS fleetprof-agent COMPONENT agent)
