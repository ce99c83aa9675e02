#include "master/step.h"

#include "records/json/json.h"
#include "records/parsers/row_source.h"
#include "task/api/stored_tables.h"
#include "task/attempt/prepare.h"

#include <stdlib.h>

static size_t count_datasets(quern_dataset *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

static quern_status add_earlier(qn_step *step, qn_step *earlier, quern_error *err)
{
    for (size_t i = 0; i <= earlier->earlier_count; i++) {
        QN_TRY(qn_array_reserve(&step->earlier, &step->earlier_capacity, step->earlier_count + 1,
                                sizeof(qn_step *), err));
        step->earlier[step->earlier_count++] =
            i < earlier->earlier_count ? earlier->earlier[i] : earlier;
    }
    return QUERN_OK;
}

static quern_status take_source(qn_step *step, quern_dataset *source, quern_error *err)
{
    if (source->session != step->session)
        return qn_error(err, QUERN_USAGE, "a dataset can be read only in its own session");
    if (source->is_taken)
        return qn_refuse_second_reader(source, err);
    step->sources[step->source_count++] = source;
    source->users++;
    source->is_taken = source->step != NULL;
    return source->step ? add_earlier(step, source->step, err) : QUERN_OK;
}

/* They get names that the job's own code cannot mean. */
static quern_status adopt_side_outputs(qn_step *step, quern_options *options, quern_error *err)
{
    qn_string_list *list = &step->side_outputs;
    qn_string_list_add_all(list, options->side_outputs);
    for (size_t i = 0; i < step->source_count; i++) {
        qn_step *source = step->sources[i]->step;
        const char *const *settings = source ? source->plan.options.side_outputs : NULL;
        for (; settings && *settings; settings++)
            qn_string_list_add(list, "of step %zu, %s", source->number + 1, *settings);
        if (source)
            source->feed.leaves_sides = true;
    }
    options->side_outputs = qn_string_list_items(list);
    return qn_string_list_check(list, err);
}

quern_status qn_step_take_sources(qn_step *step, quern_options *options, quern_error *err)
{
    size_t count = count_datasets(options->datasets), file_count = qn_list_length(options->inputs);
    size_t table_count = count_datasets(options->side_tables);
    if (count + table_count == 0)
        return QUERN_OK;
    step->sources = calloc(count + table_count, sizeof(quern_dataset *));
    step->input_names = calloc(count + file_count + 1, sizeof *step->input_names);
    if (!step->sources || !step->input_names)
        return qn_error_oom(err);
    for (size_t i = 0; i < count + table_count; i++)
        QN_TRY(take_source(step, i < count ? options->datasets[i] : options->side_tables[i - count],
                           err));
    for (size_t i = 0; i < count + file_count; i++)
        step->input_names[i] = i < count ? step->sources[i]->name : options->inputs[i - count];
    options->inputs = step->input_names;
    options->datasets = options->side_tables = NULL; /* the caller's lists need not last */
    step->inputs.dataset_count = count;

    step->earlier_options = calloc(step->earlier_count + 1, sizeof(quern_options *));
    if (!step->earlier_options)
        return qn_error_oom(err);
    for (size_t i = 0; i < step->earlier_count; i++)
        step->earlier_options[i] = &step->earlier[i]->plan.options;
    step->guard.earlier = step->earlier_options;
    return adopt_side_outputs(step, options, err);
}

static quern_status complete(qn_step *step, quern_dataset *source, quern_error *err)
{
    quern_status st = qn_dataset_complete(source, err);
    step->is_blameless = st != QUERN_OK;
    return st;
}

/* What lines hold can be told only from the lines themselves. */
quern_status qn_step_list_sources(qn_step *step, quern_error *err)
{
    size_t count = step->inputs.dataset_count;
    if (step->source_count > count)
        qn_wire_number(&step->table_list, step->source_count - count);
    for (size_t i = 0; i < step->source_count; i++) {
        quern_dataset *source = step->sources[i];
        if (i >= count || source->rows.is_text || !source->step)
            QN_TRY(complete(step, source, err));
        if (i >= count) {
            qn_stored_table_save(&source->rows, &step->table_list);
            continue;
        }
        QN_SCOPED(qn_wire) layout = {0};
        qn_dataset_save_layout(source, i, &layout);
        QN_TRY(qn_inputs_add_dataset(&step->inputs, i, step->session->store, &source->rows, &layout,
                                     err));
    }
    return qn_wire_check(&step->table_list, err);
}

/* Without its datasets. */
static qn_listing files_of(const qn_step *step)
{
    const qn_listing *all = &step->inputs.listing;
    size_t count = step->inputs.dataset_count;
    return (qn_listing){count ? all->inputs + count : all->inputs, .count = all->count - count};
}

quern_status qn_step_find_rewrites(qn_step *step, quern_error *err)
{
    qn_listing *origins = &step->origins;
    for (size_t i = 0; i <= step->earlier_count; i++) {
        const qn_step *reader = i < step->earlier_count ? step->earlier[i] : step;
        quern_options options = qn_reading_for(&reader->plan.options, &step->plan.options);
        qn_listing files = files_of(reader);
        QN_TRY(qn_rewrites_find(&step->guard.rewrites, &options, &files, err));
        if (!step->source_count || step->dataset || files.count == 0)
            continue;
        QN_TRY(qn_array_reserve(&origins->inputs, &origins->capacity, origins->count + files.count,
                                sizeof *files.inputs, err));
        memcpy(origins->inputs + origins->count, files.inputs, files.count * sizeof *files.inputs);
        origins->count += files.count;
    }
    step->guard.destination.inputs = step->source_count ? origins : &step->inputs.listing;
    return QUERN_OK;
}

static quern_status check_layout(const qn_reading *reading, quern_bytes layout, quern_error *err)
{
    qn_parser *parser = NULL;
    quern_status st = qn_parser_open(&parser, reading, layout, NULL, err);
    qn_parser_close(parser);
    return st;
}

/* Stored rows are not exploded. In a join, the path may be the other input's. */
static quern_status check_explode(const qn_step *step, const char *path, quern_error *err)
{
    for (size_t i = 0; path && i < step->inputs.dataset_count; i++) {
        const quern_dataset *source = step->sources[i];
        bool is_meant = step->inputs.listing.count == 1;
        for (size_t j = 0; j < source->description.count; j++)
            is_meant |= qn_json_path_starts_with(quern_text(path),
                                                 quern_text(source->description.columns[j].name));
        if (is_meant && !source->rows.is_text)
            return qn_error(err, QUERN_FAILED,
                            "--explode cannot take apart the columns of an earlier step; give it "
                            "in the step that reads the JSON or Parquet");
    }
    return QUERN_OK;
}

/* Stored rows have no lines to leave out. In a join, the options may be the other input's. */
static quern_status check_left_out_lines(const qn_step *step, const quern_options *options,
                                         quern_error *err)
{
    size_t count = step->inputs.dataset_count;
    bool is_ignored = (options->skip_lines.count || options->footer.count) && count &&
                      count == step->inputs.listing.count;
    for (size_t i = 0; is_ignored && i < count; i++)
        is_ignored = !step->sources[i]->rows.is_text;
    if (!is_ignored)
        return QUERN_OK;
    return qn_error(err, QUERN_USAGE,
                    "--skip-lines and --footer cannot leave out rows of an earlier step; give them "
                    "in the step that reads the file");
}

quern_status qn_step_check_columns(qn_step *step, quern_error *err)
{
    const qn_reading *reading = &step->runtime->links->reading;
    const qn_listing *listing = &step->inputs.listing;
    QN_TRY(check_explode(step, reading->options->explode, err));
    QN_TRY(check_left_out_lines(step, reading->options, err));
    for (size_t i = 0; step->earlier_count && i < listing->count; i++) {
        const qn_input *input = &listing->inputs[i];
        quern_bytes layout = {0};
        if (input->rows)
            layout = qn_wire_content(&input->rows->description);
        else if (i == 0 || input->index != input[-1].index)
            qn_survey_recall(step->runtime->survey, input->index, &layout);
        quern_status st =
            input->rows || layout.size ? check_layout(reading, layout, err) : QUERN_OK;
        QN_TRY(qn_error_wrap(err, st, "%s", qn_input_name(input)));
    }
    return QUERN_OK;
}

qn_digest qn_digest_add_sources(qn_digest digest, const qn_step *step)
{
    for (size_t i = 0; i < step->source_count; i++) {
        const quern_dataset *source = step->sources[i];
        digest = qn_digest_add_dataset(digest, source);
        if (source->step)
            digest =
                qn_digest_add(digest, qn_bytes(&source->step->resume.fingerprint, sizeof digest));
    }
    return digest;
}

/* Each bit stands for a column that the job does not read. */
static quern_status find_unread_columns(const qn_step *step, size_t index, uint64_t *unread,
                                        quern_error *err)
{
    size_t *places = NULL, count = 0;
    quern_status st = qn_needed_columns(step->inputs.listing.inputs[index].rows,
                                        &step->runtime->links->reading, &places, &count, err);
    *unread = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        *unread &= places[i] < 64 ? ~((uint64_t)1 << places[i]) : UINT64_MAX;
    free(places);
    return st;
}

static bool sees_order(const qn_step *step)
{
    const qn_link *link = step->runtime->links;
    return !link->ignores_order &&
           !(link->offers_any_order && !link->job.then && step->keeping.is_unordered &&
             !step->runtime->side_output_count);
}

/* Its tasks then give other results, which a resume must not mix up with the sorted ones. */
static void allow_any_order(qn_step *step)
{
    step->keeping.is_unordered = true;
    step->resume.fingerprint = qn_digest_add(step->resume.fingerprint, quern_text("any order"));
    qn_runtime_drop_order(step->runtime);
}

/* Its splits are read in turn, and counted by its own records; see turns.h. */
static bool counts_its_records(const qn_link *link)
{
    return link->limits_results || link->reading.wants_random;
}

/* The task of several steps may be tried on a guess, backed up or cached, so all but the first must
 * be pure. What concerns the records or the files of just one step keeps that step apart. */
static bool may_have_upstream(const qn_step *step)
{
    const qn_link *link = step->runtime->links;
    const quern_options *options = &step->plan.options;
    return step->inputs.listing.count == 1 && step->source_count == 1 && link->job.pure &&
           !link->job.stage && !counts_its_records(link) && !options->skip_bad_records &&
           !options->trace;
}

static bool may_be_upstream(const qn_step *source, const qn_step *last)
{
    enum { MOST_DEPTH = 7 }; /* each step has its buffers on the same stack */
    const qn_runtime *runtime = source->runtime;
    if (source->plan.options.skip_bad_records || runtime->side_output_count ||
        source->table_list.size || qn_depth_of(last->runtime) == MOST_DEPTH)
        return false;
    if (qn_only_maps(runtime))
        return !counts_its_records(runtime->links);
    /* The parts of a folder would be the source's ranges, which are too many. */
    return qn_only_maps(qn_main_runtime(last->runtime)) && !last->runtime->side_output_count &&
           !last->plan.options.output_folder;
}

static void take_upstream(qn_step *step, quern_dataset *source)
{
    step->upstream = source->step;
    step->runtime->upstream = source->step->runtime;
    step->runtime->upstream_name = source->name;
    step->runtime->upstream_layout = qn_wire_content(&source->saved_description);
}

/* `step` is `last`, or runs inside it. */
static quern_status complete_sources(qn_step *last, qn_step *step, quern_error *err)
{
    const quern_job *job = &step->runtime->links->job;
    for (size_t i = 0; i < step->inputs.dataset_count; i++) {
        quern_dataset *source = step->sources[i];
        bool is_to_run = !source->is_complete && !source->step->has_ended;
        if (is_to_run && !sees_order(step))
            allow_any_order(source->step);
        if (is_to_run && may_have_upstream(step) && may_be_upstream(source->step, last)) {
            take_upstream(step, source);
            return complete_sources(last, step->upstream, err);
        }
        if (is_to_run && job->map && job->reads_only_fields)
            QN_TRY(find_unread_columns(step, i, &source->step->keeping.unread_columns, err));
        QN_TRY(complete(last, source, err));
        qn_inputs_note_dataset_size(&step->inputs, i);
    }
    return QUERN_OK;
}

quern_status qn_step_complete_sources(qn_step *step, quern_error *err)
{
    return complete_sources(step, step, err);
}

quern_status qn_step_inherit_sides(qn_step *step, quern_error *err)
{
    size_t before = step->runtime->side_output_count;
    for (size_t i = 0; i < step->source_count; i++)
        if (step->sources[i]->step)
            before -= qn_list_length(step->sources[i]->step->plan.options.side_outputs);
    for (size_t i = 0; i < step->source_count; i++) {
        const qn_step *source = step->sources[i]->step;
        if (!source)
            continue;
        QN_TRY(qn_inherit_sides(&step->feed, &source->left_sides, before, err));
        before += qn_list_length(source->plan.options.side_outputs);
    }
    return QUERN_OK;
}

void qn_step_release_sources(qn_step *step)
{
    while (step->source_count)
        quern_dataset_release(step->sources[--step->source_count]);
    free(step->sources);
    free(step->input_names);
    free(step->earlier);
    free(step->earlier_options);
    free(step->origins.inputs);
    qn_wire_release(&step->table_list);
    qn_string_list_release(&step->side_outputs);
}
