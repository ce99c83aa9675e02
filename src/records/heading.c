#include "records/heading.h"

#include "base/take.h"
#include "base/unicode.h"

#include <stdlib.h>

enum { MAX_LIST_BYTES = 2000 };

void qn_heading_save(const qn_heading *heading, qn_wire *out)
{
    qn_wire_number(out, heading->input);
    qn_wire_number(out, (unsigned char)heading->separator);
    qn_wire_number(out, (unsigned char)heading->line_end);
    qn_wire_number(out, heading->is_padded);
    qn_wire_number(out, heading->is_numbered);
    qn_wire_bytes(out, heading->header);
    qn_wire_number(out, heading->count);
}

void qn_column_save(quern_bytes name, quern_type type, qn_wire *out)
{
    qn_wire_number(out, name.size + 1);
    qn_wire_raw(out, name);
    qn_wire_raw(out, qn_bytes("", 1));
    qn_wire_number(out, type);
}

quern_status qn_heading_load(qn_heading *heading, qn_unwire *in, quern_error *err)
{
    heading->input = qn_unwire_number(in);
    heading->separator = (char)qn_unwire_number(in);
    heading->line_end = (char)qn_unwire_number(in);
    heading->is_padded = qn_unwire_number(in);
    heading->is_numbered = qn_unwire_number(in);
    heading->header = qn_unwire_bytes(in);
    heading->count = qn_unwire_count(in);
    heading->columns = calloc(heading->count + 1, sizeof *heading->columns);
    if (!heading->columns)
        return qn_error_oom(err);
    for (size_t i = 0; i < heading->count; i++) {
        heading->columns[i].name = qn_unwire_text(in);
        heading->columns[i].type = (quern_type)qn_unwire_number(in);
        in->failed |= !heading->columns[i].name;
    }
    return qn_unwire_check(in, err);
}

void qn_heading_release(qn_heading *heading)
{
    free(heading->columns);
    heading->columns = NULL;
}

/* Spreadsheets leave no-break spaces around names too. */
static quern_bytes without_outer_spaces(quern_bytes name)
{
    static const char no_break[] = "\xc2\xa0";
    for (size_t before = 0; before != name.size;) {
        before = name.size;
        name = qn_trimmed(name);
        qn_take(&name, no_break);
        name.size -= qn_ends_with(name, quern_text(no_break)) ? strlen(no_break) : 0;
    }
    return name;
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
    a = without_outer_spaces(a);
    b = without_outer_spaces(b);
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

void qn_heading_list(const qn_heading *heading, qn_wire *list)
{
    size_t listed = 0;
    for (; listed < heading->count && list->size < MAX_LIST_BYTES; listed++)
        qn_wire_printf(list, "%s'%s'", listed ? ", " : "",
                       qn_excerpt_of(quern_text(heading->columns[listed].name)).text);
    if (listed < heading->count)
        qn_wire_printf(list, " and %zu more", heading->count - listed);
}

static quern_status refuse_missing(const qn_heading *heading, const char *name, quern_error *err)
{
    quern_bytes rest = quern_text(name);
    qn_excerpt wanted = qn_excerpt_of(rest);
    if (heading->is_numbered)
        return qn_error(err, QUERN_FAILED,
                        "no column '%s'; with --no-header the columns are 1 to %zu", wanted.text,
                        heading->count);
    qn_wire list = {0};
    qn_heading_list(heading, &list);
    if (qn_take_digits(&rest) && rest.size == 0)
        qn_wire_printf(&list, "; if the file has no header, --no-header numbers them");
    else if (heading->count == 1 && heading->header.size)
        qn_wire_printf(&list, "; -d sets another separator, and --format another format");
    else if (qn_utf8_prefix(heading->header) < heading->header.size)
        qn_wire_printf(&list, "; the header is not UTF-8, so give its --encoding");
    qn_error_format(err, "no column '%s'; the columns are %s", wanted.text,
                    list.data ? list.data : "unknown");
    qn_wire_release(&list);
    return QUERN_FAILED;
}

quern_status qn_heading_find(const qn_heading *heading, const char *name, size_t *column,
                             quern_error *err)
{
    bool (*const tests[])(quern_bytes, quern_bytes) = {quern_equal, qn_names_are_alike};
    for (size_t test = 0; test < QN_COUNT_OF(tests); test++) {
        bool found = false;
        for (size_t i = 0; i < heading->count; i++) {
            if (!tests[test](quern_text(heading->columns[i].name), quern_text(name)))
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
    return refuse_missing(heading, name, err);
}
