/* mysql.h: the driver for MySQL and MariaDB, as its files share it.
 *
 *     mysql_connect.c   connecting, with TLS
 *     mysql.c           statements and their failures
 *     mysql_tables.c    what the server tells of tables, views and their columns
 *     mysql_read.c      rows out
 *     mysql_write.c     rows in; mysql_values.c spells each value, and mysql_checks.c checks the
 * rest mysql_commit.c    new tables and marks, which no transaction can hold */
#ifndef QN_MYSQL_H
#define QN_MYSQL_H

#include "base/library.h"
#include "db/database.h"

#include <errmsg.h>
#include <mysql.h>
#include <mysqld_error.h>

/* clang-format off */
#define QN_MYSQL_FUNCTIONS(F) \
    F(mysql_init) F(mysql_optionsv) F(mysql_real_connect) F(mysql_close) F(mysql_errno) \
    F(mysql_error) F(mysql_get_ssl_cipher) F(mysql_get_socket) F(mariadb_connection) \
    F(mariadb_get_info) F(mysql_get_server_version) F(mysql_real_query) F(mysql_field_count) \
    F(mysql_store_result) F(mysql_fetch_row) F(mysql_free_result) F(mysql_warning_count) \
    F(mysql_stmt_init) F(mysql_stmt_prepare) F(mysql_stmt_execute) F(mysql_stmt_field_count) \
    F(mysql_stmt_param_count) F(mariadb_stmt_fetch_fields) F(mariadb_field_attr) \
    F(mysql_stmt_bind_result) F(mysql_stmt_fetch) F(mysql_stmt_fetch_column) F(mysql_stmt_errno) \
    F(mysql_stmt_error) F(mysql_stmt_close)
/* clang-format on */

typedef struct qn_mysql {
    qn_database db;
    struct {
        QN_MYSQL_FUNCTIONS(QN_LIBRARY_POINTER)
    } lib;
    MYSQL *connection;
    bool is_mariadb;
    unsigned error;      /* the code of the last failure */
    bool is_broken;      /* the link is lost, or a wait was given up */
    bool gave_up;        /* on a wait, so the server may still be at work for us */
    uint64_t id;         /* random; in the names of our lock, and of tables that we make */
    uint64_t timeout_ms; /* for a wait; 0 for none */

    /* While rows are read */
    MYSQL_STMT *statement;
    struct qn_mysql_rows *rows;

    /* While rows are written. Each is a table's name in quotes, or empty. */
    qn_wire target, staging, marker;
    bool checks_own_keys; /* the server's checks of foreign keys are off */
} qn_mysql;

extern const qn_driver qn_mysql_driver;
extern const qn_db_reading qn_mysql_reading;
extern const qn_db_writing qn_mysql_writing;

/* ---- Connections and statements ---- */

quern_status qn_mysql_connect(qn_database *db, qn_db_access access, quern_error *err);
void qn_mysql_disconnect(qn_database *db);
/* Call it before each call of the library that may wait, so that `stop` can end the wait. */
void qn_mysql_enter(qn_mysql *self);

quern_status qn_mysql_failure(qn_mysql *self, unsigned code, const char *message, quern_error *err);
/* For a statement that may hold any bytes. */
quern_status qn_mysql_send(qn_mysql *self, quern_bytes sql, quern_error *err);
/* As qn_db_run and qn_db_ask, for a statement that the arguments make. */
quern_status qn_mysql_run(qn_mysql *self, quern_error *err, const char *format, ...)
    QUERN_PRINTF(3);
quern_status qn_mysql_ask(qn_mysql *self, qn_unwire *answer, quern_error *err, const char *format,
                          ...) QUERN_PRINTF(4);
/* Makes `sql`, which must be a single statement, the one in use. */
quern_status qn_mysql_prepare(qn_mysql *self, const qn_wire *sql, quern_error *err);
quern_status qn_mysql_statement_failure(qn_mysql *self, quern_error *err);
/* Fails with the last statement's first warning that has one of these codes, which end with 0. */
quern_status qn_mysql_refuse_warnings(qn_mysql *self, const unsigned *codes, quern_error *err);

/* Each appends to SQL, in a form that every sql_mode reads alike. */
void qn_mysql_name(qn_wire *sql, quern_bytes name);
void qn_mysql_text(qn_wire *sql, quern_bytes text);

/* ---- Tables ---- */

/* Appends `schema`.`name`. The next two take a table in that form. */
void qn_mysql_table(qn_wire *sql, quern_bytes schema, quern_bytes name);
quern_bytes qn_mysql_schema_of(const char *table);
/* As qn_db_ask, where @schema and @name in the query stand for the table's. */
quern_status qn_mysql_ask_about(qn_mysql *self, const char *table, const char *query,
                                qn_unwire *answer, quern_error *err);

quern_status qn_mysql_find_table(qn_database *db, const char *name, qn_relation *table,
                                 quern_error *err);
quern_status qn_mysql_describe(qn_database *db, qn_relation *relation, quern_error *err);
/* Its ids are tables' names in quotes. It may list too many, but not too few. */
quern_status qn_mysql_list_used(qn_database *db, const qn_relation *relation, qn_wire *ids,
                                quern_error *err);
/* Appends what follows FROM to read a table or a view in the order in which its rows are kept. */
quern_status qn_mysql_put_scan(qn_mysql *self, const char *table, qn_wire *sql, quern_error *err);

void qn_mysql_release_rows(qn_mysql *self);

/* ---- Values ---- */

typedef struct qn_mysql_type qn_mysql_type;

/* What a column's declared type, such as decimal(9,2), says. */
typedef struct qn_mysql_column {
    const qn_db_column *column;
    const qn_mysql_type *type;
    int length, places; /* the numbers in brackets, or -1 */
    bool rewrites_json;
} qn_mysql_column;

/* Sets `kind` and `is_for_strings` from `type`. */
void qn_mysql_classify(qn_db_column *column);
qn_mysql_column qn_mysql_column_of(const qn_mysql *self, const qn_db_column *column);
/* Appends a cell as SQL, or fails if the column would not hold it as it is. */
quern_status qn_mysql_put_value(qn_wire *sql, const qn_mysql_column *column, qn_cell cell,
                                quern_error *err);
/* How many digits a number has before its point and after it. False of other text. */
bool qn_mysql_measure(quern_bytes number, long *whole_digits, long *places, long *needed_places);
bool qn_mysql_fits_timestamp(quern_bytes text);

/* ---- For qn_db_writing ---- */

quern_status qn_mysql_refuse_engine(qn_mysql *self, const qn_relation *table, quern_error *err);
quern_status qn_mysql_guard_clearing(qn_database *db, const char *table, bool lock,
                                     quern_error *err);
/* Around a load. The first may leave the foreign keys for the second to check. */
quern_status qn_mysql_defer_keys(qn_mysql *self, const char *table, quern_error *err);
quern_status qn_mysql_check_keys(qn_mysql *self, const char *table, quern_error *err);
quern_status qn_mysql_check_generated(qn_mysql *self, const char *table,
                                      const qn_mysql_column *columns, size_t count, qn_spool *rows,
                                      quern_error *err);

quern_status qn_mysql_ready(qn_database *db, const qn_relation *table, bool will_be_marked,
                            quern_error *err);
quern_status qn_mysql_create(qn_database *db, qn_db_columns *columns, qn_spool *rows,
                             quern_error *err);
quern_status qn_mysql_commit(qn_database *db, quern_error *err);
quern_status qn_mysql_mark(qn_database *db, uint64_t *mark, quern_error *err);
quern_status qn_mysql_was_committed(qn_database *db, uint64_t mark, bool *committed,
                                    quern_error *err);
quern_status qn_mysql_unmark(qn_database *db, uint64_t mark, quern_error *err);
/* Drops the tables of the connection `id`, which will never commit. */
void qn_mysql_drop_own_tables(qn_mysql *self, quern_bytes schema, uint64_t id);

/* The lock that the connection with an id holds for as long as it lasts. */
#define QN_MYSQL_LOCK "'quern_%016" PRIx64 "'"

#endif
