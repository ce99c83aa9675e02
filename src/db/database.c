#include "db/database.h"

#include "db/address.h"

#include <poll.h>
#include <stdlib.h>

#ifdef QN_HAVE_SQLITE
#include "db/sqlite.h"
#define SQLITE_DRIVER (&qn_sqlite_driver)
#else
#define SQLITE_DRIVER NULL
#endif

#ifdef QN_HAVE_POSTGRES
#include "db/postgres.h"
#define POSTGRES_DRIVER (&qn_postgres_driver)
#else
#define POSTGRES_DRIVER NULL
#endif

#ifdef QN_HAVE_MYSQL
#include "db/mysql.h"
#define MYSQL_DRIVER (&qn_mysql_driver)
#else
#define MYSQL_DRIVER NULL
#endif

static const struct {
    const char *name;
    const qn_driver *driver;
} systems[] = {[QN_SQLITE] = {"SQLite", SQLITE_DRIVER},
               [QN_POSTGRES] = {"PostgreSQL", POSTGRES_DRIVER},
               [QN_MYSQL] = {"MySQL", MYSQL_DRIVER}};

static qn_db_system system_of(const char *address)
{
    qn_url url;
    return qn_url_cut(address, &url) ? url.system : QN_SQLITE;
}

const qn_driver *qn_driver_of(const char *address)
{
    return systems[system_of(address)].driver;
}

quern_status qn_db_open(qn_database **db, const char *address, qn_db_access access,
                        const atomic_bool *stop, quern_error *err)
{
    const qn_driver *driver = qn_driver_of(address);
    if (!driver)
        return qn_error(err, QUERN_FAILED, "this quern was built without %s",
                        systems[system_of(address)].name);
    qn_database *made = calloc(1, driver->connection_bytes);
    if (!made)
        return qn_error_oom(err);
    *made = (qn_database){driver, address, .stop = stop};
    quern_status st = driver->connect(made, access, err);
    if (st == QUERN_OK) {
        *db = made;
        return QUERN_OK;
    }
    bool can_do_without = access == QN_DB_SPARE && made->is_full;
    qn_db_close(made);
    return can_do_without ? QUERN_OK : st;
}

qn_database *qn_db_share(qn_database *db)
{
    db->extra_owners++;
    return db;
}

void qn_db_close(qn_database *db)
{
    if (!db || db->extra_owners-- > 0)
        return;
    db->driver->disconnect(db);
    qn_wire_release(&db->answer);
    free(db->cells);
    free(db);
}

quern_status qn_db_run(qn_database *db, qn_wire *sql, quern_error *err)
{
    quern_status st = qn_wire_check(sql, err);
    if (st == QUERN_OK)
        st = db->driver->execute(db, sql->data, err);
    qn_wire_release(sql);
    return st;
}

quern_status qn_db_ask(qn_database *db, const char *sql, const char *parameter, qn_unwire *answer,
                       quern_error *err)
{
    db->answer.size = 0;
    QN_TRY(db->driver->ask(db, sql, parameter, &db->answer, err));
    *answer = (qn_unwire){qn_wire_content(&db->answer), false};
    return qn_wire_check(&db->answer, err);
}

const char *qn_answer_next(qn_unwire *answer)
{
    const char *text = qn_unwire_text(answer);
    return text ? text : "";
}

bool qn_answer_has(const qn_wire *answer, const char *text)
{
    for (qn_unwire rest = {qn_wire_content(answer), false}; rest.rest.size;)
        if (strcmp(qn_answer_next(&rest), text) == 0)
            return true;
    return false;
}

quern_status qn_db_describe_table(qn_database *db, const char *name, qn_relation *table,
                                  quern_error *err)
{
    table->name = name;
    QN_TRY(db->driver->find_table(db, name, table, err));
    QN_TRY(qn_wire_check(&table->sql, err));
    return table->exists ? db->driver->reading->describe(db, table, err) : QUERN_OK;
}

void qn_relation_release(qn_relation *relation)
{
    qn_wire_release(&relation->sql);
    qn_db_columns_release(&relation->columns);
    *relation = (qn_relation){0};
}

quern_status qn_db_expect_cells(qn_database *db, size_t count, quern_error *err)
{
    free(db->cells);
    db->cell_count = count;
    db->cells = calloc(count + 1, sizeof *db->cells);
    return db->cells ? QUERN_OK : qn_error_oom(err);
}

quern_status qn_refuse_long_row(size_t max_row_bytes, quern_error *err)
{
    return qn_error(err, QUERN_FAILED,
                    "a row is longer than the limit of %zu bytes; raise --memory or --max-record",
                    max_row_bytes);
}

quern_status qn_refuse_cascade(const char *other_table, quern_error *err)
{
    return qn_error(err, QUERN_FAILED,
                    "--replace would also change the table %s, through its ON DELETE rule",
                    qn_excerpt_of(quern_text(other_table)).text);
}

quern_status qn_refuse_generated(const qn_db_column *column, quern_error *err)
{
    return qn_error(err, QUERN_FAILED, "column %s is generated, and would hold another value",
                    qn_excerpt_of(quern_text(column->name)).text);
}

quern_status qn_refuse_unclear_time(const qn_db_column *column, quern_error *err)
{
    return qn_error(
        err, QUERN_FAILED,
        "column %s is for dates or times, and the value is not clearly one; write it as "
        "2024-01-31 09:30, or give --dates dmy or --dates mdy for 01/02/2024",
        qn_excerpt_of(quern_text(column->name)).text);
}

quern_status qn_db_pause(const qn_database *db, quern_error *err)
{
    (void)poll(NULL, 0, QN_DB_PAUSE_MS);
    return qn_check_stop(db->stop, err);
}

/* Even a connection of our own that has just ended keeps its place for a moment. */
bool qn_db_await_turn(const qn_database *db, qn_db_turn *turn, quern_status *status,
                      quern_error *err)
{
    enum { MOST_PAUSES_BETWEEN_TRIES = 10 };
    static const uint64_t patience_ms[] = {[QN_DB_READ] = 3000,
                                           [QN_DB_READ_RANGE] = UINT64_MAX,
                                           [QN_DB_TRY_WRITING] = 3000,
                                           [QN_DB_SPARE] = 100,
                                           [QN_DB_WRITE] = 60000};
    if (!db->is_full || qn_now_ms() - turn->start_ms > patience_ms[turn->access])
        return false;
    turn->tries++;
    for (size_t i = 0; i < qn_min(turn->tries, MOST_PAUSES_BETWEEN_TRIES); i++)
        if ((*status = qn_db_pause(db, err)) != QUERN_OK)
            return false;
    return true;
}
