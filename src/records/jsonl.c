/* JSON Lines: an object on each line. Fields are paths into it, and need not be in every object.
 *
 * Its columns matter only where objects become rows of a table. They are then the names of the
 * first objects' members, and an object with any other member is bad: dropping it would lose data.
 */
#include "base/take.h"
#include "records/head.h"
#include "records/json.h"
#include "records/line_rows.h"
#include "records/members.h"
#include "records/rows.h"

#include <stdlib.h>

enum { SAMPLE_LINES = 1000 };

typedef struct tally {
    const qn_wanted_field *field;
    int64_t lacking;
} tally;

typedef struct jsonl {
    qn_line_rows rows;
    qn_json json;
    qn_json_path *paths;
    tally *tallies; /* of each path */
    size_t path_count;
    int64_t object_count;
    quern_bytes line;
} jsonl;

/* Objects tend to have their members in one order, so the search starts at `likely`. */
static size_t find_column(const quern_schema *schema, quern_bytes name, size_t likely)
{
    for (size_t i = 0; i < schema->column_count; i++) {
        size_t column = (likely + i) % schema->column_count;
        if (quern_equal(quern_text(schema->columns[column].name), name))
            return column;
    }
    return SIZE_MAX;
}

static quern_status flatten(jsonl *self, quern_bytes line, quern_error *err)
{
    qn_binding *binding = &self->rows.binding;
    const quern_schema *schema = &binding->schema->shown;
    for (size_t i = 0; i < schema->column_count; i++)
        binding->row[i] = QN_NULL_CELL;
    const char *at = qn_json_members(&self->json, line, err);
    qn_json_member member;
    for (size_t column = 0; qn_json_next_member(&self->json, &at, &member); column++) {
        if ((column = find_column(schema, member.name, column)) == SIZE_MAX)
            return qn_error(err, QUERN_FAILED,
                            "the member '%s' has no column, as the first records lack it; "
                            "--to jsonl keeps any member",
                            qn_excerpt_of(member.name).text);
        binding->row[column] = member.value;
    }
    return self->json.status;
}

static quern_status split(qn_line_rows *rows, quern_bytes line, quern_error *err)
{
    jsonl *self = (jsonl *)rows;
    const qn_schema *schema = rows->binding.schema;
    size_t picked = 0;
    self->line = line;
    do {
        size_t count = qn_min(self->path_count - picked, QN_MAX_JSON_PATHS);
        QN_TRY(qn_json_pick(&self->json, line, self->paths + picked, count, err));
        for (uint64_t lacked = self->json.sought & ~self->json.found; lacked;)
            self->tallies[picked + qn_take_bit(&lacked)].lacking++;
        picked += count;
    } while (picked < self->path_count);
    self->object_count++;
    if (schema && schema->is_one_object)
        rows->binding.row[0] = (quern_value){QUERN_JSON, .bytes = qn_trimmed(line)};
    return schema && !schema->is_one_object ? flatten(self, line, err) : QUERN_OK;
}

static quern_status look_up(qn_binding *binding, const char *name, quern_value *value,
                            quern_error *err)
{
    jsonl *self = (jsonl *)(void *)((char *)binding - offsetof(qn_line_rows, binding));
    return qn_json_pick(&self->json, self->line, &(qn_json_path){quern_text(name), value}, 1, err);
}

static bool is_wanted_earlier(const jsonl *self, size_t path)
{
    const qn_wanted_field *field = self->tallies[path].field;
    for (const tally *earlier = self->tallies; earlier < self->tallies + path; earlier++)
        if (earlier->field->input == field->input && strcmp(earlier->field->name, field->name) == 0)
            return true;
    return false;
}

static void count_members(qn_line_rows *rows, quern_task *task)
{
    jsonl *self = (jsonl *)rows;
    for (size_t i = 0; self->object_count && i < self->path_count; i++) {
        if (!is_wanted_earlier(self, i))
            quern_count(task, qn_member_counter_of(self->tallies[i].field).name,
                        self->object_count - self->tallies[i].lacking);
        self->tallies[i].lacking = 0;
    }
    self->object_count = 0;
}

static void release(qn_line_rows *rows)
{
    jsonl *self = (jsonl *)rows;
    qn_region_release(&self->json.mirror);
    free(self->paths);
    free(self->tallies);
}

static quern_status open_jsonl(qn_parser **parser, const qn_reading *reading, quern_bytes detail,
                               qn_budget *budget, quern_error *err)
{
    static const qn_line_syntax syntax = {&qn_jsonl_format, sizeof(jsonl), split,
                                          look_up,          count_members, .release = release};
    QN_TRY(qn_line_rows_open(parser, &syntax, reading, detail, budget, err));
    jsonl *self = (jsonl *)*parser;
    qn_binding *binding = &self->rows.binding;
    binding->is_like_schema = binding->schema && binding->schema->is_one_object;
    self->json.mirror.budget = budget;
    self->paths = calloc(reading->field_count + 1, sizeof *self->paths);
    self->tallies = calloc(reading->field_count + 1, sizeof *self->tallies);
    if (!self->paths || !self->tallies)
        return qn_error_oom(err);
    for (size_t i = 0; i < reading->field_count; i++) {
        const qn_wanted_field *field = &reading->fields[i];
        if (!qn_input_is_among(binding->heading.input, field->input))
            continue;
        self->tallies[self->path_count].field = field;
        self->paths[self->path_count++] =
            (qn_json_path){quern_text(field->name), &binding->fields[i]};
    }
    return QUERN_OK;
}

/* ---- The head ---- */

/* Saved columns, each once. */
typedef struct found_columns {
    qn_wire saved;
    size_t count;
    qn_unwire likely; /* those after the last that was met */
} found_columns;

static bool take_through(qn_unwire *columns, quern_bytes name)
{
    while (columns->rest.size) {
        quern_bytes saved = qn_unwire_bytes(columns);
        qn_unwire_number(columns);
        if (saved.size == name.size + 1 && qn_starts_with(saved, name))
            return true;
    }
    return false;
}

static void note_column(found_columns *found, quern_bytes name)
{
    if (take_through(&found->likely, name))
        return;
    found->likely = (qn_unwire){qn_wire_content(&found->saved), false};
    if (take_through(&found->likely, name))
        return;
    qn_column_save(name, QUERN_BYTES, &found->saved);
    found->count++;
}

/* A bad line is left for the task that reads it, which can name it. */
static quern_status find_columns(qn_json *json, qn_first_lines lines, found_columns *found,
                                 quern_error *err)
{
    enum { MAX_COLUMNS = 10000 };
    for (quern_bytes rest = lines.text; rest.size;) {
        const char *end = memchr(rest.data, lines.line_end, rest.size);
        quern_bytes line = {rest.data, end ? (size_t)(end + 1 - rest.data) : rest.size};
        rest = qn_skip(rest, line.size);
        quern_status st = qn_json_pick(json, line, NULL, 0, err);
        if (st != QUERN_OK && st != QUERN_FAILED)
            return st;
        const char *at = st == QUERN_OK ? qn_json_members(json, line, err) : NULL;
        for (qn_json_member member;
             found->count < MAX_COLUMNS && qn_json_next_member(json, &at, &member);)
            note_column(found, member.name);
    }
    return qn_wire_check(&found->saved, err);
}

static quern_status read_head(const qn_reading *reading, qn_window *window, qn_opening *opening,
                              quern_error *err)
{
    qn_first_lines lines;
    QN_TRY(qn_skip_blank_lines(reading, window, opening, err));
    if (qn_starts_with(qn_trimmed(window->bytes), quern_text("[")))
        return qn_error(
            err, QUERN_FAILED,
            "this is a JSON array, not an object on each line; `jq -c '.[]'` converts it");
    QN_TRY(qn_peek_lines(reading, window, reading->flattens ? SAMPLE_LINES : 1, &lines, err));
    qn_json json = {.mirror = {.budget = window->memory.budget}};
    found_columns found = {0};
    quern_status st = find_columns(&json, lines, &found, err);
    qn_heading_save(&(qn_heading){opening->input, .line_end = lines.line_end, .count = found.count},
                    &opening->layout);
    qn_wire_raw(&opening->layout, qn_wire_content(&found.saved));
    qn_wire_release(&found.saved);
    qn_region_release(&json.mirror);
    return st;
}

const qn_format qn_jsonl_format = {"jsonl",
                                   .read_head = read_head,
                                   .open = open_jsonl,
                                   .writes = &qn_json_rows,
                                   .is_as_written = true,
                                   .has_nulls = true};
