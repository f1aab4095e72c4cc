# What `cmake --install` puts beside the programs. It leaves /etc alone.
set(units lib/systemd/system)
set(shared ${CMAKE_INSTALL_DATADIR}/fleetprof)

# server_unit(COMMAND DESCRIPTION [STATE_DIRECTORY])
function(server_unit command description)
  set(state_directory ${ARGN})
  configure_file(systemd/server.service.in fleetprof-${command}.service @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/fleetprof-${command}.service DESTINATION ${units} COMPONENT server)
endfunction()

server_unit(serve "fleetprof server" fleetprof)
server_unit(worker "fleetprof worker" fleetprof-worker)
server_unit(query "fleetprof query service")
install(FILES systemd/fleetprof-agent.service DESTINATION ${units} COMPONENT agent)
install(FILES systemd/profiling.conf DESTINATION ${shared} COMPONENT agent)

foreach(component server agent)
  install(FILES systemd/fleetprof-${component}.conf DESTINATION lib/sysusers.d COMPONENT ${component})
  install(FILES config/${component}.toml DESTINATION ${shared} COMPONENT ${component})
  install(FILES debian/copyright DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/fleetprof-${component} COMPONENT ${component})
  if(FLEETPROF_RDKAFKA_PREFIX)
    install(FILES ${FLEETPROF_RDKAFKA_PREFIX}/LICENSES.txt RENAME copyright.librdkafka OPTIONAL
      DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/fleetprof-${component} COMPONENT ${component})
  endif()
endforeach()

install(FILES ${FLEETPROF_DUCKDB}/LICENSE RENAME copyright.duckdb OPTIONAL
  DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/fleetprof-server COMPONENT server)
install(FILES ../NOTICE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/fleetprof-server COMPONENT server)
install(PROGRAMS make-tokens DESTINATION ${shared} COMPONENT server)
install(DIRECTORY grafana prometheus DESTINATION ${shared} COMPONENT server PATTERN *_test.yml EXCLUDE)
install(DIRECTORY ../docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/fleetprof-server COMPONENT server)

add_subdirectory(debian)
