#include "store/s3/config.h"

#include "base/file.h"
#include "base/number.h"
#include "base/take.h"
#include "store/path.h"
#include "store/s3/ini.h"

#include <stdlib.h>
#include <unistd.h>

enum { DEFAULT_TRIES = 10, MAX_TRIES = 1000 };

#define EXPORT_ADVICE "eval \"$(aws configure export-credentials --format env)\""

typedef struct profile {
    qn_ini_section secrets;  /* in the credentials file */
    qn_ini_section settings; /* in the config file */
} profile;

static quern_bytes variable(const char *name)
{
    const char *value = getenv(name);
    return quern_text(value ? value : "");
}

static quern_bytes either(quern_bytes first, quern_bytes second)
{
    return first.size ? first : second;
}

static quern_bytes setting(const profile *p, const char *key)
{
    return either(qn_ini_find(p->secrets, "", key), qn_ini_find(p->settings, "", key));
}

/* A control byte would end a header and start another. */
static quern_status keep(char *room, size_t room_bytes, quern_bytes value, const char *what,
                         quern_error *err)
{
    value = qn_trimmed(value);
    if (value.size >= room_bytes)
        return qn_error(err, QUERN_FAILED, "the AWS %s is too long", what);
    for (size_t i = 0; i < value.size; i++)
        if ((unsigned char)value.data[i] < ' ')
            return qn_error(err, QUERN_FAILED, "the AWS %s holds a control character", what);
    *qn_put(room, value) = '\0';
    return QUERN_OK;
}

#define KEEP(array, value, what) keep(array, sizeof(array), value, what, err)

/* ---- Credentials ---- */

static quern_status keep_credentials(qn_s3_credentials *credentials, quern_bytes key_id,
                                     quern_bytes secret, quern_bytes token, quern_error *err)
{
    if (!key_id.size || !secret.size)
        return qn_error(err, QUERN_FAILED, "the AWS credentials lack their %s",
                        key_id.size ? "AWS_SECRET_ACCESS_KEY" : "AWS_ACCESS_KEY_ID");
    QN_TRY(KEEP(credentials->key_id, key_id, "access key id"));
    QN_TRY(KEEP(credentials->secret, secret, "secret access key"));
    return KEEP(credentials->token, token, "session token");
}

static quern_status load_credentials(qn_s3_credentials *credentials, const profile *p,
                                     quern_error *err)
{
    static const char *const indirect[] = {"role_arn", "sso_session", "sso_start_url",
                                           "credential_process"};
    quern_bytes key_id = variable("AWS_ACCESS_KEY_ID"), secret = variable("AWS_SECRET_ACCESS_KEY");
    if (key_id.size || secret.size)
        return keep_credentials(credentials, key_id, secret, variable("AWS_SESSION_TOKEN"), err);

    /* The three belong together, so they come from one file. */
    qn_ini_section file = p->secrets;
    if (!qn_ini_find(file, "", "aws_access_key_id").size)
        file = p->settings;
    key_id = qn_ini_find(file, "", "aws_access_key_id");
    /* Keys beside a role are those that assume it; else keys outrank the other ways. */
    for (size_t i = 0; i < (key_id.size ? 1 : QN_COUNT_OF(indirect)); i++)
        if (setting(p, indirect[i]).size)
            return qn_error(
                err, QUERN_FAILED,
                "the AWS profile uses %s, which quern does not follow; run " EXPORT_ADVICE,
                indirect[i]);
    if (!key_id.size)
        return qn_error(err, QUERN_FAILED,
                        "no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                        "put them in the profile '%s' of ~/.aws/credentials",
                        qn_excerpt_of(p->secrets.name).text);
    return keep_credentials(credentials, key_id, qn_ini_find(file, "", "aws_secret_access_key"),
                            qn_ini_find(file, "", "aws_session_token"), err);
}

/* ---- The rest ---- */

bool qn_s3_is_region(const char *text)
{
    size_t length =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return length > 0 && length < QN_REGION_BYTES && !text[length];
}

static quern_status load_region(qn_s3_config *config, const profile *p, quern_error *err)
{
    quern_bytes region = either(variable("AWS_REGION"), variable("AWS_DEFAULT_REGION"));
    region = either(region, either(setting(p, "region"), quern_text("us-east-1")));
    QN_TRY(KEEP(config->region, region, "region"));
    if (qn_s3_is_region(config->region))
        return QUERN_OK;
    return qn_error(err, QUERN_FAILED, "the AWS region must be a name such as eu-west-1");
}

static quern_status load_endpoint(qn_s3_config *config, const profile *p, quern_error *err)
{
    qn_ini_section services = {p->settings.text, "services", setting(p, "services")};
    quern_bytes url = either(variable("AWS_ENDPOINT_URL_S3"), variable("AWS_ENDPOINT_URL"));
    url = either(url, qn_ini_find(services, "s3", "endpoint_url"));
    url = either(url, qn_ini_find(p->settings, "s3", "endpoint_url"));
    url = qn_trimmed(either(url, setting(p, "endpoint_url")));
    bool is_given = url.size > 0;
    while (qn_ends_with(url, quern_text("/")))
        url.size--;
    QN_TRY(KEEP(config->endpoint, url, "endpoint"));
    bool has_host = (qn_take(&url, "https://") || qn_take(&url, "http://")) && *url.data != '/';
    if (is_given && (!has_host || strpbrk(config->endpoint, "@?# \\")))
        return qn_error(err, QUERN_FAILED,
                        "the AWS endpoint (AWS_ENDPOINT_URL) must have the form https://HOST:PORT");
    return KEEP(config->addressing_style, qn_ini_find(p->settings, "s3", "addressing_style"),
                "addressing style");
}

static quern_status load_tries(qn_s3_config *config, const profile *p, quern_error *err)
{
    quern_bytes text = either(variable("AWS_MAX_ATTEMPTS"), setting(p, "max_attempts"));
    int64_t tries = DEFAULT_TRIES;
    if (text.size && (!qn_parse_int(text, &tries) || tries < 1 || tries > MAX_TRIES))
        return qn_error(err, QUERN_FAILED, "AWS_MAX_ATTEMPTS must be from 1 to %d", MAX_TRIES);
    config->tries = (unsigned)tries;
    return QUERN_OK;
}

static quern_status load_profile(qn_s3_config *config, quern_bytes secrets, quern_bytes settings,
                                 quern_error *err)
{
    quern_bytes usual = quern_text("default");
    quern_bytes name =
        either(variable("AWS_PROFILE"), either(variable("AWS_DEFAULT_PROFILE"), usual));
    profile p = {{secrets, "", name}, {settings, "profile", name}};
    if (quern_equal(name, usual) && !qn_ini_has_section(p.settings))
        p.settings.kind = "";
    if (!quern_equal(name, usual) && !qn_ini_has_section(p.secrets) &&
        !qn_ini_has_section(p.settings))
        return qn_error(err, QUERN_FAILED,
                        "the AWS profile '%s' is in neither ~/.aws/credentials nor ~/.aws/config",
                        qn_excerpt_of(name).text);
    QN_TRY(load_credentials(&config->credentials, &p, err));
    QN_TRY(load_region(config, &p, err));
    QN_TRY(load_endpoint(config, &p, err));
    QN_TRY(load_tries(config, &p, err));
    return KEEP(config->ca_bundle, either(variable("AWS_CA_BUNDLE"), setting(&p, "ca_bundle")),
                "CA bundle's path");
}

/* A file that is not there is empty. */
static quern_status read_file(qn_wire *text, const char *path_variable, const char *usual_path,
                              quern_error *err)
{
    quern_bytes name = either(variable(path_variable), quern_text(usual_path));
    bool is_at_home = qn_take(&name, "~/");
    const char *home = variable("HOME").data;
    if (is_at_home && !*home)
        return QUERN_OK;
    char path[PATH_MAX];
    QN_TRY(qn_path_join(path, is_at_home ? home : "", name.data, err));
    if (access(path, F_OK) != 0)
        return QUERN_OK;
    return qn_read_file(path, text, err);
}

quern_status qn_s3_config_load(qn_s3_config *config, quern_error *err)
{
    qn_wire secrets = {0}, settings = {0};
    quern_status st = read_file(&secrets, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", err);
    if (st == QUERN_OK)
        st = read_file(&settings, "AWS_CONFIG_FILE", "~/.aws/config", err);
    if (st == QUERN_OK)
        st = load_profile(config, qn_wire_content(&secrets), qn_wire_content(&settings), err);
    qn_wire_release(&secrets);
    qn_wire_release(&settings);
    return st;
}
