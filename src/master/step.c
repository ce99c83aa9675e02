#include "master/step.h"

#include "db/source.h"
#include "master/assembling_target.h"
#include "store/remote.h"
#include "task/attempt/prepare.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Below this, storing every column costs little, and lets a message show the whole of a row. */
#define LEAST_PRUNED_BYTES QN_MIB

static const qn_link *last_link(const qn_step *step)
{
    return &step->runtime->links[step->runtime->link_count - 1];
}

static bool is_only_step(const qn_step *step)
{
    return !step->session->sizes;
}

/* Of the step and those that run inside it, the one that reads the splits. */
static qn_step *first_of(qn_step *step)
{
    while (step->upstream)
        step = step->upstream;
    return step;
}

/* ---- Opening ---- */

static bool reads_text(const quern_job *job)
{
    return !job->map_pair && job->records != QUERN_WHOLE_FILES && job->records != QUERN_FIXED_SIZE;
}

static quern_status divide_memory(qn_step *step, qn_demands demands, quern_error *err)
{
    qn_shares *shares = &step->workers.local;
    QN_TRY(qn_workers_divide(&step->workers, demands, err));
    shares->limits.keeping = step->keeping;
    shares->limits.dataset_count = step->inputs.dataset_count;
    first_of(step)->inputs.planner_budget.limit_bytes = shares->planner_bytes;
    if (step->runtime)
        step->runtime->limits = shares->limits;
    return QUERN_OK;
}

static void choose_split_size(qn_step *step)
{
    qn_inputs_choose_split_size(&first_of(step)->inputs, qn_main_runtime(step->runtime)->links,
                                &step->workers);
}

/* Only after `prepare` is it known what the job itself holds: here, and again in a worker process.
 */
static quern_status divide_memory_again(qn_step *step, quern_error *err)
{
    quern_session *session = step->session;
    qn_demands demands = step->demands;
    size_t job_bytes = qn_runtime_memory_bytes(step->runtime);
    session->prepared_bytes -= step->prepared_bytes;
    step->prepared_bytes = demands.fixed_bytes + job_bytes;
    session->prepared_bytes += step->prepared_bytes;
    for (const qn_step *inner = step->upstream; inner; inner = inner->upstream) {
        job_bytes += qn_runtime_memory_bytes(inner->runtime);
        demands.reads_streams |= inner->demands.reads_streams;
        demands.is_pure &= inner->demands.is_pure;
        demands.client_bytes = qn_max(demands.client_bytes, inner->demands.client_bytes);
    }
    demands.fixed_bytes = session->prepared_bytes + (demands.on_threads ? 0 : job_bytes);
    demands.fixed_bytes += qn_assembling_bytes(step->runtime);
    demands.stored_bytes = is_only_step(step) ? 0 : session->store_bytes;
    QN_TRY(divide_memory(step, demands, err));
    choose_split_size(step);
    return QUERN_OK;
}

static quern_status prepare_job(qn_step *step, quern_error *err)
{
    const quern_options *options = &step->plan.options;
    const qn_limits *limits = &step->workers.local.limits;
    qn_inputs *inputs = &step->inputs;
    step->demands = qn_inputs_demands(inputs);
    step->demands.fixed_bytes += qn_outputs_memory_bytes(options);
    step->demands.is_pure = step->job.pure;
    QN_TRY(divide_memory(step, step->demands, err));
    step->demands.max_record_bytes = limits->max_record_bytes;
    qn_survey survey;
    QN_TRY(qn_inputs_survey(inputs, &survey, err));
    QN_TRY(qn_runtime_new(&step->runtime, &step->job, options, limits, survey, err));
    QN_TRY(qn_examiner_settle(&inputs->examiner, &inputs->listing,
                              reads_text(&step->runtime->links->job), err));
    QN_TRY(divide_memory_again(step, err));
    QN_TRY(qn_step_check_columns(step, err));
    step->shown_job = last_link(step)->job;
    for (size_t i = 0; i < step->earlier_count; i++)
        step->shown_job.writes_records &= step->earlier[i]->shown_job.writes_records;
    return qn_outputs_check_names(step->runtime, err);
}

/* Text passes through a step as it is, so the next must be as wary of a 1.250 as this one. */
static bool has_decimal_commas(const qn_step *step)
{
    bool has = step->plan.options.decimal_comma;
    for (const qn_schema *schema = step->runtime->links->reading.schemas; schema;
         schema = schema->next)
        has |= schema->description.shows_decimal_comma;
    return has;
}

static quern_status make_dataset(qn_step *step, quern_dataset **results, quern_error *err)
{
    const qn_link *link = last_link(step);
    qn_row_style style = link->style;
    style.format = link->shown_format;
    style.has_header |= !link->job.columns; /* pairs are `key` and `value` to the next job */
    QN_SCOPED(qn_wire) name = {0};
    qn_wire_printf(&name, "the results of %s", step->title);
    QN_TRY(qn_wire_check(&name, err));
    QN_TRY(qn_dataset_new(results, step->session, name.data, &style,
                          link->style.format != &qn_dataset_rows, has_decimal_commas(step), err));
    step->dataset = *results;
    return QUERN_OK;
}

/* A program that goes on after a commit may be killed later, when the receipt is another's. */
static quern_status note_earlier_commit(quern_session *session, quern_error *err)
{
    if (!session->has_commit)
        return QUERN_OK;
    QN_TRY(qn_resume_note_commit(session->journal, session->commit, err));
    session->has_commit = false;
    return QUERN_OK;
}

static quern_status open_parts(qn_step *step, quern_dataset **results, quern_error *err)
{
    quern_session *session = step->session;
    qn_commit_guard *guard = &step->guard;
    QN_TRY(note_earlier_commit(session, err));
    if (qn_output_path(&step->plan.options, 0))
        QN_TRY(qn_session_find_work(session, err));
    QN_TRY(qn_commit_guard_open(guard, &step->job, session->workdir, err));
    if (guard->was_committed)
        return QUERN_OK;
    QN_TRY(qn_inputs_list(&step->inputs, &step->job, &guard->rewrites, err));
    QN_TRY(qn_step_list_sources(step, err));
    QN_TRY(qn_step_find_rewrites(step, err));
    QN_TRY(prepare_job(step, err));
    QN_TRY(qn_map_cache_open(&step->cache, step->runtime, &step->inputs.listing, err));
    QN_TRY(qn_session_open_store(session, &step->plan, &step->workers.local, err));
    QN_TRY(qn_take_fingerprint(&step->resume, step->runtime, &step->inputs.listing, err));
    if (step->source_count)
        step->resume.fingerprint = qn_digest_add_sources(step->resume.fingerprint, step);
    QN_TRY(qn_commit_guard_ready(guard, step->resume.fingerprint, session->workdir, err));
    if (guard->was_committed)
        return QUERN_OK;
    step->runtime->store = session->store;
    step->resume.journal = session->journal;
    quern_status st = qn_resume_open(&step->resume, session->workdir, step->runtime,
                                     guard->was_committing, &step->inputs, err);
    session->journal = step->resume.journal;
    QN_TRY(st);
    return results ? make_dataset(step, results, err) : QUERN_OK;
}

static bool write_nothing(void *context, quern_bytes key, const quern_value *value,
                          quern_error *err)
{
    (void)context, (void)key, (void)value, (void)err;
    return true;
}

static quern_status make_plan(qn_step *step, const quern_options *given, quern_error *err)
{
    quern_options options = qn_session_options(step->session, given);
    if (step->keeping.is_kept && (options.output || options.output_folder || options.sink ||
                                  options.phase || (options.to && strcmp(options.to, "text") != 0)))
        return qn_error(err, QUERN_USAGE, "results go to a dataset or to an output, not both");
    /* A dataset's pieces stay where they are, so the publisher gets none. */
    if (step->keeping.is_kept || options.sink) {
        step->sink = options.sink ? *options.sink : (quern_sink){.write = write_nothing};
        options.sink = &step->sink;
    }
    QN_TRY(qn_step_take_sources(step, &options, err));
    QN_TRY(qn_plan_init(&step->plan, &options, &step->session->tuning, err));
    if (step->number)
        step->plan.identity =
            qn_digest_add(step->plan.identity, qn_bytes(&step->number, sizeof step->number));
    return QUERN_OK;
}

static quern_status name_step(const qn_step *step, quern_status st, quern_error *err)
{
    bool is_quiet = st == QUERN_CANCELLED || st == QUERN_CLOSED;
    if (is_only_step(step) || step->is_blameless || is_quiet)
        return st;
    return qn_error_wrap(err, st, "%s", step->title);
}

quern_status qn_step_blame(qn_step *step, const qn_step *culprit, quern_status st, quern_error *err)
{
    st = step->is_blameless ? st : name_step(culprit, st, err);
    step->is_blameless |= st != QUERN_OK;
    return st;
}

quern_status qn_step_open(qn_step **step, quern_session *session, const quern_job *job,
                          const quern_options *options, quern_dataset **results, quern_error *err)
{
    qn_step *self = *step = malloc(sizeof *self);
    if (!self)
        return qn_error_oom(err);
    const qn_plan *plan = &self->plan;
    qn_events *events = &session->events;
    size_t number = session->step_count++;
    qn_object_id first_object = session->first_object + ((number + 1) << QN_STEP_BITS);
    qn_object_id spool = first_object - QN_OBJECTS_PER_ATTEMPT + QN_CHUNK_OBJECT;
    *self = (qn_step){
        .session = session,
        .number = number,
        .job = *job,
        .keeping = {.is_kept = results != NULL},
        .pager = {.folder = qn_local_path(session->options.work_folder)},
        .workers = {plan, .events = events},
        .inputs = {.plan = plan},
        .guard = {plan, events, .destination = {.inputs = &self->origins, .spool = spool}},
        .resume = {plan, events, .callers_objects = session->first_object},
        .cache = {plan, .events = events},
        .graph = {plan, events, &self->workers, &self->pager, first_object, .cache = &self->cache},
        .results = {.graph = &self->graph},
        .feed = {&self->results, &self->inputs, .destination = &self->guard.destination},
        .master = {events, &self->inputs, &self->workers, &self->graph, &self->results, &self->feed,
                   &self->resume, .wakeup = -1, .failed_depth = QN_LAST_DEPTH},
    };
    if (options->title)
        self->title = strdup(options->title);
    else if (asprintf(&self->title, "step %zu", number + 1) < 0)
        self->title = NULL;
    if (!self->title)
        return qn_error_oom(err);
    quern_status st = make_plan(self, options, err);
    if (st == QUERN_OK)
        st = open_parts(self, results, err);
    return name_step(self, st, err);
}

/* ---- Running ---- */

static quern_status start_publisher(qn_step *step, quern_error *err)
{
    qn_commit_guard *guard = &step->guard;
    guard->destination.job = &step->shown_job;
    guard->destination.style = &last_link(step)->style;
    qn_outputs outputs = {
        step->runtime, &guard->rewrites, &guard->destination, .receipt = &guard->receipt,
        .count = 1 + (step->feed.leaves_sides ? 0 : step->runtime->side_output_count)};
    QN_TRY(qn_wakeup_open(&step->master.wakeup, err));
    return qn_publisher_start(&step->feed.publisher, &outputs, step->resume.journal != NULL,
                              step->master.wakeup, err);
}

/* An output that cannot be written is reported now, not after the steps before this one. */
static quern_status await_outputs(qn_step *step, quern_error *err)
{
    enum { TICK_MS = 20 };
    for (;;) {
        qn_publisher_news news;
        qn_wakeup_clear(step->master.wakeup);
        QN_TRY(qn_publisher_ask(step->feed.publisher, &news, err));
        if (news.state != QN_OPENING)
            return QUERN_OK;
        if (step->plan.stop && atomic_load(step->plan.stop))
            return qn_error(err, QUERN_CANCELLED, "cancelled");
        (void)poll(&(struct pollfd){step->master.wakeup, POLLIN, 0}, 1, TICK_MS);
    }
}

static void announce(qn_step *step)
{
    quern_session *session = step->session;
    qn_events *events = &session->events;
    step->first_link = events->first_link = session->link_count;
    session->link_count += (unsigned)step->runtime->link_count;
    if (step->dataset) {
        step->dataset->has_maker = true;
        step->dataset->first_link = step->first_link;
    }
    if (is_only_step(step))
        return;
    qn_read_clock(events);
    qn_tell_user(events, (quern_event){QUERN_EVENT_JOB, .text = step->title});
    for (size_t i = 0; i < step->source_count; i++)
        if (step->sources[i]->has_maker)
            qn_tell_user(events, (quern_event){QUERN_EVENT_JOB_INPUT,
                                               .value = step->sources[i]->first_link});
}

/* The user's events lay tasks to the latest step. So those that follow the main one come last. */
static void announce_all(qn_step *step, const qn_runtime *main_runtime, bool has_run)
{
    if (step->upstream)
        announce_all(step->upstream, main_runtime, has_run);
    if ((qn_depth_of(step->runtime) > qn_depth_of(main_runtime)) == has_run)
        announce(step);
}

static quern_status begin_job(qn_step *step, quern_error *err)
{
    qn_inputs *inputs = &step->inputs;
    uint64_t journals_split_bytes = inputs->split_bytes;
    if (inputs->listing.total_bytes < LEAST_PRUNED_BYTES)
        step->keeping.unread_columns = 0;
    step->runtime->limits.keeping = step->keeping;
    step->runtime->table_list = qn_wire_content(&step->table_list);
    QN_TRY(qn_runtime_begin(step->runtime, err));
    QN_TRY(divide_memory_again(step, err));
    if (step->resume.opens_journal && !inputs->dataset_count)
        inputs->split_bytes = journals_split_bytes;
    qn_resume_begin(&step->resume, step->keeping);
    return qn_runtime_stage(step->runtime, err);
}

/* From the first to `step`, which is `last` or runs inside it. */
static quern_status begin_jobs(qn_step *last, qn_step *step, quern_error *err)
{
    if (step->upstream)
        QN_TRY(begin_jobs(last, step->upstream, err));
    return qn_step_blame(last, step, begin_job(step, err), err);
}

static quern_status blame_failed_step(qn_step *last, quern_status st, quern_error *err)
{
    size_t depth = last->master.failed_depth;
    const qn_step *culprit = last;
    while (depth < qn_depth_of(culprit->runtime))
        culprit = culprit->upstream;
    if (depth != QN_ANY_DEPTH || !last->upstream || st == QUERN_OK)
        return qn_step_blame(last, culprit, st, err);
    last->is_blameless = true;
    return qn_error_wrap(err, st, "%s to %s, which run as one", first_of(last)->title, last->title);
}

static quern_status drive(qn_step *step, quern_error *err)
{
    quern_session *session = step->session;
    qn_step *first = first_of(step);
    qn_inputs *inputs = step->master.inputs = &first->inputs;
    const qn_runtime *main_runtime = qn_main_runtime(step->runtime);
    step->feed.inputs = inputs;
    step->graph.cache = &first->cache;
    QN_TRY(qn_map_cache_begin(&first->cache, main_runtime, err));
    if (!step->feed.publisher)
        QN_TRY(start_publisher(step, err));
    step->workers.pool = session->processes;
    session->processes = NULL;
    QN_TRY(qn_workers_start(&step->workers, step->runtime, session->workdir, &inputs->listing,
                            (uint32_t)step->number, err));
    QN_TRY(qn_task_graph_open(&step->graph, step->runtime, err));
    if (step->plan.on_cluster) {
        QN_TRY(qn_await_first_worker(&step->master, err));
        choose_split_size(step);
    }
    if (step->plan.on_cluster || !step->resume.opens_journal || inputs->dataset_count)
        QN_TRY(qn_resume_split_size(&step->resume, step->runtime, &inputs->split_bytes, err));
    QN_TRY(qn_add_stage(&step->graph, 0, QUERN_MAP, err));
    QN_TRY(qn_inputs_start_splitting(
        inputs, main_runtime, step->graph.first_object + QN_CHUNK_OBJECT,
        step->resume.journal != NULL, step->workers.slots, step->master.wakeup, err));
    QN_TRY(qn_drive(&step->master, err));
    for (qn_step *inner = step->upstream; inner; inner = inner->upstream) {
        QN_TRY(qn_add_counters_of(&step->graph, inner->runtime, &inner->results.counters, err));
        inner->dataset->is_complete = true;
    }
    return QUERN_OK;
}

static quern_status run_tasks(qn_step *step, quern_error *err)
{
    if (step->earlier_count) {
        QN_TRY(start_publisher(step, err));
        QN_TRY(await_outputs(step, err));
    }
    QN_TRY(qn_step_complete_sources(step, err));
    QN_TRY(qn_step_inherit_sides(step, err));
    const qn_runtime *main_runtime = qn_main_runtime(step->runtime);
    announce_all(step, main_runtime, false);
    quern_status st = begin_jobs(step, step, err);
    if (st == QUERN_OK)
        st = blame_failed_step(step, drive(step, err), err);
    announce_all(step, main_runtime, true);
    return st;
}

static quern_status fill_dataset(qn_step *step, quern_error *err)
{
    const qn_task_graph *graph = &step->graph;
    for (uint32_t task = qn_last_stage(graph)->first_task; task < graph->task_count; task++) {
        qn_outcome made = qn_result_of(graph, task);
        qn_stored_piece piece = {made.object, made.piece.size, made.piece.checksum};
        if (piece.size)
            QN_TRY(qn_dataset_add_piece(step->dataset, piece, err));
    }
    if (step->feed.leaves_sides)
        QN_TRY(qn_list_left_sides(&step->feed, &step->left_sides, err));
    step->dataset->rows.had_no_input = step->guard.destination.had_no_input;
    return step->resume.journal ? qn_journal_sync(step->resume.journal, err) : QUERN_OK;
}

/* ---- Closing ---- */

typedef struct sweep {
    const qn_step *step;
    qn_object_id *kept; /* sorted */
    size_t kept_count;
} sweep;

static int compare_ids(const void *a, const void *b)
{
    qn_object_id first = *(const qn_object_id *)a, second = *(const qn_object_id *)b;
    return (first > second) - (first < second);
}

static bool outlasts_step(void *context, qn_object_id id)
{
    const sweep *self = context;
    return !qn_is_same_step(id, self->step->graph.first_object) || self->step->resume.journal ||
           bsearch(&id, self->kept, self->kept_count, sizeof id, compare_ids);
}

static bool file_outlasts_step(void *context, const char *name)
{
    qn_object_id id;
    if (qn_object_id_of_name(name, &id))
        return outlasts_step(context, id);
    return !qn_starts_with(quern_text(name), quern_text("job-")) &&
           !qn_starts_with(quern_text(name), quern_text("step-"));
}

static void sweep_memory(sweep *kept)
{
    const qn_step *step = kept->step;
    qn_store *store = step->session->store;
    /* The planner may have stored a few chunks that no task has taken. */
    size_t blocks = step->master.attempt_count + step->graph.task_count + step->workers.slots + 2;
    for (uint32_t block = 0; block < blocks; block++) {
        for (size_t i = 0, last = step->runtime->side_output_count + 1; i <= last; i++) {
            qn_object_id id =
                qn_object_of_attempt(&step->graph, block) + (i == last ? QN_CHUNK_OBJECT : i);
            if (qn_store_in_memory(store, id) && !outlasts_step(kept, id))
                qn_store_delete(store, id);
        }
    }
}

/* What cannot be deleted now goes with the work folder. */
static void delete_own_files(const qn_step *step)
{
    size_t piece_count = step->dataset ? step->dataset->rows.count : 0;
    size_t count = piece_count + step->left_sides.count;
    sweep kept = {step, calloc(count + 1, sizeof(qn_object_id)), count};
    if (!kept.kept)
        return;
    for (size_t i = 0; i < count; i++)
        kept.kept[i] = i < piece_count ? step->dataset->rows.pieces[i].object
                                       : step->left_sides.items[i - piece_count].object;
    qsort(kept.kept, count, sizeof *kept.kept, compare_ids);
    quern_error unused;
    sweep_memory(&kept);
    (void)qn_workdir_clear(step->session->workdir, file_outlasts_step, &kept, &unused);
    free(kept.kept);
}

static void tell_of_end(qn_step *step, quern_status status)
{
    qn_events *events = &step->session->events;
    events->first_link = step->first_link;
    const char *left_out = qn_examiner_notice(&step->inputs.examiner);
    if (left_out)
        qn_notify(events, left_out);
    const qn_counters *counters = &step->results.counters;
    for (size_t i = 0; status == QUERN_OK && i < counters->count; i++)
        qn_tell_user(events, (quern_event){QUERN_EVENT_COUNTER, .value = counters->items[i].value,
                                           .text = counters->items[i].name});
    events->first_stage += step->graph.stage_count;
    events->first_task += step->graph.task_count;
    events->first_attempt += step->master.attempt_count;
}

/* The plan and the listing stay, for the step that reads the results. */
static quern_status end_step(qn_step *step, quern_status status)
{
    quern_session *session = step->session;
    step->has_ended = true;
    /* A commit that was under way when the job was cancelled has still happened. */
    if (qn_publisher_stop(step->feed.publisher) && !step->dataset)
        status = QUERN_OK;
    qn_split_queue_stop(step->master.inputs->split_queue);
    step->master.inputs->split_queue = NULL;
    if (status == QUERN_OK && !step->plan.on_threads && step->workers.pool) {
        session->processes = step->workers.pool;
        step->workers.pool = NULL;
    }
    session->is_stuck |= !qn_workers_stop(&step->workers);
    if (status == QUERN_FAILED && step->graph.runtime)
        qn_workdir_collect(session->workdir);
    qn_map_cache_close(&step->cache);
    session->prepared_bytes -= step->prepared_bytes;
    tell_of_end(step, status);
    if (status == QUERN_OK && step->dataset) {
        step->dataset->counters = step->results.counters;
        step->results.counters = (qn_counters){0};
    }
    if (step->graph.runtime && !is_only_step(step) && !session->is_stuck)
        delete_own_files(step);
    qn_master_release(&step->master);
    qn_task_graph_release(&step->graph);
    qn_pager_release(&step->pager);
    if (status == QUERN_OK && qn_commit_guard_finish(&step->guard)) {
        session->has_receipt = true;
        session->has_commit = step->resume.journal && step->guard.receipt.rerun == QN_RERUN_NEVER;
        session->commit = qn_resume_step_digest(&step->resume);
    }
    qn_sources_end_reading(&step->inputs.listing);
    if (!session->is_stuck) {
        qn_delete_unwanted(&step->results);
        qn_runtime_free(step->runtime);
    }
    if (step->master.wakeup >= 0)
        close(step->master.wakeup);
    qn_results_release(&step->results);
    qn_commit_guard_release(&step->guard);
    return status;
}

quern_status qn_step_run(qn_step *step, quern_error *err)
{
    if (step->has_ended)
        return qn_error(err, QUERN_USAGE, "%s has failed, so it has no results", step->title);
    step->master.err = err;
    bool is_done = step->guard.was_committed;
    quern_status st = is_done ? QUERN_OK : qn_resume_find_commit(&step->resume, &is_done, err);
    if (st == QUERN_OK && !is_done)
        st = run_tasks(step, err);
    if (st == QUERN_OK && step->dataset)
        st = fill_dataset(step, err);
    for (qn_step *ending = step; ending; ending = ending->upstream) {
        st = end_step(ending, st);
        for (size_t i = 0; i < ending->source_count; i++)
            qn_dataset_drop_if_read(ending->sources[i]);
    }
    return name_step(step, st, err);
}

void qn_step_free(qn_step *step)
{
    if (!step)
        return;
    if (!step->has_ended)
        (void)end_step(step, QUERN_CANCELLED);
    if (step->session->is_stuck)
        return;
    for (size_t i = 0; !step->resume.journal && i < step->left_sides.count; i++)
        qn_store_delete(step->session->store, step->left_sides.items[i].object);
    free(step->left_sides.items);
    free(step->feed.inherited.items);
    qn_inputs_release(&step->inputs);
    qn_step_release_sources(step);
    qn_plan_release(&step->plan);
    free(step->title);
    free(step);
}
