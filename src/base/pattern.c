/* PCRE2 can search invalid UTF-8 itself, but then nothing matches a stray byte: `ERROR.*disk` would
 * miss a line with one Latin-1 letter in the middle. So such a text is searched as a copy in which
 * each stray byte is ASCII's "substitute". `.` and `[^x]` match that, and offsets stay the same.
 *
 * Searching many lines at once lets PCRE2 skip ahead with vector code, but is only right for a
 * pattern that cannot see past a line's end. Any other is tried on each line alone. */
#include "base/pattern.h"

#include "base/take.h"
#include "base/unicode.h"

#define SUBSTITUTE '\x1a'
#define MAX_STACK_BYTES (256 * QN_MIB)

/* PCRE2's own limit on backtracking, and more for a long text. */
enum { BASE_STEPS = 10000000, STEPS_PER_BYTE = 16 };

static bool is_plain_escape(char byte)
{
    return byte && strchr("dwSbB\\.^$|?*+()[]{}/-\"' ", byte);
}

/* Errs on the side of "no". */
static bool stays_within_lines(const char *regex, bool literal)
{
    for (quern_bytes rest = quern_text(regex); rest.size;) {
        if (!literal) {
            if (qn_take(&rest, "(?:") || qn_take(&rest, "(?i)"))
                continue;
            if (qn_take(&rest, "(?") || qn_take(&rest, "(*") || qn_take(&rest, "[^") ||
                qn_take(&rest, "[:") || qn_take(&rest, "\\b-") ||
                (qn_take(&rest, "\\") && !is_plain_escape(rest.data[0])))
                return false;
            /* What never gives back could keep the CR of a line's end from the rest. */
            if (strchr("*+?}", rest.data[0]) && rest.data[1] == '+')
                return false;
        }
        if ((unsigned char)rest.data[0] < ' ')
            return false;
        rest = qn_skip(rest, 1);
    }
    return true;
}

static uint32_t compile_options(unsigned flags, bool utf8)
{
    uint32_t options = (utf8 ? PCRE2_UTF : 0) | (flags & QUERN_IGNORE_CASE ? PCRE2_CASELESS : 0);
    if (flags & QUERN_LITERAL)
        return options | PCRE2_LITERAL;
    return options | PCRE2_NEVER_BACKSLASH_C | (utf8 ? PCRE2_UCP : 0) |
           (flags & QUERN_PATTERN_LINES ? PCRE2_MULTILINE : 0);
}

quern_status qn_pattern_open(qn_pattern *pattern, const char *regex, unsigned flags,
                             quern_error *err)
{
    quern_bytes text = quern_text(regex);
    *pattern = (qn_pattern){
        .utf8 = qn_utf8_prefix(text) == text.size, /* else it is for text of the same kind */
        .within_lines = stays_within_lines(regex, flags & QUERN_LITERAL),
        .asks_line_ends = strchr(regex, '$') != NULL,
    };
    int code;
    PCRE2_SIZE offset;
    pattern->code = pcre2_compile((PCRE2_SPTR)regex, text.size,
                                  compile_options(flags, pattern->utf8), &code, &offset, NULL);
    if (!pattern->code) {
        if (code == PCRE2_ERROR_HEAP_FAILED)
            return qn_error_oom(err);
        PCRE2_UCHAR cause[256];
        pcre2_get_error_message(code, cause, sizeof cause);
        return qn_error(err, QUERN_USAGE, "the pattern '%s' is wrong at byte %zu: %s",
                        qn_excerpt_of(text).text, offset, (const char *)cause);
    }
    size_t jit_bytes = 0;
    pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
    pcre2_pattern_info(pattern->code, PCRE2_INFO_JITSIZE, &jit_bytes);
    pattern->jit = jit_bytes > 0;
    return QUERN_OK;
}

void qn_pattern_release(qn_pattern *pattern)
{
    pcre2_code_free(pattern->code);
    *pattern = (qn_pattern){0};
}

static uint32_t number_about(const qn_pattern *pattern, uint32_t what)
{
    uint32_t number = 0;
    pcre2_pattern_info(pattern->code, what, &number);
    return number;
}

size_t qn_pattern_group_count(const qn_pattern *pattern)
{
    return number_about(pattern, PCRE2_INFO_CAPTURECOUNT);
}

const char *qn_pattern_group_name(const qn_pattern *pattern, size_t group)
{
    PCRE2_SPTR entry; /* two bytes of group number, then the name */
    pcre2_pattern_info(pattern->code, PCRE2_INFO_NAMETABLE, &entry);
    for (uint32_t left = number_about(pattern, PCRE2_INFO_NAMECOUNT); left > 0; left--) {
        if ((size_t)(entry[0] << 8 | entry[1]) == group)
            return (const char *)entry + 2;
        entry += number_about(pattern, PCRE2_INFO_NAMEENTRYSIZE);
    }
    return NULL;
}

quern_status qn_matcher_open(qn_matcher *matcher, const qn_pattern *pattern, qn_budget *budget,
                             quern_error *err)
{
    *matcher = (qn_matcher){
        .pattern = pattern,
        .found = pcre2_match_data_create_from_pattern(pattern->code, NULL),
        .limits = pcre2_match_context_create(NULL),
        .mended = {.budget = budget},
        .offset = 1, /* past the end, until the first start */
    };
    return matcher->found && matcher->limits ? QUERN_OK : qn_error_oom(err);
}

static void release_stack(qn_matcher *matcher)
{
    pcre2_jit_stack_free(matcher->stack);
    qn_budget_give(matcher->mended.budget, matcher->stack_bytes);
    matcher->stack = NULL;
    matcher->stack_bytes = 0;
}

void qn_matcher_release(qn_matcher *matcher)
{
    release_stack(matcher);
    pcre2_match_data_free(matcher->found);
    pcre2_match_context_free(matcher->limits);
    qn_region_release(&matcher->mended);
    *matcher = (qn_matcher){0};
}

quern_status qn_matcher_start(qn_matcher *matcher, quern_bytes text, quern_error *err)
{
    matcher->text = text;
    matcher->subject = matcher->text.data = text.size ? text.data : "";
    matcher->offset = 0;
    uint64_t steps = qn_min(BASE_STEPS + (uint64_t)text.size * STEPS_PER_BYTE, UINT32_MAX);
    pcre2_set_match_limit(matcher->limits, (uint32_t)steps);

    size_t valid = matcher->pattern->utf8 ? qn_utf8_prefix(text) : text.size;
    if (valid == text.size)
        return QUERN_OK;
    QN_TRY(qn_region_grow(&matcher->mended, text.size, err));
    qn_put(matcher->mended.data, text);
    for (; valid < text.size; valid += qn_utf8_prefix(qn_skip(text, valid)))
        matcher->mended.data[valid++] = SUBSTITUTE;
    matcher->subject = matcher->mended.data;
    return QUERN_OK;
}

static quern_status grow_stack(qn_matcher *matcher, quern_error *err)
{
    size_t bytes = qn_max(matcher->stack_bytes * 2, QN_MIB);
    release_stack(matcher);
    pcre2_jit_stack_assign(matcher->limits, NULL, NULL);
    quern_status status = qn_budget_take(matcher->mended.budget, bytes, err);
    if (status != QUERN_OK)
        return qn_error_wrap(err, status, "backtracking in the pattern");
    matcher->stack_bytes = bytes;
    matcher->stack = pcre2_jit_stack_create(bytes, bytes, NULL);
    pcre2_jit_stack_assign(matcher->limits, NULL, matcher->stack);
    return matcher->stack ? QUERN_OK : qn_error_oom(err);
}

/* Searches `subject` from `offset` on. The result is in `matcher->found`. */
static quern_status search(qn_matcher *matcher, quern_bytes subject, size_t offset, bool *matched,
                           quern_error *err)
{
    const qn_pattern *pattern = matcher->pattern;
    int code;
    for (;;) {
        code = (pattern->jit ? pcre2_jit_match : pcre2_match)(
            pattern->code, (PCRE2_SPTR)subject.data, subject.size, offset, PCRE2_NO_UTF_CHECK,
            matcher->found, matcher->limits);
        if (code != PCRE2_ERROR_JIT_STACKLIMIT || matcher->stack_bytes >= MAX_STACK_BYTES)
            break;
        QN_TRY(grow_stack(matcher, err));
    }
    *matched = code >= 0;
    if (*matched || code == PCRE2_ERROR_NOMATCH)
        return QUERN_OK;
    if (code == PCRE2_ERROR_NOMEMORY)
        return qn_error_oom(err);
    PCRE2_UCHAR cause[256];
    pcre2_get_error_message(code, cause, sizeof cause);
    return qn_error(err, QUERN_FAILED,
                    "the pattern backtracks too much (%s); avoid a repeat inside a repeat",
                    (const char *)cause);
}

static quern_bytes whole_subject(const qn_matcher *matcher)
{
    return qn_bytes(matcher->subject, matcher->text.size);
}

quern_bytes qn_matcher_group(const qn_matcher *matcher, size_t group)
{
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(matcher->found);
    if (group >= pcre2_get_ovector_count(matcher->found) || ends[2 * group] == PCRE2_UNSET)
        return (quern_bytes){0};
    return qn_bytes(matcher->text.data + ends[2 * group], ends[2 * group + 1] - ends[2 * group]);
}

quern_status qn_matcher_next(qn_matcher *matcher, quern_bytes *match, quern_error *err)
{
    quern_bytes subject = whole_subject(matcher);
    bool matched = false;
    *match = (quern_bytes){0};
    if (matcher->offset <= subject.size)
        QN_TRY(search(matcher, subject, matcher->offset, &matched, err));
    matcher->offset = subject.size + 1;
    if (!matched)
        return QUERN_OK;
    *match = qn_matcher_group(matcher, 0);
    quern_bytes rest = qn_skip(subject, pcre2_get_ovector_pointer(matcher->found)[1]);
    if (match->size == 0) { /* it must not be found again */
        if (rest.size == 0)
            return QUERN_OK;
        if (matcher->pattern->utf8)
            qn_take_character(&rest);
        else
            rest = qn_skip(rest, 1);
    }
    matcher->offset = subject.size - rest.size;
    return QUERN_OK;
}

/* Moves to the start of the first line in which a search of all the rest finds a match. */
static quern_status skip_to_candidate(qn_matcher *matcher, quern_error *err)
{
    quern_bytes rest = qn_skip(whole_subject(matcher), matcher->offset);
    bool matched;
    QN_TRY(search(matcher, rest, 0, &matched, err));
    if (!matched) {
        matcher->offset += rest.size;
        return QUERN_OK;
    }
    const char *end = memrchr(rest.data, '\n', pcre2_get_ovector_pointer(matcher->found)[0]);
    matcher->offset += end ? (size_t)(end + 1 - rest.data) : 0;
    return QUERN_OK;
}

quern_status qn_matcher_next_line(qn_matcher *matcher, quern_bytes *line, quern_error *err)
{
    const qn_pattern *pattern = matcher->pattern;
    quern_bytes subject = whole_subject(matcher);
    if (matcher->offset == 0)
        matcher->skips = pattern->within_lines &&
                         !(pattern->asks_line_ends && memchr(subject.data, '\r', subject.size));
    *line = (quern_bytes){0};
    while (!line->data && matcher->offset < subject.size) {
        if (matcher->skips)
            QN_TRY(skip_to_candidate(matcher, err));
        size_t start = matcher->offset;
        if (start == subject.size)
            break;
        const char *end = memchr(subject.data + start, '\n', subject.size - start);
        matcher->offset = end ? (size_t)(end + 1 - subject.data) : subject.size;

        quern_bytes bare = qn_bytes(subject.data + start, matcher->offset - start - (end != NULL));
        bool crlf = end && bare.size && end[-1] == '\r', matched = true;
        bare.size -= crlf;
        if (!matcher->skips || crlf)
            QN_TRY(search(matcher, bare, 0, &matched, err));
        if (matched)
            *line = qn_bytes(matcher->text.data + start, matcher->offset - start);
    }
    return QUERN_OK;
}
