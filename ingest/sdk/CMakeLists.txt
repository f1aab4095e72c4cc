include(CMakePackageConfigHelpers)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
fleetprof_library(fleetprof_sdk_parts SOURCES ${sources} USES fleetprof_delivery fleetprof_machine fleetprof_app_messages
  fleetprof_profile_encoder)

# One shared library that shows only the SDK's own names, so that a program needs none of our dependencies' headers.
add_library(fleetprof-sdk SHARED $<TARGET_OBJECTS:fleetprof_sdk_parts>)
add_library(fleetprof::sdk ALIAS fleetprof-sdk)
target_link_libraries(fleetprof-sdk PRIVATE fleetprof_sdk_parts)
# Never unloaded, since threads call into it as they end.
target_link_options(fleetprof-sdk PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete,-z,defs)
target_include_directories(fleetprof-sdk INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(fleetprof-sdk INTERFACE cxx_std_17)
set_target_properties(fleetprof-sdk PROPERTIES SOVERSION 1 EXPORT_NAME sdk LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/fleetprof)
write_basic_package_version_file(fleetprof-config-version.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH includes_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(fleetprof-sdk.pc.in fleetprof-sdk.pc @ONLY)

install(TARGETS fleetprof-sdk EXPORT fleetprof COMPONENT sdk)
install(EXPORT fleetprof NAMESPACE fleetprof:: FILE fleetprof-config.cmake DESTINATION ${package_directory} COMPONENT sdk)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/fleetprof-config-version.cmake DESTINATION ${package_directory} COMPONENT sdk)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/fleetprof-sdk.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT sdk)
install(DIRECTORY include/ ../agent/include/ TYPE INCLUDE COMPONENT sdk)

# deploy/python-wheel packs it. It keeps to Python's stable ABI, so any version's headers will do.
find_path(FLEETPROF_PYTHON_HEADERS Python.h PATHS /usr/include PATH_SUFFIXES python3.11 python3.12 python3.13 python3.14)
if(FLEETPROF_PYTHON_HEADERS)
  add_library(fleetprof-python MODULE python/native.cc)
  target_include_directories(fleetprof-python SYSTEM PRIVATE ${FLEETPROF_PYTHON_HEADERS})
  target_link_libraries(fleetprof-python PRIVATE fleetprof::sdk)
  set_target_properties(fleetprof-python PROPERTIES PREFIX "" OUTPUT_NAME _native.abi3)
endif()

add_executable(sdk-example example/train.cc)
target_link_libraries(sdk-example PRIVATE fleetprof::sdk)
