#include "db/own_source.h"

#include "base/hash.h"
#include "db/address.h"
#include "db/source.h"

#include <stdlib.h>

/* A sum, since the same rows may come in another order. */
static quern_status add_up_rows(qn_database *db, const qn_selection *selection, uint64_t *sum,
                                quern_error *err)
{
    const qn_db_reading *reading = db->driver->reading;
    QN_TRY(reading->select(db, selection, err));
    for (*sum = 0;;) {
        bool found;
        QN_TRY(reading->next_row(db, &found, err));
        if (!found)
            return QUERN_OK;
        uint64_t hash = 0;
        for (size_t i = 0; i < db->cell_count; i++)
            hash = qn_hash(db->cells[i].text, hash + db->cells[i].type);
        *sum += hash;
    }
}

static quern_status hash_rows(qn_database *db, const qn_relation *table, uint64_t *hash,
                              quern_error *err)
{
    size_t count = table->columns.count, *places = calloc(count, sizeof *places);
    if (!places)
        return qn_error_oom(err);
    for (size_t i = 0; i < count; i++)
        places[i] = i;
    qn_selection all = {table, places, count, QN_GIB, .is_for_copying = true};
    quern_status st = add_up_rows(db, &all, hash, err);
    free(places);
    return st;
}

static quern_status rests_on_any(qn_database *db, const qn_relation *table, const qn_wire *ids,
                                 bool *found, quern_error *err)
{
    QN_SCOPED(qn_wire) used = {0};
    QN_TRY(db->driver->reading->list_used(db, table, &used, err));
    QN_TRY(qn_wire_check(&used, err));
    for (qn_unwire rest = {qn_wire_content(&used), false}; rest.rest.size && !*found;)
        *found = qn_answer_has(ids, qn_answer_next(&rest));
    return QUERN_OK;
}

static quern_status note_table(qn_own_source *own, qn_database *db, const char *name,
                               const qn_wire *read_ids, quern_error *err)
{
    QN_TRY(db->driver->execute(db, db->driver->reading->begin, err));
    QN_SCOPED(qn_relation) table = {0};
    QN_TRY(qn_db_describe_table(db, name, &table, err));
    if (table.exists)
        QN_TRY(rests_on_any(db, &table, read_ids, &own->is_replaced, err));
    if (own->is_replaced)
        QN_TRY(hash_rows(db, &table, &own->rows_hash, err));
    return QUERN_OK;
}

static quern_status list_read_tables(const char *address, const quern_options *options,
                                     const atomic_bool *stop, qn_wire *ids, quern_error *err)
{
    for (uint32_t i = 0; options->inputs && options->inputs[i]; i++)
        if (qn_is_database(options->inputs[i]) &&
            qn_driver_of(options->inputs[i]) == qn_driver_of(address))
            QN_TRY(qn_input_tables(options, i, stop, ids, err));
    return qn_wire_check(ids, err);
}

quern_status qn_own_source_note(qn_own_source *own, const char *address,
                                const quern_options *options, const atomic_bool *stop,
                                quern_error *err)
{
    QN_SCOPED(qn_wire) read_ids = {0};
    if (options->replace)
        QN_TRY(list_read_tables(address, options, stop, &read_ids, err));
    if (read_ids.size == 0)
        return QUERN_OK;
    qn_database *db = NULL;
    quern_status st = qn_db_open(&db, address, QN_DB_TRY_WRITING, stop, err);
    if (st == QUERN_OK)
        st = note_table(own, db, options->into, &read_ids, err);
    qn_db_close(db);
    return qn_error_wrap(err, st, "%s: table %s", options->output,
                         qn_excerpt_of(quern_text(options->into)).text);
}

quern_status qn_own_source_check(const qn_own_source *own, qn_database *db,
                                 const qn_relation *table, quern_error *err)
{
    uint64_t hash;
    if (!own->is_replaced)
        return QUERN_OK;
    QN_TRY(hash_rows(db, table, &hash, err));
    if (hash == own->rows_hash)
        return QUERN_OK;
    return qn_error(err, QUERN_FAILED,
                    "it has changed since the job read it, and --replace would lose that change; "
                    "nothing was written, so run the job again");
}
