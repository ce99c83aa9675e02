#include "cli/views/history.h"

#include "base/memory.h"
#include "base/thread.h"
#include "task/job/task_spec.h"

#include <stdio.h>
#include <stdlib.h>

void qn_history_init(qn_history *history)
{
    *history = (qn_history){.clock_ms = qn_now_ms(), .awaits_input = true};
}

/* Lays the time since the last event to whatever kept slots idle. A backup only repeats work, so
 * its slot counts as idle. The clock is the wall's: an event's own leaves out long pauses. */
static void pass_time(qn_history *self)
{
    uint64_t now_ms = qn_now_ms() - self->clock_ms;
    double passed_ms = (double)(now_ms - self->now_ms), idle_share = 1;
    self->serial_ms += self->state_counts[QN_RUNNING] ? 0 : now_ms - self->now_ms;
    self->now_ms = now_ms;
    size_t busy = self->state_counts[QN_RUNNING] - self->running_backup_count;
    if (self->slots)
        idle_share -= (double)qn_min(busy, self->slots) / (double)self->slots;
    qn_past_stage *stage = self->stage_count ? &self->stages[self->stage_count - 1] : NULL;
    if (stage && (busy || stage->done_count < stage->task_count))
        stage->end_ms = now_ms;
    double *cause = !self->slots                   ? &self->no_workers_ms
                    : self->awaits_output          ? &self->output_wait_ms
                    : self->awaits_input || !stage ? &self->input_wait_ms
                                                   : &stage->idle_ms;
    *cause += passed_ms * idle_share;
}

static quern_status note_worker(qn_history *self, const quern_event *event, quern_error *err)
{
    QN_TRY(qn_array_reserve(&self->workers, &self->worker_capacity, event->worker + 1,
                            sizeof *self->workers, err));
    self->worker_count = qn_max(self->worker_count, event->worker + 1);
    qn_past_worker *worker = &self->workers[event->worker];
    if (event->value == 0) {
        self->slots -= worker->is_lost ? 0 : worker->slots;
        worker->is_lost = true;
        return QUERN_OK;
    }
    worker->slots = (size_t)event->value;
    self->slots += worker->slots;
    self->most_slots = qn_max(self->most_slots, self->slots);
    if (event->text)
        (void)snprintf(worker->host, sizeof worker->host, "%s", event->text);
    return QUERN_OK;
}

static void end_attempt(qn_history *self, size_t index, qn_attempt_state state);

/* The workers come up again for each step, and the last one's attempts are over. */
static quern_status add_step(qn_history *self, const quern_event *event, quern_error *err)
{
    QN_TRY(qn_array_reserve(&self->steps, &self->step_capacity, self->step_count + 1,
                            sizeof *self->steps, err));
    qn_past_step *step = &self->steps[self->step_count++];
    *step = (qn_past_step){
        .first_link = event->link, .first_stage = event->stage, .begin_ms = self->now_ms};
    (void)snprintf(step->title, sizeof step->title, "%s", event->text);
    while (self->first_running < self->attempt_count)
        end_attempt(self, self->first_running, QN_STOPPED);
    self->slots = 0;
    return QUERN_OK;
}

static void add_source(qn_history *self, unsigned first_link)
{
    qn_past_step *step = &self->steps[self->step_count - 1];
    for (size_t i = 0; i + 1 < self->step_count && step->source_count < QN_MOST_SOURCES; i++)
        if (self->steps[i].first_link == first_link)
            step->sources[step->source_count++] = i;
}

/* A step's results are what its last stage emits, and each stage may turn out to be the last. */
static void count_rows(qn_history *self, const qn_past_stage *stage, const quern_event *event)
{
    qn_past_step *step = &self->steps[stage->step - 1];
    if (!stage->is_in_chain && strcmp(event->text, QN_ENGINE_PREFIX "map_input_records") == 0)
        step->rows_in += (uint64_t)event->value;
    if (strcmp(event->text, QN_ENGINE_PREFIX "map_output_pairs") == 0 ||
        strcmp(event->text, QN_ENGINE_PREFIX "reduce_output_pairs") == 0)
        step->rows_out += (uint64_t)event->value;
}

/* A step that has run inside its neighbour has no stage, and shows only in its counters. */
static void count_rows_inside(qn_history *self, const quern_event *event)
{
    for (size_t i = self->step_count; i--;) {
        qn_past_step *step = &self->steps[i];
        if (step->first_link != event->link)
            continue;
        if (!step->has_stage && strcmp(event->text, QN_ENGINE_PREFIX "map_input_records") == 0)
            step->rows_in = (uint64_t)event->value;
        if (!step->has_stage && strcmp(event->text, QN_ENGINE_PREFIX "map_output_pairs") == 0)
            step->rows_out = (uint64_t)event->value;
        return;
    }
}

static void forget_tasks_from(qn_history *self, size_t first)
{
    while (self->stage_count && self->stages[self->stage_count - 1].first_task >= first)
        qn_counters_release(&self->stages[--self->stage_count].counters);
    self->task_count = first;
}

static quern_status add_task(qn_history *self, const quern_event *event, quern_error *err)
{
    forget_tasks_from(self, event->task);
    QN_TRY(qn_array_reserve(&self->tasks, &self->task_capacity, event->task + 1,
                            sizeof *self->tasks, err));
    QN_TRY(qn_array_reserve(&self->stages, &self->stage_capacity, event->stage + 1,
                            sizeof *self->stages, err));
    /* A stage before this one may have had no task, for want of input. */
    while (self->stage_count <= event->stage) {
        bool is_this = self->stage_count == event->stage;
        self->stages[self->stage_count++] =
            (qn_past_stage){.link = event->link,
                            .phase = is_this ? event->phase : QUERN_MAP,
                            .first_task = event->task,
                            .begin_ms = self->now_ms,
                            .end_ms = self->now_ms};
        if (self->step_count == 0)
            continue;
        qn_past_step *step = &self->steps[self->step_count - 1];
        self->stages[self->stage_count - 1].step = self->step_count;
        self->stages[self->stage_count - 1].is_in_chain = event->link != step->first_link;
        step->rows_out = 0;
        step->has_stage = true;
    }
    self->stages[event->stage].task_count++;
    self->stages[event->stage].planned_bytes += event->bytes;
    self->tasks[self->task_count++] =
        (qn_past_task){(uint32_t)event->stage, .planned_bytes = event->bytes};
    return QUERN_OK;
}

static quern_status add_attempt(qn_history *self, const quern_event *event, quern_error *err)
{
    QN_TRY(qn_array_reserve(&self->attempts, &self->attempt_capacity, event->attempt + 1,
                            sizeof *self->attempts, err));
    self->attempt_count = event->attempt + 1;
    self->attempts[event->attempt] =
        (qn_past_attempt){(uint32_t)event->task, (uint32_t)event->worker, event->phase, QN_RUNNING,
                          event->backup,         .begin_ms = self->now_ms};
    self->state_counts[QN_RUNNING]++;
    self->backup_count += event->backup;
    self->running_backup_count += event->backup;
    return QUERN_OK;
}

static void end_attempt(qn_history *self, size_t index, qn_attempt_state state)
{
    qn_past_attempt *attempt = &self->attempts[index];
    attempt->state = state;
    attempt->end_ms = self->now_ms;
    self->state_counts[QN_RUNNING]--;
    self->state_counts[state]++;
    self->running_backup_count -= attempt->is_backup;
    while (self->first_running < self->attempt_count &&
           self->attempts[self->first_running].state != QN_RUNNING)
        self->first_running++;
    uint64_t lasted_ms = attempt->end_ms - attempt->begin_ms;
    if (state == QN_FAILED) {
        self->failed_ms += lasted_ms;
    } else if (attempt->task < self->task_count) {
        qn_past_task *task = &self->tasks[attempt->task];
        task->longest_ms = qn_max(task->longest_ms, lasted_ms);
    }
}

static void set_read_bytes(qn_history *self, qn_past_task *task, uint64_t bytes)
{
    self->stages[task->stage].read_bytes += bytes - task->read_bytes;
    task->read_bytes = bytes;
}

static void finish_task(qn_history *self, qn_past_task *task, uint64_t written_bytes)
{
    qn_past_stage *stage = &self->stages[task->stage];
    if (task->is_done)
        return;
    task->is_done = true;
    task->written_bytes = written_bytes;
    set_read_bytes(self, task, qn_max(task->read_bytes, task->planned_bytes));
    stage->done_count++;
    stage->written_bytes += written_bytes;
}

static quern_status tally(qn_history *self, qn_past_task *task, const quern_event *event,
                          quern_error *err)
{
    qn_past_stage *stage = &self->stages[task->stage];
    if (strcmp(event->text, QN_ENGINE_PREFIX "map_input_bytes") == 0) {
        set_read_bytes(self, task, (uint64_t)event->value);
        stage->tallied_planned_bytes += task->planned_bytes;
        stage->tallied_read_bytes += task->read_bytes;
    } else if (strcmp(event->text, QN_ENGINE_PREFIX "map_input_records") == 0 ||
               strcmp(event->text, QN_ENGINE_PREFIX "reduce_input_pairs") == 0) {
        task->input_count = (uint64_t)event->value;
    }
    if (stage->step)
        count_rows(self, stage, event);
    /* Past the counters' limits the job fails too, with a message of its own. */
    quern_status st = qn_counters_add(&stage->counters, event->text, event->value, err);
    return st == QUERN_FAILED ? QUERN_OK : st;
}

static quern_status note_work(qn_history *self, const quern_event *event, quern_error *err)
{
    /* An attempt may outlast its task, if the stage was planned anew. */
    if (event->task >= self->task_count)
        return QUERN_OK;
    qn_past_task *task = &self->tasks[event->task];
    if (event->kind == QUERN_EVENT_TALLY)
        return tally(self, task, event, err);
    if (event->kind != QUERN_EVENT_PROGRESS)
        finish_task(self, task, event->bytes);
    else if (!task->is_done)
        set_read_bytes(self, task, qn_max(task->read_bytes, event->bytes));
    return QUERN_OK;
}

static quern_status note(qn_history *self, const quern_event *event, quern_error *err)
{
    switch (event->kind) {
    case QUERN_EVENT_TICK:
        self->input_bytes = event->bytes;
        self->awaits_input = event->awaits_input;
        self->awaits_output = event->awaits_output;
        return QUERN_OK;
    case QUERN_EVENT_JOB:
        return add_step(self, event, err);
    case QUERN_EVENT_JOB_INPUT:
        add_source(self, (unsigned)event->value);
        return QUERN_OK;
    case QUERN_EVENT_COUNTER:
        count_rows_inside(self, event);
        return QUERN_OK;
    case QUERN_EVENT_WORKER:
        return note_worker(self, event, err);
    case QUERN_EVENT_TASK:
        return add_task(self, event, err);
    case QUERN_EVENT_STARTED:
        return add_attempt(self, event, err);
    case QUERN_EVENT_RESUMED:
        QN_TRY(add_attempt(self, event, err));
        end_attempt(self, event->attempt, QN_RESUMED);
        return note_work(self, event, err);
    case QUERN_EVENT_FINISHED:
        end_attempt(self, event->attempt, QN_FINISHED);
        return note_work(self, event, err);
    case QUERN_EVENT_FAILED:
    case QUERN_EVENT_CANCELLED:
        end_attempt(self, event->attempt,
                    event->kind == QUERN_EVENT_FAILED ? QN_FAILED : QN_STOPPED);
        return QUERN_OK;
    case QUERN_EVENT_PROGRESS:
    case QUERN_EVENT_TALLY:
        return note_work(self, event, err);
    default:
        self->skipped_count += event->kind == QUERN_EVENT_SKIPPED;
        return QUERN_OK;
    }
}

void qn_history_note(qn_history *history, const quern_event *event)
{
    quern_error unused;
    pass_time(history);
    if (!history->is_incomplete)
        history->is_incomplete = note(history, event, &unused) != QUERN_OK;
}

void qn_history_end(qn_history *history, const char *failure)
{
    pass_time(history);
    while (history->first_running < history->attempt_count)
        end_attempt(history, history->first_running, QN_STOPPED);
    history->has_ended = true;
    history->failure = failure;
}

void qn_history_release(qn_history *history)
{
    forget_tasks_from(history, 0);
    free(history->steps);
    free(history->stages);
    free(history->tasks);
    free(history->attempts);
    free(history->workers);
}

qn_stage_name qn_name_stage(const qn_past_stage *stage)
{
    qn_stage_name name;
    if (stage->step)
        (void)snprintf(name.text, sizeof name.text, "step %zu %s", stage->step,
                       qn_phase_name(stage->phase));
    else if (stage->link)
        (void)snprintf(name.text, sizeof name.text, "job %u %s", stage->link + 1,
                       qn_phase_name(stage->phase));
    else
        (void)snprintf(name.text, sizeof name.text, "%s", qn_phase_name(stage->phase));
    return name;
}
