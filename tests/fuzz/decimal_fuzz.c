/* The short cuts read what the general parser reads, and a number survives printing and adding. */
#include "base/total.h"

#include <assert.h>
#include <stdlib.h>

static void check_round_trips(const quern_number *number)
{
    char *room = malloc(qn_decimal_text_bytes(number, 0)), digits[QN_NUMBER_TEXT_BYTES];
    assert(room);
    quern_value value = qn_decimal_value(number, 0, room);
    quern_number again;
    bool readable = quern_parse_number(qn_value_text(&value, digits), &again);
    assert(readable && quern_number_compare(number, &again) == 0);
    free(room);

    quern_total total;
    quern_total_clear(&total);
    for (int i = 0; i < 3; i++)
        quern_total_add(&total, number);
    again = quern_total_mean(&total, 3);
    assert(quern_number_compare(number, &again) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *spaced = malloc(size + 1); /* no short cut takes a leading space */
    assert(spaced);
    spaced[0] = ' ';
    qn_put(spaced + 1, qn_bytes(data, size));
    for (qn_number_style style = QN_DECIMAL_POINT; style <= QN_DECIMAL_COMMA; style++) {
        quern_error err;
        quern_number quick, general;
        bool read = qn_decimal_read(qn_bytes(data, size), style, &quick, &err) == QUERN_OK;
        qn_verdict verdict = qn_decimal_parse(qn_bytes(spaced, size + 1), style, &general);
        assert(read == (verdict == QN_NUMBER));
        if (read) {
            assert(quern_number_compare(&quick, &general) == 0);
            check_round_trips(&quick);
        }
    }
    free(spaced);
    return 0;
}
