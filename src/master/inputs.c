#include "master/inputs.h"

#include "base/take.h"
#include "db/remote.h"
#include "db/source.h"
#include "master/object_ids.h"
#include "records/describe/describe.h"
#include "store/cache_folder.h"
#include "worker/pool.h"

#include <stdlib.h>

/* The 32 MiB beyond the budget hold the program, the tasks, and a listing of up to this size. */
#define FREE_LISTING_BYTES (8 * QN_MIB)
#define LEAST_STREAMED_BYTES (256 * QN_KIB)
#define LEAST_CACHED_BYTES (2 * QN_MIB)

typedef struct qn_dataset_input {
    qn_row_source source; /* of typed rows */
    qn_stream stream;     /* of text */
} qn_dataset_input;

static bool needs_decoding(qn_inputs *inputs, const qn_input *input)
{
    qn_reader *reader = NULL;
    qn_decoding decoding = {.encoding = qn_encoding_of(&inputs->plan->options, input->index)};
    qn_budget budget = {.limit_bytes = QN_MIB};
    quern_error unused; /* the task that reads the file will meet any failure again */
    if (qn_access_open(&inputs->access, &reader, input, (qn_stretch){0}, &unused) == QUERN_OK)
        (void)qn_decode(&reader, &decoding, &budget, &unused);
    qn_reader_close(reader);
    return decoding.codec != QN_PLAIN || decoding.recoded || inputs->plan->options.footer.count;
}

/* A compressed file is one task's work, unless it is most of the input. Then the planner decodes
 * it, and the workers share the rest. Not so with a cache, which would have to decode it each time.
 */
static bool choose_streams(qn_inputs *inputs)
{
    const qn_listing *listing = &inputs->listing;
    uint64_t least = qn_max(listing->total_bytes / 2 + 1, LEAST_STREAMED_BYTES);
    bool has_streams = false;
    for (size_t i = 0; i < listing->count; i++) {
        const qn_input *input = &listing->inputs[i];
        if (input->stamp.size >= least && !input->rows && !inputs->plan->options.cache_folder &&
            needs_decoding(inputs, input))
            inputs->least_streamed_bytes = least;
        has_streams |= input->is_stream;
    }
    return has_streams || inputs->least_streamed_bytes == least;
}

/* The folders that the path shares with its argument. One that a pattern has matched is not named.
 */
static uint16_t named_bytes(const char *path, const char *argument)
{
    size_t same = 0;
    while (argument[same] && path[same] == argument[same])
        same++;
    return (uint16_t)qn_through_last(qn_bytes(path, same + (path[same] == '/')), '/');
}

static quern_status find_files(qn_inputs *inputs, qn_listing *listing, const qn_search *search,
                               quern_error *err)
{
    const quern_options *options = &inputs->plan->options;
    qn_examiner *examiner = &inputs->examiner;
    examiner->encoding = options->encodings ? *options->encodings : options->encoding;
    examiner->unpacker.work_folder = options->work_folder;
    examiner->unpacker.is_shared = inputs->plan->shares_files;
    examiner->unpacker.beside = inputs->plan->local_output;
    QN_TRY(qn_list_inputs(listing, search, err));
    QN_TRY(qn_examine_listing(examiner, listing, search, options->memory_bytes, err));
    for (size_t i = 0; i < listing->count + listing->left_out_count; i++) {
        qn_input *input = &listing->inputs[i];
        input->named_bytes = named_bytes(input->path, search->arguments[input->index]);
    }
    return QUERN_OK;
}

quern_status qn_inputs_list(qn_inputs *inputs, const quern_job *job, const qn_rewrites *rewrites,
                            quern_error *err)
{
    static const char *const standard_input[] = {"-", NULL};
    const quern_options *options = &inputs->plan->options;
    inputs->access = (qn_access){options, .stop = inputs->plan->stop};
    inputs->least_streamed_bytes = UINT64_MAX;
    bool has_inputs = qn_list_length(options->inputs) > 0;
    if (job->source && has_inputs)
        return qn_error(err, QUERN_USAGE, "this job has a source of its own, and takes no inputs");
    if (job->source || options->records)
        return QUERN_OK;
    char cache[PATH_MAX];
    if (options->cache_folder)
        QN_TRY(qn_cache_folder_path(cache, options->cache_folder, err));
    size_t side_count = qn_list_length(options->side_outputs);
    size_t callers_count = qn_list_length(options->own_files);
    const char **excluded = calloc(side_count + callers_count + 4, sizeof *excluded);
    if (!excluded)
        return qn_error_oom(err);
    const char **next = excluded;
    for (size_t i = 0; i < callers_count; i++)
        *next++ = options->own_files[i];
    next += (*next = options->work_folder) != NULL;
    next += (*next = options->cache_folder ? cache : NULL) != NULL;
    for (size_t i = 0; i <= side_count; i++)
        next += (*next = qn_path_to_leave_unread(rewrites, options, i)) != NULL;
    qn_search search = {has_inputs ? options->inputs : standard_input,
                        excluded,
                        options->memory_bytes / 2 + FREE_LISTING_BYTES,
                        qn_remote_of,
                        options,
                        .access = &inputs->access,
                        .first_argument = (uint32_t)inputs->dataset_count};
    quern_status st = find_files(inputs, &inputs->listing, &search, err);
    free(excluded);
    inputs->has_streams = st == QUERN_OK && choose_streams(inputs);
    return st;
}

quern_status qn_inputs_add_dataset(qn_inputs *inputs, size_t index, qn_store *store,
                                   const qn_stored_rows *rows, qn_wire *layout, quern_error *err)
{
    if (!inputs->datasets &&
        !(inputs->datasets = calloc(inputs->dataset_count, sizeof *inputs->datasets)))
        return qn_error_oom(err);
    qn_dataset_input *own = &inputs->datasets[index];
    *own = (qn_dataset_input){{.description = *layout, .stored = rows}, {.is_examined = true}};
    *layout = (qn_wire){0};
    QN_TRY(qn_wire_check(&own->source.description, err));
    qn_input input = {inputs->plan->options.inputs[index], .index = (uint32_t)index};
    if (rows->is_text) {
        QN_TRY(qn_stored_rows_reader(&own->stream.reader, store, rows, err));
        input.stream = &own->stream;
        input.is_stream = inputs->has_streams = true;
    } else {
        input.rows = &own->source;
    }
    /* The files that are left out follow the others. */
    qn_listing *listing = &inputs->listing;
    size_t count = listing->count + listing->left_out_count;
    QN_TRY(qn_array_reserve(&listing->inputs, &listing->capacity, count + 1, sizeof input, err));
    memmove(listing->inputs + index + 1, listing->inputs + index, (count - index) * sizeof input);
    listing->inputs[index] = input;
    listing->count++;
    return QUERN_OK;
}

void qn_inputs_note_dataset_size(qn_inputs *inputs, size_t index)
{
    inputs->listing.total_bytes += inputs->datasets[index].source.stored->bytes;
}

void qn_inputs_choose_split_size(qn_inputs *inputs, const qn_link *link, const qn_workers *workers)
{
    const quern_options *options = &inputs->plan->options;
    uint64_t input_bytes = inputs->listing.total_bytes;
    for (size_t i = 0; options->records && i < options->record_count; i++)
        input_bytes += options->records[i].size + 1;
    inputs->split_bytes =
        options->split_bytes
            ? options->split_bytes
            : qn_split_bytes_for(link, input_bytes, workers->slots, &workers->smallest);
}

/* The reduce half of a job reads pairs, which say nothing of the rows that they came from. */
quern_status qn_inputs_survey(qn_inputs *inputs, qn_survey *survey, quern_error *err)
{
    quern_options options = inputs->plan->options;
    *survey = (qn_survey){&inputs->listing, &inputs->planner_budget, &inputs->examiner,
                          .access = &inputs->access};
    if (options.like || (options.phase && strcmp(options.phase, "reduce") == 0)) {
        options.inputs = options.like;
        survey->listing = &inputs->likes;
    }
    qn_search search = {options.like, (const char *const[]){NULL}, 2 * FREE_LISTING_BYTES,
                        qn_remote_of, &inputs->plan->options,      .access = &inputs->access};
    if (options.like)
        QN_TRY(find_files(inputs, &inputs->likes, &search, err));
    return qn_survey_begin(survey, &options, err);
}

static size_t client_bytes(const qn_plan *plan)
{
    const quern_options *options = &plan->options;
    size_t bytes = plan->sends_parts ? qn_remote_of(options->output_folder)->client_bytes : 0;
    for (const char *const *input = options->inputs; input && *input; input++)
        if (qn_remote_of(*input))
            bytes = qn_max(bytes, qn_remote_of(*input)->client_bytes);
    return bytes;
}

quern_status qn_inputs_start_splitting(qn_inputs *inputs, const qn_runtime *runtime,
                                       qn_object_id first_chunk, bool may_resume, size_t slots,
                                       int wakeup, quern_error *err)
{
    const qn_link *link = runtime->links;
    const qn_runtime *first = qn_first_runtime(runtime);
    size_t given = inputs->plan->options.split_bytes;
    bool flows = qn_link_is_map_only(link) && !link->whole_pieces;
    qn_planning planning = {
        .reading = &first->links->reading,
        .listing = &inputs->listing,
        .survey = first->survey,
        .store = runtime->store,
        .first_chunk = first_chunk,
        .chunk_step = QN_OBJECTS_PER_ATTEMPT,
        .budget = &inputs->planner_budget,
        .split_bytes = inputs->split_bytes,
        /* A stream's length is unknown: small chunks get work going, and large ones fold better. */
        .first_chunk_bytes = given ? given : qn_least_split_bytes(link),
        .chunk_bytes = given ? given : (flows ? 4 : 64) * QN_MIB,
        /* Where a stream pauses is chance, and a resume must cut it in the same places. */
        .eager = flows && !link->job.map_teardown && !first->links->job.map_teardown && !may_resume,
        .digest_chunks = may_resume || !first->links->job.pure,
        .least_streamed_bytes = inputs->least_streamed_bytes,
        .planner = inputs->plan->tuning.planner,
        .planner_context = inputs->plan->tuning.planner_context,
    };
    /* Where the splits are the output's parts, the cache must not change them. */
    bool are_parts = qn_link_is_map_only(link) && link->whole_pieces && !link->job.then;
    if (inputs->plan->options.cache_folder && !are_parts &&
        qn_listing_has_files(&inputs->listing)) {
        planning.table_split_bytes = planning.split_bytes;
        planning.split_bytes = given ? given : LEAST_CACHED_BYTES;
        planning.most_stable_bytes = given ? given : (flows ? 8 : 32) * QN_MIB;
    }
    return qn_split_queue_start(&inputs->split_queue, &planning, slots + 1, wakeup, err);
}

qn_demands qn_inputs_demands(const qn_inputs *inputs)
{
    const qn_plan *plan = inputs->plan;
    size_t listing_bytes = inputs->listing.memory_bytes;
    return (qn_demands){
        .fixed_bytes = listing_bytes - qn_min(listing_bytes, FREE_LISTING_BYTES) +
                       qn_spare_bytes(&plan->options) +
                       (plan->on_threads ? qn_shelved_bytes(&plan->options) : 0),
        .reads_streams = inputs->has_streams,
        .keeps_objects = plan->on_threads && !plan->options.work_folder,
        .on_threads = plan->on_threads,
        .on_cluster = plan->on_cluster,
        .client_bytes = client_bytes(plan),
        .max_record_bytes = plan->options.max_record_bytes,
    };
}

bool qn_inputs_take_split(qn_inputs *inputs, qn_planned_split *planned)
{
    if (!inputs->split_queue || !qn_split_queue_take(inputs->split_queue, planned))
        return false;
    inputs->planned_bytes += planned->bytes;
    inputs->bytes_to_come = planned->bytes_to_come;
    return true;
}

uint64_t qn_inputs_expected_bytes(const qn_inputs *inputs)
{
    if (!inputs->has_streams)
        return qn_max(inputs->listing.total_bytes, inputs->planned_bytes);
    return inputs->bytes_to_come ? inputs->planned_bytes + inputs->bytes_to_come : 0;
}

void qn_inputs_release(qn_inputs *inputs)
{
    qn_sources_free(&inputs->listing);
    for (size_t i = 0; inputs->datasets && i < inputs->dataset_count; i++) {
        qn_wire_release(&inputs->datasets[i].source.description);
        qn_reader_close(inputs->datasets[i].stream.reader);
    }
    free(inputs->datasets);
    qn_listing_release(&inputs->listing);
    qn_listing_release(&inputs->likes);
    qn_examiner_release(&inputs->examiner);
    qn_access_release(&inputs->access);
}
