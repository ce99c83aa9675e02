/* Prints what a sort would take on a cluster, by tests/support/sort_model.h. See docs/scale.md. */
#include "base/bytes.h"
#include "sort_model.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static const char usage[] =
    "usage: scale [-b INPUT_BYTES] [-n NODES] [-s SLOTS] [-m MEMORY_MIB] [-p SPLIT_BYTES]\n"
    "             [-k KILLED_NODES [-t MOMENTS] [-x SPEEDUP]] [-q] [-w]\n"
    "-k simulates their loss at each of the moments. -q leaves the reads uncounted.\n"
    "-w has the work in a bucket.\n";

static void print_stage(const modelled_stage *stage)
{
    printf("%-7s %7" PRIu32 " %7" PRIu64 " %16" PRIu64 " %11" PRIu64 " %9" PRIu64 " %9" PRIu64
           " %16" PRIu64 "\n",
           stage->phase, stage->tasks, stage->runs, stage->written_bytes, stage->index_bytes,
           stage->visits, stage->reads, stage->read_bytes);
}

static void print_counts(const modelled_sort *sort)
{
    printf("%-7s %7s %7s %16s %11s %9s %9s %16s\n", "stage", "tasks", "runs", "bytes written",
           "index bytes", "visits", "reads", "bytes read");
    for (size_t i = 0; i < sort->stage_count; i++)
        print_stage(&sort->stages[i]);
    print_stage(&sort->total);
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    printf("the master and the model took %ld MiB and %ld s of CPU\n", used.ru_maxrss / 1024,
           used.ru_utime.tv_sec + used.ru_stime.tv_sec);
}

static void print_mishaps(const modelled_sort *sort, mishap kill, unsigned moments)
{
    double clean = simulate_seconds(sort, (mishap){.speedup = kill.speedup}), worst = 0, sum = 0;
    double worst_moment = 0;
    for (unsigned i = 1; i <= moments; i++) {
        kill.kill_seconds = clean * i / (moments + 1);
        double cost = simulate_seconds(sort, kill) / clean - 1;
        sum += cost;
        if (cost > worst) {
            worst = cost;
            worst_moment = kill.kill_seconds / clean;
        }
    }
    printf("%.0f s; losing %" PRIu32 " nodes costs %.1f%% on average, and %.1f%% at worst, "
           "at %.1f%% of that time\n",
           clean, kill.killed_nodes, 100 * sum / moments, 100 * worst, 100 * worst_moment);
    mishap slow = {.slow_nodes = sort->model.nodes / 100, .speedup = kill.speedup};
    if (slow.slow_nodes == 0)
        return;
    double with_backups = simulate_seconds(sort, slow);
    slow.no_backups = true;
    printf("with 1%% of the nodes ten times slower: %.0f s, or %.0f s without backups\n",
           with_backups, simulate_seconds(sort, slow));
}

int main(int argc, char **argv)
{
    sort_model model = {1000000000000, 20, 32, 64 * QN_GIB};
    mishap kill = {0};
    unsigned moments = 99;
    for (int option; (option = getopt(argc, argv, "b:n:s:m:p:k:t:x:qw")) != -1;) {
        uint64_t value = optarg ? (uint64_t)strtod(optarg, NULL) : 0;
        if (option == '?' || (optarg && value == 0)) {
            (void)fputs(usage, stderr);
            return 2;
        }
        model.skips_reads |= option == 'q';
        model.works_in_bucket |= option == 'w';
        model.input_bytes = option == 'b' ? value : model.input_bytes;
        model.nodes = option == 'n' ? (uint32_t)value : model.nodes;
        model.slots = option == 's' ? (uint32_t)value : model.slots;
        model.memory_bytes = option == 'm' ? value * QN_MIB : model.memory_bytes;
        model.split_bytes = option == 'p' ? value : model.split_bytes;
        kill.killed_nodes = option == 'k' ? (uint32_t)value : kill.killed_nodes;
        kill.speedup = option == 'x' ? (unsigned)value : kill.speedup;
        moments = option == 't' ? (unsigned)value : moments;
    }
    modelled_sort sort = model_sort(model);
    print_counts(&sort);
    if (kill.killed_nodes)
        print_mishaps(&sort, kill, moments);
    modelled_sort_release(&sort);
    return 0;
}
