/* take.h: building blocks for small parsers. Most take something off the front of a text. */
#ifndef QN_TAKE_H
#define QN_TAKE_H

#include "base/scan.h"

#include <ctype.h>

static inline bool qn_is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Of a hexadecimal digit in either case. */
static inline unsigned qn_hex_value(char digit)
{
    return (unsigned)(qn_is_digit(digit) ? digit - '0' : (digit | 0x20) - 'a' + 10);
}

QN_INLINE bool qn_take(quern_bytes *text, const char *mark)
{
    size_t size = strlen(mark);
    if (text->size < size || memcmp(text->data, mark, size) != 0)
        return false;
    *text = qn_skip(*text, size);
    return true;
}

/* Returns what precedes the first `end`, which it takes too; or all, if there is none. */
static inline quern_bytes qn_take_until(quern_bytes *text, char end)
{
    const char *found = text->size ? memchr(text->data, end, text->size) : NULL;
    quern_bytes taken = {text->data, found ? (size_t)(found - text->data) : text->size};
    *text = qn_skip(*text, taken.size + (found != NULL));
    return taken;
}

/* Takes a run of digits, and returns its length. */
static inline size_t qn_take_digits(quern_bytes *text)
{
    size_t count = 0;
    for (; text->size && qn_is_digit(text->data[0]); count++)
        *text = qn_skip(*text, 1);
    return count;
}

/* Takes `least` to `most` digits, or nothing. An int holds 9. */
static inline bool qn_take_number(quern_bytes *text, size_t least, size_t most, int *number)
{
    size_t count = 0;
    int value = 0;
    for (; count < most && count < text->size && qn_is_digit(text->data[count]); count++)
        value = value * 10 + (text->data[count] - '0');
    if (count < least)
        return false;
    *text = qn_skip(*text, count);
    *number = value;
    return true;
}

static inline bool qn_has_digit(quern_bytes text)
{
    while (text.size && !qn_is_digit(*text.data))
        text = qn_skip(text, 1);
    return text.size > 0;
}

/* Takes a run of ASCII letters. */
static inline quern_bytes qn_take_letters(quern_bytes *text)
{
    quern_bytes taken = {text->data, 0};
    while (taken.size < text->size && (unsigned)((text->data[taken.size] | 0x20) - 'a') < 26)
        taken.size++;
    *text = qn_skip(*text, taken.size);
    return taken;
}

/* Whether the text starts like `shape`, in which 9 is any digit and f any hexadecimal digit. */
static inline bool qn_starts_in_shape(quern_bytes text, const char *shape)
{
    size_t i = 0;
    while (i < text.size && shape[i] &&
           (shape[i] == '9'   ? qn_is_digit(text.data[i])
            : shape[i] == 'f' ? isxdigit((unsigned char)text.data[i])
                              : text.data[i] == shape[i]))
        i++;
    return !shape[i];
}

#define QN_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Whether it is all whitespace, or the Ctrl-Z with which DOS ended files. */
static inline bool qn_is_blank(quern_bytes text)
{
    while (text.size && (qn_is_space(*text.data) || *text.data == '\x1a'))
        text = qn_skip(text, 1);
    return text.size == 0;
}

/* The length of the text up to and including its last `byte`, or 0 if there is none. */
static inline size_t qn_through_last(quern_bytes text, char byte)
{
    const char *last = text.size ? memrchr(text.data, byte, text.size) : NULL;
    return last ? (size_t)(last + 1 - text.data) : 0;
}

/* Whether two occurrences of the separator can overlap, as those of "\n\n" do in "\n\n\n". If so,
 * only a reader that began at the start of the file can tell where records end. */
static inline bool qn_overlaps_itself(quern_bytes separator)
{
    for (size_t shift = 1; shift < separator.size; shift++)
        if (qn_starts_with(separator, qn_skip(separator, shift)))
            return true;
    return false;
}

/* Without the ASCII whitespace at either end. */
static inline quern_bytes qn_trimmed(quern_bytes text)
{
    while (text.size && qn_is_space(text.data[0]))
        text = qn_skip(text, 1);
    while (text.size && qn_is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

#endif
