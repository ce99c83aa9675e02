/* Carrying a whole record through a job: as cells, or written out ahead as a result. */
#include "records/binding.h"
#include "records/results/partitioned_rows.h"
#include "task/api/task.h"

/* Writes one row into memory. */
typedef struct qn_encoder {
    qn_writer writer;
    quern_task *task;
    quern_buffer text;
    qn_rows rows;
} qn_encoder;

static qn_binding *carried_binding(quern_task *task)
{
    const qn_feed *feed = task->attempt->feed;
    if (QN_LIKELY(feed && feed->binding && feed->binding->schema))
        return feed->binding;
    qn_attempt_fail(task->attempt, QUERN_USAGE,
                    "map has whole records only after quern_want_records in `prepare`");
    return NULL;
}

/* In a format that has no null of its own, the input's spelling of it is kept. */
static const quern_value *cells_for(quern_task *task, qn_binding *binding,
                                    const qn_row_style *style)
{
    quern_value *cells = (quern_value *)qn_binding_cells(binding);
    const qn_row_format *format = qn_style_of_files(style)->format;
    if ((!format->is_text || format->takes_objects) && !binding->schema->is_one_object)
        qn_mark_nulls(&task->attempt->runtime->options, binding, cells,
                      binding->schema->shown.column_count);
    return cells;
}

const quern_value *quern_record_cells(quern_task *task)
{
    qn_binding *binding = carried_binding(task);
    return binding ? cells_for(task, binding, qn_output_style(task)) : NULL;
}

static quern_status keep_text(qn_writer *writer, quern_bytes bytes, quern_error *err)
{
    (void)err; /* it is the attempt's own */
    qn_encoder *encoder = (qn_encoder *)writer;
    quern_append(encoder->task, &encoder->text, bytes);
    return encoder->task->attempt->status;
}

static void release_encoder(void *encoder)
{
    qn_rows_release(&((qn_encoder *)encoder)->rows);
}

static qn_encoder *encoder_of(quern_task *task)
{
    if (task->encoder)
        return task->encoder;
    qn_encoder *encoder = quern_alloc(task, sizeof *encoder);
    if (!encoder || !quern_defer(task, release_encoder, encoder))
        return NULL;
    *encoder = (qn_encoder){{keep_text}, .task = task};
    qn_attempt *attempt = task->attempt;
    qn_rows_init(&encoder->rows, NULL, &encoder->writer, &attempt->budget, &attempt->status,
                 &attempt->error);
    return task->encoder = encoder;
}

/* Without the line end, if the style has one. */
static quern_bytes encode(quern_task *task, qn_binding *binding, const qn_row_style *style)
{
    qn_attempt *attempt = task->attempt;
    if (binding->is_like_schema && qn_row_style_matches(style, &binding->description))
        return attempt->feed->record;
    qn_encoder *encoder = encoder_of(task);
    if (!encoder || attempt->status != QUERN_OK)
        return quern_text("");
    encoder->text.size = 0;
    encoder->rows.style = style;
    style->format->write(&encoder->rows, cells_for(task, binding, style),
                         binding->schema->shown.column_count);
    qn_rows_flush(&encoder->rows);
    if (attempt->status == QUERN_FAILED) { /* say it again, now with the record's place */
        quern_error cause = attempt->error;
        attempt->status = QUERN_OK;
        quern_fail(task, "%s", cause.message);
    }
    if (attempt->status != QUERN_OK || encoder->text.size == 0)
        return quern_text("");
    size_t end_bytes = style->format->is_text ? style->terminator.size : 0;
    return qn_bytes(encoder->text.data, encoder->text.size - end_bytes);
}

quern_bytes quern_encode_record(quern_task *task)
{
    qn_binding *binding = carried_binding(task);
    return binding ? encode(task, binding, qn_output_style(task)) : quern_text("");
}

quern_bytes quern_record_text(quern_task *task)
{
    qn_binding *binding = carried_binding(task);
    if (!binding)
        return quern_text("");
    if (binding->is_like_schema || binding->look_up)
        return task->attempt->feed->record;
    qn_row_style style = qn_row_style_of_schema(binding->schema);
    return encode(task, binding, &style);
}

void quern_emit_encoded(quern_task *task, quern_bytes row)
{
    if (!task->rows) {
        quern_fail(task, "only the results of a job can be rows");
        return;
    }
    task->row_count++;
    qn_rows_put(task->rows, row);
    if (task->rows->style->format->is_text)
        qn_rows_end_line(task->rows);
}
