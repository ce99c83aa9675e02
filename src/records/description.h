/* description.h: how one input is to be read.
 *
 * describe/describe.h makes the description, and is the only code that guesses anything about a
 * file. A saved description starts the input's *layout*, which travels with each of its splits.
 * Parsers follow it, and the rest of quern learns the input's columns from it. */
#ifndef QN_DESCRIPTION_H
#define QN_DESCRIPTION_H

#include "base/wire.h"
#include "records/dialect.h"

#define QN_MAX_HEADER_BYTES QN_MIB

/* A column's type where it came from, which says more than a quern_type: a date, or a list of
 * 32-bit integers. Results that are written as Parquet keep it. */
typedef struct qn_stored_type {
    quern_bytes schema; /* as records/parquet/column_type.h saves it; empty for text or unknown */
    bool is_certain;    /* every value has that type; else the type is kept only if they all do */
} qn_stored_type;

typedef struct qn_description {
    size_t input; /* the argument that the file was found under */
    const struct qn_format *format;

    /* Each is NULL if there is none. */
    const char *container; /* the archive's kind, for a member of one */
    const char *compression;
    const char *encoding; /* from which the text is converted */

    qn_dialect dialect;       /* only `line_end`, unless the format has separators */
    uint64_t skipped_lines;   /* that are left out, above the header or the first record */
    uint64_t header_line;     /* from 1; 0 if there is no header */
    size_t footer_rows;       /* that are left out at the end */
    bool refuses_totals;      /* a last row that is labelled as a total is a bad record */
    bool is_json_document;    /* JSON, but not with an object on each line */
    bool shows_decimal_comma; /* so 1.250 is a bad record, until an option says what it means */

    quern_bytes header; /* as it was written */
    bool has_json;      /* it starts with some JSON, though that may hold no row */
    bool is_numbered;   /* the input names no columns: they are 1, 2, ... */
    size_t count;       /* of the columns; 0 for an input without rows */
    quern_column *columns;

    /* The input's path below its argument; see folders.h. The folders give it more columns, which
     * follow the `count` in `columns`. Parsers leave those to the binding. */
    quern_bytes folders;

    /* Once it has been loaded */
    size_t folder_count;
    quern_value *folder_values;
    qn_stored_type *stored_types; /* one for each of `columns` */
} qn_description;

/* Saves all but `columns`. Exactly `count` of those must be saved next. */
void qn_description_save(const qn_description *description, qn_wire *out);
void qn_column_save(quern_bytes name, quern_type type, qn_wire *out);
void qn_typed_column_save(quern_bytes name, quern_type type, qn_stored_type stored, qn_wire *out);
void qn_numbered_columns_save(size_t count, qn_wire *out);

/* The description borrows from the message. Release it after a failure too. */
quern_status qn_description_load(qn_description *description, qn_unwire *in, quern_error *err);
void qn_description_release(qn_description *description);

/* Appends a JSON object that tells people what the layout's description says, but for the columns.
 */
void qn_layout_show(quern_bytes layout, qn_wire *json);

/* Appends the layout without what says where the input was found and how it was packed. */
void qn_layout_identify(quern_bytes layout, qn_wire *out);

/* Appends the layout with other `folders`. */
void qn_layout_with_folders(quern_bytes layout, quern_bytes folders, qn_wire *out);

/* What the input's folders give as the column of this name, or NULL. */
const quern_value *qn_folder_column(const qn_description *description, const char *name);

/* Whether two names are equal but for case and outer spaces. */
bool qn_names_are_alike(quern_bytes a, quern_bytes b);

/* Appends the columns' names, for a message. */
void qn_columns_list(const qn_description *description, qn_wire *list);

/* The one column of exactly this name, or else the one whose name is alike. A miss lists them. */
quern_status qn_columns_find(const qn_description *description, const char *name, size_t *column,
                             quern_error *err);

#endif
