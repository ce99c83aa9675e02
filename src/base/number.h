/* number.h: machine numbers as decimal text and back, whatever the locale. */
#ifndef QN_NUMBER_H
#define QN_NUMBER_H

#include <quern.h>

/* Room for any integer or double. */
#define QN_NUMBER_TEXT_BYTES 32

/* Each returns the end of what it wrote, and may scribble on the rest of the room. A double gets
 * the fewest of 15 to 17 digits that read back as the same number. */
char *qn_format_int(char out[QN_NUMBER_TEXT_BYTES], int64_t number);
char *qn_format_double(char out[QN_NUMBER_TEXT_BYTES], double number);
char *qn_format_short_fraction(char out[QN_NUMBER_TEXT_BYTES], int64_t digits, int scale);

/* At most eight digits, of which 1 to 7 follow the point. */
static inline bool qn_is_short_fraction(int64_t digits, int scale)
{
    return scale > 0 && scale < 8 && digits > -100000000 && digits < 100000000;
}

/* The text of any value; a number's is written in `room`. */
static inline quern_bytes qn_value_text(const quern_value *value, char room[QN_NUMBER_TEXT_BYTES])
{
    if (value->type != QUERN_INT && value->type != QUERN_DOUBLE)
        return value->bytes;
    const char *end = value->type == QUERN_INT ? qn_format_int(room, value->integer)
                                               : qn_format_double(room, value->real);
    return (quern_bytes){room, (size_t)(end - room)};
}

/* Each takes the whole text or returns false. An integer is digits after an optional sign. */
bool qn_parse_int(quern_bytes text, int64_t *number);
bool qn_parse_double(quern_bytes text, double *number);

#endif
