#include "records/describe/describe.h"

#include "records/describe/first_lines.h"
#include "records/describe/table.h"
#include "records/folders.h"
#include "records/footer.h"
#include "records/splits/fragments.h"
#include "store/codec.h"

/* ---- The format of rows ---- */

/* By --format, else by the file's name, else by its first lines. */
static quern_status describe_rows(const qn_reading *reading, qn_window *window, qn_opening *opening,
                                  const char *name, quern_error *err)
{
    const quern_options *options = reading->options;
    const char *given = options->format;
    const qn_format *format = given ? qn_format_of_option(given) : qn_format_of_file(name);
    if (!format && !options->delimiter && !options->no_header && !options->header) {
        quern_bytes sample;
        QN_TRY(qn_window_sample(window, QN_SAMPLE_BYTES, &sample, err));
        bool wants_table =
            reading->job->records == QUERN_ROWS || qn_wants_column_besides_line(reading);
        format = qn_format_of_content(wants_table, sample);
    }
    opening->description.format = format;
    if (!format || format == &qn_csv_format || format == &qn_tsv_format)
        QN_TRY(qn_describe_table(reading, window, opening, err));
    format = opening->description.format;
    return format->describe ? format->describe(reading, window, opening, err) : QUERN_OK;
}

/* ---- Any input ---- */

const char *qn_encoding_of(const quern_options *options, size_t input)
{
    size_t count = qn_list_length(options->encodings);
    return count ? options->encodings[qn_min(input, count - 1)] : options->encoding;
}

/* A remote file's name saves the request for its first bytes. */
static const char *format_known_unread(const qn_input *input, const qn_reading *reading)
{
    const qn_format *named = qn_format_of_file(input->path);
    bool is_known = named && named->describe_file && qn_input_is_remote(input) &&
                    !reading->options->format && !qn_format_of_job(reading->job)->binary;
    return is_known ? named->name : NULL;
}

static quern_status decode(qn_opening *opening, qn_window *window, qn_reader *reader,
                           const qn_input *input, const qn_reading *reading, quern_error *err)
{
    const qn_format *format = qn_format_of_job(reading->job);
    qn_decoding decoding = {
        .encoding = format->binary ? NULL : qn_encoding_of(reading->options, input->index),
        .verbatim = format->binary,
        .name = input->path,
        .takes_formats = !input->is_stream,
        .format = format_known_unread(input, reading)};
    quern_status st =
        decoding.format ? QUERN_OK : qn_decode(&reader, &decoding, window->memory.budget, err);
    qn_window_reset(window, reader, decoding.mark_bytes);
    opening->layout.size = opening->head_lines = 0;
    opening->is_plain = decoding.codec == QN_PLAIN && !decoding.recoded;
    opening->has_typed_header = opening->shows_no_rows = false;
    opening->is_stream = input->is_stream;
    opening->description = (qn_description){
        input->index,
        decoding.format ? qn_format_named(decoding.format) : format,
        qn_container_name(input->container),
        decoding.codec == QN_PLAIN ? NULL : qn_codec_name(decoding.codec),
        decoding.encoding,
        .footer_rows = reading->options->footer.count,
        .folders = reading->as_rows ? qn_folders_of(input) : quern_text(""),
    };
    return st;
}

static quern_status skip_lines(const qn_reading *reading, qn_window *window, qn_opening *opening,
                               quern_error *err)
{
    qn_first_lines line = {0};
    for (size_t left = reading->options->skip_lines.count; left && !line.is_all; left--) {
        QN_TRY(qn_peek_lines(reading, window, 1, &line, err));
        qn_window_consume(window, line.text.size);
        opening->head_lines++;
    }
    return QUERN_OK;
}

void qn_opening_save(qn_opening *opening)
{
    qn_description *description = &opening->description;
    description->skipped_lines =
        description->header_line ? description->header_line - 1 : opening->head_lines;
    qn_description_save(description, &opening->layout);
}

quern_status qn_describe_input(qn_opening *opening, qn_window *window, qn_reader *reader,
                               qn_input_file file, const qn_reading *reading, quern_error *err)
{
    const qn_input *input = file.input;
    qn_description *description = &opening->description;
    QN_TRY(decode(opening, window, reader, input, reading, err));
    if (description->format->describe_file) {
        qn_window_reset(window, NULL, 0);
        description->encoding = NULL;
        description->footer_rows = 0;
        return description->format->describe_file(reading, file, window->memory.budget, opening,
                                                  err);
    }
    if (!reading->likes)
        QN_TRY(skip_lines(reading, window, opening, err));
    if (reading->likes)
        QN_TRY(qn_describe_fragment(reading, window, opening, err));
    else if (reading->as_rows)
        QN_TRY(describe_rows(reading, window, opening, input->path, err));
    else if (description->format->describe)
        QN_TRY(description->format->describe(reading, window, opening, err));
    if (opening->layout.size == 0)
        qn_opening_save(opening);
    if (description->footer_rows) {
        opening->is_plain = false;
        QN_TRY(qn_drop_footer(window, &description->dialect, description->footer_rows, err));
    }
    return qn_wire_check(&opening->layout, err);
}
