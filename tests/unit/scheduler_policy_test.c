/* How well the scheduler chooses: backups, bad workers, wide tasks, and the stragglers of the 2004
 * paper. Times are simulated, so they do not depend on the machine. */
#include "simulator.h"
#include "testing.h"

#include <sys/resource.h>
#include <time.h>

/* A job whose tasks take about the same time, but for the exceptions below. */
typedef struct workload {
    uint32_t tasks[2], workers, slots;
    uint64_t task_ms[2];
    uint32_t spread_percent; /* either way */
    uint32_t progress_items; /* reports of progress in a usual task's time */
    uint32_t most_delay_ms;  /* of any report, as on a busy machine */
    uint64_t seed;
    bool no_backups;

    uint32_t odd_task;
    uint32_t first_slowdown, slowdown; /* of its first attempt, or of all */
    uint32_t odd_slots;                /* it runs out of memory with fewer */
    bool odd_crashes, odd_is_instant;

    uint32_t heavy_every;    /* one task in so many is eight times as heavy */
    uint32_t restored_tasks; /* the lowest come from a journal */
    uint32_t slow_workers;   /* the highest are ten times slower */
    uint32_t bad_workers;    /* the lowest fail everything at once */
} workload;

typedef struct outcome {
    bool done;
    double seconds;
    uint32_t backups, retired;
    uint32_t odd_starts, last_odd_attempt;
} outcome;

static void decide(simulation *sim, const qn_action *start, sim_fate *fate)
{
    const workload *load = sim->context;
    uint64_t usual_ms = load->task_ms[sim->referee.tasks[start->task].stage];
    uint64_t of_task = load->seed << 32 | start->task;
    uint64_t percent =
        100 - load->spread_percent + random_below(&of_task, 2 * load->spread_percent + 1);
    fate->duration_ms = usual_ms * percent / 100;
    if (load->heavy_every && start->task % load->heavy_every == 0)
        fate->duration_ms *= 8;
    fate->progress_ms = load->progress_items ? usual_ms / load->progress_items : 0;
    fate->report.restored = start->task < load->restored_tasks;
    if (start->worker < load->workers && start->worker >= load->workers - load->slow_workers)
        fate->duration_ms *= 10;
    if (start->worker < load->bad_workers || (start->task == load->odd_task && load->odd_crashes)) {
        sim_fail(fate, QN_FAIL_CHANCE);
        fate->duration_ms = 1;
    }
    if (start->task != load->odd_task)
        return;
    if (load->first_slowdown && start->ordinal == 0)
        fate->duration_ms *= load->first_slowdown;
    if (load->slowdown)
        fate->duration_ms *= load->slowdown;
    if (load->odd_is_instant)
        fate->duration_ms = 1;
    if (start->slots < load->odd_slots)
        sim_fail(fate, QN_FAIL_MEMORY);
}

static outcome run(workload load)
{
    simulation sim = {
        .seed = load.seed,
        .config = {.attempts = 4, .timeout_ms = 600000, .can_kill = true},
        .may_back_up = {!load.no_backups, !load.no_backups, !load.no_backups},
        .tasks = {load.tasks[0], load.tasks[1]},
        .workers = load.workers,
        .slots = load.slots,
        .most_delay_ms = load.most_delay_ms,
        .decide = decide,
        .context = &load,
    };
    outcome result = {.done = sim_run(&sim)};
    result.seconds = (double)sim.now_ms / 1000;
    result.backups = sim.backups;
    result.retired = sim.actions[QN_DO_RETIRE];
    result.odd_starts = sim.referee.tasks[load.odd_task].starts;
    result.last_odd_attempt = sim.referee.tasks[load.odd_task].kept;
    sim_release(&sim);
    return result;
}

static double seconds(workload load)
{
    outcome result = run(load);
    assert_true(result.done);
    return result.seconds;
}

static double worst_cost_of_a_straggler(workload load)
{
    double clean = seconds(load), worst = 0;
    load.first_slowdown = 50;
    for (load.odd_task = 0; load.odd_task < load.tasks[0]; load.odd_task++) {
        double slowed = seconds(load);
        worst = slowed > worst ? slowed : worst;
    }
    return worst / clean;
}

static void one_slow_task_in_twenty_costs_at_most_half_again(void **state)
{
    (void)state;
    static const uint64_t task_ms[] = {50, 200, 5000};
    for (size_t i = 0; i < sizeof task_ms / sizeof *task_ms; i++) {
        for (uint32_t workers = 1; workers <= 2; workers++) {
            workload load = {.tasks = {20},
                             .task_ms = {task_ms[i]},
                             .spread_percent = 10,
                             .workers = workers,
                             .slots = 2 / workers};
            double silent = worst_cost_of_a_straggler(load);
            load.progress_items = 2;
            double reporting = worst_cost_of_a_straggler(load);
            print_message("%4d ms tasks, %u x %u slots: at worst %.2fx, or %.2fx with progress\n",
                          (int)task_ms[i], load.workers, load.slots, silent, reporting);
            assert_true(silent <= 1.5 && reporting <= 1.5);
        }
    }
}

static void a_straggler_does_not_wait_for_the_end_of_its_stage(void **state)
{
    (void)state;
    workload load = {.tasks = {200}, .task_ms = {1000}, .workers = 1, .slots = 2};
    double clean = seconds(load);
    load.first_slowdown = 500;
    assert_true(seconds(load) <= clean + 3);
}

static void a_heavy_task_wastes_little_on_its_backup(void **state)
{
    (void)state;
    for (uint32_t progress_items = 0; progress_items <= 4; progress_items += 4) {
        workload load = {.tasks = {100},
                         .task_ms = {1000},
                         .progress_items = progress_items,
                         .workers = 1,
                         .slots = 2,
                         .slowdown = 40};
        outcome with = run(load);
        load.no_backups = true;
        assert_int_equal(with.backups, 1);
        assert_true(with.done && with.seconds <= seconds(load) + 2);
    }
}

static void uneven_tasks_waste_little_on_backups(void **state)
{
    (void)state;
    workload load = {
        .tasks = {500}, .task_ms = {1000}, .workers = 1, .slots = 4, .heavy_every = 10};
    double with = seconds(load);
    load.no_backups = true;
    assert_true(with <= 1.08 * seconds(load));
}

static void healthy_jobs_start_no_backups(void **state)
{
    (void)state;
    uint32_t tasks = 0, backups = 0;
    for (uint64_t seed = 0; seed < 600; seed++) {
        uint64_t random = seed;
        workload load = {.seed = seed, .spread_percent = 35, .most_delay_ms = 40, .workers = 1};
        load.slots = 2U << random_below(&random, 5);
        load.tasks[0] = load.tasks[1] = load.slots * (2 + (uint32_t)random_below(&random, 3));
        load.task_ms[0] = 5U << random_below(&random, 8);
        load.task_ms[1] = 5U << random_below(&random, 8);
        load.progress_items = (uint32_t)random_below(&random, 3);
        load.restored_tasks = seed % 2 ? load.tasks[0] / 2 : 0;
        tasks += 2 * load.tasks[0];
        backups += run(load).backups;
    }
    print_message("%u backups for %u tasks\n", backups, tasks);
    assert_int_equal(backups, 0);
}

static void one_quick_task_does_not_make_stragglers_of_the_rest(void **state)
{
    (void)state;
    workload load = {
        .tasks = {16}, .task_ms = {1000}, .workers = 1, .slots = 32, .odd_is_instant = true};
    assert_in_range(run(load).backups, 0, 1);
}

static void a_backup_leaves_the_slow_machine(void **state)
{
    (void)state;
    workload load = {.tasks = {12}, .task_ms = {1000}, .workers = 2, .slots = 8, .slow_workers = 1};
    assert_true(seconds(load) < 4);
}

static void bad_workers_are_retired_before_they_fail_the_job(void **state)
{
    (void)state;
    for (uint32_t slots = 1; slots <= 8; slots *= 2) {
        for (uint32_t bad = 1; bad <= 3; bad++) {
            outcome result = run((workload){.tasks = {200},
                                            .task_ms = {1000},
                                            .spread_percent = 20,
                                            .workers = 4,
                                            .slots = slots,
                                            .bad_workers = bad});
            assert_true(result.done);
            assert_int_equal(result.retired, bad);
        }
    }
}

static void a_bad_task_uses_its_attempts_and_retires_no_worker(void **state)
{
    (void)state;
    for (uint32_t workers = 1; workers <= 5; workers++) {
        outcome result = run((workload){.tasks = {50},
                                        .task_ms = {1000},
                                        .workers = workers,
                                        .slots = 1,
                                        .odd_task = 9,
                                        .odd_crashes = true});
        assert_false(result.done);
        assert_int_equal(result.odd_starts, 4);
        assert_int_equal(result.retired, 0);
    }
}

static void a_wide_task_is_not_starved_by_narrow_ones(void **state)
{
    (void)state;
    outcome result = run((workload){.tasks = {1000},
                                    .task_ms = {100},
                                    .spread_percent = 30,
                                    .workers = 2,
                                    .slots = 6,
                                    .odd_slots = 6});
    assert_true(result.done);
    assert_int_equal(result.odd_starts, 4); /* with 1, 2, 4 and 6 slots */
    assert_true(result.last_odd_attempt < 100);
}

/* The shape of the paper's terabyte sort, whose map phase ends after about 200 of 891 seconds. */
static const workload paper_sort = {.tasks = {15000, 4000},
                                    .task_ms = {21000, 230000},
                                    .spread_percent = 30,
                                    .progress_items = 4,
                                    .workers = 1746,
                                    .slots = 1};

static void backups_remove_the_tail_of_slow_machines(void **state)
{
    (void)state;
    workload load = paper_sort;
    double clean = seconds(load);
    load.slow_workers = 17;
    double with = seconds(load);
    load.no_backups = true;
    double without = seconds(load);
    print_message("%.0f s; with 1%% of machines slow, %.0f s without backups and %.0f s with\n",
                  clean, without, with);
    assert_true(with - clean < (without - clean) / 4);
}

static void the_papers_scale_takes_little_time_and_memory(void **state)
{
    (void)state;
    workload load = paper_sort;
    load.tasks[0] = 200000;
    load.tasks[1] = 5000;
    load.workers = 2000;
    load.slow_workers = 20;
    clock_t before = clock();
    double simulated = seconds(load);
    double cpu_seconds = (double)(clock() - before) / CLOCKS_PER_SEC;
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
    print_message("%.0f s simulated in %.1f s of CPU and %ld MiB\n", simulated, cpu_seconds,
                  usage.ru_maxrss / 1024);
    assert_true(cpu_seconds < 10 && usage.ru_maxrss < 250000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_slow_task_in_twenty_costs_at_most_half_again),
        cmocka_unit_test(a_straggler_does_not_wait_for_the_end_of_its_stage),
        cmocka_unit_test(a_heavy_task_wastes_little_on_its_backup),
        cmocka_unit_test(uneven_tasks_waste_little_on_backups),
        cmocka_unit_test(healthy_jobs_start_no_backups),
        cmocka_unit_test(one_quick_task_does_not_make_stragglers_of_the_rest),
        cmocka_unit_test(a_backup_leaves_the_slow_machine),
        cmocka_unit_test(bad_workers_are_retired_before_they_fail_the_job),
        cmocka_unit_test(a_bad_task_uses_its_attempts_and_retires_no_worker),
        cmocka_unit_test(a_wide_task_is_not_starved_by_narrow_ones),
    };
    /* These measure, and run no code that the others leave out. */
    const struct CMUnitTest experiments[] = {
        cmocka_unit_test(backups_remove_the_tail_of_slow_machines),
        cmocka_unit_test(the_papers_scale_takes_little_time_and_memory),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return failed + (is_sanitized() ? 0 : cmocka_run_group_tests(experiments, NULL, NULL));
}
