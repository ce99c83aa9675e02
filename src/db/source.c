#include "db/source.h"

#include "base/hash.h"
#include "base/take.h"
#include "db/address.h"
#include "db/row_reader.h"
#include "records/parquet_writer/column_type.h"

#include <stdlib.h>

/* ---- Reading ---- */

static quern_status choose_columns(qn_source *self, const qn_reading *reading, quern_error *err)
{
    qn_selection *selection = &self->selection;
    if (selection->places)
        return QUERN_OK;
    selection->relation = &self->relation;
    selection->max_row_bytes = reading->max_record_bytes;
    selection->is_for_copying = reading->job->writes_records && reading->options->into;
    return qn_needed_columns(&self->rows, reading, &selection->places, &selection->count, err);
}

static quern_status open_stream(qn_row_source *source, const qn_reading *reading,
                                const atomic_bool *stop, qn_reader **reader, quern_error *err)
{
    qn_source *self = (qn_source *)source;
    qn_database *db = self->db;
    db->stop = stop;
    QN_TRY(choose_columns(self, reading, err));
    QN_TRY(self->driver->reading->select(db, &self->selection, err));
    self->db = NULL;
    return qn_row_reader_new(reader, db, reading->max_record_bytes, err);
}

/* A table's size counts the long values that are stored apart, so it is more than its blocks. */
static uint64_t block_at(const qn_snapshot *snapshot, uint64_t offset)
{
    return (uint64_t)((double)offset / (double)snapshot->bytes * (double)snapshot->blocks);
}

/* A request is an address and a range; or nothing, if no block starts there. */
static quern_status request_range(qn_row_source *source, const qn_reading *reading, uint64_t begin,
                                  uint64_t end, qn_wire *request, quern_error *err)
{
    qn_source *self = (qn_source *)source;
    uint64_t first_block = block_at(&self->snapshot, begin);
    uint64_t end_block = block_at(&self->snapshot, end);
    if (first_block == end_block)
        return QUERN_OK;
    QN_TRY(choose_columns(self, reading, err));
    qn_wire_text(request, self->address);
    self->driver->reading->describe_range(&self->snapshot, &self->selection, first_block, end_block,
                                          request);
    return qn_wire_check(request, err);
}

quern_status qn_open_table_range(qn_reader **reader, quern_bytes request, const qn_reading *reading,
                                 const atomic_bool *stop, quern_error *err)
{
    qn_unwire range = {request, false};
    const char *address = qn_unwire_text(&range);
    qn_database *db = NULL;
    quern_status st = QUERN_OK;
    if (address)
        st = qn_db_open(&db, address, QN_DB_READ_RANGE, stop, err);
    if (db)
        st = db->driver->reading->select_range(db, range, err);
    if (st == QUERN_OK)
        return qn_row_reader_new(reader, db, reading->max_record_bytes, err);
    qn_db_close(db);
    return st;
}

/* ---- Listing ---- */

static quern_status refuse_with_tables(qn_database *db, quern_status status, quern_error *err)
{
    enum { MOST_LISTED_BYTES = 1500 };
    const quern_error cause = *err;
    qn_unwire answer;
    QN_TRY(qn_db_ask(db, db->driver->reading->list_tables, NULL, &answer, err));
    QN_SCOPED(qn_wire) list = {0};
    while (answer.rest.size && list.size < MOST_LISTED_BYTES)
        qn_wire_printf(&list, "%s%s", list.size ? ", " : "the tables are ",
                       qn_excerpt_of(quern_text(qn_answer_next(&answer))).text);
    qn_error_format(err, "%s; %s%s", cause.message, list.data ? list.data : "it has no tables",
                    answer.rest.size ? " and more" : "");
    return status;
}

static quern_status describe_query(qn_source *self, quern_bytes query, quern_error *err)
{
    while (query = qn_trimmed(query), qn_ends_with(query, quern_text(";")))
        query.size--;
    self->relation.is_query = true;
    qn_wire_raw(&self->relation.sql, query);
    QN_TRY(qn_wire_check(&self->relation.sql, err));
    return self->driver->reading->describe(self->db, &self->relation, err);
}

/* A list has one item for all the databases among the inputs, or one for each. */
static const char *item_for(const char *const *list, const qn_search *search, uint32_t input)
{
    if (!list || qn_list_length(list) <= 1)
        return list ? *list : NULL;
    for (uint32_t i = 0; i < input; i++)
        list += qn_is_database(search->arguments[i]);
    return *list;
}

static quern_status describe(qn_source *self, const qn_search *search, uint32_t input,
                             quern_error *err)
{
    const char *query = item_for(search->options->queries, search, input);
    const char *table = item_for(search->options->tables, search, input);
    if (query)
        return describe_query(self, quern_text(query), err);
    if (!table)
        return refuse_with_tables(self->db, qn_error(err, QUERN_USAGE, "give --table or --query"),
                                  err);
    QN_TRY(qn_db_describe_table(self->db, table, &self->relation, err));
    if (self->relation.exists)
        return QUERN_OK;
    qn_error_format(err, "no table '%s'", qn_excerpt_of(quern_text(table)).text);
    return refuse_with_tables(self->db, QUERN_FAILED, err);
}

/* What a Parquet output makes of a column of that kind, if all its values fit. A UUID stays text,
 * since Spark refuses a file that has that type. */
static void save_stored_type(qn_db_kind kind, qn_wire *out)
{
    static const qn_pq_element leaves[QN_DB_KIND_COUNT] = {
        [QN_DB_BLOB] = {.physical = QN_PQ_BYTE_ARRAY},
        [QN_DB_INTEGER] = {.physical = QN_PQ_INT64},
        [QN_DB_REAL] = {.physical = QN_PQ_DOUBLE},
        [QN_DB_JSON] = {.physical = QN_PQ_BYTE_ARRAY, .logical = QN_PQ_JSON},
        [QN_DB_DATE] = {.physical = QN_PQ_INT32, .logical = QN_PQ_DATE},
        [QN_DB_TIMESTAMP] = {.physical = QN_PQ_INT64,
                             .logical = QN_PQ_TIMESTAMP,
                             .unit = QN_PQ_MICROS},
        [QN_DB_ZONED_TIMESTAMP] = {.physical = QN_PQ_INT64,
                                   .logical = QN_PQ_TIMESTAMP,
                                   .unit = QN_PQ_MICROS,
                                   .is_utc = true},
        [QN_DB_BOOLEAN] = {.physical = QN_PQ_BOOLEAN},
    };
    if (kind != QN_DB_TEXT && kind != QN_DB_DECIMAL && kind != QN_DB_UUID && kind != QN_DB_ANY)
        qn_pq_leaf_type_save(leaves[kind], out);
}

static quern_status save_description(qn_source *self, uint32_t input, quern_error *err)
{
    static const quern_type types[QN_DB_KIND_COUNT] = {
        [QN_DB_TEXT] = QUERN_BYTES,      [QN_DB_BLOB] = QUERN_BYTES,
        [QN_DB_INTEGER] = QUERN_DECIMAL, [QN_DB_DECIMAL] = QUERN_DECIMAL,
        [QN_DB_REAL] = QUERN_DECIMAL,    [QN_DB_BOOLEAN] = QUERN_JSON,
        [QN_DB_JSON] = QUERN_JSON};
    const qn_db_columns *columns = &self->relation.columns;
    qn_wire *description = &self->rows.description;
    qn_description_save(&(qn_description){input, &qn_database_format, .count = columns->count},
                        description);
    for (size_t i = 0; i < columns->count; i++) {
        const qn_db_column *column = &columns->items[i];
        QN_SCOPED(qn_wire) stored = {0};
        save_stored_type(column->kind, &stored);
        QN_TRY(qn_wire_check(&stored, err));
        qn_typed_column_save(quern_text(column->name), types[column->kind],
                             (qn_stored_type){.schema = qn_wire_content(&stored)}, description);
    }
    return qn_wire_check(description, err);
}

/* A password in the address must not leave this process. Spark's executors lack the user's own
 * files of passwords, which hold those of other databases too. */
static bool workers_may_connect(const qn_source *self, const quern_options *options)
{
    bool on_threads = options->on ? strcmp(options->on, "threads") == 0 : !options->launcher;
    bool on_spark = options->on && strcmp(options->on, "spark") == 0;
    return on_threads || (!on_spark && !qn_address_has_secret(self->address));
}

/* Whether another input may be the same database, however its address is spelt. */
static bool may_be_read_twice(const qn_source *self, const char *const *inputs)
{
    size_t count = 0;
    for (size_t i = 0; i < qn_list_length(inputs); i++)
        count +=
            qn_is_database(inputs[i]) && qn_driver_of(inputs[i]) == qn_driver_of(self->address);
    return count > 1;
}

static qn_source *find_same_database(const qn_source *self, const qn_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        qn_source *earlier = qn_source_of(&listing->inputs[i]);
        if (earlier && (strcmp(earlier->address, self->address) == 0 ||
                        (self->identity.size && quern_equal(qn_wire_content(&earlier->identity),
                                                            qn_wire_content(&self->identity)))))
            return earlier;
    }
    return NULL;
}

static quern_status connect_source(qn_source *self, const qn_listing *listing,
                                   const qn_search *search, quern_error *err)
{
    const qn_source *earlier = find_same_database(self, listing);
    if (!earlier) {
        QN_TRY(qn_db_open(&self->db, self->address, QN_DB_READ, search->access->stop, err));
        const qn_driver *driver = self->db->driver;
        if (!may_be_read_twice(self, search->options->inputs))
            return driver->execute(self->db, driver->reading->begin, err);
        QN_TRY(driver->reading->identify(self->db, &self->identity, err));
        earlier = find_same_database(self, listing);
        if (!earlier)
            return driver->execute(self->db, driver->reading->begin_several, err);
        if (driver->reading->begin_like)
            return driver->reading->begin_like(self->db, earlier->db, err);
        qn_db_close(self->db);
    }
    self->db = qn_db_share(earlier->db);
    return QUERN_OK;
}

static quern_status refuse_rewritten(qn_database *db, quern_error *err)
{
    qn_unwire answer;
    QN_TRY(qn_db_ask(db, db->driver->reading->list_rewritten, NULL, &answer, err));
    if (answer.rest.size)
        return qn_error(err, QUERN_FAILED,
                        "the table %s was rewritten as the job began; run it again",
                        qn_answer_next(&answer));
    return QUERN_OK;
}

static quern_status open_source(qn_source *self, const qn_listing *listing, const qn_search *search,
                                uint32_t input, quern_error *err)
{
    QN_TRY(connect_source(self, listing, search, err));
    self->driver = self->db->driver;
    const qn_db_reading *reading = self->driver->reading;
    QN_TRY(describe(self, search, input, err));
    if (reading->take_snapshot && !self->relation.is_query &&
        workers_may_connect(self, search->options))
        QN_TRY(reading->take_snapshot(self->db, &self->relation, &self->snapshot, err));
    if (reading->list_rewritten && may_be_read_twice(self, search->options->inputs))
        QN_TRY(refuse_rewritten(self->db, err));
    return save_description(self, input, err);
}

static void free_source(qn_source *self)
{
    qn_db_close(self->db);
    qn_relation_release(&self->relation);
    qn_wire_release(&self->identity);
    qn_wire_release(&self->rows.description);
    qn_wire_release(&self->snapshot.id);
    qn_wire_release(&self->snapshot.parts);
    free(self->selection.places);
    free(self);
}

/* No two snapshots have one version, so a resume takes no range from an earlier run. A stream's
 * chunks are known by their content. */
static quern_status add_input(qn_listing *listing, qn_source *self, qn_input input,
                              size_t limit_bytes, quern_error *err)
{
    char version[QN_NUMBER_TEXT_BYTES];
    *qn_format_int(version, (int64_t)qn_random()) = '\0';
    input.rows = &self->rows;
    input.is_stream = self->snapshot.blocks == 0;
    input.stamp.size = input.is_stream ? 0 : self->snapshot.bytes;
    input.version = input.is_stream ? NULL : version;
    return qn_listing_add(listing, input, limit_bytes, err);
}

static quern_status list_named(qn_listing *listing, const qn_search *search, qn_input input,
                               quern_error *err)
{
    static const qn_row_source_ops ops = {open_stream, request_range};
    qn_source *self = malloc(sizeof *self);
    if (!self)
        return qn_error_oom(err);
    *self = (qn_source){{.ops = &ops}, .address = search->arguments[input.index]};
    size_t count_before = listing->count;
    quern_status st = open_source(self, listing, search, input.index, err);
    if (st == QUERN_OK)
        st = add_input(listing, self, input, search->limit_bytes, err);
    if (listing->count == count_before)
        free_source(self);
    return qn_error_wrap(err, st, "%s", input.path);
}

/* Where the inputs read different things, the name says which: messages and `index` show it. */
static quern_status name_input(const qn_search *search, uint32_t index, qn_wire *name,
                               quern_error *err)
{
    QN_TRY(qn_database_name(search->arguments[index], name, err));
    if (qn_list_length(search->options->tables) > 1)
        qn_wire_printf(
            name, "#%s",
            qn_excerpt_of(quern_text(item_for(search->options->tables, search, index))).text);
    else if (qn_list_length(search->options->queries) > 1)
        qn_wire_printf(name, "#%u", index + 1);
    return qn_wire_check(name, err);
}

quern_status qn_sources_list(qn_listing *listing, const qn_search *search, uint32_t index,
                             quern_error *err)
{
    QN_SCOPED(qn_wire) name = {0};
    QN_TRY(name_input(search, index, &name, err));
    return list_named(listing, search, (qn_input){.path = name.data, .index = index}, err);
}

static quern_status list_used(qn_source *self, const qn_search *search, uint32_t input,
                              qn_wire *ids, quern_error *err)
{
    QN_TRY(qn_db_open(&self->db, self->address, QN_DB_READ, search->access->stop, err));
    self->driver = self->db->driver;
    QN_TRY(self->driver->execute(self->db, self->driver->reading->begin, err));
    QN_TRY(describe(self, search, input, err));
    return self->driver->reading->list_used(self->db, &self->relation, ids, err);
}

quern_status qn_input_tables(const quern_options *options, uint32_t input, const atomic_bool *stop,
                             qn_wire *ids, quern_error *err)
{
    qn_search search = {options->inputs, .options = options, .access = &(qn_access){.stop = stop}};
    qn_source source = {.address = options->inputs[input]};
    QN_SCOPED(qn_wire) name = {0};
    QN_TRY(name_input(&search, input, &name, err));
    quern_status st = list_used(&source, &search, input, ids, err);
    qn_db_close(source.db);
    qn_relation_release(&source.relation);
    return qn_error_wrap(err, st, "%s", name.data);
}

const qn_db_column *qn_sources_find_column(const qn_listing *listing, const char *name)
{
    const qn_db_column *column = NULL;
    for (size_t i = 0; i < listing->count && !column; i++)
        if (listing->inputs[i].rows)
            column = qn_db_columns_find(&qn_source_of(&listing->inputs[i])->relation.columns, name);
    return column;
}

void qn_sources_end_reading(const qn_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        qn_source *source = qn_source_of(&listing->inputs[i]);
        if (source) {
            qn_db_close(source->db);
            source->db = NULL;
        }
    }
}

void qn_sources_free(const qn_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        if (qn_source_of(&listing->inputs[i]))
            free_source(qn_source_of(&listing->inputs[i]));
}
