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
    F(PQfreemem)
/* clang-format on */

/* Settings last for a transaction, so that they suit a pooled connection too. As for pg_dump, the
 * limits that a site sets for short queries are lifted. */
#define QN_POSTGRES_SETTINGS                                                                       \
    "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0; "         \
    "SET LOCAL client_encoding = UTF8; SET LOCAL DateStyle = ISO; "                                \
    "SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3"

typedef struct qn_postgres {
    qn_database db;
    struct {
        QN_POSTGRES_FUNCTIONS(QN_LIBRARY_POINTER)
    } lib;
    PGconn *connection;
    PGresult *result; /* the last, or the first that was a failure */

    /* While rows are read */
    qn_wire kinds; /* a qn_db_kind for each cell */
    char *row;
    bool has_read_header;
} qn_postgres;

extern const qn_driver qn_postgres_driver;
extern const qn_db_reading qn_postgres_reading;
extern const qn_db_writing qn_postgres_writing;

/* For a call that libpq has refused. */
quern_status qn_postgres_failure(const qn_postgres *self, quern_error *err);
/* Waits until the socket is ready for `events`, or for a while, and takes in what has come. */
quern_status qn_postgres_wait(qn_postgres *self, short events, quern_error *err);
quern_status qn_postgres_flush(qn_postgres *self, quern_error *err);
/* Waits for the end of what was sent, or for the start of a COPY. */
quern_status qn_postgres_finish(qn_postgres *self, quern_error *err);
/* Runs a single statement, which may hold a user's SQL, and releases `sql`. */
quern_status qn_postgres_run(qn_postgres *self, qn_wire *sql, quern_error *err);

/* Cuts a row of a binary COPY into a cell for each qn_db_kind in `kinds`. */
quern_status qn_postgres_cut_row(quern_bytes row, quern_bytes kinds, qn_cell *cells,
                                 quern_error *err);

#endif
