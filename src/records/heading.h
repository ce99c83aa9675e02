/* heading.h: what the head of an input says about its rows.
 *
 * The detail of every format that has fields starts with a saved heading. That is how the rest of
 * quern learns an input's columns without knowing its format. */
#ifndef QN_HEADING_H
#define QN_HEADING_H

#include "base/wire.h"

typedef struct qn_heading {
    size_t input; /* the argument that the file was found under */
    char separator, line_end;
    bool is_padded;     /* spaces around a cell are no part of it */
    bool is_numbered;   /* the input names no columns: they are 1, 2, ... */
    quern_bytes header; /* the row that named them, as it was written */
    size_t count;       /* 0 for an input without rows */
    quern_column *columns;
} qn_heading;

/* Saves all but `columns`. Exactly `count` calls of qn_column_save must follow. */
void qn_heading_save(const qn_heading *heading, qn_wire *out);
void qn_column_save(quern_bytes name, quern_type type, qn_wire *out);

/* The heading borrows from the message. Release it after a failure too. */
quern_status qn_heading_load(qn_heading *heading, qn_unwire *in, quern_error *err);
void qn_heading_release(qn_heading *heading);

/* Whether two names are equal but for case and outer spaces. */
bool qn_names_are_alike(quern_bytes a, quern_bytes b);

/* Appends the columns' names, for a message. */
void qn_heading_list(const qn_heading *heading, qn_wire *list);

/* The one column of exactly this name, or else the one whose name is alike. A miss lists them. */
quern_status qn_heading_find(const qn_heading *heading, const char *name, size_t *column,
                             quern_error *err);

#endif
