/* simulator.h: a driver, workers and a clock for the real scheduler, with a referee looking on.
 *
 * A test fills in the first half of a `simulation`, which decides what befalls each attempt, and
 * calls sim_run. All chance comes from `seed`, so a run can be repeated exactly. */
#ifndef SIMULATOR_H
#define SIMULATOR_H

#include "referee.h"

#define SIM_STAGES 3
#define SIM_TICK_MS 20
#define SIM_COST 1000000     /* of every task */
#define SIM_NEVER UINT32_MAX /* a duration: the attempt hangs */

/* What befalls an attempt. */
typedef struct sim_fate {
    uint64_t duration_ms;
    uint64_t progress_ms; /* how often it reports its steady progress; 0 for never */
    /* Preset to a success with the right begin and end. A `restored` one is sent at once. */
    qn_sched_event report;
} sim_fate;

typedef struct simulation simulation;
typedef struct sim_message sim_message;

struct simulation {
    uint64_t seed;
    qn_sched_config config;
    bool may_back_up[SIM_STAGES];
    uint32_t tasks[SIM_STAGES]; /* in each stage */
    uint32_t workers, slots;
    void (*decide)(simulation *sim, const qn_action *start, sim_fate *fate);
    void (*on_tick)(simulation *sim); /* optional, as is all the rest */
    const void *context;
    const uint64_t *costs;    /* of the tasks, in place of SIM_COST */
    bool splits_continue;     /* in the first stage */
    uint32_t tasks_per_tick;  /* tasks are added as if cut from a stream */
    uint32_t window;          /* the limit stays this far past the highest accepted task */
    uint32_t most_delay_ms;   /* of a message, so that they overtake each other */
    uint32_t repeat_percent;  /* of messages that come twice */
    uint32_t changed_percent; /* of results made again that differ, so later stages are dropped */
    bool trace;               /* prints every event and action */

    /* The state of the run, and then its outcome. */
    uint64_t random, now_ms;
    referee referee;
    qn_action give_up; /* if that is its kind */
    uint32_t actions[QN_DO_GIVE_UP + 1];
    uint32_t backups, drops;
    uint32_t workers_made, high_water;
    qn_sched *sched;
    sim_message *mail; /* a heap, by time */
    size_t mail_count, mail_capacity;
    uint64_t mail_sent;
};

/* Runs until the job is done, which returns true, or given up. Fails the test if it never ends. */
bool sim_run(simulation *sim);
void sim_release(simulation *sim);

bool sim_chance(simulation *sim, uint32_t percent);
void sim_send(simulation *sim, uint64_t after_ms, qn_sched_event event);
/* Returns the number of the worker, which comes up after `after_ms`. */
uint32_t sim_add_worker(simulation *sim, uint64_t after_ms, uint32_t slots);
void sim_fail(sim_fate *fate, qn_failure failure);

#endif
