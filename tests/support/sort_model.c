#include "sort_model.h"

#include "master/results.h"
#include "shuffle/slices.h"
#include "testing.h"

#include <stdlib.h>

enum { LINE_BYTES = 100, PAIR_BYTES = 104, KEY_BYTES = 10, SAMPLED_KEYS = 768 };
#define RUN_SHARE 0.6 /* of a map task's buffer */

static quern_error err;

typedef struct master {
    qn_plan plan;
    qn_events events;
    qn_pool pool;
    qn_workers workers;
    qn_link link;
    qn_runtime runtime;
    qn_map_cache cache;
    qn_pager pager;
    qn_task_graph graph;
    qn_results results;
} master;

typedef struct attempt {
    const sort_model *model;
    const qn_limits *limits;
    qn_task_spec spec;
    modelled_stage *counts;
    uint64_t random;
    qn_wire runs, sample;
    size_t run_count;
} attempt;

/* ---- Keys, as places from 0 to 1 ---- */

static quern_bytes key_at(const sort_model *model, double place, char room[KEY_BYTES])
{
    size_t at = 0;
    if (model->partitions) {
        place *= (double)model->partitions;
        qn_partition_prefix(room, (size_t)place);
        place -= (double)(size_t)place;
        at = QN_PARTITION_BYTES;
    }
    memset(room + at, 0, KEY_BYTES - at);
    qn_store64(room + at, __builtin_bswap64((uint64_t)(place * 0x1p63) << 1));
    return qn_bytes(room, KEY_BYTES);
}

static double place_of(const sort_model *model, quern_bytes key)
{
    char padded[KEY_BYTES] = {0};
    qn_put(padded, key);
    double place = (double)__builtin_bswap64(qn_load64(padded)) / 0x1p64;
    return model->partitions ? place * (1 << 8 * QN_PARTITION_BYTES) / (double)model->partitions
                             : place;
}

static double chance(uint64_t *random)
{
    return (double)random_below(random, 1 << 30) / (1 << 30);
}

/* ---- Attempts ---- */

/* Blocks are as large as they may be, which wastes the most. */
static void write_run(attempt *self, uint64_t bytes, double low, double high)
{
    uint64_t block_bytes = self->limits->block_bytes;
    qn_index_writer index = {.gap_bytes = self->spec.index_gap_bytes};
    double step = (high - low) / (double)(bytes + 1), shift = chance(&self->random);
    char room[KEY_BYTES];
    qn_index_add(&index, key_at(self->model, low + step * shift, room), 0);
    for (uint64_t at = 0; at < bytes;) {
        at = qn_round_up(qn_max(at + 1, index.next_offset), block_bytes);
        at = self->model->skips_reads ? bytes : qn_min(at, bytes);
        qn_index_add(&index, key_at(self->model, low + step * ((double)at + shift), room), at);
    }
    qn_run run = {self->spec.object,
                  .block_bytes = bytes,
                  .largest_block = qn_min(block_bytes, bytes),
                  .most_pairs = block_bytes / PAIR_BYTES,
                  .digest = self->random,
                  .wanted.end = bytes};
    assert_ok(qn_index_finish(&index, bytes, &run.index, &err));
    qn_run_save(&run, &self->runs);
    self->run_count++;
    self->counts->runs++;
    self->counts->written_bytes += bytes;
    self->counts->index_bytes += run.index.size;
    qn_index_writer_release(&index);
}

static uint64_t map(attempt *self, size_t task_count)
{
    double width = self->model->is_presorted ? 1 / (double)task_count : 1;
    double low = self->model->is_presorted ? width * (double)self->spec.number : 0;
    uint64_t bytes = self->spec.input_bytes / LINE_BYTES * PAIR_BYTES;
    uint64_t most = (uint64_t)((double)self->spec.buffer_bytes * RUN_SHARE);
    for (uint64_t done = 0; done < bytes; done += most)
        write_run(self, qn_min(most, bytes - done), low, low + width);
    qn_wire_number(&self->sample, bytes / SAMPLED_KEYS);
    for (size_t i = 0; i < SAMPLED_KEYS && !self->model->partitions; i++) {
        char room[KEY_BYTES];
        double place = low + width * ((double)i + chance(&self->random)) / SAMPLED_KEYS;
        qn_wire_bytes(&self->sample, key_at(self->model, place, room));
    }
    return bytes;
}

/* The reader may stop before the end of its share, so this is the most that it takes. */
static void count_reads(attempt *self)
{
    uint64_t all_bytes = 0, cost = 0;
    for (qn_unwire runs = {self->spec.runs, false}; runs.rest.size;) {
        qn_run run = qn_run_load(&runs);
        all_bytes += qn_run_wanted_bytes(&run);
        cost += qn_slices_cost(&run, NULL);
    }
    size_t room = qn_slices_ahead_room(self->spec.memory_bytes, cost);
    for (qn_unwire runs = {self->spec.runs, false}; runs.rest.size;) {
        qn_run run = qn_run_load(&runs);
        uint64_t bytes = qn_run_wanted_bytes(&run);
        size_t ahead_bytes = qn_run_ahead_bytes(&run, all_bytes, room);
        if (bytes)
            self->counts->reads += ahead_bytes ? qn_divide_up(bytes, ahead_bytes)
                                               : 1 + qn_divide_up(bytes, run.largest_block);
        self->counts->visits += bytes > 0;
    }
    self->counts->read_bytes += all_bytes;
}

static uint64_t read_range(attempt *self, const qn_task_graph *graph, uint32_t task)
{
    const qn_planned_task *planned = &graph->tasks[task];
    const qn_stage *stage = qn_last_stage(graph);
    double low = place_of(self->model, planned->lower);
    double high = planned->bounded ? place_of(self->model, planned->upper) : 1;
    uint64_t all_bytes = stage->phase == QUERN_MERGE ? 0 : stage->bytes;
    for (size_t i = 0; stage->phase == QUERN_MERGE && i < planned->input_count; i++)
        all_bytes += qn_run_of(graph, stage->inputs[planned->first_input + i])->block_bytes;
    uint64_t bytes = (uint64_t)((double)all_bytes * (high - low));
    if (!self->model->skips_reads)
        count_reads(self);
    if (stage->phase == QUERN_MERGE)
        write_run(self, bytes, low, high);
    return bytes;
}

static void run_task(master *m, modelled_sort *sort, uint32_t task)
{
    const qn_stage *stage = qn_last_stage(&m->graph);
    attempt self = {&sort->model, &m->workers.local.limits,
                    .counts = &sort->stages[sort->stage_count - 1], .random = task};
    QN_SCOPED(qn_wire) spec = {0};
    QN_SCOPED(qn_wire) result = {0};
    if (stage->phase == QUERN_MAP || !sort->model.skips_reads) {
        qn_action start = {.attempt = task, .task = task, .slots = 1};
        assert_ok(qn_write_task_spec(&m->graph, &start, &spec, &err));
        assert_ok(qn_task_spec_load(&self.spec, qn_wire_content(&spec), &err));
    }
    sort->costs[task] = m->graph.tasks[task].cost;
    sort->task_bytes[task] = stage->phase == QUERN_MAP ? map(&self, self.counts->tasks)
                                                       : read_range(&self, &m->graph, task);
    qn_outcome_save(&(qn_outcome){.runs = qn_wire_content(&self.runs),
                                  .run_count = self.run_count,
                                  .sample = qn_wire_content(&self.sample)},
                    &result);
    bool has_changed;
    assert_ok(qn_accept(&m->results, task, qn_wire_content(&result), &has_changed, &err));
    qn_wire_release(&self.runs);
    qn_wire_release(&self.sample);
}

/* ---- The master ---- */

static void never_called(quern_task *task, quern_bytes key, quern_values *values)
{
    (void)task, (void)key, (void)values;
}

static void open_master(master *m, const sort_model *model)
{
    *m = (master){
        .plan = {.options = {.attempts = 4,
                             .memory_bytes = model->memory_bytes,
                             .work_folder = model->works_in_bucket ? "s3://work" : NULL},
                 .workers = model->slots},
        .events = {&m->plan.options},
        .workers = {&m->plan, &m->events, &m->pool, .by_number = &m->workers.local},
        .link = {.job = {.reduce = never_called, .pure = true},
                 .whole_pieces = true,
                 .partitions = model->partitions,
                 .hashes_keys = model->partitions > 0},
        .runtime = {.links = &m->link, .link_count = 1},
        .graph = {&m->plan, &m->events, &m->workers, &m->pager, .cache = &m->cache},
        .results = {&m->graph},
    };
    assert_ok(
        qn_workers_divide(&m->workers, (qn_demands){.on_cluster = true, .is_pure = true}, &err));
    m->workers.slots = model->nodes * m->workers.local.limits.slots;
    assert_ok(qn_task_graph_open(&m->graph, &m->runtime, &err));
}

static void add_splits(master *m, const sort_model *model)
{
    uint64_t left = model->input_bytes, split_bytes = model->split_bytes;
    if (!split_bytes)
        split_bytes = qn_split_bytes_for(&m->link, left, m->workers.slots, &m->workers.smallest);
    assert_ok(qn_add_stage(&m->graph, 0, QUERN_MAP, &err));
    m->graph.stages->bytes = left;
    for (uint64_t count = qn_divide_up(left, split_bytes); count; count--) {
        qn_planned_split split = {.bytes = left / count};
        assert_ok(qn_add_split(&m->graph, &split, &err));
        left -= split.bytes;
    }
}

static void run_stage(master *m, modelled_sort *sort)
{
    const qn_stage *stage = qn_last_stage(&m->graph);
    size_t end = m->graph.task_count;
    assert_true(sort->stage_count < SIM_STAGES);
    modelled_stage *counts = &sort->stages[sort->stage_count++];
    *counts = (modelled_stage){qn_phase_name(stage->phase), (uint32_t)end - stage->first_task};
    sort->costs = realloc(sort->costs, end * sizeof *sort->costs);
    sort->task_bytes = realloc(sort->task_bytes, end * sizeof *sort->task_bytes);
    assert_true(sort->costs && sort->task_bytes);
    for (uint32_t task = stage->first_task; task < end; task++)
        run_task(m, sort, task);
    sort->total.tasks += counts->tasks;
    sort->total.runs += counts->runs;
    sort->total.written_bytes += counts->written_bytes;
    sort->total.index_bytes += counts->index_bytes;
    sort->total.visits += counts->visits;
    sort->total.reads += counts->reads;
    sort->total.read_bytes += counts->read_bytes;
}

modelled_sort model_sort(sort_model model)
{
    modelled_sort sort = {model, .total.phase = "all"};
    master m;
    open_master(&m, &model);
    add_splits(&m, &model);
    for (run_stage(&m, &sort); !qn_stage_is_final(&m.graph, qn_last_stage(&m.graph));
         run_stage(&m, &sort))
        assert_ok(qn_plan_next_stage(&m.graph, &err));
    qn_results_release(&m.results);
    qn_task_graph_release(&m.graph);
    qn_pager_release(&m.pager);
    return sort;
}

void modelled_sort_release(modelled_sort *sort)
{
    free(sort->costs);
    free(sort->task_bytes);
}

/* ---- Time ---- */

typedef struct scenario {
    const modelled_sort *sort;
    mishap befalls;
} scenario;

/* The paper's terabyte took 15,000 map tasks of 21 s, and 4,000 reduce tasks of 230 s. Like a map
 * task, a merge writes its output once, where a reduce task wrote two replicas. */
static void decide(simulation *sim, const qn_action *start, sim_fate *fate)
{
    const scenario *run = sim->context;
    const modelled_sort *sort = run->sort;
    bool is_reduce = sim->referee.tasks[start->task].stage + 1 == sort->stage_count;
    double ms_per_byte =
        (is_reduce ? 4000 * 230e3 : 15000 * 21e3) / (1e12 * PAIR_BYTES / LINE_BYTES);
    uint64_t of_task = start->task;
    double ms = (double)sort->task_bytes[start->task] * ms_per_byte *
                (0.7 + 0.6 * chance(&of_task)) / (double)qn_max(run->befalls.speedup, 1);
    bool is_slow = start->worker < sort->model.nodes &&
                   start->worker + run->befalls.slow_nodes >= sort->model.nodes;
    fate->duration_ms = (uint64_t)(is_slow ? 10 * ms : ms) + 1;
    fate->progress_ms = (uint64_t)(ms / 4);
}

static void kill_nodes(simulation *sim)
{
    const scenario *run = sim->context;
    if (sim->now_ms / SIM_TICK_MS != (uint64_t)(run->befalls.kill_seconds * 1000 / SIM_TICK_MS))
        return;
    for (uint32_t i = 0; i < run->befalls.killed_nodes; i++) {
        sim_send(sim, 0, (qn_sched_event){.kind = QN_ON_WORKER_LOST, .worker = i});
        sim_add_worker(sim, 5000, sim->slots);
    }
}

double simulate_seconds(const modelled_sort *sort, mishap befalls)
{
    simulation sim = {.config = {.attempts = 4, .timeout_ms = 600000, .can_kill = true},
                      .workers = sort->model.nodes,
                      .slots = sort->model.slots,
                      .decide = decide,
                      .on_tick = kill_nodes,
                      .context = &(scenario){sort, befalls},
                      .costs = sort->costs};
    for (size_t i = 0; i < sort->stage_count; i++) {
        sim.tasks[i] = sort->stages[i].tasks;
        sim.may_back_up[i] = !befalls.no_backups;
    }
    assert_true(sim_run(&sim));
    double seconds = (double)sim.now_ms / 1000;
    sim_release(&sim);
    return seconds;
}
