/* Which format results are written in: the one asked for, or else that of the input. */
#include "base/take.h"
#include "records/results/table_rows.h"
#include "store/codec.h"
#include "store/path.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const qn_row_format *format_asked(const quern_options *options, const char *name)
{
    if (options->into)
        return &qn_table_rows;
    if (options->to)
        return qn_result_format_of_option(options->to);
    if (options->chart)
        return &qn_aligned_rows;
    return name ? qn_result_format_of_file(name) : NULL;
}

const qn_row_format *qn_row_format_asked(const quern_options *options)
{
    return format_asked(options, options->output_folder ? options->output_folder : options->output);
}

qn_row_style qn_row_style_of_schema(const qn_schema *schema)
{
    const qn_description *input = &schema->description;
    const qn_row_format *format = input->format->writes;
    /* A file of one column has shown no separator, and is read with any that it does not hold. */
    bool has_separator =
        format == &qn_csv_rows && input->dialect.separator.size && schema->own_count > 1;
    return (qn_row_style){
        format,
        schema->shown.columns,
        schema->shown.column_count,
        quern_text("\n"),
        .separator = has_separator ? input->dialect.separator : qn_separator_of(format->separator),
        .has_header = !input->is_numbered,
        .quotes_empty = input->format->has_nulls,
    };
}

bool qn_row_style_matches(const qn_row_style *style, const qn_description *input)
{
    return input->format->writes == style->format && input->format->is_as_written &&
           (input->dialect.separator.size == 0 ||
            qn_separators_equal(&input->dialect.separator, &style->separator)) &&
           !input->dialect.is_padded && !input->dialect.has_backslashes;
}

/* Among the first `count` columns. */
static size_t count_named(const qn_row_style *style, size_t count, const char *name,
                          bool ignores_case)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += (ignores_case ? strcasecmp : strcmp)(style->columns[i].name, name) == 0;
    return found;
}

const char *qn_unique_name(const qn_row_style *style, size_t column, bool ignores_case,
                           qn_name_room *room)
{
    const char *name = style->columns[column].name;
    size_t earlier = count_named(style, column, name, ignores_case);
    if (*name && !earlier)
        return name;
    size_t number = *name ? earlier + 1 : column + 1;
    do
        (void)snprintf(room->text, sizeof room->text, "%.200s_%zu", *name ? name : "column",
                       number++);
    while (count_named(style, style->column_count, room->text, ignores_case));
    return room->text;
}

/* Yes is always a safe answer, but makes writing slower. */
static bool names_may_clash(const qn_row_style *style)
{
    size_t count = style->column_count;
    if (!style->format->takes_objects || count == 0)
        return false;
    const char **names = calloc(count, sizeof *names);
    bool may_clash = !names;
    for (size_t i = 0; i < count && !may_clash; i++)
        may_clash = !(names[i] = style->columns[i].name);
    if (!may_clash)
        qsort(names, count, sizeof *names, qn_compare_names);
    for (size_t i = 1; i < count && !may_clash; i++)
        may_clash = strcmp(names[i - 1], names[i]) == 0;
    free(names);
    return may_clash;
}

/* Lines, pairs and whole JSON objects are easy to read as they are. */
static bool has_named_columns(const qn_row_style *style)
{
    bool all_named = style->format->has_columns;
    for (size_t i = 0; i < style->column_count; i++)
        all_named &= style->columns[i].name != NULL;
    return all_named;
}

/* As `select --no-header --columns id=1` does. */
static bool names_numbered_columns(const quern_job *job, const qn_schema *input)
{
    bool names_all =
        input && input->description.is_numbered && job->writes_records && job->reads_only_fields;
    for (size_t i = 0; names_all && i < job->column_count; i++)
        names_all = job->columns[i].name && !qn_is_digit(*job->columns[i].name);
    return names_all;
}

static quern_status check_assembled(const qn_row_format *format, const quern_options *options,
                                    const char *name, quern_error *err)
{
    if (name && qn_codec_of_name(options->part_suffix ? options->part_suffix : name, NULL))
        return qn_error(err, QUERN_USAGE, "%s: %s is compressed inside, so end the name in .%s",
                        name, format->name, format->name);
    if (options->terminal_columns || options->phase)
        return qn_error(err, QUERN_USAGE, "--to %s is not for %s", format->name,
                        options->phase ? "--phase" : "a terminal; give -o FILE");
    return QUERN_OK;
}

quern_status qn_row_style_choose(qn_row_style *style, const quern_job *job,
                                 const quern_options *options, const char *name,
                                 const qn_reading *reading, quern_error *err)
{
    const qn_schema *input = reading ? reading->schemas : NULL;
    static const quern_column pair_columns[] = {{"key", QUERN_BYTES}, {"value", QUERN_BYTES}};
    const qn_row_format *asked = format_asked(options, name);
    if (options->to && !asked)
        return qn_error(err, QUERN_USAGE, "--to %s: choose one of %s",
                        qn_excerpt_of(quern_text(options->to)).text,
                        QN_FORMAT_NAMES(QN_RESULT_FORMATS));
    if (options->chart && asked != &qn_aligned_rows)
        return qn_error(err, QUERN_USAGE, "--chart draws a table, so it cannot go with --%s",
                        options->into ? "into" : "to");
    if (asked == &qn_aligned_rows && options->output_folder)
        return qn_error(err, QUERN_USAGE, "an aligned table has no parts; use -o, not -O");
    if (options->chart && name && qn_result_format_of_file(name))
        return qn_error(err, QUERN_USAGE, "--chart draws a table, which %s does not promise", name);
    bool is_assembled = asked && asked->assembly;
    if (is_assembled)
        QN_TRY(check_assembled(asked, options, name, err));
    *style = input ? qn_row_style_of_schema(input)
                   : (qn_row_style){&qn_text_rows, .terminator = {"\n", 1}, .has_header = true};
    /* Lines that were read as they are stay so, whatever the output is called. */
    if (!input && !options->to && !options->chart && !options->into && !is_assembled &&
        job->writes_records && job->column_count <= 1)
        asked = NULL;
    if (!asked && !job->columns)
        asked = &qn_text_rows;
    if (asked && (asked != style->format || options->to || *style->separator.bytes == '\t')) {
        style->format = asked;
        style->separator = qn_separator_of(asked->separator);
    }
    style->has_header |= names_numbered_columns(job, input);
    /* A file's name alone does not put a line with made-up names before the results. */
    if (!job->columns && !options->to && !options->chart)
        style->has_header = false;
    if (job->columns && job->column_count && !job->columns->name && !style->format->takes_objects)
        style->has_header = false;
    style->is_pairs = !job->columns;
    style->columns = job->columns ? job->columns : pair_columns;
    style->column_count = job->columns ? job->column_count : QN_COUNT_OF(pair_columns);
    if (options->terminal_columns && !options->phase && !asked && has_named_columns(style))
        style->format = &qn_aligned_rows;
    style->names_may_clash = names_may_clash(style);
    style->shared = reading ? reading->fields : NULL;
    style->shared_count = reading ? reading->own_field_count : 0;
    if (job->writes_records && options->record_separator.size && style->format == &qn_text_rows)
        style->terminator = options->record_separator;
    return QUERN_OK;
}
