find_file(DYGRAPHS_SCRIPT dygraph.min.js PATHS /usr/share/javascript/dygraphs REQUIRED DOC "dygraphs 2.2, for the web page")
file(GLOB files CONFIGURE_DEPENDS *.html *.css *.js *.svg)
list(APPEND files ${DYGRAPHS_SCRIPT})

set(embedded ${PROJECT_BINARY_DIR}/generated/query/web/web_files.cc)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${files} embed.cmake
  VERBATIM)
# A library of its own, so that an edit of the page relinks nothing but the server.
add_library(fleetprof_web STATIC ${embedded})
