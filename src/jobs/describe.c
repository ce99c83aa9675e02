/* quern describe: a row of facts for each column of the input.
 *
 * Map counts each cell under a key of its column and its text. So the one reducer sees a column's
 * different values in turn, each with its count, and needs to remember only a few of them.
 *
 *     key = the column's place (4 bytes), path, NUL, whether it is JSON (1 byte), text
 *
 * The path is empty, except for a member of JSON that is no column. The empty key counts the rows.
 */
#include "jobs/jobs.h"

#include <ctype.h>
#include <inttypes.h>

enum { COMMONEST = 3, SHOWN_BYTES = 32, PLACE_BYTES = 4, RESULT_COLUMNS = 8 };
enum { MOST_DEPTH = 16, MOST_PATHS = 50 }; /* under one column */

typedef enum kind { NUMBER, TIME, JSON, TEXT, KINDS } kind;

typedef struct describe_plan {
    const quern_schema *schema;
    bool by_name; /* the cells are quern_fields, and not those of the whole record */
} describe_plan;

/* A value as it is shown, and what ranks it. */
typedef struct example {
    quern_buffer text, order;
    int64_t count;
} example;

typedef struct column_facts {
    int64_t distinct, counts[KINDS];
    bool has_fraction, has_clock;
} column_facts;

typedef struct describe_task {
    quern_buffer key, path, holds, commonest;
    int64_t row_count;
    size_t column, path_count, lookups;
    column_facts facts;
    example least[KINDS], greatest[KINDS], common[COMMONEST];
} describe_task;

/* ---- Map ---- */

static void append_place(quern_task *task, quern_buffer *key, size_t i)
{
    const char place[PLACE_BYTES] = {(char)(i >> 24), (char)(i >> 16), (char)(i >> 8), (char)i};
    key->size = 0;
    quern_append(task, key, (quern_bytes){place, sizeof place});
}

/* The key holds the column's place and any path so far, and is left so. */
static void count_cell(quern_task *task, quern_buffer *key, quern_bytes text, bool is_json)
{
    size_t size = key->size;
    quern_append(task, key, (quern_bytes){(const char[]){'\0', (char)is_json}, 2});
    quern_append(task, key, text);
    quern_emit_int(task, quern_buffer_bytes(key), 1);
    key->size = size;
}

/* A string is looked up by its path, which undoes its escapes and heeds --null. That reads the
 * record again, so in a very wide one only the strings with escapes are. */
static void count_member(quern_task *task, describe_task *own, quern_bytes json)
{
    enum { MOST_LOOKED_UP = 256 };
    quern_buffer *key = &own->key;
    quern_bytes text = json;
    bool is_plain = *json.data == '"' || *json.data == '-' || isdigit((unsigned char)*json.data);
    if (*json.data == '"')
        text = (quern_bytes){json.data + 1, json.size - 2};
    if (is_plain && (own->lookups++ < MOST_LOOKED_UP || memchr(json.data, '\\', json.size)) &&
        quern_append(task, key, (quern_bytes){"", 1})) {
        key->size--;
        text = quern_field(task, key->data + PLACE_BYTES);
    }
    bool is_null = *json.data == 'n' || !text.data;
    count_cell(task, key, is_null ? quern_text("") : text, !is_plain);
}

static bool append_name(quern_task *task, quern_buffer *key, quern_bytes name)
{
    return !(name.size && memchr(name.data, '\0', name.size)) && quern_append(task, key, name);
}

/* Counts what lies under the path that the key holds. An array's first item stands for the rest. */
static void count_inner(quern_task *task, describe_task *own, quern_bytes json, int depth)
{
    quern_buffer *key = &own->key;
    size_t size = key->size;
    if (json.size && *json.data == '[') {
        json = (quern_bytes){json.data + 1, json.size - 1};
        quern_append(task, key, quern_text(".0"));
    }
    quern_append(task, key, quern_text("."));
    size_t parent_size = key->size;
    for (quern_member member; depth < MOST_DEPTH && quern_next_member(task, &json, &member);) {
        key->size = parent_size;
        if (!append_name(task, key, member.name))
            continue;
        count_member(task, own, member.value);
        count_inner(task, own, member.value, depth + 1);
    }
    key->size = size;
}

/* The schema has only the members of the first objects. The others come after all of those. */
static void count_later_members(quern_task *task, describe_task *own, quern_bytes object)
{
    const quern_schema *schema = ((const describe_plan *)quern_context(task))->schema;
    size_t next = 0;
    for (quern_member member; quern_next_member(task, &object, &member);) {
        size_t tried = 0;
        for (; tried < schema->column_count; tried++, next = (next + 1) % schema->column_count)
            if (quern_equal(member.name, quern_text(schema->columns[next].name)))
                break;
        if (tried < schema->column_count)
            continue;
        append_place(task, &own->key, schema->column_count);
        if (!append_name(task, &own->key, member.name))
            continue;
        count_member(task, own, member.value);
        count_inner(task, own, member.value, 0);
    }
}

static void refuse_mixture(quern_task *task)
{
    quern_fail(task, "JSON and other formats cannot be described in one table; name each kind by "
                     "itself, as in DIR/*.csv");
}

/* The files of a folder need not be of its first file's format. */
static bool is_object(quern_bytes row)
{
    while (row.size && isspace((unsigned char)*row.data))
        row = (quern_bytes){row.data + 1, row.size - 1};
    return row.size && *row.data == '{';
}

static void map(quern_task *task, quern_bytes row)
{
    const describe_plan *plan = quern_context(task);
    describe_task *own = quern_state(task);
    if (plan->by_name && !is_object(row)) {
        refuse_mixture(task);
        return;
    }
    const quern_value *cells = plan->by_name ? quern_fields(task) : quern_record_cells(task);
    own->row_count++;
    quern_emit_int(task, quern_text(""), 1);
    own->lookups = 0;
    for (size_t i = 0; cells && i < plan->schema->column_count; i++) {
        bool is_json = cells[i].type == QUERN_JSON;
        append_place(task, &own->key, i);
        if (cells[i].type != QUERN_NULL)
            count_cell(task, &own->key, cells[i].bytes, is_json);
    }
    for (size_t i = 0; cells && plan->by_name && i < plan->schema->column_count; i++) {
        if (cells[i].type != QUERN_JSON)
            continue;
        append_place(task, &own->key, i);
        quern_append(task, &own->key, quern_text(plan->schema->columns[i].name));
        count_inner(task, own, cells[i].bytes, 0);
    }
    if (plan->by_name)
        count_later_members(task, own, row);
}

static void count_rows(quern_task *task)
{
    quern_count(task, "rows", ((describe_task *)quern_state(task))->row_count);
}

/* ---- Reduce ---- */

static void keep(quern_task *task, example *kept, quern_bytes text, quern_bytes order)
{
    size_t size = text.size < SHOWN_BYTES ? text.size : SHOWN_BYTES;
    while (size && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    kept->text.size = kept->order.size = 0;
    quern_append(task, &kept->text, (quern_bytes){text.data, size});
    quern_append(task, &kept->text, quern_text(size < text.size ? "…" : ""));
    quern_append(task, &kept->order, order);
}

/* Also leaves in `key` the bytes by which a number or a time is ordered. */
static kind classify(quern_task *task, describe_task *own, quern_bytes text, bool is_json)
{
    quern_number number;
    quern_time time;
    own->key.size = 0;
    if (is_json)
        return JSON;
    if (quern_read_numbers(task, &text, 1, &number) || quern_parse_number(text, &number)) {
        own->facts.has_fraction |= number.scale > 0;
        quern_key_number(task, &own->key, &number, QUERN_ASCENDING);
        return NUMBER;
    }
    if (!quern_read_time(task, NULL, text, &time))
        return TEXT;
    own->facts.has_clock |= memchr(text.data, ':', text.size) != NULL;
    quern_key_time(task, &own->key, time, QUERN_ASCENDING);
    return TIME;
}

/* Texts arrive in byte order, and have no `order`: the first is the least, the last the greatest.
 */
static void add_value(quern_task *task, describe_task *own, quern_bytes text, bool is_json,
                      int64_t count)
{
    kind k = classify(task, own, text, is_json);
    quern_bytes order = quern_buffer_bytes(&own->key);
    bool is_first = own->facts.counts[k] == 0;
    if (is_first || quern_compare(order, quern_buffer_bytes(&own->least[k].order)) < 0)
        keep(task, &own->least[k], text, order);
    if (is_first || quern_compare(order, quern_buffer_bytes(&own->greatest[k].order)) >= 0)
        keep(task, &own->greatest[k], text, order);
    own->facts.counts[k] += count;
    own->facts.distinct++;

    example added = own->common[COMMONEST - 1];
    if (count <= added.count || count == 1)
        return;
    keep(task, &added, text, quern_text(""));
    added.count = count;
    size_t place = COMMONEST - 1;
    for (; place > 0 && own->common[place - 1].count < count; place--)
        own->common[place] = own->common[place - 1];
    own->common[place] = added;
}

static quern_value text_cell(const quern_buffer *text, bool is_there)
{
    return is_there ? (quern_value){QUERN_BYTES, {quern_buffer_bytes(text)}}
                    : (quern_value){.type = QUERN_NULL};
}

/* A few odd cells among numbers or times are what makes a job refuse the column, so one is named.
 */
static void word_what_it_holds(quern_task *task, describe_task *own, kind usual, int64_t values)
{
    const column_facts *facts = &own->facts;
    const char *const names[KINDS] = {facts->has_fraction ? "numbers" : "integers",
                                      facts->has_clock ? "times" : "dates", "JSON", "text"};
    own->holds.size = 0;
    quern_append(task, &own->holds, quern_text(values ? names[usual] : "nothing"));
    if (usual == TEXT || facts->counts[usual] == values)
        return;
    kind odd = TEXT;
    while (odd == usual || facts->counts[odd] == 0)
        odd--;
    quern_append_format(task, &own->holds, "; %" PRId64 " not, as '",
                        values - facts->counts[usual]);
    quern_append(task, &own->holds, quern_buffer_bytes(&own->least[odd].text));
    quern_append(task, &own->holds, quern_text("'"));
}

static int64_t count_values(const column_facts *facts)
{
    int64_t values = 0;
    for (kind k = NUMBER; k < KINDS; k++)
        values += facts->counts[k];
    return values;
}

static void emit_column(quern_task *task, describe_task *own, quern_bytes name)
{
    const column_facts *facts = &own->facts;
    kind usual = NUMBER;
    int64_t values = count_values(facts);
    for (kind k = NUMBER; k < KINDS; k++)
        usual = facts->counts[k] > facts->counts[usual] ? k : usual;
    word_what_it_holds(task, own, usual, values);
    own->commonest.size = 0;
    for (example *e = own->common; e < own->common + COMMONEST && e->count; e++) {
        quern_append(task, &own->commonest, quern_text(e > own->common ? ", " : ""));
        quern_append(task, &own->commonest, quern_buffer_bytes(&e->text));
        quern_append_format(task, &own->commonest, " (%" PRId64 ")", e->count);
    }
    const quern_value cells[RESULT_COLUMNS] = {
        {QUERN_BYTES, {name}},
        text_cell(&own->holds, true),
        {QUERN_INT, .integer = values},
        {QUERN_INT, .integer = own->row_count - values},
        {QUERN_INT, .integer = facts->distinct},
        text_cell(&own->least[usual].text, values && usual != JSON),
        text_cell(&own->greatest[usual].text, values && usual != JSON),
        text_cell(&own->commonest, own->commonest.size),
    };
    quern_emit_row(task, cells, RESULT_COLUMNS);
}

/* Ends the column or the path whose values have been coming. An object whose names are data, such
 * as ids, has too many paths to list, so past a number only the common ones are. */
static void end_path(quern_task *task, describe_task *own)
{
    const quern_schema *schema = ((const describe_plan *)quern_context(task))->schema;
    bool is_common = count_values(&own->facts) > own->row_count / 10;
    if (own->path.size && (is_common || ++own->path_count <= MOST_PATHS))
        emit_column(task, own, quern_buffer_bytes(&own->path));
    else if (!own->path.size && own->column < schema->column_count)
        emit_column(task, own, quern_text(schema->columns[own->column].name));
    own->facts = (column_facts){0};
    for (size_t i = 0; i < COMMONEST; i++)
        own->common[i].count = 0;
    own->path.size = 0;
}

static void end_column(quern_task *task, describe_task *own)
{
    end_path(task, own);
    if (own->path_count > MOST_PATHS) {
        own->holds.size = 0;
        quern_append_format(task, &own->holds, "%zu more members", own->path_count - MOST_PATHS);
        const quern_value cells[RESULT_COLUMNS] = {{QUERN_BYTES, {quern_text("…")}},
                                                   text_cell(&own->holds, true)};
        quern_emit_row(task, cells, RESULT_COLUMNS);
    }
    own->path_count = 0;
    own->column++;
}

static void reduce(quern_task *task, quern_bytes key, quern_values *values)
{
    describe_task *own = quern_state(task);
    int64_t count = 0;
    for (int64_t part; quern_next_int(values, &part);)
        count += part;
    if (key.size == 0) {
        own->row_count = count;
        return;
    }
    size_t column = 0;
    for (size_t i = 0; i < PLACE_BYTES; i++)
        column = column << 8 | (unsigned char)key.data[i];
    while (own->column < column)
        end_column(task, own);
    quern_bytes path = quern_text(key.data + PLACE_BYTES);
    if (!quern_equal(path, quern_buffer_bytes(&own->path))) {
        end_path(task, own);
        quern_append(task, &own->path, path);
    }
    size_t head_size = PLACE_BYTES + path.size + 2;
    quern_bytes text = {key.data + head_size, key.size - head_size};
    if (!quern_is_missing(text))
        add_value(task, own, text, key.data[head_size - 1], count);
}

static void emit_last_columns(quern_task *task)
{
    const describe_plan *plan = quern_context(task);
    describe_task *own = quern_state(task);
    while (own->column <= plan->schema->column_count && !quern_failed(task))
        end_column(task, own);
}

static bool is_json(const quern_schema *schema)
{
    return strcmp(schema->format, "jsonl") == 0;
}

/* Whole records allow for columns that share a name. But they do not allow for a JSON object with a
 * member that the first ones lack. */
static void prepare(quern_task *task, quern_job *job)
{
    describe_plan *plan = job->context = quern_alloc(task, sizeof *plan);
    if (!plan || !(plan->schema = quern_input_schema(task, QUERN_ALL_INPUTS)))
        return;
    const quern_schema *computed = quern_computed_fields(task);
    if (computed && computed->column_count)
        quern_fail(task,
                   "to describe a computed field, write `quern select --let ... then describe`");
    plan->by_name = is_json(plan->schema);
    for (size_t i = 1; i < quern_input_count(task); i++) {
        const quern_schema *other = quern_input_schema(task, i);
        if (other && other->column_count && is_json(other) != plan->by_name)
            refuse_mixture(task);
    }
    if (!plan->by_name)
        plan->schema = quern_want_records(task, QUERN_ALL_INPUTS);
    for (size_t i = 0; plan->by_name && i < plan->schema->column_count; i++)
        quern_want_field(task, plan->schema->columns[i].name);
}

static const quern_column columns[RESULT_COLUMNS] = {
    {"column", QUERN_BYTES}, {"holds", QUERN_BYTES},     {"values", QUERN_INT},
    {"missing", QUERN_INT},  {"distinct", QUERN_INT},    {"min", QUERN_BYTES},
    {"max", QUERN_BYTES},    {"commonest", QUERN_BYTES},
};

const quern_job qn_describe_job = {
    .prepare = prepare,
    .map = map,
    .map_teardown = count_rows,
    .fold = &quern_tally,
    .reduce = reduce,
    .reduce_teardown = emit_last_columns,
    .records = QUERN_ROWS,
    .state_size = sizeof(describe_task),
    .columns = columns,
    .column_count = RESULT_COLUMNS,
    .pure = true,
};
