#include "records/parquet_writer/hybrid_out.h"

/* Bits are packed in groups of eight numbers. Shorter repeats would slow readers down, and zstd
 * finds them anyway. */
enum { GROUP = 8, LEAST_REPEAT = 32, MOST_PACKED = 63 * GROUP };

static char *put_size(char *to, size_t size)
{
    for (; size >= 0x80; size >>= 7)
        *to++ = (char)(size | 0x80);
    *to++ = (char)size;
    return to;
}

static char *put_packed(char *to, const uint16_t *numbers, size_t count, unsigned width)
{
    size_t groups = qn_divide_up(count, GROUP);
    to = put_size(to, groups << 1 | 1);
    char *end = to + groups * width;
    uint64_t bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < count; i++) {
        bits |= (uint64_t)numbers[i] << held;
        if ((held += width) >= 32) {
            qn_store32(to, (uint32_t)bits);
            to += 4;
            bits >>= 32;
            held -= 32;
        }
    }
    qn_store64(to, bits); /* and zeros, for the rest of the last group */
    memset(to + 8, 0, 16);
    return end;
}

static size_t count_repeats(const uint16_t *numbers, size_t count)
{
    size_t repeats = 1;
    while (repeats < count && numbers[repeats] == *numbers)
        repeats++;
    return repeats;
}

char *qn_pq_put_hybrid(char *to, const uint16_t *numbers, size_t count, unsigned width)
{
    while (count) {
        size_t taken = count_repeats(numbers, count);
        if (taken >= LEAST_REPEAT) {
            to = put_size(to, taken << 1);
            qn_store32(to, *numbers);
            to += qn_divide_up(width, 8);
        } else {
            for (taken = GROUP; taken < qn_min(count, MOST_PACKED); taken += GROUP)
                if (count - taken >= LEAST_REPEAT &&
                    count_repeats(numbers + taken, LEAST_REPEAT) == LEAST_REPEAT)
                    break;
            taken = qn_min(taken, count);
            to = put_packed(to, numbers, taken, width);
        }
        numbers += taken;
        count -= taken;
    }
    return to;
}
