add_executable(fleetprof-fuzz libfuzzer_entry.cc stored_blocks.cc targets.cc)
target_link_libraries(fleetprof-fuzz PRIVATE fleetprof_capture fleetprof_parse)
target_link_options(fleetprof-fuzz PRIVATE -fsanitize=fuzzer)
fleetprof_unite(fleetprof-fuzz)
