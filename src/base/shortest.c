/* This is Giulietti's Schubfach method. Scale the float's rounding interval by a power of ten, so
 * that it holds at least one integer and at most one multiple of ten. That multiple is the answer,
 * or else the nearest integer.
 *
 * The method needs a large table of powers only for extreme exponents. Doubles from about 1e-11 to
 * 9e15 can be scaled exactly in 128 bits, and the others are left to printf, which is 50 times
 * slower. */
#include "base/shortest.h"

#include "base/bytes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_PLACES = 27 }; /* 5^27 fits 63 bits */

static qn_shortest without_zeros(uint64_t digits, int exponent)
{
    for (; digits && digits % 10000 == 0; exponent += 4)
        digits /= 10000;
    for (; digits && digits % 10 == 0; exponent++)
        digits /= 10;
    return (qn_shortest){digits, digits ? exponent : 0};
}

static uint64_t power_of_five(int exponent)
{
    static const uint32_t small[] = {1, 5, 25, 125, 625, 3125, 15625, 78125};
    static const uint64_t large[] = {1, 390625, 152587890625, 59604644775390625};
    return small[exponent % 8] * large[exponent / 8];
}

/* The lowest bit is set if any were lost, which keeps comparisons with even numbers exact. */
static uint64_t scaled(uint64_t number, uint64_t factor, int shift)
{
    unsigned __int128 product = (unsigned __int128)number * factor;
    return (uint64_t)(product >> shift) | (product >> shift << shift != product);
}

/* For `significand` * 2^`exponent`. Below a power of two, floats are twice as dense. */
static bool find_exactly(uint64_t significand, int exponent, bool is_power, qn_shortest *found)
{
    /* The floor of log10(2^exponent), or of three quarters of that power. */
    int places = -((exponent * 1262611 - (is_power ? 524031 : 0)) >> 22);
    int shift = -exponent - places;
    if (exponent > 0 || places > MOST_PLACES || shift < 0)
        return false;
    uint64_t factor = power_of_five(places), is_odd = significand & 1;
    uint64_t low = scaled(4 * significand - 2 + is_power, factor, shift) + is_odd,
             middle = scaled(4 * significand, factor, shift),
             high = scaled(4 * significand + 2, factor, shift) - is_odd;

    uint64_t ones = middle / 4, tens = ones / 10;
    bool below_fits = low <= 40 * tens, above_fits = 40 * tens + 40 <= high;
    if (below_fits != above_fits) {
        *found = without_zeros(tens + above_fits, 1 - places);
        return true;
    }
    below_fits = low <= 4 * ones;
    above_fits = 4 * ones + 4 <= high;
    bool above_is_nearer = middle + (ones & 1) > 4 * ones + 2;
    *found =
        without_zeros(ones + (below_fits != above_fits ? above_fits : above_is_nearer), -places);
    return true;
}

/* A text without a point reads the same in every locale. */
static bool reads_back(uint64_t digits, int exponent, double number, bool is_float)
{
    char text[2 * QN_NUMBER_TEXT_BYTES];
    (void)snprintf(text, sizeof text, "%llue%d", (unsigned long long)digits, exponent);
    return (is_float ? strtof(text, NULL) : strtod(text, NULL)) == number;
}

/* For a power of two, the nearest number may fall short of the interval while the next lies in it.
 */
static qn_shortest find_by_trying(double number, bool is_float, int least_digits)
{
    for (int count = least_digits;; count++) {
        char text[2 * QN_NUMBER_TEXT_BYTES], *at = text;
        (void)snprintf(text, sizeof text, "%.*e", count - 1, number);
        uint64_t digits = 0;
        for (; *at != 'e'; at++)
            if (*at >= '0' && *at <= '9')
                digits = digits * 10 + (uint64_t)(*at - '0');
        int exponent = (int)strtol(at + 1, NULL, 10) - (count - 1), unused;
        if (reads_back(digits, exponent, number, is_float))
            return without_zeros(digits, exponent);
        if (frexp(number, &unused) == 0.5 && reads_back(digits + 1, exponent, number, is_float))
            return without_zeros(digits + 1, exponent);
    }
}

qn_shortest qn_shortest_of_double(double number)
{
    uint64_t bits, hidden_bit = (uint64_t)1 << 52;
    memcpy(&bits, &number, sizeof bits);
    uint64_t fraction = bits % hidden_bit;
    int exponent = (int)(bits >> 52 & 0x7ff);
    qn_shortest found = {0};
    if (number == 0 || find_exactly(hidden_bit | fraction, exponent - 1075, !fraction, &found))
        return found;
    return find_by_trying(fabs(number), false, exponent ? 15 : 1);
}

qn_shortest qn_shortest_of_float(float number)
{
    uint32_t bits, hidden_bit = (uint32_t)1 << 23;
    memcpy(&bits, &number, sizeof bits);
    uint32_t fraction = bits % hidden_bit;
    int exponent = (int)(bits >> 23 & 0xff);
    qn_shortest found = {0};
    if (number == 0 || find_exactly(hidden_bit | fraction, exponent - 150, !fraction, &found))
        return found;
    return find_by_trying(fabsf(number), true, exponent ? 6 : 1);
}

char *qn_format_shortest(char out[2 * QN_NUMBER_TEXT_BYTES], qn_shortest number, bool is_negative)
{
    enum { COPIED = 24 }; /* a fixed size, which is faster than the right one */
    char digits[2 * QN_NUMBER_TEXT_BYTES] = {0};
    int count = (int)(qn_format_int(digits, (int64_t)number.digits) - digits);
    int whole = count + number.exponent; /* digits before the point */
    *out = '-';
    out += is_negative;
    if (whole < -3 || whole > 15) {
        out[0] = digits[0];
        out[1] = '.';
        memcpy(out + 2, digits + 1, COPIED);
        out = stpcpy(out + count + (count > 1), whole > 0 ? "e+0" : "e-0");
        return qn_format_int(out - (abs(whole - 1) > 9), abs(whole - 1));
    }
    if (whole <= 0) {
        out = stpcpy(out, "0.000") - 3 - whole;
        memcpy(out, digits, COPIED);
        return out + count;
    }
    memcpy(out, digits, COPIED);
    if (whole >= count) {
        memset(out + count, '0', 16);
        return out + whole;
    }
    out[whole] = '.';
    memcpy(out + whole + 1, digits + whole, COPIED);
    return out + count + 1;
}
