#include "records/format.h"

#include "records/describe/describe.h"
#include "records/describe/table.h"
#include "store/codec.h"

#include <inttypes.h>
#include <stdlib.h>

const qn_format *qn_format_of_job(const quern_job *job)
{
    if (job->map_pair)
        return &qn_pairs_format;
    if (job->records == QUERN_WHOLE_FILES)
        return &qn_whole_file_format;
    return job->records == QUERN_FIXED_SIZE ? &qn_fixed_size_format : &qn_lines_format;
}

bool qn_options_ask_for_rows(const quern_options *options)
{
    return (options->format && qn_format_of_option(options->format) &&
            strcmp(options->format, qn_lines_format.name) != 0) ||
           options->delimiter || options->no_header || options->header || options->backslash ||
           options->explode || qn_list_length(options->where) || qn_list_length(options->lets);
}

static quern_status check_rows(const qn_reading *reading, quern_error *err)
{
    const quern_options *options = reading->options;
    qn_separator separator;
    if (qn_format_of_job(reading->job) != &qn_lines_format)
        return qn_error(err, QUERN_USAGE, "this job reads %s, which have no fields",
                        qn_format_of_job(reading->job)->name);
    if (reading->job->source || options->records)
        return qn_error(err, QUERN_USAGE, "only files, streams and databases have fields");
    if (options->record_separator.size > 1)
        return qn_error(err, QUERN_USAGE, "rows can have a --record-separator of one byte only");
    if (options->header && options->no_header)
        return qn_error(err, QUERN_USAGE, "give --header or --no-header, not both");
    return qn_given_separator(options, &separator, err);
}

static quern_status check_left_out_lines(const qn_reading *reading, quern_error *err)
{
    const quern_options *options = reading->options;
    if (options->skip_lines.count == 0 && options->footer.count == 0)
        return QUERN_OK;
    if (qn_format_of_job(reading->job) != &qn_lines_format || reading->job->source ||
        options->records || options->record_separator.size > 1)
        return qn_error(err, QUERN_USAGE,
                        "--skip-lines and --footer are for files whose records end in one byte");
    if (options->phase && (options->footer.count || !options->like))
        return qn_error(err, QUERN_USAGE,
                        "with --phase, a fragment of a file does not show where the file starts or "
                        "ends; cut off what --skip-lines or --footer would leave out");
    return QUERN_OK;
}

static quern_status check_encodings(const quern_options *options, quern_error *err)
{
    for (size_t i = 0; i < qn_max(qn_list_length(options->encodings), 1); i++)
        if (qn_encoding_of(options, i))
            QN_TRY(qn_encoding_check(qn_encoding_of(options, i), err));
    return QUERN_OK;
}

quern_status qn_reading_check(const qn_reading *reading, quern_error *err)
{
    const quern_job *job = reading->job;
    const char *format = reading->options->format;
    if (job->records == QUERN_FIXED_SIZE && job->record_size == 0)
        return qn_error(err, QUERN_USAGE, "a job of fixed-size records needs a record_size");
    if (format && qn_format_named(format) != qn_format_of_job(job) && !qn_format_of_option(format))
        return qn_error(err, QUERN_USAGE, "--format %s: choose one of %s",
                        qn_excerpt_of(quern_text(format)).text, QN_FORMAT_NAMES(QN_INPUT_FORMATS));
    if (reading->as_rows)
        QN_TRY(check_rows(reading, err));
    QN_TRY(check_left_out_lines(reading, err));
    return check_encodings(reading->options, err);
}

quern_status qn_schema_load(qn_schema *schema, quern_bytes layout, quern_error *err)
{
    static const quern_column none[1];
    qn_description *first = &schema->description;
    first->format = &qn_csv_format;
    if (layout.size)
        QN_TRY(qn_description_load(first, &(qn_unwire){layout, false}, err));
    if (!first->format->writes)
        return qn_error(err, QUERN_DAMAGED, "an input's layout names no format of rows");
    schema->own_count = first->count;
    /* Plain lines stay as they are, though a job may ask for a folder's field. */
    if (first->count && first->format->writes != &qn_text_rows) {
        first->count += first->folder_count;
        first->folder_count = 0;
    }
    const char *name = first->format->shown_name ? first->format->shown_name : first->format->name;
    schema->shown = (quern_schema){name, layout.size ? first->columns : none, first->count};
    return QUERN_OK;
}

quern_status qn_parser_open(qn_parser **parser, const qn_reading *reading, quern_bytes layout,
                            qn_budget *budget, quern_error *err)
{
    const qn_format *format = qn_format_named(qn_unwire_text(&(qn_unwire){layout, false}));
    if (!format)
        return qn_error(err, QUERN_DAMAGED, "a split names no format");
    return format->open(parser, reading, layout, budget, err);
}

quern_status qn_parser_new(qn_parser **parser, size_t size, qn_parser base, quern_error *err)
{
    *parser = calloc(1, size);
    if (!*parser)
        return qn_error_oom(err);
    **parser = base;
    return QUERN_OK;
}

void qn_parser_close(qn_parser *parser)
{
    if (parser && parser->ops->close)
        parser->ops->close(parser);
    free(parser);
}

quern_status qn_refuse_long_record(const qn_reading *reading, uint64_t offset, quern_error *err)
{
    bool by_budget = !reading->options->max_record_bytes && reading->max_record_bytes < 64 * QN_MIB;
    return qn_error(
        err, QUERN_FAILED,
        "the record at offset %" PRIu64 " is longer than the limit of %zu bytes; raise %s", offset,
        reading->max_record_bytes, by_budget ? "--memory or --max-record" : "--max-record");
}

quern_status qn_window_extend(qn_window *window, const qn_parser *parser, const qn_reading *reading,
                              quern_error *err)
{
    size_t most_bytes = reading->max_record_bytes + parser->framing_bytes;
    if (window->bytes.size > most_bytes)
        return qn_refuse_long_record(reading, window->offset, err);
    return qn_window_fill(window, most_bytes + 1, err);
}
