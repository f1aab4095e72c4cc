# What Debian's archives need to run on other distributions.
target_sources(fleetprof-agent PRIVATE authorities.c left_out.c old_glibc.c unwinder.c)
target_link_options(fleetprof-agent PRIVATE -pie -static-libstdc++ -static-libgcc
  LINKER:--as-needed,--build-id,-z,relro,-z,now
  LINKER:--wrap=curl_easy_reset,--wrap=X509_get_default_cert_file,--wrap=rd_kafka_new)
