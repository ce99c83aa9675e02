/* pattern.h: regular expressions, by PCRE2, on text that need not be valid UTF-8.
 *
 * A pattern is compiled once and shared; each thread searches with a matcher of its own.
 * Call order for a matcher: open; then, for each text, start and next or next_line; release. */
#ifndef QN_PATTERN_H
#define QN_PATTERN_H

#include "base/memory.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef struct quern_pattern {
    pcre2_code *code;
    bool utf8, jit;
    bool within_lines;   /* a search of many lines finds what a search of each would */
    bool asks_line_ends; /* but for `$`, which a CR before the LF would hide */
} qn_pattern;

/* `flags` are quern_pattern_flags. A wrong pattern is QUERN_USAGE. */
quern_status qn_pattern_open(qn_pattern *pattern, const char *regex, unsigned flags,
                             quern_error *err);
void qn_pattern_release(qn_pattern *pattern);

/* Groups are numbered from 1. A group without a name gives NULL. */
size_t qn_pattern_group_count(const qn_pattern *pattern);
const char *qn_pattern_group_name(const qn_pattern *pattern, size_t group);

typedef struct qn_matcher {
    const qn_pattern *pattern;
    pcre2_match_data *found;
    pcre2_match_context *limits;
    pcre2_jit_stack *stack;
    size_t stack_bytes;
    qn_region mended;    /* a copy of a text that is not valid UTF-8 */
    quern_bytes text;    /* what results point into */
    const char *subject; /* what PCRE2 reads: the text or its copy */
    size_t offset;       /* where the next search starts */
    bool skips;          /* next_line may search many lines of this text at once */
} qn_matcher;

quern_status qn_matcher_open(qn_matcher *matcher, const qn_pattern *pattern, qn_budget *budget,
                             quern_error *err);
void qn_matcher_release(qn_matcher *matcher);

/* Borrows `text` until the next start. */
quern_status qn_matcher_start(qn_matcher *matcher, quern_bytes text, quern_error *err);

/* Each leaves `data` NULL when there is no more, and fails where PCRE2 gave up. */
quern_status qn_matcher_next(qn_matcher *matcher, quern_bytes *match, quern_error *err);
/* For QUERN_PATTERN_LINES: the next line that holds a match, with its end if it has one. */
quern_status qn_matcher_next_line(qn_matcher *matcher, quern_bytes *line, quern_error *err);

/* What a group took in the last qn_matcher_next; `data` is NULL if it had no part in it. */
quern_bytes qn_matcher_group(const qn_matcher *matcher, size_t group);

#endif
