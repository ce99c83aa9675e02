#include "db/address.h"

#include "base/take.h"

#include <limits.h>

bool qn_url_cut(const char *address, qn_url *parts)
{
    quern_bytes rest = quern_text(address);
    bool is_mysql = qn_take(&rest, QN_MYSQL_SCHEME) || qn_take(&rest, "mariadb://");
    if (!is_mysql && !qn_take(&rest, QN_POSTGRES_SCHEME) && !qn_take(&rest, "postgres://"))
        return false;
    *parts = (qn_url){is_mysql ? QN_MYSQL : QN_POSTGRES,
                      .scheme = qn_bytes(address, (size_t)(rest.data - address))};
    size_t login = strcspn(rest.data, "@/");
    parts->has_login = rest.data[login] == '@';
    if (parts->has_login) {
        parts->user = qn_bytes(rest.data, strcspn(rest.data, ":@"));
        parts->password = qn_skip(qn_bytes(rest.data, login), parts->user.size);
        rest = qn_skip(rest, login + 1);
    }
    parts->place = qn_bytes(rest.data, strcspn(rest.data, "?"));
    parts->settings = rest.data + parts->place.size;
    return true;
}

bool qn_url_next_setting(qn_url *parts, quern_bytes *setting)
{
    if (!*parts->settings)
        return false;
    *setting = qn_bytes(parts->settings + 1, strcspn(parts->settings + 1, "&"));
    parts->settings += 1 + setting->size;
    return true;
}

static bool starts_with_any(quern_bytes text, const char *const *starts)
{
    while (*starts && !qn_starts_with(text, quern_text(*starts)))
        starts++;
    return *starts;
}

static bool tells_which_database(quern_bytes setting)
{
    static const char *const names[] = {"host=",    "hostaddr=", "port=",   "dbname=",   "user=",
                                        "service=", "options=",  "socket=", "database=", NULL};
    return starts_with_any(setting, names);
}

/* A list of the harmless, since a secret's name can be spelt with %-escapes. */
static bool is_harmless(quern_bytes setting)
{
    static const char *const names[] = {"application_name=",
                                        "connect_timeout=",
                                        "keepalives",
                                        "passfile=",
                                        "sslmode=",
                                        "sslcert=",
                                        "sslkey=",
                                        "sslrootcert=",
                                        "channel_binding=",
                                        "gssencmode=",
                                        "target_session_attrs=",
                                        "ssl-mode=",
                                        "ssl-ca=",
                                        "ssl-cert=",
                                        "ssl-key=",
                                        NULL};
    return tells_which_database(setting) || starts_with_any(setting, names);
}

/* With a bare @, / or ? in a password, part of it would be taken for a host, and shown. */
static bool is_ambiguous(const qn_url *parts)
{
    const char *at = strchr(parts->place.data, '@'), *equals = strchr(parts->settings, '=');
    return (at && (!equals || at < equals)) ||
           (parts->user.size && memchr(parts->user.data, '?', parts->user.size));
}

const char *qn_sqlite_file(const char *address)
{
    quern_bytes rest = quern_text(address);
    return qn_take(&rest, QN_SQLITE_SCHEME) ? rest.data : NULL;
}

bool qn_is_database(const char *text)
{
    qn_url parts;
    return text && (qn_sqlite_file(text) || qn_url_cut(text, &parts));
}

quern_status qn_database_name(const char *address, qn_wire *name, quern_error *err)
{
    qn_url parts;
    if (!qn_url_cut(address, &parts)) {
        qn_wire_raw(name, quern_text(address));
    } else if (is_ambiguous(&parts)) {
        return qn_error(err, QUERN_USAGE,
                        "a database's URL has an @ out of place; in a password or a name, write "
                        "@ as %%40, / as %%2F and ? as %%3F");
    } else {
        qn_wire_raw(name, parts.scheme);
        qn_wire_raw(name, parts.user);
        qn_wire_raw(name, quern_text(parts.has_login ? "@" : ""));
        qn_wire_raw(name, parts.place);
        const char *mark = "?";
        for (quern_bytes setting; qn_url_next_setting(&parts, &setting);) {
            if (tells_which_database(setting)) {
                qn_wire_printf(name, "%s%.*s", mark, (int)setting.size, setting.data);
                mark = "&";
            }
        }
    }
    if (name->size >= PATH_MAX)
        return qn_error(err, QUERN_USAGE, "the address of a database is too long");
    return qn_wire_check(name, err);
}

bool qn_address_has_secret(const char *address)
{
    qn_url parts;
    if (!qn_url_cut(address, &parts))
        return false;
    for (quern_bytes setting; qn_url_next_setting(&parts, &setting);)
        if (!is_harmless(setting))
            return true;
    return parts.password.size > 0;
}

void qn_address_erase_secrets(char *address)
{
    QN_SCOPED(qn_wire) name = {0};
    quern_error unused;
    bool has_name = qn_database_name(address, &name, &unused) == QUERN_OK;
    memset(address, 0, strlen(address));
    if (has_name)
        qn_put(address, qn_wire_content(&name));
}
