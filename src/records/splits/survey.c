#include "records/splits/survey.h"

#include "records/describe/describe.h"
#include "records/describe/file_set.h"
#include "records/folders.h"
#include "records/parsers/row_source.h"
#include "store/examiner.h"

#include <stdlib.h>

typedef struct qn_held_stream {
    struct qn_held_stream *next;
    const qn_input *input;
    qn_opening opening;
    qn_window window;
} held_stream;

quern_status qn_survey_begin(qn_survey *survey, const quern_options *options, quern_error *err)
{
    size_t input_count = qn_max(qn_list_length(options->inputs), 1);
    size_t encoding_count = qn_list_length(options->encodings);
    if (encoding_count > 1 && encoding_count != input_count)
        return qn_error(err, QUERN_USAGE,
                        "--encoding is given %zu times; give it once, or once for each input",
                        encoding_count);
    qn_wire_number(&survey->findings, input_count);
    survey->known = qn_wire_content(&survey->findings);
    return qn_wire_check(&survey->findings, err);
}

static void free_stream(held_stream *stream)
{
    qn_window_release(&stream->window);
    qn_wire_release(&stream->opening.layout);
    free(stream);
}

void qn_survey_release(qn_survey *survey)
{
    for (held_stream *stream; (stream = survey->held);) {
        survey->held = stream->next;
        free_stream(stream);
    }
    qn_wire_release(&survey->findings);
}

/* The findings are the number of inputs, and then each question that was asked with its answer. A
 * question is an input, whose layout is the answer, or one of these. */
#define ARE_TABLES_QUESTION (QUERN_ALL_INPUTS - 1)
#define HELD_INPUT_QUESTION (QUERN_ALL_INPUTS - 2)

size_t qn_survey_input_count(const qn_survey *survey)
{
    return qn_unwire_number(&(qn_unwire){survey->known, false});
}

static quern_status remember(qn_survey *survey, size_t question, quern_bytes answer,
                             quern_error *err)
{
    qn_wire_number(&survey->findings, question);
    qn_wire_bytes(&survey->findings, answer);
    survey->known = qn_wire_content(&survey->findings);
    return qn_wire_check(&survey->findings, err);
}

static quern_status refuse_new_question(quern_error *err)
{
    return qn_error(err, QUERN_USAGE, "`prepare` must ask the same of its inputs everywhere");
}

/* Not once a stream is held, since that points into the listing. */
static void pass_over_readmes(qn_survey *survey, const qn_reading *reading)
{
    if (!survey->held && !reading->options->like &&
        !(reading->options->format && strcmp(reading->options->format, "lines") == 0))
        qn_leave_out_readmes(survey->listing, survey->examiner, reading->options);
}

quern_status qn_survey_has_tables(qn_survey *survey, const qn_reading *reading, bool *has_tables,
                                  quern_error *err)
{
    quern_bytes answer;
    if (qn_survey_recall(survey, ARE_TABLES_QUESTION, &answer)) {
        *has_tables = answer.size > 0;
        return QUERN_OK;
    }
    if (!survey->listing)
        return refuse_new_question(err);
    if (reading->job->fold || reading->job->reduce)
        pass_over_readmes(survey, reading);
    const qn_listing *listing = survey->listing, *members = NULL;
    /* Parquet from a pipe is a table too. But a job on lines must start while its pipe is silent.
     */
    if (listing->count == 1)
        QN_TRY(qn_examine_ready_stream(listing->inputs, survey->access, survey->budget, &members,
                                       err));
    if (members && members->count == 1 && members->inputs->container == QN_COPY)
        listing = members;
    QN_TRY(qn_files_are_tables(listing, survey->access, reading, has_tables, err));
    return remember(survey, ARE_TABLES_QUESTION, quern_text(*has_tables ? "yes" : ""), err);
}

bool qn_survey_recall(const qn_survey *survey, size_t input, quern_bytes *layout)
{
    qn_unwire in = {survey->known, false};
    for (qn_unwire_number(&in); in.rest.size;) {
        bool is_wanted = qn_unwire_number(&in) == input;
        *layout = qn_unwire_bytes(&in);
        if (is_wanted)
            return true;
    }
    return false;
}

quern_status qn_survey_hold_input(qn_survey *survey, quern_bytes held, quern_error *err)
{
    return remember(survey, HELD_INPUT_QUESTION, held, err);
}

quern_bytes qn_survey_held_input(const qn_survey *survey)
{
    quern_bytes held;
    return qn_survey_recall(survey, HELD_INPUT_QUESTION, &held) ? held : quern_text("");
}

quern_status qn_survey_open(qn_survey *survey, const qn_reading *reading, const qn_input *input,
                            qn_access *access, qn_opening *opening, qn_window *window,
                            quern_error *err)
{
    for (held_stream *stream = survey ? survey->held : NULL; stream; stream = stream->next) {
        if (stream->input != input)
            continue;
        held_stream taken = *stream;
        *stream = (held_stream){stream->next, NULL, *opening, *window};
        *opening = taken.opening;
        *window = taken.window;
        qn_window_release(&stream->window);
        return QUERN_OK;
    }
    qn_reader *reader = NULL;
    QN_TRY(qn_access_open(access, &reader, input, (qn_stretch){0}, err));
    return qn_describe_input(opening, window, reader, (qn_input_file){access, input}, reading, err);
}

static quern_status look_at(qn_survey *survey, const qn_reading *reading, const qn_input *input,
                            qn_wire *layout, bool *has_rows, quern_error *err)
{
    if (input->rows) {
        *has_rows = true;
        layout->size = 0;
        return qn_row_source_layout(input->rows, layout, err);
    }
    const qn_listing *members;
    QN_TRY(qn_examine_stream(input, survey->access, survey->budget, &members, err));
    for (size_t i = 0; members && i < members->count && !*has_rows; i++)
        QN_TRY(look_at(survey, reading, &members->inputs[i], layout, has_rows, err));
    if (members)
        return QUERN_OK;
    held_stream *file = calloc(1, sizeof *file);
    if (!file)
        return qn_error_oom(err);
    /* A file is closed again before anything else needs memory. */
    qn_budget whole_budget = {.limit_bytes = reading->options->memory_bytes};
    file->window.memory.budget = input->is_stream ? survey->budget : &whole_budget;
    quern_status st =
        qn_survey_open(survey, reading, input, survey->access, &file->opening, &file->window, err);
    qn_schema schema = {0};
    if (st == QUERN_OK)
        st = qn_schema_load(&schema, qn_wire_content(&file->opening.layout), err);
    *has_rows = schema.description.count > 0 && !file->opening.shows_no_rows &&
                (input->is_stream || input->stamp.size > 0);
    qn_description_release(&schema.description);
    if (st == QUERN_OK && (*has_rows || layout->size == 0)) {
        layout->size = 0;
        qn_wire_raw(layout, qn_wire_content(&file->opening.layout));
    }
    if (st == QUERN_OK && input->is_stream) {
        file->input = input;
        file->next = survey->held;
        survey->held = file;
    } else {
        free_stream(file);
    }
    return qn_error_wrap(err, st, "%s", qn_input_name(input));
}

/* The results get a column for the folders of every file, not only of the first. */
static quern_status remember_layout(qn_survey *survey, size_t input, quern_bytes first,
                                    quern_error *err)
{
    QN_SCOPED(qn_wire) names = {0};
    QN_SCOPED(qn_wire) layout = {0};
    for (size_t i = 0; i < survey->listing->count; i++) {
        const qn_input *file = &survey->listing->inputs[i];
        if (!file->rows && qn_input_is_among(file->index, input))
            qn_add_folder_names(&names, qn_folders_of(file));
    }
    if (names.size == 0 || first.size == 0)
        return remember(survey, input, first, err);
    qn_layout_with_folders(first, qn_wire_content(&names), &layout);
    QN_TRY(qn_wire_check(&names, err));
    QN_TRY(qn_wire_check(&layout, err));
    return remember(survey, input, qn_wire_content(&layout), err);
}

quern_status qn_survey_layout(qn_survey *survey, const qn_reading *reading, size_t input,
                              quern_bytes *layout, quern_error *err)
{
    if (qn_survey_recall(survey, input, layout))
        return QUERN_OK;
    if (!survey->listing)
        return refuse_new_question(err);
    pass_over_readmes(survey, reading);
    if (reading->field_count == 0 && !reading->options->format)
        QN_TRY(qn_refuse_text_among_tables(survey->listing, survey->access, reading, err));
    QN_SCOPED(qn_wire) first = {0};
    bool has_rows = false;
    for (size_t i = 0; i < survey->listing->count && !has_rows; i++)
        if (qn_input_is_among(survey->listing->inputs[i].index, input))
            QN_TRY(look_at(survey, reading, &survey->listing->inputs[i], &first, &has_rows, err));
    QN_TRY(qn_wire_check(&first, err));
    QN_TRY(remember_layout(survey, input, qn_wire_content(&first), err));
    qn_survey_recall(survey, input, layout);
    return QUERN_OK;
}
