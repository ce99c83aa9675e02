/* quern join: pairs each row of LEFT with each row of RIGHT that has the same key.
 *
 * Both sides go through the shuffle, sorted so that a key's right rows come first. Reduce stores
 * those in a stash, which spills to disk, and then pairs each left row with them. So one key's rows
 * may exceed memory on either side.
 *
 * A small side is held in a table instead, unless its unmatched rows are results. Map then drops
 * the other side's rows that match nothing. The rest still go through the shuffle, which puts them
 * in order, so the results are the same either way.
 *
 * In an outer join, --where applies to the joined rows, as in SQL. A row that fails the test still
 * counts as a match, so that its partners are not reported as unmatched. */
#include "jobs/jobs.h"
#include "jobs/join_advice.h"
#include "jobs/params.h"

#include <stdio.h>
#include <stdlib.h>

enum { LEFT, RIGHT };

/* A row's order key. That of a right row that may be in a result is empty. */
enum { RIGHT_THAT_ONLY_MATCHES = 'A', LEFT_ROW = 'L', LEFT_THAT_ONLY_MATCHES = 'M' };

typedef struct side {
    const quern_schema *schema;
    qn_field *key;       /* each of its parts */
    size_t *key_columns; /* the same among the schema's columns, or QUERN_NO_COLUMN */
    bool keeps_unmatched;
    bool has_failing_rows;   /* map also gets those that fail --where */
    const quern_table *held; /* for each key, the packed rows; a null for one that only matches */
} side;

typedef struct column_range {
    size_t first, count;
} column_range;

/* A result has the left columns, and then those on the right that are not the key. */
typedef struct plan {
    size_t key_count;
    side sides[2];
    bool only_unmatched;
    column_range *carried; /* those right columns */
    size_t left_count, carried_count, range_count;
} plan;

typedef struct state {
    quern_buffer key, packed;
    /* The current key's right rows. Most keys have only one, which is kept out of the stash. */
    size_t right_count;
    quern_buffer first_right;
    quern_stash *other_rights;
    size_t tried_rows, dropped_rows, paused_rows; /* see may_be_a_result */
    bool noted_row[2], noted_key[2], noted_match;
    /* Without a reduce: rows that wait for their look-ups. `packed` has each one's key and cells.
     */
    size_t waiting_count, key_ends[QUERN_ROW_BATCH], row_ends[QUERN_ROW_BATCH];
    quern_value cells[];
} state;

/* ---- Map ---- */

static bool is_blank(quern_bytes text)
{
    quern_bytes word;
    return text.size == 0 || ((unsigned char)text.data[0] <= ' ' && !quern_next_word(&text, &word));
}

/* Appends the row's key. A missing key equals nothing. Rows with one meet under the empty key,
 * which no other row has. Returns false if the row was rejected. */
static inline bool append_key(quern_task *task, const plan *join, const side *own, quern_buffer *to)
{
    size_t start = to->size;
    for (const qn_field *part = own->key; part < own->key + join->key_count; part++) {
        quern_bytes text = quern_fields(task)[part->index].bytes;
        bool is_missing = qn_field_is_text(part) ? is_blank(text) : qn_is_missing(text);
        if (is_missing || !(qn_field_is_text(part) ? quern_key_text(task, to, text, QUERN_ASCENDING)
                                                   : qn_field_append_value(task, part, to))) {
            to->size = start;
            return is_missing;
        }
    }
    return true;
}

static void note_key(quern_task *task, const plan *join, state *self, size_t input, bool has_key)
{
    self->noted_key[input] = has_key;
    if (has_key || !self->noted_row[input])
        qn_join_note_key(task, join->sides[input].key, join->key_count, !has_key);
    self->noted_row[input] = true;
}

/* A right row's key goes after its other cells, and only if it may have to stand in for the left's.
 */
static void pack_right(quern_task *task, const plan *join, quern_buffer *packed)
{
    const side *right = &join->sides[RIGHT];
    for (size_t i = 0; i < join->range_count; i++)
        quern_pack_record(task, packed, join->carried[i].first, join->carried[i].count);
    for (size_t i = 0; right->keeps_unmatched && i < join->key_count; i++)
        quern_pack_cells(task, packed, &quern_fields(task)[right->key[i].index], 1);
}

static bool only_matches(quern_task *task, const plan *join, size_t input)
{
    return (join->only_unmatched && input == RIGHT) ||
           (join->sides[input].has_failing_rows && !quern_row_passes(task));
}

static void append_row(quern_task *task, const plan *join, size_t input, quern_buffer *to)
{
    if (input == LEFT)
        quern_pack_record(task, to, 0, join->left_count);
    else
        pack_right(task, join, to);
}

static quern_bytes pack_row(quern_task *task, const plan *join, state *self, size_t input)
{
    self->packed.size = 0;
    append_row(task, join, input, &self->packed);
    return quern_buffer_bytes(&self->packed);
}

static void note_match(quern_task *task, state *self)
{
    if (!self->noted_match)
        qn_join_note_match(task);
    self->noted_match = true;
}

static void emit_in_order(quern_task *task, const plan *join, state *self, size_t input)
{
    quern_bytes key = quern_buffer_bytes(&self->key);
    if (only_matches(task, join, input)) {
        char order = input == LEFT ? LEFT_THAT_ONLY_MATCHES : RIGHT_THAT_ONLY_MATCHES;
        if (key.size)
            quern_emit_ordered(task, key, (quern_bytes){&order, 1}, quern_text(""));
    } else if (key.size || join->sides[input].keeps_unmatched) {
        quern_emit_ordered(task, key, (quern_bytes){&(char){LEFT_ROW}, input == LEFT},
                           pack_row(task, join, self, input));
    }
}

/* Reduce looks each key up again, so this only saves work. A look-up costs about a quarter of what
 * the shuffle does for a row, and they pause while they drop fewer rows than that. */
static bool may_be_a_result(quern_task *task, const plan *join, state *self, size_t input)
{
    enum { TRIED_ROWS = 1024, PAUSED_ROWS = 64 * TRIED_ROWS };
    if (self->paused_rows) {
        self->paused_rows--;
        return true;
    }
    bool matches =
        quern_look_up_packed(join->sides[!input].held, quern_buffer_bytes(&self->key)).data;
    bool is_kept = matches ? !join->only_unmatched : join->sides[input].keeps_unmatched;
    if (matches)
        note_match(task, self);
    self->dropped_rows += !is_kept;
    if (++self->tried_rows == TRIED_ROWS) {
        self->paused_rows = self->dropped_rows < TRIED_ROWS / 4 ? PAUSED_ROWS : 0;
        self->tried_rows = self->dropped_rows = 0;
    }
    return is_kept;
}

static inline bool take_key(quern_task *task, const plan *join, state *self, size_t input,
                            quern_buffer *to)
{
    size_t start = to->size;
    if (!append_key(task, join, &join->sides[input], to))
        return false;
    if (!self->noted_key[input])
        note_key(task, join, self, input, to->size > start);
    return true;
}

static void map(quern_task *task, quern_bytes record)
{
    (void)record;
    const plan *join = quern_context(task);
    state *self = quern_state(task);
    size_t input = quern_input_index(task);
    self->key.size = 0;
    if (!take_key(task, join, self, input, &self->key) || join->sides[input].held)
        return;
    if (!join->sides[!input].held)
        emit_in_order(task, join, self, input);
    else if (may_be_a_result(task, join, self, input))
        quern_emit(task, quern_buffer_bytes(&self->key), pack_row(task, join, self, input));
}

static void map_into_table(quern_task *task, quern_bytes record)
{
    (void)record;
    const plan *join = quern_context(task);
    state *self = quern_state(task);
    size_t input = quern_input_index(task);
    self->key.size = 0;
    if (append_key(task, join, &join->sides[input], &self->key) && self->key.size)
        quern_emit(task, quern_buffer_bytes(&self->key),
                   only_matches(task, join, input) ? (quern_bytes){0}
                                                   : pack_row(task, join, self, input));
}

/* ---- Reduce ---- */

static void keep_right(quern_task *task, state *self, quern_bytes right)
{
    if (self->right_count == 0) {
        self->first_right.size = 0;
        quern_append(task, &self->first_right, right);
    } else {
        if (self->right_count == 1)
            quern_stash_clear(self->other_rights);
        quern_stash_add(self->other_rights, right);
    }
    self->right_count++;
}

/* Gives the key's right rows, for `index` 0, 1 and so on. */
static inline bool next_right(state *self, size_t index, quern_bytes *right)
{
    if (index == self->right_count)
        return false;
    if (index == 0) {
        *right = quern_buffer_bytes(&self->first_right);
        return true;
    }
    if (index == 1)
        quern_stash_rewind(self->other_rights);
    return quern_stash_next(self->other_rights, right);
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

static void reduce_both_sides(quern_task *task, const plan *join, quern_bytes key,
                              quern_values *rows)
{
    state *self = quern_state(task);
    bool has_right = false, has_left = false;
    self->right_count = 0;
    for (quern_bytes row, right; quern_next_value(rows, &row);) {
        quern_bytes order = quern_value_order(rows);
        if (order.size == 0)
            keep_right(task, self, row);
        if (order.size == 0 || *order.data == RIGHT_THAT_ONLY_MATCHES) {
            has_right = key.size > 0;
            continue;
        }
        has_left = key.size > 0;
        if (*order.data == LEFT_THAT_ONLY_MATCHES)
            continue;
        if (!has_right && join->sides[LEFT].keeps_unmatched)
            quern_emit_packed(task, row, quern_text(""));
        for (size_t i = 0; has_right && next_right(self, i, &right); i++)
            quern_emit_packed(task, row, right);
    }
    if (has_left && has_right)
        note_match(task, self);
    if (has_left || !join->sides[RIGHT].keeps_unmatched)
        return;
    quern_bytes right;
    for (size_t i = 0; next_right(self, i, &right); i++)
        emit_right_alone(task, join, self, right);
}

/* Takes the next of a key's held rows that may be in a result. */
static bool take_held(quern_bytes *held, quern_bytes *row)
{
    quern_value cell = {QUERN_NULL, {{0}}};
    while (held->size && cell.type == QUERN_NULL)
        *held = quern_unpack_cells(*held, &cell, 1);
    *row = cell.bytes;
    return cell.type != QUERN_NULL;
}

static void reduce_left_rows(quern_task *task, quern_bytes rights, quern_values *rows)
{
    quern_bytes first = quern_text("");
    if (rights.data && !take_held(&rights, &first))
        return;
    for (quern_bytes row; quern_next_value(rows, &row);) {
        quern_emit_packed(task, row, first);
        for (quern_bytes rest = rights, right; rest.size && take_held(&rest, &right);)
            quern_emit_packed(task, row, right);
    }
}

/* The first left row meets the right ones as they arrive, and any others meet them in the stash. */
static void reduce_right_rows(quern_task *task, const plan *join, quern_bytes lefts,
                              quern_values *rows)
{
    state *self = quern_state(task);
    quern_bytes left, right;
    while (!lefts.data && quern_next_value(rows, &right))
        emit_right_alone(task, join, self, right);
    if (!take_held(&lefts, &left))
        return;
    for (self->right_count = 0; quern_next_value(rows, &right);) {
        quern_emit_packed(task, left, right);
        if (lefts.size)
            keep_right(task, self, right);
    }
    while (take_held(&lefts, &left))
        for (size_t i = 0; next_right(self, i, &right); i++)
            quern_emit_packed(task, left, right);
}

static void reduce(quern_task *task, quern_bytes key, quern_values *rows)
{
    const plan *join = quern_context(task);
    size_t dealt = join->sides[RIGHT].held ? LEFT : RIGHT;
    if (!join->sides[!dealt].held) {
        reduce_both_sides(task, join, key, rows);
        return;
    }
    quern_bytes held = quern_look_up_packed(join->sides[!dealt].held, key);
    if (held.data)
        note_match(task, quern_state(task));
    else if (!join->sides[dealt].keeps_unmatched)
        return;
    if (dealt == LEFT)
        reduce_left_rows(task, held, rows);
    else
        reduce_right_rows(task, join, held, rows);
}

/* ---- Without a reduce: when one side is held, and the order of the results does not matter ----
 */

static inline void pair_with_held(quern_task *task, const plan *join, state *self, size_t input,
                                  quern_bytes row, quern_bytes held)
{
    if (held.data)
        note_match(task, self);
    if (held.data ? join->only_unmatched : !join->sides[input].keeps_unmatched)
        return;
    if (!held.data && input == LEFT)
        quern_emit_packed(task, row, quern_text(""));
    else if (!held.data)
        emit_right_alone(task, join, self, row);
    for (quern_bytes other; take_held(&held, &other);)
        quern_emit_packed(task, input == LEFT ? row : other, input == LEFT ? other : row);
}

static void pair_waiting_rows(quern_task *task)
{
    const plan *join = quern_context(task);
    state *self = quern_state(task);
    size_t input = join->sides[RIGHT].held ? LEFT : RIGHT, count = self->waiting_count;
    const char *text = quern_buffer_bytes(&self->packed).data;
    quern_bytes keys[QUERN_ROW_BATCH], held[QUERN_ROW_BATCH];
    for (size_t i = 0, start = 0; i < count; start = self->row_ends[i++])
        keys[i] = (quern_bytes){text + start, self->key_ends[i] - start};
    if (count)
        quern_look_up_each(join->sides[!input].held, keys, count, held);
    for (size_t i = 0; i < count; i++) {
        quern_bytes row = {text + self->key_ends[i], self->row_ends[i] - self->key_ends[i]};
        pair_with_held(task, join, self, input, row, held[i]);
    }
    self->packed.size = self->waiting_count = 0;
}

static void map_to_results(quern_task *task, quern_bytes record)
{
    enum { MOST_WAITING_BYTES = 65536 };
    (void)record;
    const plan *join = quern_context(task);
    state *self = quern_state(task);
    size_t input = quern_input_index(task);
    self->key.size = 0;
    if (!take_key(task, join, self, input, join->sides[input].held ? &self->key : &self->packed) ||
        join->sides[input].held)
        return;
    self->key_ends[self->waiting_count] = self->packed.size;
    append_row(task, join, input, &self->packed);
    self->row_ends[self->waiting_count++] = self->packed.size;
    if (self->waiting_count == QUERN_ROW_BATCH || self->packed.size > MOST_WAITING_BYTES)
        pair_waiting_rows(task);
}

static void drop_order(quern_task *task, quern_job *job)
{
    const plan *join = quern_context(task);
    if (!join->sides[LEFT].held && !join->sides[RIGHT].held)
        return;
    job->map = map_to_results;
    job->map_teardown = pair_waiting_rows;
    job->reduce_setup = NULL;
    job->reduce = NULL;
}

static void set_up_reduce(quern_task *task)
{
    ((state *)quern_state(task))->other_rights = quern_stash_new(task);
}

static const char *advise(quern_task *task)
{
    const plan *join = quern_context(task);
    return qn_join_advice(task, join->sides[LEFT].key, join->key_count);
}

/* ---- Prepare ---- */

/* Each item is NAME, or LEFT_NAME=RIGHT_NAME. */
static bool read_side(quern_task *task, plan *join, size_t input, char **items)
{
    side *own = &join->sides[input];
    own->key = quern_alloc(task, join->key_count * sizeof *own->key);
    own->key_columns = quern_alloc(task, join->key_count * sizeof *own->key_columns);
    if (!own->key || !own->key_columns)
        return false;
    for (size_t i = 0; i < join->key_count; i++) {
        const char *name = items[i];
        char *equals = input == LEFT ? strchr(items[i], '=') : NULL;
        if (equals) { /* what is left of the item is for the right side */
            *equals = '\0';
            items[i] = equals + 1;
        }
        if (!qn_field_want(task, &own->key[i], input, name, QN_TEXT_OR_NUMBER | QN_TIME_SUFFIX))
            return false;
    }
    if (!(own->schema = quern_want_records(task, input)))
        return false;
    for (size_t i = 0; i < join->key_count; i++) {
        qn_field_settle(task, &own->key[i]);
        own->key_columns[i] = quern_column_index(own->schema, own->key[i].name);
    }
    return true;
}

/* A suffix on either name is for both. */
static void share_suffixes(quern_task *task, plan *join)
{
    for (size_t i = 0; i < join->key_count; i++) {
        qn_field *left = &join->sides[LEFT].key[i], *right = &join->sides[RIGHT].key[i];
        if (left->kind == QN_AS_WRITTEN)
            left->kind = right->kind;
        else if (right->kind == QN_AS_WRITTEN)
            right->kind = left->kind;
        else if (left->kind != right->kind)
            quern_fail(task, "--by %s=%s: the two suffixes differ", left->written, right->written);
    }
}

/* Beside a row that matches none stand nulls. If those fail --where, no such row is a result. */
static void apply_where_to_results(quern_task *task, plan *join)
{
    for (size_t input = LEFT; input <= RIGHT; input++) {
        side *other = &join->sides[!input];
        if (other->keeps_unmatched)
            other->keeps_unmatched = join->sides[input].has_failing_rows =
                quern_want_failing_rows(task, input);
    }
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

typedef struct taken_name {
    const char *text;
    size_t uses; /* by the right side */
} taken_name;

typedef struct name_set {
    taken_name *names; /* sorted */
    size_t count;
} name_set;

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const taken_name *)a)->text, ((const taken_name *)b)->text);
}

static bool collect_names(quern_task *task, const quern_schema *schema, name_set *set)
{
    *set = (name_set){quern_alloc(task, schema->column_count * sizeof *set->names), 0};
    if (!set->names)
        return false;
    for (size_t i = 0; i < schema->column_count; i++)
        if (schema->columns[i].name)
            set->names[set->count++].text = schema->columns[i].name;
    qsort(set->names, set->count, sizeof *set->names, compare_names);
    return true;
}

static taken_name *find_name(const name_set *set, const char *name)
{
    return bsearch(&(taken_name){name, 0}, set->names, set->count, sizeof *set->names,
                   compare_names);
}

/* A name that the left side has gets _2, or the next number that is free on both sides. */
static const char *free_name(quern_task *task, const name_set sets[2], const char *name)
{
    taken_name *taken = name ? find_name(&sets[LEFT], name) : NULL;
    if (!taken)
        return name;
    size_t size = strlen(name) + 24;
    char *numbered = quern_alloc(task, size);
    while (numbered) {
        (void)snprintf(numbered, size, "%s_%zu", name, 2 + taken->uses++);
        if (!find_name(&sets[LEFT], numbered) && !find_name(&sets[RIGHT], numbered))
            break;
    }
    return numbered;
}

static void carry_column(plan *join, size_t column)
{
    column_range *last = join->range_count ? &join->carried[join->range_count - 1] : NULL;
    if (last && last->first + last->count == column)
        last->count++;
    else
        join->carried[join->range_count++] = (column_range){column, 1};
    join->carried_count++;
}

static void lay_out_results(quern_task *task, plan *join, quern_job *job)
{
    const quern_schema *left = join->sides[LEFT].schema, *right = join->sides[RIGHT].schema;
    quern_column *columns =
        quern_alloc(task, (left->column_count + right->column_count) * sizeof *columns);
    join->carried = quern_alloc(task, right->column_count * sizeof *join->carried);
    name_set sets[2];
    if (!columns || !join->carried || !collect_names(task, left, &sets[LEFT]) ||
        !collect_names(task, right, &sets[RIGHT]))
        return;
    size_t count = join->left_count = left->column_count;
    memcpy(columns, left->columns, count * sizeof *columns);
    for (size_t i = 0; !join->only_unmatched && i < right->column_count; i++) {
        if (repeats_key(join, i))
            continue;
        carry_column(join, i);
        columns[count] = quern_column_like(task, &right->columns[i],
                                           free_name(task, sets, right->columns[i].name), true);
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
    join->only_unmatched = quern_param(task, "unmatched");
    if (join->key_count == 0)
        quern_fail(task, "join needs --by FIELD");
    else if (quern_input_count(task) != 2)
        quern_fail(task, "join takes two inputs, LEFT and RIGHT; each may be a folder");
    else if (join->only_unmatched && join->sides[RIGHT].keeps_unmatched)
        quern_fail(task,
                   "--unmatched gives rows of LEFT only; for those of RIGHT, swap the inputs");
    if (quern_failed(task) || !read_side(task, join, LEFT, items) ||
        !read_side(task, join, RIGHT, items))
        return;
    share_suffixes(task, join);
    if (join->only_unmatched)
        join->sides[LEFT].keeps_unmatched = true;
    else
        apply_where_to_results(task, join);
    lay_out_results(task, join, job);
    quern_offer_any_order(task, drop_order);
    for (size_t input = LEFT; input <= RIGHT; input++)
        if (!join->sides[input].keeps_unmatched)
            quern_want_table(task, input, map_into_table, &join->sides[input].held);
}

const quern_job qn_join_job = {
    .prepare = prepare,
    .map = map,
    .reduce_setup = set_up_reduce,
    .reduce = reduce,
    .writes_records = true,
    .advise = advise,
    .pure = true,
    .reads_only_fields = true,
};
