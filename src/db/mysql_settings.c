#include "db/mysql_settings.h"

#include "base/file.h"
#include "base/take.h"
#include "db/address.h"

#include <glob.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const names[QN_MYSQL_SETTING_COUNT] = {
    [QN_MYSQL_HOST] = "host",
    [QN_MYSQL_PORT] = "port",
    [QN_MYSQL_SOCKET] = "socket",
    [QN_MYSQL_PROTOCOL] = "protocol",
    [QN_MYSQL_USER] = "user",
    [QN_MYSQL_PASSWORD] = "password",
    [QN_MYSQL_DATABASE] = "database",
    [QN_MYSQL_TIMEOUT] = "connect-timeout",
    [QN_MYSQL_SSL] = "ssl",
    [QN_MYSQL_SSL_MODE] = "ssl-mode",
    [QN_MYSQL_SSL_VERIFY] = "ssl-verify-server-cert",
    [QN_MYSQL_SSL_CA] = "ssl-ca",
    [QN_MYSQL_SSL_CAPATH] = "ssl-capath",
    [QN_MYSQL_SSL_CERT] = "ssl-cert",
    [QN_MYSQL_SSL_KEY] = "ssl-key",
    [QN_MYSQL_SSL_CRL] = "ssl-crl",
    [QN_MYSQL_SSL_CIPHER] = "ssl-cipher",
    [QN_MYSQL_SSL_FINGERPRINT] = "ssl-fp",
    [QN_MYSQL_TLS_VERSION] = "tls-version",
    [QN_MYSQL_CLEARTEXT] = "enable-cleartext-plugin",
};

/* Returns the setting, emptied for its new value; or NULL if there is none of that name. */
static qn_wire *reset(qn_mysql_settings *settings, quern_bytes name)
{
    for (size_t i = 0; i < QN_MYSQL_SETTING_COUNT; i++) {
        size_t same = 0;
        while (same < name.size && names[i][same] &&
               names[i][same] == (name.data[same] == '_' ? '-' : name.data[same]))
            same++;
        if (same == name.size && !names[i][same]) {
            qn_wire_release(&settings->values[i]);
            qn_wire_printf(&settings->values[i], "%s", "");
            return &settings->values[i];
        }
    }
    return NULL;
}

static quern_status check(const qn_mysql_settings *settings, quern_error *err)
{
    for (size_t i = 0; i < QN_MYSQL_SETTING_COUNT; i++)
        QN_TRY(qn_wire_check(&settings->values[i], err));
    return QUERN_OK;
}

bool qn_mysql_setting_is(const qn_mysql_settings *settings, qn_mysql_setting which, bool on)
{
    const char *value = settings->values[which].data;
    return value && on != (strcmp(value, "0") == 0 || strcasecmp(value, "off") == 0 ||
                           strcasecmp(value, "false") == 0);
}

void qn_mysql_settings_release(qn_mysql_settings *settings)
{
    for (size_t i = 0; i < QN_MYSQL_SETTING_COUNT; i++)
        qn_wire_release(&settings->values[i]);
}

/* ---- Option files ---- */

static quern_bytes without_comment(quern_bytes line)
{
    char quote = 0;
    for (size_t i = 0; i < line.size; i++) {
        char byte = line.data[i];
        if (quote && byte == '\\')
            i++;
        else if (quote)
            quote = (char)(byte == quote ? 0 : quote);
        else if (byte == '"' || byte == '\'')
            quote = byte;
        else if (byte == '#')
            line.size = i;
    }
    return qn_trimmed(line);
}

static void put_unescaped(qn_wire *value, quern_bytes text)
{
    static const char escapes[256] = {['b'] = '\b', ['t'] = '\t',  ['n'] = '\n', ['r'] = '\r',
                                      ['s'] = ' ',  ['\\'] = '\\', ['"'] = '"',  ['\''] = '\''};
    if (text.size > 1 && (*text.data == '"' || *text.data == '\'') &&
        text.data[text.size - 1] == *text.data)
        text = qn_bytes(text.data + 1, text.size - 2);
    for (size_t i = 0; i < text.size; i++) {
        bool is_escape =
            text.data[i] == '\\' && i + 1 < text.size && escapes[(unsigned char)text.data[i + 1]];
        const char *byte = is_escape ? &escapes[(unsigned char)text.data[++i]] : &text.data[i];
        qn_wire_raw(value, qn_bytes(byte, 1));
    }
}

static void read_option(qn_mysql_settings *settings, quern_bytes line)
{
    if (quern_equal(line, quern_text("password"))) /* tells the mysql command to prompt */
        return;
    qn_take(&line, "loose-");
    bool is_off = qn_take(&line, "skip-") || qn_take(&line, "disable-");
    qn_wire *value = reset(settings, qn_trimmed(qn_take_until(&line, '=')));
    if (value)
        put_unescaped(value, is_off ? quern_text("0") : qn_trimmed(line));
}

/* Reads options up to the next directive, such as !include, and returns that. */
static quern_bytes read_options(qn_mysql_settings *settings, quern_bytes *text, bool *is_for_us)
{
    static const char *const groups[] = {"client", "client-server", "client-mariadb", "quern",
                                         NULL};
    while (text->size) {
        quern_bytes line = qn_trimmed(qn_take_until(text, '\n'));
        if (qn_take(&line, "!"))
            return line;
        if (qn_take(&line, "["))
            *is_for_us = qn_list_has(groups, qn_trimmed(qn_take_until(&line, ']')));
        else if (*is_for_us)
            read_option(settings, without_comment(line));
    }
    return quern_text("");
}

void qn_mysql_settings_read_text(qn_mysql_settings *settings, quern_bytes text)
{
    for (bool is_for_us = false; text.size;)
        (void)read_options(settings, &text, &is_for_us);
}

static quern_status read_files(qn_mysql_settings *settings, quern_bytes start, const char *end,
                               int depth, quern_error *err);

/* As the mysql command does, this passes over a file that it cannot read or anyone could write. */
static quern_status read_file(qn_mysql_settings *settings, const char *path, int depth,
                              quern_error *err)
{
    enum { MOST_NESTED = 10 };
    struct stat file;
    if (depth > MOST_NESTED || stat(path, &file) != 0 || !S_ISREG(file.st_mode) ||
        (file.st_mode & S_IWOTH) || access(path, R_OK) != 0)
        return QUERN_OK;
    QN_SCOPED(qn_wire) content = {0};
    QN_TRY(qn_read_file(path, &content, err));
    bool is_for_us = false;
    for (quern_bytes text = qn_wire_content(&content); text.size;) {
        quern_bytes directive = read_options(settings, &text, &is_for_us);
        if (qn_take(&directive, "include")) {
            const char *end = qn_take(&directive, "dir") ? "/*.cnf" : "";
            QN_TRY(read_files(settings, qn_trimmed(directive), end, depth + 1, err));
        }
    }
    return QUERN_OK;
}

/* `start` is taken as it is, and `end` as a pattern. */
static quern_status read_files(qn_mysql_settings *settings, quern_bytes start, const char *end,
                               int depth, quern_error *err)
{
    QN_SCOPED(qn_wire) pattern = {0};
    for (size_t i = 0; i < start.size; i++)
        qn_wire_printf(&pattern, "%s%c", strchr("*?[\\", start.data[i]) ? "\\" : "", start.data[i]);
    qn_wire_printf(&pattern, "%s", end);
    QN_TRY(qn_wire_check(&pattern, err));
    glob_t found = {0};
    quern_status st = QUERN_OK;
    if (glob(pattern.data, 0, NULL, &found) == GLOB_NOSPACE)
        st = qn_error_oom(err);
    for (size_t i = 0; i < found.gl_pathc && st == QUERN_OK; i++)
        st = read_file(settings, found.gl_pathv[i], depth, err);
    globfree(&found);
    return st;
}

quern_status qn_mysql_settings_read_files(qn_mysql_settings *settings, quern_error *err)
{
    const char *own = getenv(getenv("MARIADB_HOME") ? "MARIADB_HOME" : "MYSQL_HOME");
    const char *const places[][2] = {{"/etc", "/my.cnf"},
                                     {"/etc/mysql", "/my.cnf"},
                                     {own, "/my.cnf"},
                                     {getenv("HOME"), "/.my.cnf"}};
    for (size_t i = 0; i < QN_COUNT_OF(places); i++)
        if (places[i][0])
            QN_TRY(read_files(settings, quern_text(places[i][0]), places[i][1], 0, err));
    return check(settings, err);
}

/* ---- The URL ---- */

static bool put_decoded(qn_wire *value, quern_bytes text)
{
    while (text.size) {
        char byte = *text.data;
        if (byte == '%' && qn_starts_in_shape(text, "%ff"))
            byte = (char)strtol((char[]){text.data[1], text.data[2], '\0'}, NULL, 16);
        else if (byte == '%')
            return false;
        qn_wire_raw(value, qn_bytes(&byte, 1));
        text = qn_skip(text, *text.data == '%' ? 3 : 1);
    }
    return true;
}

static bool set_if_given(qn_mysql_settings *settings, qn_mysql_setting which, quern_bytes text)
{
    return !text.size || put_decoded(reset(settings, quern_text(names[which])), text);
}

/* To the mysql command, localhost means the socket. In a URL, a port says otherwise. */
static bool read_place(qn_mysql_settings *settings, quern_bytes place)
{
    quern_bytes port = qn_take_until(&place, '/');
    quern_bytes host = qn_take_until(&port, qn_take(&port, "[") ? ']' : ':');
    qn_take(&port, ":");
    return set_if_given(settings, QN_MYSQL_HOST, host) &&
           set_if_given(settings, QN_MYSQL_PORT, port) &&
           set_if_given(settings, QN_MYSQL_PROTOCOL, quern_text(port.size ? "tcp" : "")) &&
           set_if_given(settings, QN_MYSQL_DATABASE, place);
}

quern_status qn_mysql_settings_read_url(qn_mysql_settings *settings, const char *address,
                                        quern_error *err)
{
    qn_url url;
    bool is_sound = qn_url_cut(address, &url) && read_place(settings, url.place) &&
                    set_if_given(settings, QN_MYSQL_USER, url.user) &&
                    (!qn_take(&url.password, ":") ||
                     put_decoded(reset(settings, quern_text("password")), url.password));
    for (quern_bytes setting; is_sound && qn_url_next_setting(&url, &setting);) {
        quern_bytes name = qn_take_until(&setting, '=');
        qn_wire *value = reset(settings, name);
        is_sound = value ? put_decoded(value, setting) : name.size == 0;
        if (value == &settings->values[QN_MYSQL_SOCKET])
            set_if_given(settings, QN_MYSQL_PROTOCOL, quern_text("socket"));
    }
    if (!is_sound)
        return qn_error(err, QUERN_USAGE,
                        "cannot read this URL: look for a setting that quern does not know, or a "
                        "%% or & that should be written as %%25 or %%26");
    return check(settings, err);
}
