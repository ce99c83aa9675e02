/* address.h: how a database is named: sqlite:FILE, or a URL in the form that libpq takes.
 *
 * An address may hold a password, so it stays in the master's memory. Messages, files and worker
 * processes get the database's name instead. */
#ifndef QN_ADDRESS_H
#define QN_ADDRESS_H

#include "base/wire.h"

#define QN_SQLITE_SCHEME "sqlite:"
#define QN_POSTGRES_SCHEME "postgresql://"
#define QN_MYSQL_SCHEME "mysql://"

typedef enum qn_db_system { QN_SQLITE, QN_POSTGRES, QN_MYSQL } qn_db_system;

/* SCHEME USER:PASSWORD@PLACE?SETTINGS, cut where libpq cuts it. The password starts with its colon.
 */
typedef struct qn_url {
    qn_db_system system;
    quern_bytes scheme, user, password, place;
    const char *settings;
    bool has_login;
} qn_url;

/* Returns false unless the address is a URL of a database. */
bool qn_url_cut(const char *address, qn_url *parts);
/* Takes the next NAME=VALUE, with the `?` or `&` before it left out. */
bool qn_url_next_setting(qn_url *parts, quern_bytes *setting);

/* `text` may be NULL. */
bool qn_is_database(const char *text);
/* The FILE of sqlite:FILE; NULL for any other address. */
const char *qn_sqlite_file(const char *address);

/* Appends the address without its secrets. QUERN_USAGE if it is unclear where they end. */
quern_status qn_database_name(const char *address, qn_wire *name, quern_error *err);

bool qn_address_has_secret(const char *address);
/* Overwrites an address with its name, or with nothing if it has none, and then with NULs. */
void qn_address_erase_secrets(char *address);

#endif
