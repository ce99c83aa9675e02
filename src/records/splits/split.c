#include "records/splits/split.h"

#include <inttypes.h>

void qn_extent_save(const qn_extent *extent, qn_wire *out)
{
    const qn_input *input = &extent->input;
    qn_wire_number(out, extent->kind);
    qn_wire_text(out, input->path);
    qn_wire_text(out, input->version);
    qn_wire_number(out, input->index);
    qn_wire_number(out, input->named_bytes);
    qn_wire_number(out, extent->file_number);
    qn_wire_number(out, input->stamp.size);
    qn_wire_number(out, input->stamp.inode);
    qn_wire_number(out, input->stamp.modified_ns);
    qn_wire_number(out, input->stamp.changed_ns);
    qn_wire_number(out, input->stamp.born_ns);
    qn_wire_number(out, input->stamp.ends_hash);
    qn_wire_number(out, input->container);
    if (input->container) {
        qn_wire_text(out, input->unpacked_file);
        qn_wire_number(out, input->unpacked_offset);
    }
    if (extent->kind == QN_WHOLE_FILE)
        return;
    qn_wire_number(out, extent->begin);
    qn_wire_number(out, extent->end);
    qn_wire_number(out, extent->object);
    qn_wire_number(out, extent->checksum);
    qn_wire_bytes(out, extent->layout);
    qn_wire_bytes(out, extent->request);
    qn_wire_number(out, extent->head_lines);
    qn_wire_number(out, extent->continues);
    qn_wire_number(out, extent->is_last);
    qn_wire_number(out, extent->begin_is_exact);
    qn_wire_number(out, extent->end_is_exact);
}

qn_extent qn_extent_load(qn_unwire *in)
{
    qn_extent extent = {.kind = (qn_extent_kind)qn_unwire_number(in)};
    qn_input *input = &extent.input;
    input->path = qn_unwire_text(in);
    input->path = input->path ? input->path : "";
    input->version = qn_unwire_text(in);
    input->index = (uint32_t)qn_unwire_number(in);
    input->named_bytes = (uint16_t)qn_unwire_number(in);
    extent.file_number = qn_unwire_number(in);
    input->stamp.size = qn_unwire_number(in);
    input->stamp.inode = qn_unwire_number(in);
    input->stamp.modified_ns = qn_unwire_number(in);
    input->stamp.changed_ns = qn_unwire_number(in);
    input->stamp.born_ns = qn_unwire_number(in);
    input->stamp.ends_hash = qn_unwire_number(in);
    input->container = (uint8_t)qn_unwire_number(in);
    if (input->container) {
        input->unpacked_file = qn_unwire_text(in);
        input->unpacked_offset = qn_unwire_number(in);
    }
    if (extent.kind == QN_WHOLE_FILE)
        return extent;
    extent.begin = qn_unwire_number(in);
    extent.end = qn_unwire_number(in);
    extent.object = qn_unwire_number(in);
    extent.checksum = qn_unwire_number(in);
    extent.layout = qn_unwire_bytes(in);
    extent.request = qn_unwire_bytes(in);
    extent.head_lines = qn_unwire_number(in);
    extent.continues = qn_unwire_number(in);
    extent.is_last = qn_unwire_number(in);
    extent.begin_is_exact = qn_unwire_number(in);
    extent.end_is_exact = qn_unwire_number(in);
    return extent;
}

bool qn_split_extent(quern_bytes split, size_t index, qn_extent *extent)
{
    for (qn_unwire in = {split, false}; in.rest.size; index--) {
        *extent = qn_extent_load(&in);
        if (index == 0)
            return !in.failed;
    }
    return false;
}

quern_status qn_split_digest(qn_digest *digest, quern_bytes split, quern_error *err)
{
    QN_SCOPED(qn_wire) lasting = {0};
    for (qn_unwire in = {split, false}; in.rest.size && !in.failed;) {
        qn_extent extent = qn_extent_load(&in);
        extent.input.unpacked_file = NULL;
        extent.object = 0; /* its checksum stands for it */
        qn_extent_save(&extent, &lasting);
    }
    *digest = qn_digest_add(*digest, qn_wire_content(&lasting));
    return qn_wire_check(&lasting, err);
}

void qn_split_describe(quern_bytes split, qn_wire *text)
{
    qn_unwire in = {split, false};
    qn_extent first = qn_extent_load(&in), last = first;
    size_t count = 1;
    for (; in.rest.size; count++)
        last = qn_extent_load(&in);
    qn_wire_printf(text, "%s", qn_input_name(&first.input));
    if (first.kind == QN_STORED_PIECE && last.kind == QN_STORED_PIECE)
        qn_wire_printf(text, ", bytes %" PRIu64 " to %" PRIu64, first.begin, last.end);
    else if (count > 1)
        qn_wire_printf(text, " to %s, %zu files", qn_input_name(&last.input), count);
    else if (first.kind == QN_SOURCE_SPLIT)
        qn_wire_printf(text, ", split %" PRIu64, first.begin);
    else if (first.kind == QN_RECORD_RANGE)
        qn_wire_printf(text, " %" PRIu64 " to %" PRIu64, first.begin + 1, first.end);
    else
        qn_wire_printf(text, ", bytes %" PRIu64 " to %" PRIu64, first.begin,
                       first.kind == QN_WHOLE_FILE ? first.input.stamp.size : first.end);
}
