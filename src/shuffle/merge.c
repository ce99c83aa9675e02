/* A tree of losers. The runs are the leaves of a knock-out tournament, and each inner node
 * remembers who lost there. With runs whose next keys are a=5, b=2, c=7, d=3:
 *
 *            b wins
 *              d            When b's next key is 9, only the nodes on b's path play again:
 *            /   \          9 loses to a=5, which loses to d=3. So d wins, in one comparison
 *           a     c         for each level, where a heap would need two.
 *          / \   / \
 *         a   b c   d
 *
 * Who wins is a coin toss that no branch predictor can learn. So a contender carries the head of
 * its key as a number, and a match is arithmetic and masks; only long keys with equal heads are
 * really compared. */
#include "shuffle/merge.h"

#ifdef __x86_64__
#include <x86intrin.h>
#endif

/* A head is 15 bytes of the key, then a byte that orders a short key before its extensions, and
 * whose lowest bit says that equal heads may hide a difference. */
enum { HEAD_BYTES = 15, UNDECIDED = 1 };
#define NO_MORE (~(__uint128_t)UNDECIDED)

typedef struct qn_contender {
    uint64_t high, low;
    size_t run;
} contender;

static inline __uint128_t head_of(contender c)
{
    return (__uint128_t)c.high << 64 | c.low;
}

static inline contender contender_for(qn_head head, size_t key_size, bool ordered, size_t run)
{
    uint64_t last = qn_min(key_size, HEAD_BYTES + 1) << 1 | (key_size > HEAD_BYTES) | ordered;
    return (contender){__builtin_bswap64(head.low), __builtin_bswap64(head.high) | last, run};
}

static inline bool past_range(const qn_merge *merge, quern_bytes key, contender c)
{
    /* Once a key has left the shared start behind, its head means nothing. */
    if (merge->shared_bytes &&
        !qn_starts_with(key, qn_bytes(merge->range.upper.data, merge->shared_bytes)))
        return true;
    return QN_UNLIKELY((head_of(c) | UNDECIDED) >= merge->upper_head) && merge->range.bounded &&
           quern_compare(key, merge->range.upper) >= 0;
}

static inline contender current(const qn_merge *merge, size_t run)
{
    const qn_pair *pair = &merge->readers[run].pair;
    quern_bytes rest = qn_skip(pair->key, qn_min(merge->shared_bytes, pair->key.size));
    contender c = contender_for(qn_head_wide(rest.data, qn_min(rest.size, HEAD_BYTES)), rest.size,
                                pair->order.size != 0, run);
    return past_range(merge, pair->key, c) ? (contender){UINT64_MAX, (uint64_t)NO_MORE, run} : c;
}

static inline contender advance(qn_merge *merge, size_t run)
{
    if (QN_LIKELY(
            qn_run_reader_next(&merge->readers[run], &merge->cursor.status, merge->cursor.err)))
        return current(merge, run);
    merge->failed_run = run;
    return (contender){UINT64_MAX, (uint64_t)NO_MORE, run};
}

static QN_NOINLINE bool beats_in_full(const qn_merge *merge, size_t a, size_t b)
{
    const qn_pair *first = &merge->readers[a].pair, *second = &merge->readers[b].pair;
    int order = quern_compare(first->key, second->key);
    if (order == 0)
        order = quern_compare(first->order, second->order);
    return order ? order < 0 : a < b;
}

static inline bool beats(const qn_merge *merge, contender a, contender b)
{
    if (QN_UNLIKELY(!((a.high ^ b.high) | (a.low ^ b.low) | (~a.low & UNDECIDED))))
        return beats_in_full(merge, a.run, b.run);
#ifdef __x86_64__
    unsigned long long unused;
    unsigned char borrow = _subborrow_u64(0, a.run, b.run, &unused);
    borrow = _subborrow_u64(borrow, a.low, b.low, &unused);
    return _subborrow_u64(borrow, a.high, b.high, &unused);
#else
    return head_of(a) < head_of(b) + (a.run < b.run);
#endif
}

static inline void swap_if(uint64_t mask, uint64_t *a, uint64_t *b)
{
    uint64_t difference = (*a ^ *b) & mask;
    *a ^= difference;
    *b ^= difference;
}

static inline bool yield(qn_merge *merge, contender winner)
{
    merge->winner = winner.run;
    merge->cursor.pair = merge->readers[winner.run].pair;
    return winner.low != (uint64_t)NO_MORE;
}

static bool next_merged(qn_cursor *cursor)
{
    qn_merge *merge = (qn_merge *)cursor;
    contender winner = advance(merge, merge->winner);
    if (QN_UNLIKELY(cursor->status != QUERN_OK))
        return false;
    for (size_t node = (merge->run_count + merge->winner) / 2; node; node /= 2) {
        contender loser = merge->losers[node];
        uint64_t upset = -(uint64_t)beats(merge, loser, winner);
        swap_if(upset, &loser.high, &winner.high);
        swap_if(upset, &loser.low, &winner.low);
        swap_if(upset, &loser.run, &winner.run);
        merge->losers[node] = loser;
    }
    return yield(merge, winner);
}

static contender first_in_range(qn_merge *merge, size_t run)
{
    qn_run_reader *reader = &merge->readers[run];
    while (merge->cursor.status == QUERN_OK) {
        merge->failed_run = run;
        if (!qn_run_reader_next(reader, &merge->cursor.status, merge->cursor.err))
            break;
        if (quern_compare(reader->pair.key, merge->range.lower) >= 0)
            return current(merge, run);
    }
    return (contender){UINT64_MAX, (uint64_t)NO_MORE, run};
}

/* Node n has the children 2n and 2n + 1, and run r is the leaf `run_count` + r. */
static contender play(qn_merge *merge, size_t node)
{
    if (node >= merge->run_count)
        return first_in_range(merge, node - merge->run_count);
    contender left = play(merge, 2 * node), right = play(merge, 2 * node + 1);
    bool left_wins = beats(merge, left, right);
    merge->losers[node] = left_wins ? right : left;
    return left_wins ? left : right;
}

static bool first_merged(qn_cursor *cursor)
{
    qn_merge *merge = (qn_merge *)cursor;
    if (merge->run_count == 0)
        return false;
    cursor->next = next_merged;
    return yield(merge, play(merge, 1)) && cursor->status == QUERN_OK;
}

static void take_range(qn_merge *merge, qn_range range)
{
    merge->range = range;
    merge->upper_head = NO_MORE;
    if (!range.bounded)
        return;
    /* Checking a shared start costs a little for each key, so it must spare more than that. */
    size_t shared = qn_common_prefix(range.lower.data, range.upper.data,
                                     qn_min(range.lower.size, range.upper.size));
    merge->shared_bytes = shared >= HEAD_BYTES / 2 ? shared : 0;
    quern_bytes rest = qn_skip(range.upper, merge->shared_bytes);
    merge->upper_head = head_of(
        contender_for(qn_head_of(rest.data, qn_min(rest.size, HEAD_BYTES)), rest.size, false, 0));
}

size_t qn_merge_cost(const qn_run *run)
{
    return sizeof(qn_run_reader) + sizeof(contender) + qn_run_reader_cost(run);
}

quern_status qn_merge_open(qn_merge *merge, const qn_merge_input *input, quern_error *err)
{
    *merge = (qn_merge){{.next = first_merged, .err = err}, .memory = {.budget = input->budget}};
    take_range(merge, input->range);
    size_t count = input->run_count;
    QN_TRY(qn_region_reserve(&merge->memory, count * (sizeof(qn_run_reader) + sizeof(contender)),
                             err));
    merge->readers = (void *)merge->memory.data;
    merge->losers = (void *)(merge->readers + count);

    qn_unwire runs = {input->runs, false};
    qn_region index_scratch = {.budget = input->budget};
    quern_status st = QUERN_OK;
    while (st == QUERN_OK && merge->run_count < count) {
        qn_run run = qn_run_load(&runs);
        size_t i = merge->failed_run = merge->run_count++;
        st = qn_run_reader_open(&merge->readers[i], input->store, &run, input->range.lower,
                                i < input->open_files, &index_scratch, input->done_bytes, err);
    }
    qn_region_release(&index_scratch);
    return st;
}

void qn_merge_release(qn_merge *merge)
{
    for (size_t i = 0; i < merge->run_count; i++)
        qn_run_reader_release(&merge->readers[i]);
    qn_region_release(&merge->memory);
    merge->run_count = 0;
}
