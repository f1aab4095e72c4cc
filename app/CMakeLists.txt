file(GLOB sources CONFIGURE_DEPENDS cli/*.cc server/*.cc)
add_executable(fleetprof ${sources})
target_link_libraries(fleetprof PRIVATE
  fleetprof_capture fleetprof_embedded_log fleetprof_kafka_log fleetprof_parse fleetprof_query PkgConfig::tomlplusplus)
fleetprof_unite(fleetprof)
# Beast and CLI11 are slow enough to compile that an edit of a neighbour should not touch them.
set_source_files_properties(cli/main.cc server/http_server.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
