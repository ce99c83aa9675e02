/* database.h: a connection to SQLite, PostgreSQL or MySQL, and all that differs between them.
 *
 * A connection belongs to one thread at a time, and never crosses a fork. Closing it rolls back
 * what it has not committed. Messages give the cause; the caller adds the database's name. */
#ifndef QN_DATABASE_H
#define QN_DATABASE_H

#include "base/thread.h"
#include "db/columns.h"
#include "db/spool.h"

typedef struct qn_database qn_database;

/* A table as the database knows it, or a query. Start from {0}. */
typedef struct qn_relation {
    const char *name; /* of a table, as the user gave it; borrowed */
    qn_wire sql;      /* the table's name in quotes, or the query */
    bool is_query, exists;
    qn_db_columns columns;
} qn_relation;

/* The columns that a job needs, by their place in a relation. */
typedef struct qn_selection {
    const qn_relation *relation;
    size_t *places;
    size_t count;
    size_t max_row_bytes;
    bool is_for_copying; /* a cell must tell the type that its value had */
} qn_selection;

/* One state of a table, which other connections can read in ranges of its blocks for as long as the
 * connection that took it stays open. Start from {0}. */
typedef struct qn_snapshot {
    qn_wire id;    /* all that another connection needs to see the same */
    qn_wire parts; /* the name and the number of blocks of each partition */
    uint64_t blocks, bytes;
} qn_snapshot;

typedef struct qn_db_reading {
    /* Each starts a transaction that changes nothing. In the second, all selections see one state.
     */
    const char *begin, *begin_several;
    /* Gives the tables in use that this state no longer shows rightly. May be NULL. */
    const char *list_rewritten;
    /* Gives the names of the user's tables and views. */
    const char *list_tables;
    /* Fills in the columns of a relation, without running it. */
    quern_status (*describe)(qn_database *db, qn_relation *relation, quern_error *err);
    /* Appends, as qn_wire_text does, an id for each table that a described relation rests on. It
     * may add those of relations that were described earlier on this connection. */
    quern_status (*list_used)(qn_database *db, const qn_relation *relation, qn_wire *ids,
                              quern_error *err);
    /* Appends bytes that are the same for all addresses of one database. */
    quern_status (*identify)(qn_database *db, qn_wire *identity, quern_error *err);
    /* As `begin_several`, in the state that `other` sees. If NULL, `other` serves for both. */
    quern_status (*begin_like)(qn_database *db, qn_database *other, quern_error *err);
    /* After `select`, each `next_row` fills the connection's `cells`, until the next call. All the
     * rows are of one state. */
    quern_status (*select)(qn_database *db, const qn_selection *selection, quern_error *err);
    quern_status (*next_row)(qn_database *db, bool *found, quern_error *err);

    /* These three may be NULL. The first leaves `blocks` 0 if the table must be read as a whole. */
    quern_status (*take_snapshot)(qn_database *db, const qn_relation *table, qn_snapshot *snapshot,
                                  quern_error *err);
    void (*describe_range)(const qn_snapshot *snapshot, const qn_selection *selection,
                           uint64_t first_block, uint64_t end_block, qn_wire *range);
    /* As `begin` and `select`, on another connection. */
    quern_status (*select_range)(qn_database *db, qn_unwire range, quern_error *err);
} qn_db_reading;

typedef struct qn_db_writing {
    const char *begin;
    const char *types[QN_DB_KIND_COUNT];
    const char *wide_decimal_type; /* for numbers that fit neither int64_t nor double */
    bool commit_is_sent;           /* to a server, which carries it out whether or not we wait */
    bool names_ignore_case;
    size_t max_name_bytes; /* of a column; 0 for no limit */
    /* Where each value has its own type: a bit for each qn_db_kind of column that would give this
     * cell another. Elsewhere NULL. */
    unsigned (*kinds_that_convert)(qn_cell cell);
    /* These three are for a database whose transactions cannot hold a CREATE TABLE; else NULL. The
     * first comes before anything is written to the table. The second may change the types. */
    quern_status (*ready)(qn_database *db, const qn_relation *table, bool will_be_marked,
                          quern_error *err);
    quern_status (*create)(qn_database *db, qn_db_columns *columns, qn_spool *rows,
                           quern_error *err);
    quern_status (*commit)(qn_database *db, quern_error *err);
    /* Fails if deleting the table's rows would change another table. With `lock`, it also keeps
     * other writers out. */
    quern_status (*guard_clearing)(qn_database *db, const char *table, bool lock, quern_error *err);
    /* Adds the spool's rows, whose first cells are these columns, or fails if the table would not
     * hold each value as it is. A failure leaves the spool at the row to blame, if there is one. */
    quern_status (*load)(qn_database *db, const qn_relation *table, const qn_db_columns *columns,
                         qn_spool *rows, quern_error *err);

    /* Marks the open transaction, so that any later connection can learn if it was committed. */
    quern_status (*mark)(qn_database *db, uint64_t *mark, quern_error *err);
    quern_status (*was_committed)(qn_database *db, uint64_t mark, bool *committed,
                                  quern_error *err);
    /* Removes what the mark has left in the database. May be NULL. */
    quern_status (*unmark)(qn_database *db, uint64_t mark, quern_error *err);
} qn_db_writing;

typedef enum qn_db_access {
    QN_DB_READ,
    QN_DB_READ_RANGE,  /* waits for its turn if the server has no connection to spare */
    QN_DB_TRY_WRITING, /* nothing will be committed, so a missing database is not made */
    QN_DB_SPARE,       /* the same, for a second connection that the job can do without */
    QN_DB_WRITE,
} qn_db_access;

typedef struct qn_driver {
    size_t connection_bytes; /* of a struct that starts with a qn_database */
    quern_status (*connect)(qn_database *db, qn_db_access access, quern_error *err);
    void (*disconnect)(qn_database *db); /* also after `connect` has failed */

    /* Runs statements of our own making. */
    quern_status (*execute)(qn_database *db, const char *sql, quern_error *err);
    /* Runs a query in which $1 is `parameter`, unless that is NULL. Appends each cell of each row
     * to `answer`, as qn_wire_text does; a null is empty. */
    quern_status (*ask)(qn_database *db, const char *sql, const char *parameter, qn_wire *answer,
                        quern_error *err);
    /* Sets `sql` and `exists` for the table that a user calls `name`. */
    quern_status (*find_table)(qn_database *db, const char *name, qn_relation *table,
                               quern_error *err);
    const qn_db_reading *reading;
    const qn_db_writing *writing;
} qn_driver;

struct qn_database {
    const qn_driver *driver;
    const char *address;
    const atomic_bool *stop; /* once set, a wait ends with QUERN_CANCELLED; may be NULL */
    qn_wire answer;          /* to the last qn_db_ask */
    qn_cell *cells;
    size_t cell_count;
    unsigned extra_owners;
    bool is_full; /* `connect` has failed since the server had no connection to spare */
};

/* NULL if this quern was built without it. */
const qn_driver *qn_driver_of(const char *address);

/* `address` must outlive the connection. With QN_DB_SPARE, a full server leaves `*db` alone and is
 * no failure. */
quern_status qn_db_open(qn_database **db, const char *address, qn_db_access access,
                        const atomic_bool *stop, quern_error *err);
/* Adds an owner. The connection ends when each has closed it. */
qn_database *qn_db_share(qn_database *db);
void qn_db_close(qn_database *db);

/* Runs what has been put together in `sql`, and releases that. */
quern_status qn_db_run(qn_database *db, qn_wire *sql, quern_error *err);
/* The answer's cells last until the next question. Take them with qn_answer_next. */
quern_status qn_db_ask(qn_database *db, const char *sql, const char *parameter, qn_unwire *answer,
                       quern_error *err);
/* Empty past the end. */
const char *qn_answer_next(qn_unwire *answer);
bool qn_answer_has(const qn_wire *answer, const char *text);

/* Fills in all of `table`; one that does not exist has no columns. */
quern_status qn_db_describe_table(qn_database *db, const char *name, qn_relation *table,
                                  quern_error *err);
void qn_relation_release(qn_relation *relation);

/* For a driver's `select`, and its `next_row`. */
quern_status qn_db_expect_cells(qn_database *db, size_t count, quern_error *err);
quern_status qn_refuse_long_row(size_t max_row_bytes, quern_error *err);
/* For its `guard_clearing`, and its `load`. */
quern_status qn_refuse_cascade(const char *other_table, quern_error *err);
quern_status qn_refuse_generated(const qn_db_column *column, quern_error *err);
quern_status qn_refuse_unclear_time(const qn_db_column *column, quern_error *err);

/* Waits QN_DB_PAUSE_MS for something that the database cannot signal. */
enum { QN_DB_PAUSE_MS = 20 };
quern_status qn_db_pause(const qn_database *db, quern_error *err);

/* Tries to connect to a server that may be full. Start from the first two members. */
typedef struct qn_db_turn {
    qn_db_access access;
    uint64_t start_ms;
    size_t tries;
} qn_db_turn;
/* After a try. Returns true, a little later, if the server was full and is worth another. */
bool qn_db_await_turn(const qn_database *db, qn_db_turn *turn, quern_status *status,
                      quern_error *err);

#endif
