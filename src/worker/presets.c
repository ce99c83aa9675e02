/* A launcher's default timeouts, and the launcher for `--on processes`. */
#include "store/remote.h"
#include "worker/launcher.h"
#include "worker/protocol.h"

#include <stdlib.h>

enum {
    LOCAL_SILENCE_MS = 10 * 1000,
    CLUSTER_SILENCE_MS = 30 * 1000, /* a supervisor also waits for the file server */
    DEFAULT_START_MS = 600 * 1000,
};

quern_status qn_launcher_preset(qn_launcher *launcher, const quern_options *options,
                                const char *folder, bool is_cluster, quern_error *err)
{
    if (qn_list_length(options->worker_command) == 0)
        return qn_error(err, QUERN_USAGE, "process workers need a worker_command");
    if (getenv(QN_WORKER_VARIABLE))
        return qn_error(err, QUERN_USAGE, "a worker must call quern_serve, not quern_run");
    uint64_t timeout_ms = (uint64_t)options->task_timeout_seconds * 1000;
    uint32_t most_ms = is_cluster ? CLUSTER_SILENCE_MS : LOCAL_SILENCE_MS;
    uint32_t silence_ms = timeout_ms ? (uint32_t)qn_min(timeout_ms, most_ms) : most_ms;
    *launcher = (qn_launcher){
        .folder = folder,
        .depot = qn_file_remote_of(options->work_folder) ? options->work_folder : NULL,
        .silence_ms = silence_ms,
        /* A local worker needs no patience: the kernel tells it when the master has gone. So it can
         * sit out a Ctrl-Z of any length. */
        .patience_ms = is_cluster ? 2 * CLUSTER_SILENCE_MS : 0,
        .start_ms = timeout_ms ? qn_max(timeout_ms, most_ms) : DEFAULT_START_MS,
        .is_cluster = is_cluster,
    };
    return QUERN_OK;
}

quern_status qn_process_pool_open(qn_pool **pool, const quern_options *options, const char *folder,
                                  uint32_t slots, quern_error *err)
{
    qn_launcher local;
    QN_TRY(qn_launcher_preset(&local, options, folder, false, err));
    local.commands = &options->worker_command;
    local.command_count = 1;
    local.slots = slots;
    return qn_launcher_open(pool, &local, err);
}
