/* What each value of `--on` means, as a launcher. */
#include "worker/launcher.h"
#include "worker/protocol.h"

#include <stdlib.h>

enum { SILENCE_MS = 10 * 1000, DEFAULT_START_MS = 600 * 1000 };

quern_status qn_process_pool_open(qn_pool **pool, const quern_options *options, const char *folder,
                                  uint32_t slots, quern_error *err)
{
    if (options->on && strcmp(options->on, "processes") != 0)
        return qn_error(err, QUERN_USAGE, "--on takes threads or processes, not '%s'",
                        qn_excerpt_of(quern_text(options->on)).text);
    if (qn_list_length(options->worker_command) == 0)
        return qn_error(err, QUERN_USAGE, "process workers need a worker_command");
    if (getenv(QN_WORKER_VARIABLE))
        return qn_error(err, QUERN_USAGE, "a worker must call quern_serve, not quern_run");
    uint64_t timeout_ms = (uint64_t)options->task_timeout_seconds * 1000;
    /* A local worker needs no patience: the kernel tells it when the master has gone. So it can sit
     * out a Ctrl-Z of any length. */
    qn_launcher local = {
        .commands = &options->worker_command,
        .command_count = 1,
        .folder = folder,
        .slots = slots,
        .silence_ms = timeout_ms ? (uint32_t)qn_min(timeout_ms, SILENCE_MS) : SILENCE_MS,
        .start_ms = timeout_ms ? qn_max(timeout_ms, SILENCE_MS) : DEFAULT_START_MS,
    };
    return qn_launcher_open(pool, &local, err);
}
