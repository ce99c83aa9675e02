/* postgres.h: the PostgreSQL driver, as its files share it.
 *
 * libpq is used without blocking, so that a job can be cancelled while the server waits for a lock.
 */
#ifndef QN_POSTGRES_H
#define QN_POSTGRES_H

#include "base/library.h"
#include "db/database.h"

#include <libpq-fe.h>

/* clang-format off */
#define QN_POSTGRES_FUNCTIONS(F) \
    F(PQconninfoParse) F(PQconninfoFree) F(PQconnectdbParams) F(PQstatus) F(PQerrorMessage) \
    F(PQsetNoticeProcessor) F(PQsetnonblocking) F(PQsocket) F(PQtransactionStatus) F(PQgetCancel) \
    F(PQcancel) F(PQfreeCancel) F(PQfinish) F(PQsendQuery) F(PQsendQueryParams) F(PQflush) \
    F(PQconsumeInput) F(PQisBusy) F(PQgetResult) F(PQresultStatus) F(PQresultErrorField) \
    F(PQntuples) F(PQnfields) F(PQfname) F(PQftype) F(PQfmod) F(PQgetvalue) F(PQclear) \
    F(PQsendPrepare) F(PQsendDescribePrepared) F(PQgetCopyData) F(PQputCopyData) F(PQputCopyEnd) \
    F(PQfreemem) F(PQparameterStatus)
/* clang-format on */

/* Settings last for a transaction, so that they suit a pooled connection too. As for pg_dump, the
 * limits that a site sets for short queries are lifted; transaction_timeout is new in version 17.
 * An SQL_ASCII database holds any bytes, which the server would refuse to send as UTF-8. */
#define QN_POSTGRES_SETTINGS                                                                       \
    "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0; "         \
    "SELECT set_config('transaction_timeout', '0', true) "                                         \
    "  WHERE current_setting('transaction_timeout', true) <> '0'; "                                \
    "SELECT set_config('client_encoding', CASE getdatabaseencoding() "                             \
    "  WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END, true); "                                 \
    "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; "                              \
    "SET LOCAL extra_float_digits = 3"

/* Rows must come in the order of the table's blocks, whoever else is scanning it. */
#define QN_POSTGRES_READ_SETTINGS QN_POSTGRES_SETTINGS "; SET LOCAL synchronize_seqscans = off"

/* These ids are the same in every server. */
enum {
    BOOL_OID = 16,
    BYTEA_OID = 17,
    CHAR_OID = 18,
    NAME_OID = 19,
    INT8_OID = 20,
    INT2_OID = 21,
    INT4_OID = 23,
    JSON_OID = 114,
    FLOAT4_OID = 700,
    FLOAT8_OID = 701,
    MONEY_OID = 790,
    BPCHAR_OID = 1042,
    VARCHAR_OID = 1043,
    DATE_OID = 1082,
    TIME_OID = 1083,
    TIMESTAMP_OID = 1114,
    TIMESTAMPTZ_OID = 1184,
    INTERVAL_OID = 1186,
    TIMETZ_OID = 1266,
    NUMERIC_OID = 1700,
    UUID_OID = 2950,
    JSONB_OID = 3802,
    TSRANGE_OID = 3908,
    TSTZRANGE_OID = 3910,
    DATERANGE_OID = 3912,
    TSMULTIRANGE_OID = 4533,
    TSTZMULTIRANGE_OID = 4534,
    DATEMULTIRANGE_OID = 4535,
};

typedef struct qn_postgres {
    qn_database db;
    struct {
        QN_POSTGRES_FUNCTIONS(QN_LIBRARY_POINTER)
    } lib;
    PGconn *connection;
    PGresult *result;     /* the last, or the first that was a failure */
    uint64_t deadline_ms; /* for a wait; 0 for none */

    /* While rows are read */
    qn_wire kinds; /* a qn_db_kind for each cell */
    char *row;
    bool has_read_header;
} qn_postgres;

extern const qn_driver qn_postgres_driver;
extern const qn_db_reading qn_postgres_reading;
extern const qn_db_writing qn_postgres_writing;

/* Ends the connection that there is, if any, and makes another. */
quern_status qn_postgres_connect(qn_postgres *self, qn_db_access access, quern_error *err);
/* For a call that libpq has refused. */
quern_status qn_postgres_failure(const qn_postgres *self, quern_error *err);
/* Waits until the socket is ready for `events`, or for a while, and takes in what has come. */
quern_status qn_postgres_wait(qn_postgres *self, short events, quern_error *err);
quern_status qn_postgres_flush(qn_postgres *self, quern_error *err);
/* Waits for the end of what was sent, or for the start of a COPY. */
quern_status qn_postgres_finish(qn_postgres *self, quern_error *err);
/* Runs a single statement, which may hold a user's SQL, and releases `sql`. */
quern_status qn_postgres_run(qn_postgres *self, qn_wire *sql, quern_error *err);

/* For qn_db_reading. */
quern_status qn_postgres_take_snapshot(qn_database *db, const qn_relation *table,
                                       qn_snapshot *snapshot, quern_error *err);
quern_status qn_postgres_begin_like(qn_database *db, qn_database *other, quern_error *err);
/* Starts a transaction in the state, and with the settings, of a snapshot's `id`. */
quern_status qn_postgres_join_snapshot(qn_postgres *self, quern_bytes id, quern_error *err);

/* Fails at a row with a value that the table would round, cut or replace. Where the server cannot
 * even read a value, it is left to COPY to say where: `*doubt` then holds the server's complaint.
 */
quern_status qn_postgres_check_values(qn_postgres *self, const char *table,
                                      const qn_db_columns *columns, qn_spool *rows,
                                      quern_error *doubt, quern_error *err);

/* Cuts a row of a binary COPY into a cell for each qn_db_kind in `kinds`. */
quern_status qn_postgres_cut_row(quern_bytes row, quern_bytes kinds, qn_cell *cells,
                                 quern_error *err);

#endif
