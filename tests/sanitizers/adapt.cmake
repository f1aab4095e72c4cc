# What the presets asan and tsan change in the targets, once all are defined.
function(fleetprof_adapt_to_sanitizers)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  add_library(fleetprof_sanitizer_support OBJECT ${here}/${FLEETPROF_SANITIZER}.c)
  foreach(program fleetprof fleetprof-agent fleetprof-tests)
    target_sources(${program} PRIVATE $<TARGET_OBJECTS:fleetprof_sanitizer_support>)
  endforeach()
  if(FLEETPROF_SANITIZER STREQUAL asan)
    target_link_options(fleetprof-agent PRIVATE LINKER:--defsym=_Exit=fleetprof_check_leaks_and_exit)
  else()
    target_compile_definitions(fleetprof_sanitizer_support PRIVATE SUPPRESSIONS="${here}/tsan.supp")
    foreach(program fleetprof fleetprof-tests)
      target_sources(${program} PRIVATE ${here}/tsan_rocksdb.cc)
    endforeach()
  endif()

  # Clang links a sanitizer's runtime into programs only.
  target_link_options(fleetprof-sdk PRIVATE LINKER:-z,undefs)

  # The first two stand for other people's programs, and the tests know where their time goes. The third is preloaded,
  # and so also gets into the symboliser, which has no runtime for it.
  foreach(plain spin spin_library sync_journal)
    target_compile_options(${plain} PRIVATE -fno-sanitize=all)
    target_link_options(${plain} PRIVATE -fno-sanitize=all)
  endforeach()
  # NVIDIA's library is called by its ABI and not by its C types, and carries no types for UBSan to compare.
  foreach(standin nvml16 nvml24 nvml32)
    target_compile_options(${standin} PRIVATE -fno-sanitize=function)
  endforeach()
endfunction()
cmake_language(DEFER CALL fleetprof_adapt_to_sanitizers)
