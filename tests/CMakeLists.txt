find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS support/*.cc proto/*.cc ingest/*.cc store/*.cc parse/*.cc query/*.cc)
add_executable(fleetprof-tests ${sources} fuzz/corpus_test.cc fuzz/targets.cc)
target_link_libraries(fleetprof-tests PRIVATE GTest::gmock_main
  fleetprof_capture fleetprof_embedded_log fleetprof_hiprofiler_messages fleetprof_parse fleetprof_query)
# Tests spend their time in the code under test.
target_compile_options(fleetprof-tests PRIVATE -O0)
fleetprof_unite(fleetprof-tests)
target_compile_definitions(fleetprof-tests PRIVATE FLEETPROF_FUZZ_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus")
