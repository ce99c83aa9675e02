/* quern select: keeps rows in their order, with the columns that are asked for. */
#include "jobs/jobs.h"
#include "jobs/params.h"
#include "jobs/sampling.h"
#include "jobs/whole_rows.h"

#include <strings.h>

#define NOT_GIVEN UINT64_MAX
#define DROP_IN_ARRAY "--drop cannot reach into an array; drop all of it, or --explode it"

/* Where a column of the results comes from. */
typedef struct source {
    bool is_field; /* or else a cell of the whole record */
    size_t index;
} source;

typedef struct plan {
    enum { LINES, WHOLE_ROWS, CELLS } takes;
    bool needs_record;
    quern_column *columns;
    source *sources;
    size_t column_count;
    char **left_out; /* members that whole JSON objects, or cells of JSON, lose */
    size_t left_out_count, dropped_count; /* the first are dropped, and the rest replaced */
    uint64_t sample_size, limit, seed;
} plan;

typedef struct state {
    quern_buffer object, packed;
    qn_sampling sampling;
    quern_value cells[];
} state;

/* ---- Leaving members out of a JSON object ---- */

/* What follows `name` and a dot in `path`, or "" if the two are equal, or else NULL. */
static const char *path_after(const char *path, quern_bytes name)
{
    if (strlen(path) < name.size || strncasecmp(path, name.data, name.size) != 0)
        return NULL;
    return path[name.size] == '.' ? path + name.size + 1 : path[name.size] ? NULL : "";
}

/* `leading` is the path of the object itself, and its dot. */
static void append_without(quern_task *task, const plan *select, quern_bytes leading,
                           quern_bytes object, quern_buffer *out)
{
    size_t start = out->size;
    quern_append(task, out, quern_text("{"));
    for (quern_member member; quern_next_member(task, &object, &member);) {
        bool goes = false;
        quern_bytes deeper = {0};
        for (size_t i = 0; i < select->left_out_count; i++) {
            const char *path = select->left_out[i];
            const char *rest = strncasecmp(path, leading.data, leading.size) == 0
                                   ? path_after(path + leading.size, member.name)
                                   : NULL;
            /* A field is found in any case, but replaced only by one of exactly its name. */
            if (rest && i >= select->dropped_count &&
                strncmp(path + leading.size, member.name.data, member.name.size) != 0)
                continue;
            goes |= rest && !*rest;
            deeper = rest && *rest ? (quern_bytes){path, (size_t)(rest - path)} : deeper;
        }
        if (goes)
            continue;
        quern_append(task, out, (quern_bytes){",", out->size > start + 1});
        quern_append(task, out, member.written_name);
        quern_append(task, out, quern_text(":"));
        if (deeper.data && *member.value.data == '[')
            quern_fail(task, DROP_IN_ARRAY);
        else if (deeper.data && *member.value.data == '{')
            append_without(task, select, deeper, member.value, out);
        else
            quern_append(task, out, member.value);
    }
    quern_append(task, out, quern_text("}"));
}

/* ---- Map and reduce ---- */

/* The column's name and a dot, if --drop has a path that starts so. */
static quern_bytes dropped_inside(const plan *select, const char *name)
{
    for (size_t i = 0; i < select->dropped_count; i++) {
        const char *path = select->left_out[i], *rest = path_after(path, quern_text(name));
        if (rest && *rest)
            return (quern_bytes){path, (size_t)(rest - path)};
    }
    return (quern_bytes){0};
}

/* For named columns that hold JSON. No object grows, so the buffer never moves under the cells. */
static bool drop_inside_cells(quern_task *task, const plan *select, state *own)
{
    size_t most_bytes = 0;
    for (size_t i = 0; i < select->column_count; i++)
        most_bytes += own->cells[i].type == QUERN_JSON ? own->cells[i].bytes.size : 0;
    own->object.size = 0;
    if (!quern_reserve(task, &own->object, most_bytes + 1))
        return false;
    for (size_t i = 0; i < select->column_count; i++) {
        quern_bytes *cell = &own->cells[i].bytes;
        quern_bytes leading = dropped_inside(select, select->columns[i].name);
        if (!leading.data || own->cells[i].type != QUERN_JSON || select->sources[i].is_field)
            continue;
        if (*cell->data == '[')
            quern_fail(task, DROP_IN_ARRAY);
        if (*cell->data != '{')
            continue;
        size_t start = own->object.size;
        append_without(task, select, leading, *cell, &own->object);
        *cell = (quern_bytes){own->object.data + start, own->object.size - start};
    }
    return !quern_failed(task);
}

static bool gather_cells(quern_task *task, const plan *select, state *own)
{
    const quern_value *fields = quern_fields(task);
    const quern_value *record = select->needs_record ? quern_record_cells(task) : fields;
    if (!record)
        return false;
    for (size_t i = 0; i < select->column_count; i++)
        own->cells[i] = (select->sources[i].is_field ? fields : record)[select->sources[i].index];
    if (select->left_out_count && select->columns->name)
        return drop_inside_cells(task, select, own);
    if (select->left_out_count) {
        own->object.size = 0;
        append_without(task, select, quern_text(""), record->bytes, &own->object);
        own->cells->bytes = quern_buffer_bytes(&own->object);
        return !quern_failed(task);
    }
    return true;
}

static void map(quern_task *task, quern_bytes record)
{
    const plan *select = quern_context(task);
    state *own = quern_state(task);
    if (select->takes == LINES)
        quern_emit(task, record, (quern_bytes){0});
    else if (select->takes == WHOLE_ROWS)
        quern_emit_encoded(task, quern_encode_record(task));
    else if (gather_cells(task, select, own))
        quern_emit_row(task, own->cells, select->column_count);
}

/* For picked columns of CSV. An empty text may be a null, which only map can tell. */
static size_t map_rows(quern_task *task, const quern_batch *fields, size_t count)
{
    const plan *select = quern_context(task);
    quern_value *cells = ((state *)quern_state(task))->cells;
    for (size_t row = 0; row < count; row++) {
        for (size_t i = 0; i < select->column_count; i++) {
            cells[i].type = select->columns[i].type;
            cells[i].bytes = fields[select->sources[i].index].texts[row];
            if (cells[i].bytes.size == 0)
                return row;
        }
        quern_emit_row(task, cells, select->column_count);
    }
    return count;
}

static void map_to_sample(quern_task *task, quern_bytes record)
{
    const plan *select = quern_context(task);
    state *own = quern_state(task);
    if (!qn_sample_wants(task, &own->sampling, select->sample_size, select->seed))
        return;
    own->packed.size = 0;
    if (select->takes != CELLS)
        qn_sample_offer(task, &own->sampling,
                        select->takes == LINES ? record : quern_encode_record(task));
    else if (gather_cells(task, select, own) &&
             quern_pack_cells(task, &own->packed, own->cells, select->column_count))
        qn_sample_offer(task, &own->sampling, quern_buffer_bytes(&own->packed));
}

static void reduce_sample(quern_task *task, quern_bytes key, quern_values *values)
{
    (void)key;
    const plan *select = quern_context(task);
    state *own = quern_state(task);
    quern_bytes row;
    for (uint64_t i = 0;
         i < select->limit && qn_sample_next(&own->sampling, select->sample_size, values, &row);
         i++) {
        if (select->takes == LINES) {
            quern_emit(task, row, (quern_bytes){0});
        } else if (select->takes == WHOLE_ROWS) {
            quern_emit_encoded(task, row);
        } else {
            quern_unpack_cells(row, own->cells, select->column_count);
            quern_emit_row(task, own->cells, select->column_count);
        }
    }
}

/* ---- Choosing the columns ---- */

static bool make_room(quern_task *task, plan *select, size_t most_columns)
{
    select->takes = CELLS;
    select->columns = quern_alloc(task, most_columns * sizeof *select->columns);
    select->sources = quern_alloc(task, most_columns * sizeof *select->sources);
    return select->columns && select->sources;
}

/* Each item is NAME or NEW=OLD, unless a column's name has that `=` in it. */
static void pick_columns(quern_task *task, plan *select, const quern_schema *computed, char **items)
{
    select->column_count = qn_param_count(items);
    if (!make_room(task, select, select->column_count))
        return;
    for (size_t i = 0; items[i]; i++) {
        const char *equals = strchr(items[i], '=');
        select->sources[i] = (source){true, quern_want_field(task, equals ? equals + 1 : items[i])};
    }
    const quern_schema *schema = quern_input_schema(task, QUERN_ALL_INPUTS);
    for (size_t i = 0; schema && items[i]; i++) {
        char *old = items[i], *equals = strchr(old, '=');
        if (equals && !quern_prefer_field(task, select->sources[i].index, old)) {
            *equals = '\0';
            old = equals + 1;
        }
        const quern_column *column = qn_find_computed(computed, old);
        size_t index = quern_column_index(schema, old);
        if (!column && index != QUERN_NO_COLUMN)
            column = &schema->columns[index];
        select->columns[i] = quern_column_like(
            task, column ? column : &(quern_column){old, QUERN_BYTES}, items[i], true);
        for (size_t j = 0; j < i; j++)
            if (strcmp(items[j], items[i]) == 0)
                quern_fail(task, "--columns has '%s' twice; rename one, as in new=old", items[i]);
    }
}

static bool is_listed(char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

/* In JSON that is written as a table, `user` stands for user.name and the like too. */
static bool is_dropped(const quern_schema *schema, size_t column, const quern_schema *computed,
                       char *const *dropped)
{
    bool has_paths = strcmp(schema->format, "jsonl") == 0 || strcmp(schema->format, "parquet") == 0;
    const char *name = schema->columns[column].name;
    for (; name && *dropped; dropped++)
        if (qn_find_computed(computed, *dropped)
                ? strcmp(name, *dropped) == 0
                : quern_column_index(schema, *dropped) == column ||
                      (has_paths && path_after(name, quern_text(*dropped))))
            return true;
    return false;
}

/* A computed field takes the place of a column of its name, or else comes last. */
static void add_computed(quern_task *task, plan *select, const quern_column *column)
{
    size_t place = 0;
    while (place < select->column_count &&
           !(select->columns[place].name && strcmp(select->columns[place].name, column->name) == 0))
        place++;
    select->column_count += place == select->column_count;
    select->columns[place] = *column;
    select->sources[place] = (source){true, quern_want_field(task, column->name)};
}

static void list_left_out_members(quern_task *task, plan *select, const quern_schema *computed,
                                  char **dropped)
{
    size_t count = select->dropped_count = qn_param_count(dropped);
    select->left_out = quern_alloc(task, (count + computed->column_count) * sizeof(char *));
    for (size_t i = 0; select->left_out && i < count + computed->column_count; i++)
        select->left_out[select->left_out_count++] =
            i < count ? dropped[i] : (char *)computed->columns[i - count].name;
}

static bool any_has_dot(char *const *names)
{
    while (*names && !strchr(*names, '.'))
        names++;
    return *names != NULL;
}

static void change_columns(quern_task *task, plan *select, const quern_schema *computed,
                           char **dropped)
{
    /* So that a name that the input lacks is an error. */
    for (size_t i = 0; dropped[i]; i++)
        quern_want_field(task, dropped[i]);
    const quern_schema *schema = quern_want_records(task, QUERN_ALL_INPUTS);
    if (!schema || !make_room(task, select, schema->column_count + computed->column_count))
        return;
    select->needs_record = true;
    for (size_t i = 0; i < schema->column_count; i++)
        if (!is_dropped(schema, i, computed, dropped)) {
            select->columns[select->column_count] = schema->columns[i];
            select->sources[select->column_count++] = (source){false, i};
        }
    for (size_t i = 0; i < computed->column_count; i++)
        if (!is_listed(dropped, computed->columns[i].name))
            add_computed(task, select, &computed->columns[i]);
    if (schema->column_count && !schema->columns->name)
        list_left_out_members(task, select, computed, dropped);
    else if (strcmp(schema->format, "parquet") == 0 && any_has_dot(dropped))
        list_left_out_members(task, select, &(quern_schema){0}, dropped);
    if (schema->column_count && select->column_count == 0)
        quern_fail(task, "--drop leaves no column");
}

static void choose_columns(quern_task *task, quern_job *job, plan *select)
{
    char **picked = qn_param_list(task, "columns"), **dropped = qn_param_list(task, "drop");
    const quern_schema *computed = quern_computed_fields(task);
    if (!picked || !dropped || !computed)
        return;
    if (*picked && *dropped)
        quern_fail(task, "give --columns or --drop, not both");
    else if (*picked)
        pick_columns(task, select, computed, picked);
    else if (*dropped || computed->column_count)
        change_columns(task, select, computed, dropped);
    else if (quern_input_has_rows(task) && qn_want_whole_rows(task, job))
        select->takes = WHOLE_ROWS;
    const quern_schema *schema = *picked ? quern_input_schema(task, QUERN_ALL_INPUTS) : NULL;
    if (schema && select->sample_size == NOT_GIVEN &&
        (strcmp(schema->format, "csv") == 0 || strcmp(schema->format, "tsv") == 0))
        job->map_rows = map_rows;
    if (select->takes == CELLS) {
        job->columns = select->columns;
        job->column_count = select->column_count;
        job->reads_only_fields = !select->needs_record;
    }
}

static void prepare(quern_task *task, quern_job *job)
{
    plan *select = job->context = quern_alloc(task, sizeof *select);
    if (!select)
        return;
    select->sample_size = qn_param_whole(task, "sample", 0, NOT_GIVEN);
    select->limit = qn_param_whole(task, "limit", 0, NOT_GIVEN);
    select->seed = qn_param_whole(task, "seed", 0, 0);
    choose_columns(task, job, select);
    job->state_size = sizeof(state) + select->column_count * sizeof(quern_value);
    if (select->sample_size != NOT_GIVEN) {
        quern_want_random(task);
        job->map = map_to_sample;
        job->reduce = reduce_sample;
    } else if (quern_param(task, "seed")) {
        quern_fail(task, "--seed is for --sample");
    } else if (select->limit != NOT_GIVEN) {
        quern_limit_results(task, select->limit);
    } else {
        quern_offer_any_order(task, NULL);
    }
}

static const quern_column columns[] = {{"line", QUERN_BYTES}};

const quern_job qn_select_job = {
    .prepare = prepare,
    .map = map,
    .columns = columns,
    .column_count = 1,
    .writes_records = true,
    .pure = true,
};
