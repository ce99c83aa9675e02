/* Numbers add up in a machine word until it overflows. What does not fit goes into columns of
 * decimal digits, as on paper. A column may be negative, so adding never has to compare
 * magnitudes; the borrows are settled once, at the end.
 *
 * A big-number library would convert each value to binary and back, which costs more than the
 * addition, and GMP aborts the process when an allocation fails. */
#include "base/total.h"

#include "base/bytes.h"

#include <assert.h>

enum { POINT = QN_TOTAL_PLACES, MEAN_DIGITS = 17 };

/* Numbers are mostly read just after they were written, so this file copies them member by member.
 * One wide load would have to wait for those stores to reach the cache. */
bool qn_narrow_add(quern_number *sum, const quern_number *addend)
{
    int scale = sum->scale > addend->scale ? sum->scale : addend->scale;
    int64_t digits = sum->digits, more = addend->digits;
    if ((digits && !quern_shift_digits(&digits, scale - sum->scale)) ||
        !quern_shift_digits(&more, scale - addend->scale) ||
        __builtin_add_overflow(digits, more, &digits))
        return false;
    sum->digits = digits;
    sum->scale = scale;
    return true;
}

void quern_total_clear(quern_total *total)
{
    total->narrow = (quern_number){0};
    total->first = total->end = POINT;
}

static void add_to_column(quern_total *total, int column, int amount)
{
    for (; amount; column--) {
        assert(column >= 0 && column < 2 * POINT);
        while (column < total->first)
            total->columns[--total->first] = 0;
        while (column >= total->end)
            total->columns[total->end++] = 0;
        amount += total->columns[column];
        total->columns[column] = (signed char)(amount % 10);
        amount /= 10;
    }
}

static QN_NOINLINE void add_to_columns(quern_total *total, const quern_number *number)
{
    qn_digits digits;
    qn_digits_open(&digits, number);
    for (int column = POINT - digits.exponent; digits.left; column++)
        add_to_column(total, column, digits.sign * qn_digits_take(&digits));
}

void quern_total_add(quern_total *total, const quern_number *number)
{
    if (number->wide.size) {
        add_to_columns(total, number);
    } else if (!qn_narrow_add(&total->narrow, number)) {
        add_to_columns(total, &total->narrow);
        total->narrow = *number;
    }
}

/* Leaves the magnitude of the whole sum in the columns, and returns its sign. The highest digit
 * that is not zero outweighs all those below it. */
static int settle(quern_total *total)
{
    add_to_columns(total, &total->narrow);
    int top = total->first;
    while (top < total->end && total->columns[top] == 0)
        top++;
    int sign = top < total->end && total->columns[top] < 0 ? -1 : 1, borrow = 0;
    for (int column = total->end - 1; column >= top; column--) {
        int digit = sign * total->columns[column] - borrow;
        borrow = digit < 0;
        total->columns[column] = (signed char)(digit + 10 * borrow);
    }
    while (total->end > POINT && total->columns[total->end - 1] == 0)
        total->end--;
    return sign;
}

static quern_number columns_as_number(quern_total *total, int sign)
{
    for (int column = total->first; column < total->end; column++)
        total->columns[column] += '0';
    quern_bytes digits =
        qn_bytes(total->columns + total->first, (size_t)(total->end - total->first));
    return qn_decimal_of(sign, digits, total->end - POINT);
}

quern_number quern_total_sum(quern_total *total)
{
    if (QN_UNLIKELY(total->first != total->end))
        return columns_as_number(total, settle(total));
    return (quern_number){.digits = total->narrow.digits, .scale = total->narrow.scale};
}

quern_number quern_total_mean(quern_total *total, uint64_t count)
{
    assert(count > 0 && count <= UINT64_MAX / 10);
    int sign = settle(total), significant = 0;
    uint64_t remainder = 0;
    for (int column = total->first; column < total->end || (remainder && significant < MEAN_DIGITS);
         column++) {
        if (column == total->end)
            total->columns[total->end++] = 0;
        remainder = remainder * 10 + (unsigned char)total->columns[column];
        total->columns[column] = (signed char)(remainder / count);
        remainder %= count;
        significant += significant || total->columns[column];
    }
    add_to_column(total, total->end - 1, remainder >= count - remainder);
    return columns_as_number(total, sign);
}
