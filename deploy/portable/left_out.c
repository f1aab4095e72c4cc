// Debian's libcurl and librdkafka refer to Kerberos, LDAP, RTMP and Cyrus SASL, which load code of their own at run
// time and so cannot be in one file. These definitions take their place.
#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int SettingHas(const rd_kafka_conf_t* conf, const char* name, const char* text) {
  char value[64] = "";
  size_t size = sizeof(value);
  return rd_kafka_conf_get(conf, name, value, &size) == RD_KAFKA_CONF_OK && strstr(value, text) != NULL;
}

rd_kafka_t* __real_rd_kafka_new(rd_kafka_type_t type, rd_kafka_conf_t* conf, char* error, size_t size);

// librdkafka has its own PLAIN, SCRAM and OAUTHBEARER, and asks Cyrus SASL only for GSSAPI.
rd_kafka_t* __wrap_rd_kafka_new(rd_kafka_type_t type, rd_kafka_conf_t* conf, char* error, size_t size) {
  if (!SettingHas(conf, "security.protocol", "sasl") || !SettingHas(conf, "sasl.mechanisms", "GSSAPI"))
    return __real_rd_kafka_new(type, conf, error, size);
  snprintf(error, size,
           "the portable agent has no Kerberos (GSSAPI); use another sasl.mechanism, or the Debian package");
  return NULL;
}

// Every client calls it, whatever its mechanism.
int sasl_client_init(void) { return 0; }

// Nothing reaches the rest: libcurl is allowed only HTTP and HTTPS, and never offers to negotiate.
static void Unreachable(void) {
  fputs("error: the portable agent has no Kerberos, LDAP or RTMP\n", stderr);
  abort();
}

const void* GSS_C_NT_HOSTBASED_SERVICE = NULL;

#define LEFT_OUT(name) void name(void) __attribute__((alias("Unreachable")))
LEFT_OUT(RTMP_Alloc);
LEFT_OUT(RTMP_Close);
LEFT_OUT(RTMP_Connect1);
LEFT_OUT(RTMP_ConnectStream);
LEFT_OUT(RTMP_Free);
LEFT_OUT(RTMP_Init);
LEFT_OUT(RTMP_Read);
LEFT_OUT(RTMP_SetBufferMS);
LEFT_OUT(RTMP_SetupURL);
LEFT_OUT(RTMP_Write);
LEFT_OUT(ber_bvfree);
LEFT_OUT(ber_free);
LEFT_OUT(ber_memfree);
LEFT_OUT(ber_memvfree);
LEFT_OUT(ber_sockbuf_add_io);
LEFT_OUT(gss_delete_sec_context);
LEFT_OUT(gss_display_name);
LEFT_OUT(gss_display_status);
LEFT_OUT(gss_import_name);
LEFT_OUT(gss_init_sec_context);
LEFT_OUT(gss_inquire_context);
LEFT_OUT(gss_release_buffer);
LEFT_OUT(gss_release_name);
LEFT_OUT(gss_unwrap);
LEFT_OUT(gss_wrap);
LEFT_OUT(ldap_abandon_ext);
LEFT_OUT(ldap_err2string);
LEFT_OUT(ldap_free_urldesc);
LEFT_OUT(ldap_get_attribute_ber);
LEFT_OUT(ldap_get_dn_ber);
LEFT_OUT(ldap_get_option);
LEFT_OUT(ldap_init_fd);
LEFT_OUT(ldap_memfree);
LEFT_OUT(ldap_msgfree);
LEFT_OUT(ldap_msgtype);
LEFT_OUT(ldap_parse_result);
LEFT_OUT(ldap_parse_sasl_bind_result);
LEFT_OUT(ldap_pvt_url_scheme2proto);
LEFT_OUT(ldap_result);
LEFT_OUT(ldap_sasl_bind);
LEFT_OUT(ldap_search_ext);
LEFT_OUT(ldap_set_option);
LEFT_OUT(ldap_start_tls);
LEFT_OUT(ldap_unbind_ext);
LEFT_OUT(ldap_url_parse);
LEFT_OUT(sasl_client_new);
LEFT_OUT(sasl_client_start);
LEFT_OUT(sasl_client_step);
LEFT_OUT(sasl_dispose);
LEFT_OUT(sasl_errdetail);
LEFT_OUT(sasl_errstring);
LEFT_OUT(sasl_getprop);
LEFT_OUT(sasl_listmech);
