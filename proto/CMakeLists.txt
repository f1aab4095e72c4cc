# A program with the property STATIC_PROTOBUF gets the archive, where there is one.
find_library(FLEETPROF_PROTOBUF_ARCHIVE libprotobuf.a)
set(wants_archive "$<AND:$<BOOL:$<TARGET_PROPERTY:STATIC_PROTOBUF>>,$<BOOL:${FLEETPROF_PROTOBUF_ARCHIVE}>>")
set(protobuf "$<IF:${wants_archive},${FLEETPROF_PROTOBUF_ARCHIVE},protobuf::libprotobuf>")

fleetprof_precompile(fleetprof_protobuf_headers HEADERS ${FLEETPROF_PROTOBUF_HEADERS} USES protobuf::libprotobuf)

# fleetprof_messages(NAME file.proto...): a library of generated classes, included as "proto/<file>.pb.h".
function(fleetprof_messages name)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE inputs)
  list(TRANSFORM ARGN REPLACE "(.*)\\.proto" "${PROJECT_BINARY_DIR}/generated/proto/\\1.pb.cc" OUTPUT_VARIABLE sources)
  list(TRANSFORM sources REPLACE "\\.cc$" ".h" OUTPUT_VARIABLE headers)
  add_custom_command(
    OUTPUT ${sources} ${headers}
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR}/generated ${inputs}
    DEPENDS ${inputs})
  fleetprof_library(${name} SOURCES ${sources} USES ${protobuf} PRECOMPILED fleetprof_protobuf_headers)
  target_compile_options(${name} PRIVATE -w)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
endfunction()

configure_file(version.h.in ${PROJECT_BINARY_DIR}/generated/proto/version.h)

fleetprof_messages(fleetprof_messages record.proto agent.proto catalog.proto cluster.proto admin.proto)

fleetprof_messages(fleetprof_block_messages blocks.proto answers.proto fleet_sql.proto bucket.proto)
target_link_libraries(fleetprof_block_messages PUBLIC fleetprof_messages)

fleetprof_messages(fleetprof_app_messages app.proto)

fleetprof_messages(fleetprof_profile_messages profile.proto log.proto)

fleetprof_messages(fleetprof_timeline_messages timeline.proto foreign/perfetto.proto foreign/pprof.proto)

file(GLOB hiprofiler CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} hiprofiler/*.proto)
fleetprof_messages(fleetprof_hiprofiler_messages ${hiprofiler})

# For all that is declared from here on.
fleetprof_precompile(fleetprof_common_headers HEADERS ${FLEETPROF_COMMON_HEADERS} USES fleetprof_messages fleetprof_base)

fleetprof_library(fleetprof_proto
  SOURCES ascend_types.cc content_marks.cc envelope.cc ids.cc matchers.cc record_view.cc sequence_set.cc
  USES fleetprof_messages fleetprof_base)
