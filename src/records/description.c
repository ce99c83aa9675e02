#include "records/description.h"

#include "base/number.h"
#include "base/take.h"
#include "base/unicode.h"
#include "records/folders.h"
#include "records/format.h"

#include <jansson.h>
#include <stdlib.h>

enum { MAX_LIST_BYTES = 2000 };

void qn_description_save(const qn_description *description, qn_wire *out)
{
    const qn_dialect *dialect = &description->dialect;
    qn_wire_text(out, description->format->name);
    qn_wire_bytes(out, description->folders);
    qn_wire_number(out, description->input);
    qn_wire_text(out, description->container);
    qn_wire_text(out, description->compression);
    qn_wire_text(out, description->encoding);
    qn_wire_bytes(out, qn_bytes(dialect->separator.bytes, dialect->separator.size));
    qn_wire_number(out, (unsigned char)dialect->line_end);
    qn_wire_number(out, dialect->quoting);
    qn_wire_number(out, dialect->is_padded);
    qn_wire_number(out, dialect->has_backslashes);
    qn_wire_number(out, description->skipped_lines);
    qn_wire_number(out, description->header_line);
    qn_wire_number(out, description->footer_rows);
    qn_wire_number(out, description->refuses_totals);
    qn_wire_number(out, description->is_json_document);
    qn_wire_number(out, description->shows_decimal_comma);
    qn_wire_bytes(out, description->header);
    qn_wire_number(out, description->has_json);
    qn_wire_number(out, description->is_numbered);
    qn_wire_number(out, description->count);
}

void qn_typed_column_save(quern_bytes name, quern_type type, qn_stored_type stored, qn_wire *out)
{
    qn_wire_number(out, name.size + 1);
    qn_wire_raw(out, name);
    qn_wire_raw(out, qn_bytes("", 1));
    qn_wire_number(out, type);
    qn_wire_bytes(out, stored.schema);
    qn_wire_number(out, stored.is_certain);
}

void qn_column_save(quern_bytes name, quern_type type, qn_wire *out)
{
    qn_typed_column_save(name, type, (qn_stored_type){0}, out);
}

void qn_numbered_columns_save(size_t count, qn_wire *out)
{
    for (size_t i = 1; i <= count; i++) {
        char room[QN_NUMBER_TEXT_BYTES];
        qn_column_save(qn_bytes(room, (size_t)(qn_format_int(room, (int64_t)i) - room)),
                       QUERN_BYTES, out);
    }
}

static qn_dialect load_dialect(qn_unwire *in)
{
    qn_dialect dialect = {0};
    quern_bytes separator = qn_unwire_bytes(in);
    separator.size = qn_min(separator.size, sizeof dialect.separator.bytes);
    qn_put(dialect.separator.bytes, separator);
    dialect.separator.size = (uint8_t)separator.size;
    dialect.line_end = (char)qn_unwire_number(in);
    dialect.quoting = (qn_quoting)qn_unwire_number(in);
    dialect.is_padded = qn_unwire_number(in);
    dialect.has_backslashes = qn_unwire_number(in);
    return dialect;
}

static size_t find_alike(const qn_description *description, const char *name)
{
    size_t column = 0;
    while (column < description->count + description->folder_count &&
           !qn_names_are_alike(quern_text(description->columns[column].name), quern_text(name)))
        column++;
    return column;
}

/* A file's own column wins over a folder, and a folder over those above it. */
static void add_folder_columns(qn_description *description, char *room)
{
    for (quern_bytes rest = description->folders, escaped, value;
         qn_take_folder(&rest, &escaped, &value);) {
        const char *name = qn_folder_name(escaped, &room);
        size_t column = find_alike(description, name);
        if (column < description->count)
            continue;
        description->folder_count += column == description->count + description->folder_count;
        description->columns[column] = (quern_column){name, QUERN_BYTES};
        description->stored_types[column].is_certain = true;
        description->folder_values[column - description->count] = qn_folder_value(value, &room);
    }
}

static quern_status load_columns(qn_description *description, qn_unwire *in, quern_error *err)
{
    size_t folders = qn_count_byte(description->folders, '=');
    size_t most = description->count + folders + 1;
    /* Slack follows a folder's value, as it does any other cell. */
    description->columns =
        calloc(1, most * (sizeof(quern_column) + sizeof(qn_stored_type)) +
                      folders * sizeof(quern_value) + description->folders.size + QN_SLACK);
    if (!description->columns)
        return qn_error_oom(err);
    description->stored_types = (qn_stored_type *)(void *)(description->columns + most);
    description->folder_values = (quern_value *)(void *)(description->stored_types + most);
    description->folder_count = 0;
    bool is_all_text = description->format && description->format->is_separated;
    for (size_t i = 0; i < description->count; i++) {
        const char *name = qn_unwire_text(in);
        description->columns[i].name = name ? name : "";
        description->columns[i].type = (quern_type)qn_unwire_number(in);
        description->stored_types[i].schema = qn_unwire_bytes(in);
        description->stored_types[i].is_certain = qn_unwire_number(in) || is_all_text;
        in->failed |= !name;
    }
    QN_TRY(qn_unwire_check(in, err));
    add_folder_columns(description, (char *)(description->folder_values + folders));
    return QUERN_OK;
}

const quern_value *qn_folder_column(const qn_description *description, const char *name)
{
    if (description->folder_count == 0)
        return NULL;
    size_t column = find_alike(description, name), first = description->count;
    bool is_folders = column >= first && column < first + description->folder_count;
    return is_folders ? &description->folder_values[column - first] : NULL;
}

quern_status qn_description_load(qn_description *description, qn_unwire *in, quern_error *err)
{
    description->format = qn_format_named(qn_unwire_text(in));
    in->failed |= !description->format;
    description->folders = qn_unwire_bytes(in);
    description->input = qn_unwire_number(in);
    description->container = qn_unwire_text(in);
    description->compression = qn_unwire_text(in);
    description->encoding = qn_unwire_text(in);
    description->dialect = load_dialect(in);
    description->skipped_lines = qn_unwire_number(in);
    description->header_line = qn_unwire_number(in);
    description->footer_rows = qn_unwire_number(in);
    description->refuses_totals = qn_unwire_number(in);
    description->is_json_document = qn_unwire_number(in);
    description->shows_decimal_comma = qn_unwire_number(in);
    description->header = qn_unwire_bytes(in);
    description->has_json = qn_unwire_number(in);
    description->is_numbered = qn_unwire_number(in);
    description->count = qn_unwire_count(in);
    return load_columns(description, in, err);
}

void qn_description_release(qn_description *description)
{
    free(description->columns);
    description->columns = NULL;
}

void qn_layout_identify(quern_bytes layout, qn_wire *out)
{
    qn_unwire in = {layout, false};
    qn_wire_text(out, qn_unwire_text(&in));
    qn_folders_identify(qn_unwire_bytes(&in), out);
    qn_unwire_number(&in); /* input */
    qn_unwire_text(&in);   /* container */
    qn_unwire_text(&in);   /* compression */
    qn_wire_bytes(out, in.failed ? layout : in.rest);
}

void qn_layout_with_folders(quern_bytes layout, quern_bytes folders, qn_wire *out)
{
    qn_unwire in = {layout, false};
    qn_wire_text(out, qn_unwire_text(&in));
    qn_unwire_bytes(&in);
    qn_wire_bytes(out, folders);
    qn_wire_raw(out, in.rest);
}

static const char *quoting_name(const qn_dialect *dialect)
{
    if (dialect->has_backslashes)
        return "backslashes";
    if (dialect->quoting == QN_SPREADSHEET_QUOTES)
        return "whole cells";
    return dialect->quoting == QN_CSV_QUOTES ? "double quotes" : NULL;
}

static void show(const qn_description *description, qn_wire *json)
{
    const qn_separator *separator = &description->dialect.separator;
    json_t *object = json_pack(
        "{s:s?, s:s?, s:s?, s:s, s:o?, s:s?, s:I, s:o?, s:I}", "container", description->container,
        "compression", description->compression, "encoding", description->encoding, "format",
        description->is_json_document ? "json" : description->format->name, "separator",
        separator->size ? json_stringn(separator->bytes, separator->size) : NULL, "quoting",
        quoting_name(&description->dialect), "skipped_lines",
        (json_int_t)description->skipped_lines, "header_line",
        description->header_line ? json_integer((json_int_t)description->header_line) : NULL,
        "footer_rows", (json_int_t)description->footer_rows);
    char *text = json_dumps(object, JSON_COMPACT);
    json->failed |= !text;
    qn_wire_raw(json, quern_text(text ? text : ""));
    free(text);
    json_decref(object);
}

void qn_layout_show(quern_bytes layout, qn_wire *json)
{
    qn_description description = {0};
    quern_error unused;
    if (qn_description_load(&description, &(qn_unwire){layout, false}, &unused) == QUERN_OK)
        show(&description, json);
    qn_description_release(&description);
}

static quern_bytes take_folded(quern_bytes *name, char room[QN_FOLDED_CHARACTER_BYTES])
{
    const char *start = name->data;
    int32_t character = qn_take_character(name);
    return character < 0 ? qn_bytes(start, 1)
                         : qn_bytes(room, (size_t)(qn_fold_character(room, character) - room));
}

bool qn_names_are_alike(quern_bytes a, quern_bytes b)
{
    char a_room[QN_FOLDED_CHARACTER_BYTES], b_room[QN_FOLDED_CHARACTER_BYTES];
    quern_bytes a_folded = {0}, b_folded = {0};
    a = qn_without_outer_spaces(a);
    b = qn_without_outer_spaces(b);
    for (;; a_folded = qn_skip(a_folded, 1), b_folded = qn_skip(b_folded, 1)) {
        while (!a_folded.size && a.size)
            a_folded = take_folded(&a, a_room);
        while (!b_folded.size && b.size)
            b_folded = take_folded(&b, b_room);
        if (!a_folded.size || !b_folded.size)
            return a_folded.size == b_folded.size;
        if (*a_folded.data != *b_folded.data)
            return false;
    }
}

void qn_columns_list(const qn_description *description, qn_wire *list)
{
    size_t listed = 0, count = description->count + description->folder_count;
    for (; listed < count && list->size < MAX_LIST_BYTES; listed++)
        qn_wire_printf(list, "%s'%s'", listed ? ", " : "",
                       qn_excerpt_of(quern_text(description->columns[listed].name)).text);
    if (listed < count)
        qn_wire_printf(list, " and %zu more", count - listed);
}

static quern_status refuse_missing(const qn_description *description, const char *name,
                                   quern_error *err)
{
    quern_bytes rest = quern_text(name);
    qn_excerpt wanted = qn_excerpt_of(rest);
    if (description->is_numbered)
        return qn_error(err, QUERN_FAILED,
                        "no column '%s'; with --no-header the columns are 1 to %zu", wanted.text,
                        description->count);
    QN_SCOPED(qn_wire) list = {0};
    qn_columns_list(description, &list);
    if (qn_take_digits(&rest) && rest.size == 0)
        qn_wire_printf(&list, "; if the file has no header, --no-header numbers them");
    else if (strpbrk(name, "*+(") && description->count > 1)
        qn_wire_printf(&list, "; to compute a field, name it with --let NAME=EXPRESSION");
    else if (description->count == 1 && description->header.size)
        qn_wire_printf(&list, "; -d sets another separator, --format aligned reads columns that "
                              "are lined up with spaces, and --skip-lines leaves out a title");
    else if (qn_utf8_prefix(description->header) < description->header.size)
        qn_wire_printf(&list, "; the header is not UTF-8, so give its --encoding");
    qn_error_format(err, "no column '%s'; the columns are %s", wanted.text,
                    list.data ? list.data : "unknown");
    return QUERN_FAILED;
}

quern_status qn_columns_find(const qn_description *description, const char *name, size_t *column,
                             quern_error *err)
{
    bool (*const tests[])(quern_bytes, quern_bytes) = {quern_equal, qn_names_are_alike};
    for (size_t test = 0; test < QN_COUNT_OF(tests); test++) {
        bool found = false;
        for (size_t i = 0; i < description->count; i++) {
            if (!tests[test](quern_text(description->columns[i].name), quern_text(name)))
                continue;
            if (found)
                return qn_error(err, QUERN_FAILED,
                                "columns %zu and %zu are both called '%s'; rename one", *column + 1,
                                i + 1, qn_excerpt_of(quern_text(name)).text);
            found = true;
            *column = i;
        }
        if (found)
            return QUERN_OK;
    }
    return refuse_missing(description, name, err);
}
