/* binding.h: matches the fields that a job wants to the columns of one input.
 *
 * Each file has its own header, so each gets its own binding. A parser of rows opens one, and for
 * each record fills `row` and calls qn_binding_feed. */
#ifndef QN_BINDING_H
#define QN_BINDING_H

#include "records/format.h"

typedef struct qn_binding qn_binding;

/* Finds a field by its name, in a format whose fields are not just its columns. */
typedef quern_status qn_look_up(qn_binding *binding, const char *name, quern_value *value,
                                quern_error *err);

struct qn_binding {
    qn_description description;
    const qn_schema *schema; /* that whole records are carried in, or NULL */
    bool is_like_schema;     /* so a record's text is right as it stands */

    /* The record's cells in the file's order. A NULL and the values of the file's folders follow,
     * and never change. Unless `needs_row`, a parser may fill those `fields` that are its own. */
    quern_value *row;
    bool needs_row;
    bool is_bare; /* the parser knows that the record has no quote, CR or LF in it */
    const struct qn_row_style
        *written_as; /* may note a style that writes cells as the file has them */

    /* Each is gathered from `row`, by its list of columns. */
    quern_value *fields, *cells;
    size_t *field_columns, *cell_columns;
    const qn_wanted_field *wanted;
    const qn_schema *schemas; /* of the reading */
    size_t field_count;

    qn_look_up *look_up; /* may be NULL */
    /* For a field that is no column. If set, the parser binds such fields, or refuses them. */
    qn_look_up *find_path;
    qn_region memory;
};

/* Loads the description from `detail`, and fails if it lacks a column that the job needs. The
 * binding starts zeroed but for `look_up`, and with that its parser does the binding. Release it
 * after a failure too. */
quern_status qn_binding_open(qn_binding *binding, const qn_reading *reading, qn_unwire *detail,
                             qn_budget *budget, quern_error *err);
void qn_binding_release(qn_binding *binding);

/* Where `row` has the field of this name. A miss lists the columns. */
quern_status qn_binding_find(const qn_binding *binding, const char *name, size_t *place,
                             quern_error *err);
/* The field's value if it is the same in every row, because it comes from a folder; else NULL. It
 * is null if only other files of the input have that folder. */
const quern_value *qn_binding_constant(const qn_binding *binding, const char *name);

/* The current record in the order of the schema. */
const quern_value *qn_binding_cells(qn_binding *binding);

/* Makes QUERN_NULL of each cell whose text stands for null: \N in CSV and TSV, and what --null
 * gives. The CSV parser has already done so for \N in the wanted fields. */
void qn_mark_nulls(const quern_options *options, const qn_binding *binding, quern_value *cells,
                   size_t count);

/* For a parser that fills `fields` itself, and then calls qn_feed_record. */
static inline void qn_binding_attach(qn_binding *binding, qn_feed *feed)
{
    feed->binding = binding;
    feed->fields = binding->fields;
}

/* Fills the batch of a field that is none of the file's own. Returns false if the field is null. */
static inline bool qn_binding_repeat(const qn_binding *binding, size_t field, quern_batch *batch,
                                     size_t count)
{
    for (size_t i = 0; i < count; i++)
        batch->texts[i] = binding->fields[field].bytes;
    return binding->fields[field].type != QUERN_NULL;
}

static inline void qn_binding_gather(qn_binding *binding)
{
    for (size_t i = 0; i < binding->field_count; i++)
        binding->fields[i] = binding->row[binding->field_columns[i]];
}

static inline bool qn_binding_feed(qn_binding *binding, qn_feed *feed, quern_bytes record,
                                   uint64_t offset)
{
    qn_binding_gather(binding);
    qn_binding_attach(binding, feed);
    return qn_feed_record(feed, record, offset);
}

#endif
