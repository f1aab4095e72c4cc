# The packages fleetprof-server and fleetprof-agent. Each is an install component, and what only a package has.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "fleetprof maintainers <maintainers@fleetprof.example>" CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "streaming profiler for fleets of devices")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# The first spares a container all of systemd. shlibdeps sees the functions of libcurl that we call, but not its options.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "systemd-standalone-sysusers | systemd, libcurl4 (>= 7.85)")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_SERVER_DESCRIPTION "The server and the command line. It stores what agents send, alone or as a
cluster on Kafka, and answers on a web page, by SQL and to Prometheus.")
set(CPACK_DEBIAN_AGENT_DESCRIPTION "The agent. It reads this machine's GPUs, processes, disks and network, and
sends the samples to a fleetprof server or to Kafka.")

string(REPLACE / - day ${FLEETPROF_RELEASE_DATE})
execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C date --utc --rfc-email --date ${day}
  OUTPUT_VARIABLE release_date OUTPUT_STRIP_TRAILING_WHITESPACE)

# debian_package(COMPONENT USER unit...)
macro(debian_package component service_user)
  set(user ${service_user})
  set(name ${component})
  string(JOIN " " units ${ARGN})
  string(TOUPPER ${component} upper)
  set(made ${CMAKE_CURRENT_BINARY_DIR}/${component})
  foreach(file changelog conffiles postinst prerm postrm)
    configure_file(${file}.in ${made}/${file} @ONLY)
  endforeach()
  execute_process(COMMAND gzip -9nkf ${made}/changelog)

  install(FILES ../config/${component}.toml DESTINATION /etc/fleetprof COMPONENT ${component}_debian EXCLUDE_FROM_ALL)
  install(FILES ${made}/changelog.gz DESTINATION share/doc/fleetprof-${component}
    COMPONENT ${component}_debian EXCLUDE_FROM_ALL)
  list(APPEND CPACK_COMPONENTS_ALL ${component} ${component}_debian)
  set(CPACK_COMPONENT_${upper}_GROUP ${component})
  set(CPACK_COMPONENT_${upper}_DEBIAN_GROUP ${component})
  set(CPACK_DEBIAN_${upper}_PACKAGE_CONTROL_EXTRA ${made}/conffiles ${made}/postinst ${made}/prerm ${made}/postrm)
endmacro()

debian_package(server fleetprof fleetprof-serve.service fleetprof-worker.service fleetprof-query.service)
debian_package(agent fleetprof-agent fleetprof-agent.service)
include(CPack)
