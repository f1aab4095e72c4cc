file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
fleetprof_library(fleetprof_parse SOURCES ${sources} USES fleetprof_store fleetprof_part_scanner fleetprof_trace_line fleetprof_profile_messages
  fleetprof_timeline_messages)
# Plugins of one file share a unit.
file(GLOB plugins CONFIGURE_DEPENDS plugins/*/*_plugin.cc)
foreach(plugin ${plugins})
  cmake_path(GET plugin PARENT_PATH folder)
  file(GLOB siblings ${folder}/*.cc)
  if(siblings STREQUAL plugin)
    set_source_files_properties(${plugin} PROPERTIES UNITY_GROUP in_plugins)
  endif()
endforeach()
