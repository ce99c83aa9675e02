/* mysql_settings.h: where and how to connect to MySQL, from the option files and a URL.
 *
 * Connector/C can read the files itself. But it lets them override the caller, passes over
 * `ssl-mode` and a bare `ssl-verify-server-cert`, and takes a comment for part of a password. */
#ifndef QN_MYSQL_SETTINGS_H
#define QN_MYSQL_SETTINGS_H

#include "base/wire.h"

typedef enum qn_mysql_setting {
    QN_MYSQL_HOST,
    QN_MYSQL_PORT,
    QN_MYSQL_SOCKET,
    QN_MYSQL_PROTOCOL,
    QN_MYSQL_USER,
    QN_MYSQL_PASSWORD,
    QN_MYSQL_DATABASE,
    QN_MYSQL_TIMEOUT,
    QN_MYSQL_SSL,
    QN_MYSQL_SSL_MODE,
    QN_MYSQL_SSL_VERIFY,
    QN_MYSQL_SSL_CA,
    QN_MYSQL_SSL_CAPATH,
    QN_MYSQL_SSL_CERT,
    QN_MYSQL_SSL_KEY,
    QN_MYSQL_SSL_CRL,
    QN_MYSQL_SSL_CIPHER,
    QN_MYSQL_SSL_FINGERPRINT,
    QN_MYSQL_TLS_VERSION,
    QN_MYSQL_CLEARTEXT,
    QN_MYSQL_SETTING_COUNT,
} qn_mysql_setting;

/* Start from {0}. A value that was not given has no `data`. */
typedef struct qn_mysql_settings {
    qn_wire values[QN_MYSQL_SETTING_COUNT];
} qn_mysql_settings;

/* Later calls override earlier ones. No message quotes a value. */
quern_status qn_mysql_settings_read_files(qn_mysql_settings *settings, quern_error *err);
quern_status qn_mysql_settings_read_url(qn_mysql_settings *settings, const char *address,
                                        quern_error *err);
/* The content of an option file, without the files that it includes. */
void qn_mysql_settings_read_text(qn_mysql_settings *settings, quern_bytes text);
void qn_mysql_settings_release(qn_mysql_settings *settings);

/* For a setting that is on or off: whether it was given, and as that. */
bool qn_mysql_setting_is(const qn_mysql_settings *settings, qn_mysql_setting which, bool on);

#endif
