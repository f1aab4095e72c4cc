# Each log is a target of its own, so that a producer links only the ones it uses.
file(GLOB kafka CONFIGURE_DEPENDS log/kafka/*.cc)
fleetprof_library(fleetprof_kafka_log SOURCES ${kafka} USES fleetprof_proto PkgConfig::rdkafka)

fleetprof_library(fleetprof_http_log SOURCES log/http/http_log.cc USES fleetprof_proto fleetprof_http_client)

fleetprof_library(fleetprof_record_packer SOURCES log/record_packer.cc USES fleetprof_proto)

fleetprof_library(fleetprof_profile_encoder SOURCES profile/profile_encoder.cc USES fleetprof_proto fleetprof_profile_messages)

fleetprof_library(fleetprof_pprof SOURCES profile/pprof_file.cc profile/pprof_messages.cc USES fleetprof_profile_encoder PkgConfig::zlib)

file(GLOB machine CONFIGURE_DEPENDS machine/*.cc)
fleetprof_library(fleetprof_machine SOURCES ${machine} USES fleetprof_proto)

file(GLOB delivery CONFIGURE_DEPENDS delivery/*.cc)
fleetprof_library(fleetprof_delivery SOURCES ${delivery} 
  USES fleetprof_record_packer fleetprof_http_log fleetprof_kafka_log fleetprof_machine)

find_library(FLEETPROF_LIBIBERTY iberty REQUIRED)
file(GLOB symbols CONFIGURE_DEPENDS symbols/*.cc)
fleetprof_library(fleetprof_symbols SOURCES ${symbols} USES fleetprof_machine PkgConfig::libelf PkgConfig::libdw ${FLEETPROF_LIBIBERTY})

file(GLOB_RECURSE agent CONFIGURE_DEPENDS agent/*.cc)
fleetprof_library(fleetprof_agent SOURCES ${agent}
  USES fleetprof_delivery fleetprof_machine fleetprof_hiprofiler_messages fleetprof_pprof
       fleetprof_symbols ${CMAKE_DL_LIBS})

# The agent needs nothing below.
if(FLEETPROF_PORTABLE)
  return()
endif()

file(GLOB embedded CONFIGURE_DEPENDS log/embedded/*.cc)
fleetprof_library(fleetprof_embedded_log SOURCES ${embedded} USES fleetprof_proto PkgConfig::rocksdb)

fleetprof_library(fleetprof_part_scanner SOURCES log/part_scanner.cc USES fleetprof_proto)

# The decoder reads such lines too.
fleetprof_library(fleetprof_trace_line SOURCES capture/trace_line.cc USES fleetprof_base)

file(GLOB_RECURSE capture CONFIGURE_DEPENDS capture/*.cc)
list(FILTER capture EXCLUDE REGEX trace_line)
fleetprof_library(fleetprof_capture SOURCES ${capture}
  USES fleetprof_trace_line fleetprof_record_packer fleetprof_pprof fleetprof_timeline_messages
       fleetprof_symbols PkgConfig::zlib PkgConfig::libzstd PkgConfig::libarchive)

file(GLOB replay CONFIGURE_DEPENDS replay/*.cc)
fleetprof_library(fleetprof_replay SOURCES ${replay} USES fleetprof_part_scanner fleetprof_delivery)

add_library(file_counter MODULE agent/example/file_counter.c)
target_include_directories(file_counter PRIVATE agent/include)
set_target_properties(file_counter PROPERTIES PREFIX "")

add_subdirectory(sdk)
