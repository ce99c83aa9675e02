/* cluster.h: workers on other machines, which share nothing with the master but a file system.
 *
 * Slurm, ssh and --launcher differ only in the command that reaches a machine. docs/cluster.md
 * describes them. */
#ifndef QN_CLUSTER_H
#define QN_CLUSTER_H

#include "store/input.h"
#include "worker/pool.h"

/* These change what `sort`, `tr` or `date` print, so every machine must have the master's. */
extern const char *const qn_locale_variables[];

bool qn_on_cluster(const quern_options *options);
/* Whether workers on other machines must see the work folder. */
bool qn_nodes_share_files(const quern_options *options);

/* QUERN_USAGE if the options that say where workers run do not fit together. */
quern_status qn_placement_check(const quern_options *options, quern_error *err);

/* As qn_process_pool_open, with one worker on each machine. In `options`, no `workers` or no
 * `memory_bytes` leaves that to the machine. The commands are run as they are needed. */
quern_status qn_cluster_pool_open(qn_pool **pool, const quern_options *options,
                                  const qn_listing *inputs, const char *folder, quern_error *err);

#endif
