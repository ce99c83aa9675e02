#include "master/partitioning_target.h"

#include "store/targets/filter_target.h"

#include <stdlib.h>

typedef struct partitioning_target {
    qn_filter_target filter;
    const qn_row_style *style;
    qn_codec codec;

    /* The current stretch */
    char head[QN_STRETCH_HEAD_BYTES];
    size_t head_bytes, bytes_left;
    bool is_path;
    qn_wire path;

    /* The current file */
    qn_writer *out; /* NULL if there is none */
    qn_compressor *compressor;
} partitioning_target;

static quern_status end_file(partitioning_target *self, quern_error *err)
{
    qn_target *inner = self->filter.inner;
    if (!self->out)
        return QUERN_OK;
    QN_TRY(qn_write_edge(self->style, qn_rows_end, self->out, err));
    self->out = NULL;
    if (self->compressor) {
        QN_TRY(qn_compressor_finish(self->compressor, err));
        qn_compressor_free(self->compressor);
        self->compressor = NULL;
    }
    return inner->ops->end_piece(inner, err);
}

/* The file's extension tells other programs, and quern, that the folder holds rows. */
static quern_status begin_file(partitioning_target *self, quern_error *err)
{
    qn_target *inner = self->filter.inner;
    quern_bytes extension = qn_result_extension(self->style->format);
    QN_TRY(end_file(self, err));
    qn_wire_printf(&self->path, "part-00000%.*s%s", (int)extension.size, extension.data,
                   qn_codec_suffix(self->codec));
    QN_TRY(qn_wire_check(&self->path, err));
    QN_TRY(inner->ops->name_part(inner, self->path.data, err));
    self->path.size = 0;
    self->out = &self->filter.to_inner;
    if (self->codec != QN_PLAIN) {
        QN_TRY(qn_compressor_new(&self->compressor, self->codec, self->out, NULL, err));
        self->out = qn_compressor_writer(self->compressor);
    }
    return qn_write_edge(self->style, qn_rows_begin, self->out, err);
}

static quern_status take_stretches(qn_target *target, quern_bytes bytes, quern_error *err)
{
    partitioning_target *self = (partitioning_target *)target;
    while (bytes.size) {
        if (self->bytes_left == 0) {
            self->head[self->head_bytes++] = *bytes.data;
            bytes = qn_skip(bytes, 1);
            if ((self->head_bytes %= sizeof self->head) == 0) {
                self->bytes_left = qn_load32(self->head) / 2;
                self->is_path = qn_load32(self->head) % 2;
            }
            continue;
        }
        quern_bytes part = {bytes.data, qn_min(bytes.size, self->bytes_left)};
        bytes = qn_skip(bytes, part.size);
        self->bytes_left -= part.size;
        if (self->is_path)
            qn_wire_raw(&self->path, part);
        else
            QN_TRY(self->out->write(self->out, part, err));
        if (self->is_path && self->bytes_left == 0)
            QN_TRY(begin_file(self, err));
    }
    return QUERN_OK;
}

static quern_status prepare(qn_target *target, quern_error *err)
{
    partitioning_target *self = (partitioning_target *)target;
    QN_TRY(end_file(self, err));
    return qn_filter_target_prepare(&self->filter, err);
}

static void close_target(qn_target *target)
{
    partitioning_target *self = (partitioning_target *)target;
    if (self->compressor)
        qn_compressor_free(self->compressor);
    qn_wire_release(&self->path);
    qn_filter_target_close(&self->filter);
}

quern_status qn_partitioning_target_wrap(qn_target **target, const qn_row_style *files,
                                         qn_codec codec, quern_error *err)
{
    partitioning_target *self = malloc(sizeof *self);
    if (!self)
        return qn_error_oom(err);
    *self = (partitioning_target){.style = files, .codec = codec};
    qn_filter_target_init(
        &self->filter, *target,
        (qn_target_ops){.write = take_stretches, .prepare = prepare, .close = close_target});
    *target = &self->filter.target;
    return QUERN_OK;
}
