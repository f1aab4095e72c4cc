file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
fleetprof_library(fleetprof_store SOURCES ${sources} USES fleetprof_proto fleetprof_block_messages PkgConfig::rocksdb PkgConfig::libzstd
  PkgConfig::libarchive fleetprof_bucket)
# At -O2, GCC vectorises only loops whose length it knows.
target_compile_options(fleetprof_store PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
