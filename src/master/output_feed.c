#include "master/output_feed.h"

#include "master/failures.h"
#include "records/parsers/row_source.h"
#include "task/attempt/prepare.h"

#define NO_TASK UINT32_MAX

static quern_status refuse_to_mix(const qn_output_feed *feed, uint32_t task, quern_error *err)
{
    qn_wire name = {0};
    qn_describe_task(feed->results->graph, task, &name);
    qn_error_format(err,
                    "the output of %s was lost and came out differently the second time, when "
                    "results of the first had been written: the job is not deterministic",
                    name.failed ? "a task" : name.data);
    qn_wire_release(&name);
    return QUERN_FAILED;
}

quern_status qn_start_over_after(qn_output_feed *feed, uint32_t task, quern_error *err)
{
    qn_task_graph *graph = feed->results->graph;
    size_t next_stage = graph->tasks[task].stage + 1;
    if (next_stage == graph->stage_count)
        return feed->next_output ? refuse_to_mix(feed, task, err) : QUERN_OK;
    bool has_shown;
    QN_TRY(qn_publisher_rewind(feed->publisher, &has_shown, err));
    if (has_shown)
        return refuse_to_mix(feed, task, err);
    feed->next_inherited = feed->next_output = feed->next_task = 0;
    return qn_drop_stages(feed->results, next_stage, err);
}

static qn_delivery delivery_of(const qn_output_feed *feed, size_t output, uint32_t task)
{
    qn_outcome outcome = qn_result_of(feed->results->graph, task);
    qn_delivery delivery = {output, task, outcome.object + output, outcome.piece};
    qn_unwire sides = {outcome.side_pieces, false};
    for (size_t i = 0; i < output; i++)
        delivery.piece = qn_piece_load(&sides);
    return delivery;
}

static quern_status add_side_piece(qn_side_pieces *list, qn_delivery delivery, quern_error *err)
{
    if (delivery.piece.size == 0)
        return QUERN_OK;
    QN_TRY(qn_array_reserve(&list->items, &list->capacity, list->count + 1, sizeof delivery, err));
    delivery.task = NO_TASK;
    list->items[list->count++] = delivery;
    return QUERN_OK;
}

quern_status qn_inherit_sides(qn_output_feed *feed, const qn_side_pieces *left,
                              size_t outputs_before, quern_error *err)
{
    for (size_t i = 0; i < left->count; i++) {
        qn_delivery delivery = left->items[i];
        delivery.output += outputs_before;
        QN_TRY(add_side_piece(&feed->inherited, delivery, err));
    }
    return QUERN_OK;
}

quern_status qn_list_left_sides(const qn_output_feed *feed, qn_side_pieces *left, quern_error *err)
{
    const qn_task_graph *graph = feed->results->graph;
    const qn_side_pieces *inherited = &feed->inherited;
    for (size_t output = 1, i = 0; output <= graph->runtime->side_output_count; output++) {
        for (; i < inherited->count && inherited->items[i].output == output; i++)
            QN_TRY(add_side_piece(left, inherited->items[i], err));
        for (uint32_t task = 0; task < graph->task_count; task++)
            QN_TRY(add_side_piece(left, delivery_of(feed, output, task), err));
    }
    return QUERN_OK;
}

static bool has_read_anything(qn_outcome outcome)
{
    const char *name;
    int64_t value;
    for (qn_unwire saved = {qn_tally_of(outcome, 0).counters, false};
         qn_counters_next_saved(&saved, &name, &value);)
        if (value && strcmp(name, "quern.map_input_records") == 0)
            return true;
    return outcome.reject_count;
}

/* A table without rows, a header alone or `[]` does say that there are none. Blank lines do not. */
static bool had_input(const qn_output_feed *feed)
{
    qn_task_graph *graph = feed->results->graph;
    const qn_link *link = qn_first_runtime(graph->runtime)->links;
    if (link->job.source || feed->inputs->plan->options.records)
        return true;
    for (size_t i = 0; i < feed->inputs->listing.count; i++) {
        const qn_row_source *rows = feed->inputs->listing.inputs[i].rows;
        if (rows && !(rows->stored && rows->stored->had_no_input))
            return true;
    }
    for (const qn_schema *schema = link->reading.schemas; schema; schema = schema->next)
        if (schema->description.header.size || schema->description.has_json)
            return true;
    for (uint32_t i = 0; i < graph->task_count && graph->tasks[i].stage == 0; i++)
        if (has_read_anything(qn_result_of(graph, i)))
            return true;
    return false;
}

static void give_advice(const qn_task_graph *graph, qn_runtime *runtime)
{
    if (runtime->upstream)
        give_advice(graph, runtime->upstream);
    for (uint32_t i = 0; i < graph->task_count; i++)
        qn_runtime_add_notes(runtime, qn_tally_in(graph, i, runtime).notes);
    const char *advice = qn_runtime_advice(runtime);
    if (advice)
        qn_notify(graph->events, advice);
}

/* As a dataset, whose pieces stay where they are. */
static bool is_kept(const qn_output_feed *feed)
{
    return feed->results->graph->last_runtime->limits.keeping.is_kept;
}

/* Before the publisher hears of them, so that a progress bar can make way. */
static void announce_results(qn_output_feed *feed)
{
    if (!feed->has_results && !is_kept(feed))
        qn_tell_user(feed->results->graph->events, (quern_event){.kind = QUERN_EVENT_RESULTS});
    feed->has_results = true;
}

static quern_status deliver_inherited(qn_output_feed *feed, quern_error *err)
{
    const qn_side_pieces *inherited = &feed->inherited;
    while (!feed->leaves_sides && feed->next_inherited < inherited->count &&
           inherited->items[feed->next_inherited].output == feed->next_output) {
        announce_results(feed);
        QN_TRY(qn_publisher_add(feed->publisher, inherited->items[feed->next_inherited++], err));
    }
    return QUERN_OK;
}

/* The main output takes the final stage's pieces. Then each side output takes every task's. */
static quern_status deliver(qn_output_feed *feed, quern_error *err)
{
    qn_task_graph *graph = feed->results->graph;
    const qn_stage *stage = qn_last_stage(graph);
    if (!qn_stage_is_final(graph, stage) || feed->next_output > graph->runtime->side_output_count)
        return QUERN_OK;
    while (feed->next_output <= graph->runtime->side_output_count) {
        if (feed->next_output == 0 && feed->next_task < stage->first_task)
            feed->next_task = stage->first_task;
        QN_TRY(deliver_inherited(feed, err));
        for (; feed->next_task < graph->task_count; feed->next_task++) {
            if (!graph->tasks[feed->next_task].is_accepted)
                return QUERN_OK;
            if (feed->next_output ? feed->leaves_sides : is_kept(feed))
                continue;
            qn_delivery delivery = delivery_of(feed, feed->next_output, feed->next_task);
            if (delivery.piece.size)
                announce_results(feed);
            if (delivery.output == 0 || delivery.piece.size)
                QN_TRY(qn_publisher_add(feed->publisher, delivery, err));
        }
        if (feed->inputs->split_queue)
            return QUERN_OK;
        feed->next_output++;
        feed->next_task = 0;
    }
    QN_TRY(qn_sum_counters(feed->results, &feed->inputs->listing, err));
    give_advice(graph, graph->last_runtime);
    announce_results(feed);
    if (feed->destination->address || is_kept(feed))
        feed->destination->had_no_input = !had_input(feed);
    qn_publisher_finish(feed->publisher);
    return QUERN_OK;
}

static quern_status drop_published_chunks(qn_output_feed *feed, size_t published, quern_error *err)
{
    qn_task_graph *graph = feed->results->graph;
    if (!qn_stage_is_final(graph, graph->stages))
        return QUERN_OK;
    for (; feed->chunks_published < qn_min(published, graph->task_count); feed->chunks_published++)
        QN_TRY(qn_drop_chunk(feed->results, &graph->tasks[feed->chunks_published], err));
    return QUERN_OK;
}

quern_status qn_publish(qn_output_feed *feed, bool *committed, quern_error *err)
{
    qn_task_graph *graph = feed->results->graph;
    QN_TRY(deliver(feed, err));
    qn_publisher_news news;
    QN_TRY(qn_publisher_ask(feed->publisher, &news, err));
    *committed = news.state == QN_COMMITTED;
    QN_TRY(drop_published_chunks(feed, news.published, err));
    if (news.state == QN_PIECE_LOST && news.lost.task == NO_TASK)
        return qn_error(err, QUERN_DAMAGED,
                        "%s: a part of it is missing or damaged in the work folder",
                        graph->runtime->side_outputs[news.lost.output - 1].path);
    if (news.state == QN_PIECE_LOST) {
        while (feed->next_inherited &&
               feed->inherited.items[feed->next_inherited - 1].output > news.lost.output)
            feed->next_inherited--;
        feed->next_output = news.lost.output;
        feed->next_task = news.lost.task;
        /* Unless the task has been made again meanwhile. */
        qn_planned_task *task = &graph->tasks[news.lost.task];
        if (qn_outcome_of(task->result).object + news.lost.output == news.lost.object) {
            task->is_accepted = false;
            QN_TRY(qn_tell_scheduler(graph, (qn_sched_event){QN_ON_REVOKE, .task = news.lost.task},
                                     err));
        }
    }
    /* Nothing starts before the outputs have shown that they can be written. */
    bool lags = news.state == QN_OPENING || news.waiting > graph->workers->slots + 1;
    feed->output_lags = lags || feed->next_output > graph->runtime->side_output_count;
    uint32_t limit = lags ? feed->results->accepted_end : UINT32_MAX;
    if (limit == feed->limit)
        return QUERN_OK;
    feed->limit = limit;
    return qn_tell_scheduler(graph, (qn_sched_event){QN_ON_LIMIT, .task = limit}, err);
}
