/* JSON as rows: an object on each line, as the input has them or as json_stream.h makes them.
 * Fields are paths into the object, and need not be in every one.
 *
 * Its columns matter only where objects become rows of a table. They are then the names of the
 * first objects' members, and an object with any other member is bad: dropping it would lose data.
 */
#include "base/take.h"
#include "records/describe/json_shape.h"
#include "records/json/json_columns.h"
#include "records/json/json_stream.h"
#include "records/json/members.h"
#include "records/parsers/line_rows.h"
#include "records/results/rows.h"

#include <stdlib.h>

typedef struct tally {
    const qn_wanted_field *field;
    int64_t lacking;
    const quern_value *constant; /* what a folder gives an object that lacks the member, or NULL */
} tally;

typedef struct jsonl {
    qn_line_rows rows;
    qn_json json;
    qn_json_path *paths;
    tally *tallies; /* of each path */
    size_t path_count;
    int64_t object_count;
    quern_bytes line;
    qn_json_cells cells;
    const quern_value **constants; /* as a tally's, for each column of the schema */
    qn_wire folder_members;        /* for whole objects: each one's name, and its JSON */
    qn_region object;              /* the record with those */
    qn_parser_ops ops; /* those of line_rows.h, but for `parse` if the lines are entries */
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
        binding->row[i] = self->constants[i] ? *self->constants[i] : QN_NULL_CELL;
    qn_json_cells_begin(&self->cells, line, err);
    qn_json_member member;
    for (size_t column = 0; qn_json_next_cell(&self->cells, &member); column++) {
        if ((column = find_column(schema, member.name, column)) == SIZE_MAX)
            return qn_error(err, QUERN_FAILED,
                            "the member '%s' has no column, as the first records lack it; "
                            "--to jsonl keeps any member",
                            qn_excerpt_of(member.name).text);
        binding->row[column] = member.value;
    }
    return self->json.status;
}

static quern_status add_folder_members(jsonl *self, quern_bytes *object, quern_error *err)
{
    QN_TRY(qn_region_grow(&self->object, object->size + self->folder_members.size, err));
    char *start = self->object.data, *at = qn_put(start, *object) - 1;
    bool is_empty = *qn_trimmed(qn_skip(*object, 1)).data == '}';
    for (qn_unwire members = {qn_wire_content(&self->folder_members), false}; members.rest.size;) {
        quern_value unused;
        qn_json_path path = {qn_unwire_bytes(&members), &unused};
        quern_bytes member = qn_unwire_bytes(&members);
        if (memmem(object->data, object->size, path.text.data, path.text.size)) {
            QN_TRY(qn_json_pick(&self->json, self->line, &path, 1, err));
            if (self->json.found)
                continue;
        }
        *at = ',';
        at = qn_put(at + !is_empty, member);
        is_empty = false;
    }
    *at++ = '}';
    *object = qn_bytes(start, (size_t)(at - start));
    return QUERN_OK;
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
        for (uint64_t lacked = self->json.sought & ~self->json.found; lacked;) {
            size_t path = picked + qn_take_bit(&lacked);
            if (self->tallies[path].constant)
                *self->paths[path].value = *self->tallies[path].constant;
            else
                self->tallies[path].lacking++;
        }
        picked += count;
    } while (picked < self->path_count);
    self->object_count++;
    if (!schema || !schema->is_one_object)
        return schema ? flatten(self, line, err) : QUERN_OK;
    quern_value *object = rows->binding.row;
    *object = (quern_value){QUERN_JSON, .bytes = qn_trimmed(line)};
    return self->folder_members.size ? add_folder_members(self, &object->bytes, err) : QUERN_OK;
}

static bool is_several_objects(quern_bytes line)
{
    size_t count = 0;
    for (line = qn_trimmed(line); line.size; count++) {
        qn_json_span span = qn_json_check_value(line, 0);
        if (span.expected || *line.data != '{')
            return false;
        line = qn_trimmed(qn_skip(line, span.size));
    }
    return count > 1;
}

/* Files that lack their last line end leave such lines when they are joined. */
static quern_status take_several_objects(qn_line_rows *rows, quern_bytes line, uint64_t offset,
                                         qn_feed *feed, quern_error *err)
{
    if (!is_several_objects(line))
        return QUERN_FAILED;
    for (quern_bytes rest = qn_trimmed(line); rest.size && qn_feed_is_open(feed);) {
        quern_bytes object = {rest.data, qn_json_check_value(rest, 0).size};
        QN_TRY(
            qn_line_rows_take(rows, object, offset + (size_t)(rest.data - line.data), feed, err));
        rest = qn_trimmed(qn_skip(rest, object.size));
    }
    return QUERN_OK;
}

static quern_status look_up(qn_binding *binding, const char *name, quern_value *value,
                            quern_error *err)
{
    jsonl *self = (jsonl *)(void *)((char *)binding - offsetof(qn_line_rows, binding));
    QN_TRY(qn_json_pick(&self->json, self->line, &(qn_json_path){quern_text(name), value}, 1, err));
    const quern_value *constant = self->json.found ? NULL : qn_binding_constant(binding, name);
    *value = constant ? *constant : *value;
    return QUERN_OK;
}

static bool is_wanted_earlier(const jsonl *self, size_t path)
{
    const qn_wanted_field *field = self->tallies[path].field;
    for (const tally *earlier = self->tallies; earlier < self->tallies + path; earlier++)
        if (earlier->field->input == field->input && strcmp(earlier->field->name, field->name) == 0)
            return true;
    return false;
}

static void count_members(qn_line_rows *rows, qn_feed *feed)
{
    jsonl *self = (jsonl *)rows;
    for (size_t i = 0; self->object_count && i < self->path_count; i++) {
        if (!is_wanted_earlier(self, i))
            qn_feed_count(feed, qn_member_counter_of(self->tallies[i].field).name,
                          self->object_count - self->tallies[i].lacking);
        self->tallies[i].lacking = 0;
    }
    self->object_count = 0;
}

static quern_status take_entry(jsonl *self, qn_json_entry entry, uint64_t offset, qn_feed *feed,
                               quern_error *err)
{
    if (entry.kind == QN_JSON_ROW)
        return qn_line_rows_take(&self->rows, entry.text, offset, feed, err);
    if (entry.kind != QN_JSON_BAD_RECORD && entry.kind != QN_JSON_BROKEN) {
        qn_feed_count(feed, QN_EXPLODED_COUNTER, entry.kind == QN_JSON_HAS_FIELD);
        return QUERN_OK;
    }
    qn_error_format(err, "%.*s", (int)entry.text.size, entry.text.data);
    if (entry.kind == QN_JSON_BAD_RECORD)
        qn_feed_reject(feed, quern_text(""), offset, err);
    else
        qn_feed_fail(feed, quern_text(""), offset, err);
    return QUERN_OK;
}

static quern_status parse_entries(qn_parser *parser, qn_window *window, uint64_t stop,
                                  qn_feed *feed, quern_error *err)
{
    jsonl *self = (jsonl *)parser;
    qn_binding_attach(&self->rows.binding, feed);
    for (const char *end; window->offset < stop && qn_feed_is_open(feed) &&
                          (end = memchr(window->bytes.data, '\n', window->bytes.size));) {
        quern_bytes line = {window->bytes.data, (size_t)(end - window->bytes.data)};
        qn_json_entry entry = qn_json_entry_of(line);
        feed->line += entry.lines_passed;
        QN_TRY(take_entry(self, entry, window->offset, feed, err));
        qn_window_consume(window, line.size + 1);
    }
    count_members(&self->rows, feed);
    return QUERN_OK;
}

static void release(qn_line_rows *rows)
{
    jsonl *self = (jsonl *)rows;
    qn_region_release(&self->json.mirror);
    qn_wire_release(&self->cells.name);
    free(self->paths);
    free(self->tallies);
    free(self->constants);
    qn_wire_release(&self->folder_members);
    qn_region_release(&self->object);
}

/* JSON's own writer spells each member, between braces and before a line end. */
static quern_status spell_folder_members(jsonl *self, quern_error *err)
{
    const qn_description *own = &self->rows.binding.description;
    qn_row_style style = {&qn_json_rows, .column_count = 1, .terminator = {"\n", 1}};
    quern_status st = QUERN_OK;
    for (size_t i = 0; i < own->folder_count && st == QUERN_OK; i++) {
        style.columns = &own->columns[own->count + i];
        qn_rows rows; /* a folder's name is too short to fill the buffer */
        qn_rows_init(&rows, &style, NULL, self->object.budget, &st, err);
        qn_json_rows.write(&rows, &own->folder_values[i], 1);
        quern_bytes line = qn_rows_held(&rows);
        qn_wire_bytes(&self->folder_members, quern_text(style.columns->name));
        if (st == QUERN_OK)
            qn_wire_bytes(&self->folder_members, qn_bytes(line.data + 1, line.size - 3));
        qn_rows_release(&rows);
    }
    return st == QUERN_OK ? qn_wire_check(&self->folder_members, err) : st;
}

static quern_status bind_schema(jsonl *self, quern_error *err)
{
    qn_binding *binding = &self->rows.binding;
    const quern_schema *schema = &binding->schema->shown;
    if (binding->schema->is_one_object) {
        binding->is_like_schema = binding->description.folder_count == 0;
        return spell_folder_members(self, err);
    }
    if (!(self->constants = calloc(schema->column_count + 1, sizeof(quern_value *))))
        return qn_error_oom(err);
    for (size_t i = 0; i < schema->column_count; i++)
        self->constants[i] = qn_folder_column(&binding->description, schema->columns[i].name);
    return QUERN_OK;
}

static quern_status open_jsonl(qn_parser **parser, const qn_reading *reading, quern_bytes detail,
                               qn_budget *budget, quern_error *err)
{
    static const qn_line_syntax syntax = {sizeof(jsonl),        split,         look_up,
                                          take_several_objects, count_members, .release = release};
    QN_TRY(qn_line_rows_open(parser, &syntax, reading, detail, budget, err));
    jsonl *self = (jsonl *)*parser;
    qn_binding *binding = &self->rows.binding;
    self->cells = qn_json_cells_new(&self->json, reading);
    if (qn_unwire_number(&self->rows.detail)) {
        self->ops = *self->rows.parser.ops;
        self->ops.parse = parse_entries;
        self->rows.parser.ops = &self->ops;
        self->rows.parser.framing_bytes = QN_JSON_ENTRY_FRAMING_BYTES;
    }
    self->json.mirror.budget = self->object.budget = budget;
    if (binding->schema)
        QN_TRY(bind_schema(self, err));
    self->paths = calloc(reading->field_count + 1, sizeof *self->paths);
    self->tallies = calloc(reading->field_count + 1, sizeof *self->tallies);
    if (!self->paths || !self->tallies)
        return qn_error_oom(err);
    for (size_t i = 0; i < reading->field_count; i++) {
        const qn_wanted_field *field = &reading->fields[i];
        if (!qn_input_is_among(binding->description.input, field->input))
            continue;
        self->tallies[self->path_count] =
            (tally){field, .constant = qn_binding_constant(binding, field->name)};
        self->paths[self->path_count++] =
            (qn_json_path){quern_text(field->name), &binding->fields[i]};
    }
    return QUERN_OK;
}

static bool recognizes(bool wants_table, quern_bytes first_bytes)
{
    (void)wants_table;
    return qn_starts_like_json(first_bytes);
}

const qn_format qn_jsonl_format = {"jsonl",
                                   .describe = qn_describe_json,
                                   .open = open_jsonl,
                                   .recognizes = recognizes,
                                   .writes = &qn_json_rows,
                                   .is_as_written = true,
                                   .has_nulls = true};
