#include "records/parquet_writer/extremes.h"

#include "base/pair.h"

#define TOP_BIT ((uint64_t)1 << 63)

void qn_pq_extremes_init(qn_pq_extremes *extremes, const qn_pq_element *leaf)
{
    qn_pq_physical physical = leaf->physical;
    *extremes = (qn_pq_extremes){.order = QN_PQ_NO_ORDER};
    if (physical == QN_PQ_INT96 || leaf->logical == QN_PQ_INTERVAL || leaf->logical > QN_PQ_UUID ||
        leaf->length > QN_PQ_EXTREME_BYTES)
        return;
    if (physical == QN_PQ_FLOAT || physical == QN_PQ_DOUBLE)
        extremes->order = QN_PQ_BY_FLOATS;
    else if (physical < QN_PQ_INT96)
        extremes->order = leaf->is_unsigned ? QN_PQ_BY_UNSIGNED : QN_PQ_BY_SIGNED;
    else
        extremes->order = leaf->logical == QN_PQ_DECIMAL ? QN_PQ_BY_SIGNED_BYTES : QN_PQ_BY_BYTES;
}

static uint64_t rank_of(const qn_pq_extremes *extremes, quern_bytes value)
{
    uint64_t word = qn_load64(value.data);
    if (value.size < sizeof word)
        word &= ((uint64_t)1 << 8 * value.size) - 1;
    if (extremes->order >= QN_PQ_BY_BYTES)
        return __builtin_bswap64(word) ^ (extremes->order == QN_PQ_BY_SIGNED_BYTES ? TOP_BIT : 0);
    word <<= 8 * (sizeof word - value.size);
    if (extremes->order == QN_PQ_BY_FLOATS && (word & TOP_BIT))
        return ~word;
    return extremes->order == QN_PQ_BY_UNSIGNED ? word : word ^ TOP_BIT;
}

static bool is_nan(quern_bytes value)
{
    return value.size == sizeof(float) ? qn_load32(value.data) << 1 > 0xffU << 24
                                       : qn_load64(value.data) << 1 > UINT64_C(0x7ff) << 53;
}

static int compare(uint64_t rank, quern_bytes value, const qn_pq_extreme *bound)
{
    if (rank != bound->rank)
        return rank < bound->rank ? -1 : 1;
    return quern_compare(value, qn_bytes(bound->bytes, bound->size));
}

static void set(qn_pq_extreme *bound, uint64_t rank, quern_bytes value)
{
    bound->rank = rank;
    bound->size = value.size;
    qn_put(bound->bytes, value);
}

void qn_pq_extremes_add(qn_pq_extremes *extremes, quern_bytes value)
{
    if (extremes->order == QN_PQ_BY_FLOATS && is_nan(value))
        extremes->order = QN_PQ_NO_ORDER;
    if (extremes->order == QN_PQ_NO_ORDER)
        return;
    uint64_t rank = rank_of(extremes, value);
    value.size = qn_min(value.size, sizeof extremes->least.bytes);
    if (!extremes->are_known || compare(rank, value, &extremes->least) < 0)
        set(&extremes->least, rank, value);
    if (!extremes->are_known || compare(rank, value, &extremes->greatest) > 0)
        set(&extremes->greatest, rank, value);
    extremes->are_known = true;
}

/* The two zeros are equal, so the bounds must take in both. */
static void give_zero_a_sign(qn_pq_extreme *bound, bool is_negative)
{
    if (bound->rank == TOP_BIT || bound->rank == ~TOP_BIT)
        bound->bytes[bound->size - 1] = (char)(is_negative ? 0x80 : 0);
}

/* Cuts a long value after an ASCII character, so that text stays UTF-8. */
static void cut(qn_pq_extreme *bound)
{
    bound->size = QN_PQ_EXTREME_BYTES;
    while (bound->size && (unsigned char)bound->bytes[bound->size - 1] >= 0x7f)
        bound->size--;
}

void qn_pq_extremes_finish(qn_pq_extremes *extremes, const qn_pq_element *leaf)
{
    qn_pq_extreme *least = &extremes->least, *greatest = &extremes->greatest;
    extremes->are_known &= extremes->order != QN_PQ_NO_ORDER && leaf->logical != QN_PQ_ALWAYS_NULL;
    extremes->is_least_exact = least->size <= QN_PQ_EXTREME_BYTES;
    extremes->is_greatest_exact = greatest->size <= QN_PQ_EXTREME_BYTES;
    if (extremes->are_known && extremes->order == QN_PQ_BY_FLOATS) {
        give_zero_a_sign(least, true);
        give_zero_a_sign(greatest, false);
    }
    if (!extremes->is_least_exact)
        cut(least);
    if (extremes->is_greatest_exact)
        return;
    cut(greatest);
    if (greatest->size)
        greatest->bytes[greatest->size - 1]++;
    else
        extremes->are_known = false;
}
