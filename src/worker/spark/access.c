#include "worker/spark/access.h"

#include "base/file.h"
#include "store/s3/credential_process.h"
#include "worker/cluster.h"

#include <stdlib.h>

static void add_locale(qn_string_list *variables)
{
    for (const char *const *name = qn_locale_variables; *name; name++) {
        const char *value = getenv(*name);
        qn_string_list_add(variables, "%s%s%s", *name, value ? "=" : "", value ? value : "");
    }
}

#ifdef QN_HAVE_S3
/* A file that cannot be read is left out: the master has managed without it. */
static void add_file(qn_string_list *variables, const char *name, const char *path)
{
    QN_SCOPED(qn_wire) text = {0};
    quern_error unused;
    if (qn_read_file(path, &text, &unused) == QUERN_OK && text.size)
        qn_string_list_add(variables, "@%s=%s", name, text.data);
}

/* Only the keys in use travel, not the other profiles or the command that gave them. */
static quern_status add_s3(qn_string_list *variables, quern_error *err)
{
    static const char *const unset[] = {"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SECURITY_TOKEN",
                                        "AWS_ENDPOINT_URL", NULL};
    qn_s3_config config;
    QN_TRY(qn_s3_config_load(&config, err));
    if (*config.credential_process)
        QN_TRY(qn_credential_process_ask(&config, false, NULL, err));
    qn_string_list_add_all(variables, unset);
    qn_string_list_add(variables, "AWS_ACCESS_KEY_ID=%s", config.credentials.key_id);
    qn_string_list_add(variables, "AWS_SECRET_ACCESS_KEY=%s", config.credentials.secret);
    qn_string_list_add(variables, "AWS_SESSION_TOKEN=%s", config.credentials.token);
    qn_string_list_add(variables, "AWS_REGION=%s", config.region);
    qn_string_list_add(variables, "AWS_ENDPOINT_URL_S3=%s", config.endpoint);
    qn_string_list_add(variables, "AWS_MAX_ATTEMPTS=%u", config.tries);
    qn_string_list_add(variables, "@AWS_CONFIG_FILE=[default]\ns3 =\n  addressing_style = %s\n",
                       *config.addressing_style ? config.addressing_style : "auto");
    /* The libcurl that travels looks for certificates where this system keeps them. */
    add_file(variables, "AWS_CA_BUNDLE",
             *config.ca_bundle ? config.ca_bundle : "/etc/ssl/certs/ca-certificates.crt");
    return QUERN_OK;
}
#endif

quern_status qn_spark_list_variables(qn_string_list *variables, bool reads_s3, quern_error *err)
{
    add_locale(variables);
#ifdef QN_HAVE_S3
    if (reads_s3)
        QN_TRY(add_s3(variables, err));
#else
    (void)reads_s3;
#endif
    return qn_string_list_check(variables, err);
}
