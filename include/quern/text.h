/* quern/text.h: buffers, words, regular expressions, exact numbers, times and sort keys.
 *
 * An object from a function named quern_*_new is freed for you, as memory from quern_alloc is. If
 * such a function returns NULL, the task has failed. */
#ifndef QUERN_H
#include "../quern.h" /* which includes this file in its turn */
#elif !defined(QUERN_TEXT_H)
#define QUERN_TEXT_H

/* ---- Bytes ---- */

/* Compares as quern sorts keys: by unsigned bytes, with a prefix first. The result is below, equal
 * to or above 0, as with memcmp. */
static inline int quern_compare(quern_bytes a, quern_bytes b)
{
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Bytes that can grow. The memory is counted and freed as that of quern_alloc is. Start from {0},
 * and set `size` to 0 to use the buffer again. */
typedef struct quern_buffer {
    char *data;
    size_t size, capacity;
    void *owner; /* for quern's own use */
} quern_buffer;

/* The first makes room for `extra` more bytes. If memory runs out, each fails the task and returns
 * false. */
bool quern_reserve(quern_task *task, quern_buffer *buffer, size_t extra);
bool quern_append(quern_task *task, quern_buffer *buffer, quern_bytes bytes);

/* Appends as printf would, and returns the whole content of the buffer. */
quern_bytes quern_append_format(quern_task *task, quern_buffer *buffer, const char *format, ...)
    QUERN_PRINTF(3);

static inline quern_bytes quern_buffer_bytes(const quern_buffer *buffer)
{
    quern_bytes bytes = {buffer->data ? buffer->data : "", buffer->size};
    return bytes;
}

/* Takes the text up to the next `separator` off the front of `text`. "a,,b" has three items, and ""
 * has one. After the last item, `text->data` is NULL. Quotes have no special meaning. */
bool quern_next_item(quern_bytes *text, char separator, quern_bytes *item);

/* ---- Words ---- */

/* quern_next_word for many words at once. Returns how many it stored, or 0 if none was left. */
#define QUERN_WORD_BATCH 256
size_t quern_next_words(quern_bytes *text, quern_bytes words[QUERN_WORD_BATCH]);

/* Other ways to find words. With no rule set, the words are those of quern_next_word. */
typedef struct quern_word_rules {
    bool lower;             /* put the text in lower case first */
    const char *pattern;    /* each match is a word */
    bool unicode;           /* let ICU find the words of any language, and fold their case */
    quern_bytes dictionary; /* for `unicode`: terms to keep whole, one on each line */
    quern_bytes stop_words; /* words to leave out */
} quern_word_rules;

/* A lexicon is a set of rules, ready for use; make it once, in `prepare`. A cutter applies it; make
 * one in each task. */
typedef struct quern_lexicon quern_lexicon;
typedef struct quern_cutter quern_cutter;
const quern_lexicon *quern_lexicon_new(quern_task *task, const quern_word_rules *rules);
quern_cutter *quern_cutter_new(quern_task *task, const quern_lexicon *lexicon);

/* Passes the words of `text` to `take`, several at a time. */
typedef void quern_take_words(quern_task *task, const quern_bytes *words, size_t count);
void quern_cut_words(quern_cutter *cutter, quern_bytes text, quern_take_words *take);

/* ---- Regular expressions ---- */

/* Patterns have the syntax of PCRE2, and work on UTF-8. A byte that is not valid UTF-8 is not an
 * error: `.` and `[^x]` match it. Make a pattern once, in `prepare`, and a matcher in each task. */
typedef enum quern_pattern_flags {
    QUERN_IGNORE_CASE = 1,
    QUERN_LITERAL = 2,       /* no character is special */
    QUERN_PATTERN_LINES = 4, /* for quern_next_matching_line */
} quern_pattern_flags;

typedef struct quern_pattern quern_pattern;
typedef struct quern_matcher quern_matcher;
const quern_pattern *quern_pattern_new(quern_task *task, const char *regex, unsigned flags);
quern_matcher *quern_matcher_new(quern_task *task, const quern_pattern *pattern);

/* Call quern_search with a text, then take either its matches or its matching lines. A line comes
 * with its LF or CRLF, which the pattern does not see. Endless backtracking fails the task. */
void quern_search(quern_matcher *matcher, quern_bytes text);
bool quern_next_match(quern_matcher *matcher, quern_bytes *match);
bool quern_next_matching_line(quern_matcher *matcher, quern_bytes *line);

/* What a group captured in the last quern_next_match. Groups count from 1. `data` is NULL if the
 * group was not part of the match. */
quern_bytes quern_match_group(const quern_matcher *matcher, size_t group);

/* ---- Numbers ---- */

/* Each returns false unless the whole text is a number. The locale has no effect. */
bool quern_parse_int(quern_bytes text, int64_t *number);
bool quern_parse_double(quern_bytes text, double *number);

/* Whether the text stands for a missing number or time: it is blank, NA, N/A, #N/A, n/a, NULL, null
 * or \N. Check this before you read a value that is optional. */
bool quern_is_missing(quern_bytes text);

/* An exact number: `digits` / 10^`scale`, with a scale from 0 to 18. A number that does not fit
 * that form is called wide. Then `wide` points to its digits in the text that it was read from,
 * `digits` holds only its sign, and the scale may have any value. */
typedef struct quern_number {
    int64_t digits;
    int scale;
    quern_bytes wide;
} quern_number;

/* Returns false unless the whole text is a number, such as "12", " +5. ", "-.5" or "1.5e-3". It may
 * have 10,000 digits before its point and 10,000 after it. */
bool quern_parse_number(quern_bytes text, quern_number *number);

/* Reads one of quern_fields as a number, following the options `thousands`, `decimal_comma` and
 * `currency`. If it is not a number, this rejects the record, with `name` in the message. */
bool quern_read_number(quern_task *task, const char *name, const quern_value *field,
                       quern_number *number);

/* The same for the texts of a quern_batch, but it rejects nothing. It stops at the first text that
 * is not a number or is a wide one, and returns how many it has read. */
size_t quern_read_numbers(quern_task *task, const quern_bytes *texts, size_t count,
                          quern_number *numbers);

/* Converts a number to a QUERN_INT if it can. Otherwise the result is a QUERN_DECIMAL, whose text
 * replaces the content of `room`. It has the decimal places that it needs, and at least `places`.
 */
quern_value quern_number_value(quern_task *task, const quern_number *number, int places,
                               quern_buffer *room);

/* Multiplies `*digits` by 10^`places`. On overflow it returns false, and `*digits` is garbage. */
static inline bool quern_shift_digits(int64_t *digits, int places)
{
    for (; places > 0; places--)
        if (__builtin_mul_overflow(*digits, 10, digits))
            return false;
    return true;
}

/* The result is below, equal to or above 0. */
int quern_number_compare(const quern_number *a, const quern_number *b);

/* An exact sum of any width. Clear it, add to it, then take either its sum or its mean. The result
 * is valid until the next clear. A mean is rounded as that of quern_mean is. */
typedef struct quern_total quern_total;
quern_total *quern_total_new(quern_task *task);
void quern_total_clear(quern_total *total);
void quern_total_add(quern_total *total, const quern_number *number);
quern_number quern_total_sum(quern_total *total);
quern_number quern_total_mean(quern_total *total, uint64_t count);

/* ---- Times ---- */

/* A moment in the years 0 to 9999, counted from the start of 1970 in UTC. */
typedef struct quern_time {
    int64_t seconds;
    int32_t nanoseconds;
} quern_time;

/* Reads "2024-01-31", "2024-01-31T09:30:00.5+01:00", "Jan 31, 2024 9:30 PM", "1706693400" and the
 * other forms in docs/values.md. A time without an offset is in UTC. */
bool quern_parse_time(quern_bytes text, quern_time *time);
/* The same, following the options `dates` and `zone`. If the text is not a time, this rejects the
 * record, with `name` in the message; or, if `name` is NULL, only returns false. */
bool quern_read_time(quern_task *task, const char *name, quern_bytes text, quern_time *time);

/* Names the unit that holds the time, in UTC: from "2024" to "2024-01-31T08:30:59", the ISO week
 * "2024-W05", or the quarter "2024-Q1". */
typedef enum quern_time_unit {
    QUERN_YEAR,
    QUERN_MONTH,
    QUERN_DAY,
    QUERN_HOUR,
    QUERN_MINUTE,
    QUERN_SECOND,
    QUERN_WEEK,
    QUERN_QUARTER,
} quern_time_unit;
#define QUERN_BUCKET_SIZE 20
quern_bytes quern_time_bucket(quern_time time, quern_time_unit unit, char room[QUERN_BUCKET_SIZE]);

/* The start of the span of `count` units that holds the time, such as five minutes. Spans of months
 * or more are counted from the year 0, weeks from Monday 1969-12-29, and the others from 1970. */
quern_time quern_time_floor(quern_time time, quern_time_unit unit, uint32_t count);

/* Adds the offset of the option `zone`, so that quern_time_bucket gives the local bucket. */
quern_time quern_local_time(const quern_task *task, quern_time time);

/* Writes "2024-01-31T08:30:00.25Z" or, with the option `zone`, the local time and its offset. */
#define QUERN_TIME_SIZE 40
quern_bytes quern_format_time(const quern_task *task, quern_time time, char room[QUERN_TIME_SIZE]);

/* ---- Sort keys ---- */

/* quern sorts keys as bytes. To sort in another way, build the key with these calls. Each appends
 * one field, and keys then sort by their first field, their second, and so on. NaN comes after
 * every other double. If memory runs out, each fails the task and returns false. */
typedef enum quern_order { QUERN_ASCENDING, QUERN_DESCENDING } quern_order;
bool quern_key_int(quern_task *task, quern_buffer *key, int64_t value, quern_order order);
bool quern_key_double(quern_task *task, quern_buffer *key, double value, quern_order order);
bool quern_key_text(quern_task *task, quern_buffer *key, quern_bytes value, quern_order order);
bool quern_key_time(quern_task *task, quern_buffer *key, quern_time value, quern_order order);
bool quern_key_number(quern_task *task, quern_buffer *key, const quern_number *value,
                      quern_order order);

/* Each takes a field off the front of such a key, or returns false if none is there. Text is
 * appended to `text`. Take a time as two integers: its seconds and its nanoseconds. */
bool quern_key_take_int(quern_bytes *key, quern_order order, int64_t *value);
bool quern_key_take_double(quern_bytes *key, quern_order order, double *value);
bool quern_key_take_text(quern_task *task, quern_bytes *key, quern_order order, quern_buffer *text);
/* Takes `count` texts in ascending order at once. They lie in the key, or replace what `room`
 * holds. */
bool quern_key_take_texts(quern_task *task, quern_bytes *key, quern_buffer *room,
                          quern_bytes *texts, size_t count);

/* For `map_rows`: makes each row's key from its texts in the `chosen` fields, as quern_key_text
 * would in ascending order. The keys replace what `room` holds. */
bool quern_key_texts(quern_task *task, quern_buffer *room, const quern_batch *const *chosen,
                     size_t chosen_count, quern_bytes *keys, size_t row_count);
/* The same, with a byte before each of the first `marked_count` fields: '0' if its `data` is NULL,
 * and else '1'. */
bool quern_key_marked_texts(quern_task *task, quern_buffer *room, const quern_batch *const *chosen,
                            size_t chosen_count, size_t marked_count, quern_bytes *keys,
                            size_t row_count);

#endif
