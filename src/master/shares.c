#include "master/shares.h"

#include "base/machine.h"
#include "master/waves.h"

#define LEAST_SLOT_BYTES (6 * QN_MIB)
#define AMPLE_SLOT_BYTES (128 * QN_MIB)
#define WINDOWS_BYTES (1 * QN_MIB) /* an attempt's input window and output buffer */
#define PROCESS_BYTES (3 * QN_MIB) /* the resident code and stack of a forked attempt */
#define THREAD_BYTES (256 * QN_KIB)
#define DEFAULT_MAX_RECORD_BYTES (64 * QN_MIB)
/* A merge holds one block of each run. Smaller ones would cost more in system calls than in
 * copying. */
#define BLOCK_BYTES (32 * QN_KIB)
enum { OWN_FILES = 24, FILES_PER_SLOT = 4, MAX_MAP_TASKS = 16384, MAX_MAP_WAVES = 16 };

static size_t unless_tuned(size_t tuned, size_t value)
{
    return tuned ? qn_min(tuned, value) : value;
}

/* In a small budget, memory does more as buffers, which make runs longer, than as a place for the
 * runs. */
static size_t store_share(size_t bytes)
{
    return bytes / (bytes >= 768 * QN_MIB ? 2 : 8);
}

/* Tasks that outnumber the CPUs can only hide a disk's delays, which is not worth the folding and
 * the long runs that they would take from the others. */
static size_t useful_slots(size_t workers, qn_demands demands, size_t bytes)
{
    size_t ample = bytes / AMPLE_SLOT_BYTES;
    if (workers <= ample || !demands.is_pure || demands.on_cluster || demands.client_bytes)
        return workers;
    return qn_min(workers, qn_max(qn_machine_cpus(), ample));
}

quern_status qn_shares_divide(qn_shares *shares, size_t workers, size_t memory_bytes,
                              qn_demands demands, const qn_tuning *tuning, quern_error *err)
{
    if (demands.fixed_bytes + demands.stored_bytes + QN_LEAST_MEMORY_BYTES / 2 > memory_bytes)
        return qn_error(
            err, QUERN_NO_MEMORY,
            "the list of inputs, the job's data and the output's compressor take %zu MiB, "
            "which leaves too little; raise --memory",
            demands.fixed_bytes / QN_MIB);
    size_t bytes = memory_bytes - demands.fixed_bytes;
    shares->planner_bytes =
        demands.reads_streams ? (bytes - demands.stored_bytes) / 4 : qn_max(bytes / 64, QN_MIB);
    shares->notes_bytes = demands.on_cluster && bytes >= QN_GIB ? bytes / 32 : 0;
    bytes -= shares->planner_bytes + shares->notes_bytes;
    shares->store_bytes = demands.stored_bytes    ? demands.stored_bytes
                          : demands.keeps_objects ? store_share(bytes)
                                                  : 0;
    bytes -= shares->store_bytes;

    size_t overhead = (demands.on_threads ? THREAD_BYTES : PROCESS_BYTES) + demands.client_bytes;
    size_t files = qn_machine_open_files();
    files -= qn_min(files, OWN_FILES);
    size_t slots = qn_clamp(qn_min(bytes / (LEAST_SLOT_BYTES + overhead), files / FILES_PER_SLOT),
                            1, useful_slots(workers, demands, bytes));
    shares->slot_bytes = bytes / slots - overhead;

    /* A reduce task with every slot holds a long record three times: in two runs, and as its key.
     */
    size_t max_record_bytes = qn_min(bytes / 4 / QN_MIB * QN_MIB, DEFAULT_MAX_RECORD_BYTES);
    size_t buffer_bytes = qn_min(shares->slot_bytes / 8 * 7 - WINDOWS_BYTES, bytes / 2);
    shares->limits = (qn_limits){
        .slots = slots,
        .traces_all_tasks = tuning->traces_all_tasks,
        .max_record_bytes = demands.max_record_bytes ? demands.max_record_bytes : max_record_bytes,
        .buffer_bytes = unless_tuned(tuning->buffer_bytes, buffer_bytes),
        .block_bytes = unless_tuned(tuning->block_bytes, BLOCK_BYTES),
        .open_files = qn_max(files / slots, FILES_PER_SLOT) - FILES_PER_SLOT,
        .packs_runs = demands.on_cluster,
    };
    return QUERN_OK;
}

uint64_t qn_least_split_bytes(const qn_link *link)
{
    if (qn_link_is_map_only(link) && link->whole_pieces && !link->job.then)
        return 16 * QN_MIB; /* each makes a file */
    /* Code of the user's may be slow enough for a small input to be worth sharing. */
    return link->job.pure ? QN_MIB : 128 * QN_KIB;
}

uint64_t qn_split_bytes_for(const qn_link *link, uint64_t input_bytes, size_t slots,
                            const qn_shares *node)
{
    bool flows = qn_link_is_map_only(link) && (!link->whole_pieces || link->job.then);
    /* With a fold, each further task sends the common keys again. */
    uint64_t per_slot = qn_link_folds(link) ? 2 : 4;
    /* Small results flow out sooner, and their memory is used again. */
    uint64_t most = (flows ? 8 : 256) * QN_MIB;
    uint64_t tasks = qn_round_up(qn_max(qn_divide_up(input_bytes, most), per_slot * slots), slots);
    if (node->limits.packs_runs) {
        size_t in_waves = qn_map_task_count(link, input_bytes, slots, node);
        tasks = qn_link_is_map_only(link) ? qn_max(tasks, in_waves) : in_waves;
    }
    tasks = qn_min(tasks, qn_max(MAX_MAP_TASKS, MAX_MAP_WAVES * slots));
    return qn_max(qn_least_split_bytes(link), qn_divide_up(input_bytes, tasks));
}
