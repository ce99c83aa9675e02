#include "master/assembling_target.h"

#include "base/machine.h"
#include "base/thread.h"
#include "records/results/assembler.h"
#include "records/results/partitioned_rows.h"
#include "store/targets/filter_target.h"

#include <stdlib.h>

#define COPY_BYTES (256 * QN_KIB)

typedef struct assembling_target {
    qn_filter_target filter;
    const quern_options *options;
    const atomic_bool *stop;
    const qn_row_style *style;
    size_t threads;
    qn_assembler *assembler;
    uint64_t part_bytes; /* of the current part's rows */

    /* While it surveys */
    bool surveys, has_spool;
    qn_object_writer spool;
    qn_wire parts; /* for each part of a folder: its name or NULL, and its size in the spool */
    bool has_part_name;
} assembling_target;

static const qn_link *last_link(const qn_runtime *runtime)
{
    return &runtime->links[runtime->link_count - 1];
}

static const qn_row_style *style_of(const qn_runtime *runtime)
{
    return qn_style_of_files(&last_link(runtime)->style);
}

bool qn_master_assembles(const qn_runtime *runtime)
{
    return style_of(runtime)->format->assembly && !qn_link_writes_files(last_link(runtime));
}

/* As many as there are workers, within a quarter of the memory. */
static size_t count_threads(const qn_runtime *runtime)
{
    const quern_options *options = &runtime->options;
    size_t threads = qn_min(options->workers ? options->workers : SIZE_MAX, qn_machine_cpus());
    while (threads &&
           style_of(runtime)->format->assembly->cost_bytes(threads) > options->memory_bytes / 4)
        threads--;
    return threads;
}

size_t qn_assembling_bytes(const qn_runtime *runtime)
{
    return qn_master_assembles(runtime)
               ? style_of(runtime)->format->assembly->cost_bytes(count_threads(runtime))
               : 0;
}

/* ---- Taking rows ---- */

/* Not at the start, since results without rows may have no columns either. */
static quern_status open_assembler(assembling_target *self, quern_error *err)
{
    return self->assembler
               ? QUERN_OK
               : self->style->format->assembly->open(&self->assembler, self->style,
                                                     &self->filter.to_inner, self->threads, err);
}

static quern_status take_rows(qn_target *target, quern_bytes bytes, quern_error *err)
{
    assembling_target *self = (assembling_target *)target;
    QN_TRY(open_assembler(self, err));
    self->part_bytes += bytes.size;
    if (self->surveys)
        QN_TRY(self->spool.writer.write(&self->spool.writer, bytes, err));
    return self->assembler->writer.write(&self->assembler->writer, bytes, err);
}

static quern_status name_part(qn_target *target, const char *name, quern_error *err)
{
    assembling_target *self = (assembling_target *)target;
    qn_target *inner = self->filter.inner;
    if (!self->surveys)
        return inner->ops->name_part(inner, name, err);
    qn_wire_text(&self->parts, name);
    self->has_part_name = true;
    return qn_wire_check(&self->parts, err);
}

static quern_status end_part(qn_target *target, quern_error *err)
{
    assembling_target *self = (assembling_target *)target;
    qn_target *inner = self->filter.inner;
    uint64_t size = self->part_bytes;
    self->part_bytes = 0;
    if (self->surveys) {
        if (!self->has_part_name)
            qn_wire_text(&self->parts, NULL);
        self->has_part_name = false;
        qn_wire_number(&self->parts, size);
        return qn_wire_check(&self->parts, err);
    }
    if (size || !self->options->omit_empty_parts) {
        QN_TRY(open_assembler(self, err));
        QN_TRY(self->assembler->assembly->end_file(self->assembler, err));
    }
    return inner->ops->end_piece ? inner->ops->end_piece(inner, err) : QUERN_OK;
}

/* ---- After the last row ---- */

static quern_status replay_parts(assembling_target *self, qn_object *spool, qn_region *scratch,
                                 quern_error *err)
{
    qn_target *target = &self->filter.target;
    uint64_t at = 0;
    for (qn_unwire parts = {qn_wire_content(&self->parts), false}; parts.rest.size;) {
        const char *name = qn_unwire_text(&parts);
        if (name)
            QN_TRY(name_part(target, name, err));
        for (uint64_t end = at + qn_unwire_number(&parts); at < end;) {
            quern_bytes rows = {NULL, qn_min(end - at, COPY_BYTES)};
            QN_TRY(qn_check_stop(self->stop, err));
            QN_TRY(qn_object_view(spool, at, rows.size, scratch, &rows.data, err));
            QN_TRY(take_rows(target, rows, err));
            at += rows.size;
        }
        QN_TRY(end_part(target, err));
    }
    return QUERN_OK;
}

static quern_status replay(assembling_target *self, quern_error *err)
{
    self->surveys = false;
    QN_TRY(open_assembler(self, err));
    QN_TRY(self->assembler->assembly->end_survey(self->assembler, err));
    QN_TRY(qn_object_writer_finish(&self->spool, err));
    self->has_spool = self->spool.size > 0;
    QN_SCOPED(qn_object) spool;
    qn_object_init(&spool, self->spool.store, self->spool.id, true);
    QN_SCOPED(qn_region) scratch = {0};
    return replay_parts(self, &spool, &scratch, err);
}

static quern_status prepare(qn_target *target, quern_error *err)
{
    assembling_target *self = (assembling_target *)target;
    if (!self->options->output_folder)
        QN_TRY(end_part(target, err));
    if (self->surveys)
        QN_TRY(replay(self, err));
    return qn_filter_target_prepare(&self->filter, err);
}

static void close_target(qn_target *target)
{
    assembling_target *self = (assembling_target *)target;
    qn_assembler_free(self->assembler);
    qn_object_writer_release(&self->spool);
    if (self->has_spool)
        qn_store_delete(self->spool.store, self->spool.id);
    qn_wire_release(&self->parts);
    qn_filter_target_close(&self->filter);
}

quern_status qn_assembling_target_wrap(qn_target **target, const qn_runtime *runtime,
                                       qn_object_id spool, const atomic_bool *stop,
                                       quern_error *err)
{
    const qn_row_style *style = style_of(runtime);
    assembling_target *self = malloc(sizeof *self);
    if (!self)
        return qn_error_oom(err);
    *self = (assembling_target){.options = &runtime->options,
                                stop,
                                style,
                                count_threads(runtime),
                                .surveys = style->format->assembly->needs_survey(style)};
    qn_object_writer_init(&self->spool, runtime->store, spool, 0);
    qn_filter_target_init(
        &self->filter, *target,
        (qn_target_ops){.write = take_rows,
                        .name_part = name_part,
                        .end_piece = runtime->options.output_folder ? end_part : NULL,
                        .prepare = prepare,
                        .close = close_target});
    *target = &self->filter.target;
    return QUERN_OK;
}
