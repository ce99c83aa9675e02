/* docs/scale.md has the counts and times that these constants give. */
#include "master/waves.h"

#include "shuffle/slices.h"

/* A request to a file server or a bucket costs about as much as moving SMALL_READ_BYTES. */
#define LARGE_READ_BYTES (512 * QN_KIB)
#define SMALL_READ_BYTES (128 * QN_KIB)
/* With this growth from the last wave back to the first, a task of any wave can run again and still
 * end about when the others do. The last of 7 waves is a 24th of the work. */
#define GROWTH 1.4
enum {
    TAPERED_WAVES = 7,
    MOST_MAP_WAVES = 12, /* these are of equal size */
    LEAST_WAVES = 2,
    MANY_RUNS = 512, /* to read fewer takes less time than another stage */
};

bool qn_needs_two_levels(qn_shuffle_size size, size_t ranges, size_t ahead_bytes)
{
    ranges = qn_clamp(ranges, 1, LEAST_WAVES * size.slots);
    return size.runs > MANY_RUNS &&
           qn_min(ahead_bytes, size.bytes / ranges) / size.runs < SMALL_READ_BYTES;
}

size_t qn_map_task_count(const qn_link *link, uint64_t input_bytes, size_t slots,
                         const qn_shares *node)
{
    /* Each further task of these sends the common keys again, or makes a file. */
    bool shuffles_little = qn_link_folds(link) || qn_link_is_map_only(link);
    uint64_t least_bytes = (shuffles_little ? 128 : 32) * QN_MIB;
    /* A task of this size writes one run, unless its pairs are much larger than its input. */
    uint64_t most_bytes = qn_max(node->limits.buffer_bytes / 2, 256 * QN_MIB);
    /* Code of the user's may be so slow that balance matters more than reads. */
    size_t least = link->job.pure || shuffles_little ? LEAST_WAVES : 2 * LEAST_WAVES;
    least = qn_max(least, qn_divide_up(input_bytes, most_bytes * slots));
    size_t most = qn_min(input_bytes / least_bytes / slots, MOST_MAP_WAVES);
    qn_shuffle_size size = {input_bytes, least * slots, slots};
    size_t ahead_bytes = qn_slices_ahead_room(node->slot_bytes, 0);
    bool reads_matter = !shuffles_little && !qn_needs_two_levels(size, SIZE_MAX, ahead_bytes);
    /* The reduce stage is to have as many waves. */
    uint64_t affordable = input_bytes / LARGE_READ_BYTES / slots / slots;
    size_t waves = least;
    while (waves < most && (!reads_matter || (waves + 1) * (waves + 1) <= affordable))
        waves++;
    return waves * slots;
}

size_t qn_affordable_ranges(qn_shuffle_size size, size_t wanted)
{
    uint64_t read_bytes = size.bytes / qn_max(size.runs, 1) / size.slots; /* with one wave */
    uint64_t waves =
        qn_max(read_bytes / LARGE_READ_BYTES, qn_min(read_bytes / SMALL_READ_BYTES, LEAST_WAVES));
    waves = qn_clamp(qn_min(waves, wanted / size.slots), 1, QN_MAX_PARTITIONS);
    return qn_min(waves * size.slots, wanted);
}

size_t qn_tapered_ranges(size_t slots)
{
    return TAPERED_WAVES * slots;
}

double qn_tapered_weight(size_t task, size_t task_count, size_t waves)
{
    size_t later_waves = (task_count - 1 - task) * waves / task_count;
    double weight = 1;
    for (size_t i = 0; i < qn_min(later_waves, TAPERED_WAVES - 1); i++)
        weight *= GROWTH;
    return weight;
}
