/* quern join: pairs each row of LEFT with each row of RIGHT that has the same key.
 *
 * Both sides go through the shuffle, ordered so that a key's right rows come first. Reduce sets
 * those aside in a stash, which spills to disk, and streams the left rows past them. So a key may
 * exceed memory on either side. A hash table of the smaller side would spare the sort, but only
 * while that side fits, and the order of the results would then depend on the memory. */
#include "jobs/jobs.h"
#include "jobs/params.h"

#include <stdio.h>

enum { LEFT, RIGHT };

typedef struct side {
    const quern_schema *schema;
    size_t *fields;      /* of each part of the key */
    size_t *key_columns; /* the same among the schema's columns, or QUERN_NO_COLUMN */
    bool keeps_unmatched;
} side;

/* A result has the left columns, and then those on the right that are not the key. */
typedef struct plan {
    size_t key_count;
    side sides[2];
    size_t *carried; /* those right columns */
    size_t left_count, carried_count;
} plan;

typedef struct state {
    quern_buffer key, packed;
    quern_stash *rights;
    quern_value cells[];
} state;

/* ---- Map ---- */

/* A null equals nothing. Rows with one meet under the empty key, which no other row has. */
static quern_bytes make_key(quern_task *task, const plan *join, const side *own, quern_buffer *key)
{
    key->size = 0;
    for (size_t i = 0; i < join->key_count; i++) {
        const quern_value *field = &quern_fields(task)[own->fields[i]];
        if (field->type == QUERN_NULL || !quern_key_text(task, key, field->bytes, QUERN_ASCENDING))
            return quern_text("");
    }
    return (quern_bytes){key->data, key->size};
}

/* A right row's key goes after its other cells, and only if it may have to stand in for the left's.
 */
static void pack_right(quern_task *task, const plan *join, const quern_value *cells,
                       quern_buffer *packed)
{
    const side *right = &join->sides[RIGHT];
    for (size_t i = 0; i < join->carried_count; i++)
        quern_pack_cells(task, packed, &cells[join->carried[i]], 1);
    for (size_t i = 0; right->keeps_unmatched && i < join->key_count; i++)
        quern_pack_cells(task, packed, &quern_fields(task)[right->fields[i]], 1);
}

static void map(quern_task *task, quern_bytes record)
{
    (void)record;
    const plan *join = quern_context(task);
    state *self = quern_state(task);
    size_t input = quern_input_index(task);
    const quern_value *cells = quern_record_cells(task);
    quern_bytes key = make_key(task, join, &join->sides[input], &self->key);
    if (!cells || (key.size == 0 && !join->sides[input].keeps_unmatched))
        return;
    self->packed.size = 0;
    if (input == LEFT)
        quern_pack_cells(task, &self->packed, cells, join->left_count);
    else
        pack_right(task, join, cells, &self->packed);
    quern_emit_ordered(
        task, key, quern_text(input == LEFT ? "L" : ""),
        (quern_bytes){self->packed.size ? self->packed.data : "", self->packed.size});
}

/* ---- Reduce ---- */

static void emit_with_right(quern_task *task, const plan *join, state *self, quern_bytes right)
{
    quern_unpack_cells(right, self->cells + join->left_count, join->carried_count);
    quern_emit_row(task, self->cells, join->left_count + join->carried_count);
}

static void emit_right_alone(quern_task *task, const plan *join, state *self, quern_bytes right)
{
    quern_unpack_cells(quern_text(""), self->cells, join->left_count);
    quern_bytes key =
        quern_unpack_cells(right, self->cells + join->left_count, join->carried_count);
    for (size_t i = 0; i < join->key_count; i++) {
        size_t column = join->sides[LEFT].key_columns[i];
        quern_value unused;
        key =
            quern_unpack_cells(key, column == QUERN_NO_COLUMN ? &unused : &self->cells[column], 1);
    }
    quern_emit_row(task, self->cells, join->left_count + join->carried_count);
}

static void reduce(quern_task *task, quern_bytes key, quern_values *rows)
{
    const plan *join = quern_context(task);
    state *self = quern_state(task);
    bool has_right = false, has_left = false;
    quern_stash_clear(self->rights);
    for (quern_bytes row, right; quern_next_value(rows, &row);) {
        if (quern_value_order(rows).size == 0) {
            quern_stash_add(self->rights, row);
            has_right = key.size > 0;
            continue;
        }
        has_left = key.size > 0;
        quern_unpack_cells(row, self->cells, join->left_count);
        if (!has_right && join->sides[LEFT].keeps_unmatched)
            emit_with_right(task, join, self, quern_text(""));
        quern_stash_rewind(self->rights);
        while (has_right && quern_stash_next(self->rights, &right))
            emit_with_right(task, join, self, right);
    }
    if (has_left || !join->sides[RIGHT].keeps_unmatched)
        return;
    quern_stash_rewind(self->rights);
    for (quern_bytes right; quern_stash_next(self->rights, &right);)
        emit_right_alone(task, join, self, right);
}

static void set_up_reduce(quern_task *task)
{
    ((state *)quern_state(task))->rights = quern_stash_new(task);
}

/* ---- Prepare ---- */

/* Each item is NAME, or LEFT_NAME=RIGHT_NAME. */
static bool read_sides(quern_task *task, plan *join, char **items)
{
    const char **names = quern_alloc(task, 2 * join->key_count * sizeof *names);
    size_t *places = quern_alloc(task, 4 * join->key_count * sizeof *places);
    if (!names || !places)
        return false;
    for (size_t i = 0; i < join->key_count; i++) {
        char *equals = strchr(items[i], '=');
        names[2 * i + LEFT] = items[i];
        names[2 * i + RIGHT] = equals ? equals + 1 : items[i];
        if (equals)
            *equals = '\0';
    }
    for (size_t input = LEFT; input <= RIGHT; input++) {
        side *own = &join->sides[input];
        own->fields = places + 2 * input * join->key_count;
        own->key_columns = own->fields + join->key_count;
        for (size_t i = 0; i < join->key_count; i++)
            own->fields[i] = quern_want_field_of(task, input, names[2 * i + input]);
        if (!(own->schema = quern_want_records(task, input)))
            return false;
        for (size_t i = 0; i < join->key_count; i++)
            own->key_columns[i] = quern_column_index(own->schema, names[2 * i + input]);
    }
    return true;
}

/* Where the left side has no column for the key, the right side's stays. */
static bool repeats_key(const plan *join, size_t right_column)
{
    for (size_t i = 0; i < join->key_count; i++)
        if (join->sides[RIGHT].key_columns[i] == right_column &&
            join->sides[LEFT].key_columns[i] != QUERN_NO_COLUMN)
            return true;
    return false;
}

static bool is_taken(const quern_column *columns, size_t count, const char *name)
{
    while (count && !(columns[count - 1].name && strcmp(columns[count - 1].name, name) == 0))
        count--;
    return count > 0;
}

/* A name that the left side has gets _2, or the next number that is free on both sides. */
static const char *free_name(quern_task *task, const plan *join, const quern_column *columns,
                             size_t count, const char *name)
{
    if (!name || !is_taken(columns, join->left_count, name))
        return name;
    const quern_schema *right = join->sides[RIGHT].schema;
    size_t size = strlen(name) + 24;
    char *numbered = quern_alloc(task, size);
    for (size_t number = 2; numbered; number++) {
        (void)snprintf(numbered, size, "%s_%zu", name, number);
        if (!is_taken(columns, count, numbered) &&
            !is_taken(right->columns, right->column_count, numbered))
            break;
    }
    return numbered;
}

static void lay_out_results(quern_task *task, plan *join, quern_job *job)
{
    const quern_schema *left = join->sides[LEFT].schema, *right = join->sides[RIGHT].schema;
    quern_column *columns =
        quern_alloc(task, (left->column_count + right->column_count) * sizeof *columns);
    join->carried = quern_alloc(task, right->column_count * sizeof *join->carried);
    if (!columns || !join->carried)
        return;
    size_t count = join->left_count = left->column_count;
    memcpy(columns, left->columns, count * sizeof *columns);
    for (size_t i = 0; i < right->column_count; i++) {
        if (repeats_key(join, i))
            continue;
        join->carried[join->carried_count++] = i;
        columns[count] = (quern_column){
            free_name(task, join, columns, count, right->columns[i].name), right->columns[i].type};
        count++;
    }
    job->columns = columns;
    job->column_count = count;
    job->state_size = sizeof(state) + count * sizeof(quern_value);
}

static void prepare(quern_task *task, quern_job *job)
{
    plan *join = job->context = quern_alloc(task, sizeof *join);
    char **items = qn_param_list(task, "by");
    if (!join || !items)
        return;
    join->key_count = qn_param_count(items);
    join->sides[LEFT].keeps_unmatched = quern_param(task, "left") || quern_param(task, "full");
    join->sides[RIGHT].keeps_unmatched = quern_param(task, "right") || quern_param(task, "full");
    if (join->key_count == 0)
        quern_fail(task, "join needs --by FIELD");
    else if (quern_input_count(task) != 2)
        quern_fail(task, "join takes two inputs, LEFT and RIGHT; each may be a folder");
    else if (read_sides(task, join, items))
        lay_out_results(task, join, job);
}

const quern_job qn_join_job = {
    .prepare = prepare,
    .map = map,
    .reduce_setup = set_up_reduce,
    .reduce = reduce,
    .pure = true,
};
