#include "base/take.h"
#include "hadoop/splits.h"
#include "records/window.h"
#include "store/s3.h"
#include "streaming/line_cutter.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct reader {
    const qn_hadoop_split *split;
    const qn_record_reading *reading;
    qn_window window;
    bool in_earlier_record; /* it belongs to the split before */
    bool is_done;
} reader;

qn_codec qn_hadoop_codec(const char *path)
{
    qn_codec codec = qn_codec_of_name(path, NULL);
    return codec == QN_XZ || codec == QN_LZ4 ? QN_PLAIN : codec;
}

/* Takes the record at the start of the window, which is `size` bytes with its end. */
static void take(reader *r, quern_bytes record, size_t size)
{
    uint64_t offset = r->window.offset;
    if (offset == 0)
        qn_take(&record, QN_BYTE_ORDER_MARK);
    qn_window_consume(&r->window, size);
    bool is_only_a_mark = record.size == 0 && size == 3 && offset == 0 && r->window.at_end;
    if (!r->in_earlier_record && !is_only_a_mark)
        r->is_done = !r->reading->take(r->reading->context, record, offset);
    r->in_earlier_record = false;
    r->is_done |= r->window.offset >= r->split->end;
}

static void take_lines(reader *r)
{
    qn_line_cutter lines = qn_cut_lines(r->window.bytes, true, r->window.at_end);
    for (quern_bytes line; !r->is_done && qn_next_line(&lines, &line);)
        take(r, line, (size_t)(lines.at - line.data));
}

static void take_delimited(reader *r, quern_bytes delimiter)
{
    while (!r->is_done && r->window.bytes.size) {
        quern_bytes record = r->window.bytes;
        const char *found = memmem(record.data, record.size, delimiter.data, delimiter.size);
        if (!found && !r->window.at_end)
            return;
        record.size = found ? (size_t)(found - record.data) : record.size;
        take(r, record, record.size + (found ? delimiter.size : 0));
    }
}

static quern_status open_file(qn_reader **file, const qn_hadoop_split *split, uint64_t from,
                              quern_error *err)
{
    char version[PATH_MAX];
    qn_input input = split->file;
    if (!split->version.size)
        return qn_input_open(file, &input, from, NULL, err);
    (void)snprintf(version, sizeof version, "%.*s", (int)split->version.size, split->version.data);
    input.version = version;
    return qn_s3_open(file, &input, (qn_stretch){from, .expected_end = split->end}, NULL, NULL,
                      err);
}

static quern_status open_split(reader *r, quern_error *err)
{
    const qn_hadoop_split *split = r->split;
    uint64_t from = split->begin - qn_min(split->begin, qn_max(r->reading->delimiter.size, 1));
    qn_decoding decoding = {
        .verbatim = true, .codec_given = true, .codec = qn_hadoop_codec(split->file.path)};
    qn_reader *file = NULL;
    QN_TRY(open_file(&file, split, from, err));
    quern_status st = qn_decode(&file, &decoding, r->reading->budget, err);
    qn_window_reset(&r->window, file, from);
    r->in_earlier_record = split->begin > 0;
    r->is_done = split->file.stamp.size == 0;
    return st;
}

static quern_status read_split(reader *r, quern_error *err)
{
    const qn_record_reading *reading = r->reading;
    size_t most_bytes = reading->max_record_bytes + qn_max(reading->delimiter.size, 2);
    QN_TRY(open_split(r, err));
    while (!r->is_done && !r->window.at_end) {
        if (r->window.bytes.size >= most_bytes)
            return qn_error(err, QUERN_FAILED,
                            "the record at offset %" PRIu64 " is longer than the limit of %zu "
                            "bytes; raise -D quern.max-record",
                            r->window.offset, reading->max_record_bytes);
        QN_TRY(qn_window_fill(&r->window, most_bytes, err));
        if (reading->delimiter.size)
            take_delimited(r, reading->delimiter);
        else
            take_lines(r);
    }
    return qn_reader_verify(r->window.reader, err);
}

quern_status qn_hadoop_read(const qn_hadoop_split *split, const qn_record_reading *reading,
                            quern_error *err)
{
    reader r = {split, reading, .window.memory.budget = reading->budget};
    quern_status st = read_split(&r, err);
    qn_window_release(&r.window);
    return qn_error_wrap(err, st, "%s", split->file.path + split->root_size);
}
