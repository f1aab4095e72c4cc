find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS support/*.cc proto/*.cc ingest/*.cc ingest/*/*.cc store/*.cc parse/*.cc query/*.cc)
add_executable(fleetprof-tests ${sources} fuzz/corpus_test.cc fuzz/stored_blocks.cc fuzz/targets.cc)
target_link_libraries(fleetprof-tests PRIVATE GTest::gmock_main
  fleetprof_agent fleetprof_sdk_parts fleetprof_capture fleetprof_embedded_log fleetprof_parse fleetprof_query)
# Tests spend their time in the code under test.
fleetprof_precompile(fleetprof_test_headers HEADERS ${PROJECT_SOURCE_DIR}/tests/support/fixtures.h
  USES GTest::gmock fleetprof_query fleetprof_hiprofiler_messages)
foreach(target fleetprof-tests fleetprof_test_headers)
  target_compile_options(${target} PRIVATE -O0)
  target_compile_definitions(${target} PRIVATE FLEETPROF_SOURCE="${PROJECT_SOURCE_DIR}")
endforeach()
fleetprof_unite(fleetprof-tests fleetprof_test_headers)

function(fleetprof_standin name source)
  add_library(${name} MODULE standins/${source})
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standins)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/ingest/agent/include)
  target_compile_options(${name} PRIVATE -O0 ${ARGN})
endfunction()

fleetprof_standin(test_plugin test_plugin.cc)
fleetprof_standin(sync_journal sync_journal.cc)
fleetprof_standin(poison poison.cc)
# One for each size that NVML's process entries have had.
foreach(bytes 16 24 32)
  fleetprof_standin(nvml${bytes} nvml.cc -DNVML_ENTRY_BYTES=${bytes})
endforeach()

# Unoptimised code keeps its frame pointers.
fleetprof_standin(spin_library spin.cc)
target_link_options(spin_library PRIVATE LINKER:--build-id)
add_executable(spin standins/spin.cc)
set_target_properties(spin PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standins)
target_compile_options(spin PRIVATE -O0 -fPIE)
target_link_options(spin PRIVATE -pie)
target_link_libraries(spin PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(fleetprof-tests spin)

add_executable(sdk-bench bench/sdk.cc)
target_link_libraries(sdk-bench PRIVATE fleetprof::sdk)
add_executable(fleet-bench EXCLUDE_FROM_ALL bench/fleet.cc)
target_link_libraries(fleet-bench PRIVATE fleetprof_parse fleetprof_kafka_log fleetprof_record_packer)
fleetprof_unite(fleet-bench)
