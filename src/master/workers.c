#include "master/workers.h"

#include "store/depots/job_files.h"
#include "store/remote.h"
#include "task/job/settings.h"
#include "worker/cluster.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* For this long, a first node that fails every task cannot fail the job before the others come. */
enum { GATHERING_MS = 30 * 1000 };
/* Enough for a whole stage, whose shuffle a queue then moves in one go. */
enum { QUEUE_PLACES = 16384 };

quern_status qn_workers_divide(qn_workers *workers, qn_demands demands, quern_error *err)
{
    const qn_plan *plan = workers->plan;
    const qn_remote *work = qn_file_remote_of(plan->options.work_folder);
    if (work) { /* each attempt has a client for it, and so have two of the master's threads */
        demands.client_bytes += work->client_bytes;
        demands.fixed_bytes += 2 * work->client_bytes;
    }
    QN_TRY(qn_shares_divide(&workers->local, plan->workers, plan->options.memory_bytes, demands,
                            &plan->tuning, err));
    workers->local.limits.packs_runs |= work != NULL;
    workers->local.limits.sends_parts = plan->sends_parts;
    workers->demands = demands;
    workers->smallest = workers->local;
    workers->slots = workers->local.limits.slots;
    return QUERN_OK;
}

/* Each step has files of its own, since a cluster's nodes may cache a name that is used again. */
static quern_status save_settings(const qn_runtime *runtime, const char *folder, uint32_t step,
                                  quern_error *err)
{
    char prefix[PATH_MAX];
    qn_settings_prefix(prefix, folder, step);
    if (step && mkdir(prefix, 0700) != 0)
        return qn_error_errno(err, "%s", prefix);
    return qn_settings_save(runtime, prefix, err);
}

/* All members of the step's archives lie in one file. */
static quern_status send_members(const qn_listing *inputs, qn_depot *depot, quern_error *err)
{
    for (size_t i = 0; depot && i < inputs->count; i++)
        if (inputs->inputs[i].unpacked_file)
            return qn_job_files_send_members(depot, inputs->inputs[i].unpacked_file, err);
    return QUERN_OK;
}

quern_status qn_workers_start(qn_workers *workers, const qn_runtime *runtime, qn_workdir *workdir,
                              const qn_listing *inputs, uint32_t step, quern_error *err)
{
    const qn_plan *plan = workers->plan;
    uint32_t slots = (uint32_t)workers->local.limits.slots;
    if (plan->on_threads)
        return qn_thread_pool_open(&workers->pool, runtime, slots, err);
    const char *folder;
    QN_TRY(qn_workdir_path(workdir, &folder, err));
    QN_TRY(save_settings(runtime, folder, step, err));
    quern_options for_nodes = plan->options;
    for_nodes.memory_bytes = plan->node_memory_bytes;
    if (!workers->pool)
        QN_TRY(plan->on_cluster
                   ? qn_cluster_pool_open(&workers->pool, &for_nodes, inputs, folder, err)
                   : qn_process_pool_open(&workers->pool, &plan->options, folder, slots, err));
    QN_TRY(qn_workdir_send_step(workdir, step, err));
    QN_TRY(send_members(inputs, qn_workdir_depot(workdir), err));
    return workers->pool->ops->begin_step(workers->pool, runtime, step, err);
}

/* Nodes that are still to come are taken to be like those that have. */
static quern_status add_node(qn_workers *workers, const qn_report *report, qn_shares *shares,
                             quern_error *err)
{
    const qn_plan *plan = workers->plan;
    size_t memory_bytes = plan->node_memory_bytes ? plan->node_memory_bytes
                                                  : qn_default_memory_bytes(report->memory_bytes);
    /* The master's own needs are set aside on every node, since under sbatch it runs on one. */
    bool is_queue = workers->pool->is_queue;
    quern_status st = qn_shares_divide(shares, is_queue ? 1 : report->slots, memory_bytes,
                                       workers->demands, &plan->tuning, err);
    QN_TRY(qn_error_wrap(err, st, "worker on %s", report->text));
    if (workers->arrivals == 0 || shares->slot_bytes < workers->smallest.slot_bytes)
        workers->smallest = *shares;
    if (workers->arrivals++ == 0)
        workers->first_arrival_ms = workers->events->now_ms;
    workers->arrived_slots += is_queue ? report->slots : shares->limits.slots;
    workers->slots = workers->arrived_slots * workers->pool->machine_count / workers->arrivals;
    return QUERN_OK;
}

quern_status qn_workers_admit(qn_workers *workers, const qn_report *report, uint32_t *slots,
                              quern_error *err)
{
    QN_TRY(qn_array_reserve(&workers->by_number, &workers->capacity, (size_t)report->worker + 1,
                            sizeof *workers->by_number, err));
    qn_shares *shares = &workers->by_number[report->worker];
    *shares = workers->local;
    if (workers->plan->on_cluster)
        QN_TRY(add_node(workers, report, shares, err));
    bool is_queue = workers->pool->is_queue;
    uint32_t at_once =
        is_queue ? report->slots : (uint32_t)qn_min(report->slots, shares->limits.slots);
    *slots = is_queue ? QUEUE_PLACES : at_once;
    qn_tell_user(workers->events, (quern_event){QUERN_EVENT_WORKER, .worker = report->worker,
                                                .value = at_once, .text = report->text});
    return QUERN_OK;
}

bool qn_workers_are_due(const qn_workers *workers)
{
    return workers->arrivals && workers->arrivals < workers->pool->machine_count &&
           workers->events->now_ms - workers->first_arrival_ms < GATHERING_MS;
}

/* A function that is still running can reach the caller's data, which the caller may free as soon
 * as quern_run returns. So we wait for it, unless the program is about to exit. */
bool qn_workers_stop(qn_workers *workers)
{
    qn_pool *pool = workers->pool;
    free(workers->by_number);
    if (!pool || pool->ops->close(pool))
        return true;
    if (workers->plan->options.exits_afterwards)
        return false;
    qn_notify(workers->events, "waiting for a function of the job to return");
    while (!pool->ops->close(pool))
        continue;
    return true;
}
