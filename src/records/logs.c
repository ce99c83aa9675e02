/* Logs as rows: the access logs of nginx and Apache, and any other lines by a pattern. */
#include "records/logs.h"

#include "base/pattern.h"
#include "base/take.h"
#include "records/line_rows.h"
#include "records/rows.h"

#include <stdlib.h>

/* ---- Access logs ----
 *
 *     ip ident user [time] "method path?query HTTP/1.1" status bytes "referer" "agent" ...
 *
 * The common log format ends after `bytes`. Quoted text keeps the server's escapes, since they
 * stand for bytes that no terminal should be sent. */

enum { IP, USER, TIME, METHOD, PATH, QUERY, STATUS, BYTES, REFERER, AGENT, COLUMN_COUNT };

static const quern_column access_columns[COLUMN_COUNT] = {
    {"ip", QUERN_BYTES},     {"user", QUERN_BYTES}, {"time", QUERN_BYTES},
    {"method", QUERN_BYTES}, {"path", QUERN_BYTES}, {"query", QUERN_BYTES},
    {"status", QUERN_INT},   {"bytes", QUERN_INT},  {"referer", QUERN_BYTES},
    {"agent", QUERN_BYTES}};

static quern_value text_cell(quern_bytes text)
{
    return (quern_value){QUERN_BYTES, .bytes = text};
}

static bool take_quoted(quern_bytes *rest, quern_value *cell)
{
    if (!qn_take(rest, " \""))
        return false;
    const char *start = rest->data, *end = start + rest->size;
    for (const char *at = start; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const char *escapes = at;
        while (escapes > start && escapes[-1] == '\\')
            escapes--;
        if ((at - escapes) % 2 == 0 && (at + 1 == end || at[1] == ' ')) {
            *cell = text_cell(qn_bytes(start, (size_t)(at - start)));
            *rest = qn_skip(*rest, cell->bytes.size + 1);
            return true;
        }
    }
    return false;
}

static bool take_number(quern_bytes *rest, quern_value *cell)
{
    if (!qn_take(rest, " "))
        return false;
    quern_bytes digits = {rest->data, 0};
    digits.size = qn_take_digits(rest);
    bool is_plain = digits.size == 1 || (digits.size && *digits.data != '0');
    *cell = digits.size ? (quern_value){is_plain ? QUERN_DECIMAL : QUERN_BYTES, .bytes = digits}
                        : QN_NULL_CELL;
    return (digits.size || qn_take(rest, "-")) && (rest->size == 0 || *rest->data == ' ');
}

/* Scanners send anything at all, and servers log it. */
static void split_request(quern_bytes request, quern_value *row)
{
    row[METHOD] = row[PATH] = row[QUERY] = text_cell(quern_text(""));
    quern_bytes method = qn_take_until(&request, ' ');
    request = qn_trimmed(request);
    for (size_t i = 0; i < method.size; i++)
        if ((method.data[i] < 'A' || method.data[i] > 'Z') && !strchr("-_", method.data[i]))
            return;
    size_t through_space = qn_through_last(request, ' ');
    if (through_space && qn_starts_with(qn_skip(request, through_space), quern_text("HTTP/")))
        request = qn_trimmed(qn_bytes(request.data, through_space));
    else if (through_space || !qn_starts_with(request, quern_text("/")))
        return;
    row[METHOD].bytes = method;
    row[PATH].bytes = qn_take_until(&request, '?');
    row[QUERY].bytes = request;
}

/* Apache's vhost_combined has the server's name and port in front. */
static bool split_client(quern_bytes client, quern_value *row)
{
    quern_bytes first = qn_take_until(&client, ' '), second = qn_take_until(&client, ' ');
    bool has_server = memchr(first.data, ':', first.size) && second.size > 1 &&
                      qn_starts_with(client, quern_text("- ")) && client.size > 2;
    if (has_server)
        client = qn_skip(client, 2);
    row[IP] = text_cell(has_server ? second : first);
    row[USER] = text_cell(qn_bytes(client.data, client.size - (client.size > 0)));
    return first.size && qn_ends_with(client, quern_text(" "));
}

/* A client may send a user name with brackets, so the time is known by the quote after it. */
static bool take_client_and_time(quern_bytes *rest, quern_value *row)
{
    const char *start = rest->data;
    do
        qn_take_until(rest, ']');
    while (rest->size && !qn_starts_with(*rest, quern_text(" \"")));
    if (rest->size == 0)
        return false;
    quern_bytes both = qn_bytes(start, (size_t)(rest->data - start) - 1);
    size_t through_bracket = qn_through_last(both, '[');
    row[TIME] = text_cell(qn_skip(both, through_bracket));
    return through_bracket && split_client(qn_bytes(start, through_bracket - 1), row);
}

static bool split_access_line(quern_bytes rest, quern_value *row)
{
    while (rest.size && *rest.data == '\0') /* the hole that a crash or copytruncate leaves */
        rest = qn_skip(rest, 1);
    if (!take_client_and_time(&rest, row))
        return false;
    quern_value request;
    if (!take_quoted(&rest, &request) || !take_number(&rest, &row[STATUS]) ||
        !take_number(&rest, &row[BYTES]))
        return false;
    split_request(request.bytes, row);
    row[REFERER] = row[AGENT] = QN_NULL_CELL;
    return !qn_starts_with(rest, quern_text(" \"")) ||
           (take_quoted(&rest, &row[REFERER]) &&
            (!qn_starts_with(rest, quern_text(" \"")) || take_quoted(&rest, &row[AGENT])));
}

bool qn_is_access_log_line(quern_bytes line)
{
    quern_value row[COLUMN_COUNT];
    return split_access_line(qn_trimmed(line), row);
}

bool qn_is_error_log_line(quern_bytes line)
{
    return qn_starts_in_shape(line, "9999/99/99 99:99:99 [") ||      /* nginx */
           (qn_take(&line, "[") && line.size > strlen("Mon Jan ") && /* Apache */
            qn_starts_in_shape(qn_skip(line, strlen("Mon Jan ")), "99 99:99:99"));
}

static quern_status split_access(qn_line_rows *self, quern_bytes line, quern_error *err)
{
    if (split_access_line(qn_trimmed(line), self->binding.row))
        return QUERN_OK;
    if (qn_is_error_log_line(line))
        return qn_error(err, QUERN_FAILED,
                        "this is an error log; name only the access logs, as in DIR/*access*, or "
                        "read it with --format lines or regex:PATTERN");
    return qn_error(err, QUERN_FAILED, "not a line of a common or combined access log: %s",
                    qn_excerpt_of(line).text);
}

static quern_status read_access_head(const qn_reading *reading, qn_window *window,
                                     qn_opening *opening, quern_error *err)
{
    return qn_line_rows_head(reading, window, opening, access_columns, COLUMN_COUNT, err);
}

static quern_status open_access(qn_parser **parser, const qn_reading *reading, quern_bytes detail,
                                qn_budget *budget, quern_error *err)
{
    static const qn_line_syntax syntax = {&qn_access_log_format, sizeof(qn_line_rows),
                                          .split = split_access};
    return qn_line_rows_open(parser, &syntax, reading, detail, budget, err);
}

const qn_format qn_access_log_format = {"access-log", .read_head = read_access_head,
                                        .open = open_access, .writes = &qn_tsv_rows};

/* ---- Any lines: each named group of a pattern is a column ---- */

typedef struct matched_rows {
    qn_line_rows rows;
    qn_pattern pattern;
    qn_matcher matcher;
    size_t *groups; /* of each column */
} matched_rows;

static quern_status open_pattern(qn_pattern *pattern, const qn_reading *reading, quern_error *err)
{
    return qn_pattern_open(pattern, reading->options->format + strlen(QN_REGEX_PREFIX), 0, err);
}

static quern_status split_by_pattern(qn_line_rows *rows, quern_bytes line, quern_error *err)
{
    matched_rows *self = (matched_rows *)rows;
    quern_bytes match;
    QN_TRY(qn_matcher_start(&self->matcher, line, err));
    QN_TRY(qn_matcher_next(&self->matcher, &match, err));
    if (!match.data)
        return qn_error(err, QUERN_FAILED, "the pattern of --format does not match: %s",
                        qn_excerpt_of(line).text);
    for (size_t i = 0; i < rows->binding.heading.count; i++) {
        quern_bytes taken = qn_matcher_group(&self->matcher, self->groups[i]);
        rows->binding.row[i] = taken.data ? text_cell(taken) : QN_NULL_CELL;
    }
    return QUERN_OK;
}

static quern_status read_regex_head(const qn_reading *reading, qn_window *window,
                                    qn_opening *opening, quern_error *err)
{
    qn_pattern pattern;
    QN_TRY(open_pattern(&pattern, reading, err));
    size_t group_count = qn_pattern_group_count(&pattern), count = 0;
    quern_column *columns = calloc(group_count + 1, sizeof *columns);
    for (size_t group = 1; columns && group <= group_count; group++) {
        columns[count] = (quern_column){qn_pattern_group_name(&pattern, group), QUERN_BYTES};
        count += columns[count].name != NULL;
    }
    quern_status st =
        !columns ? qn_error_oom(err)
        : count  ? qn_line_rows_head(reading, window, opening, columns, count, err)
                 : qn_error(err, QUERN_USAGE, "--format regex: name a group, as in (?<level>\\w+)");
    free(columns);
    qn_pattern_release(&pattern);
    return st;
}

static void release_matched(qn_line_rows *rows)
{
    matched_rows *self = (matched_rows *)rows;
    qn_matcher_release(&self->matcher);
    qn_pattern_release(&self->pattern);
    free(self->groups);
}

static quern_status open_regex(qn_parser **parser, const qn_reading *reading, quern_bytes detail,
                               qn_budget *budget, quern_error *err)
{
    static const qn_line_syntax syntax = {&qn_regex_format, sizeof(matched_rows), split_by_pattern,
                                          .release = release_matched};
    QN_TRY(qn_line_rows_open(parser, &syntax, reading, detail, budget, err));
    matched_rows *self = (matched_rows *)*parser;
    QN_TRY(open_pattern(&self->pattern, reading, err));
    size_t group_count = qn_pattern_group_count(&self->pattern), count = 0;
    if (!(self->groups = calloc(group_count + 1, sizeof *self->groups)))
        return qn_error_oom(err);
    for (size_t group = 1; group <= group_count; group++)
        if (qn_pattern_group_name(&self->pattern, group))
            self->groups[count++] = group;
    return qn_matcher_open(&self->matcher, &self->pattern, budget, err);
}

const qn_format qn_regex_format = {"regex", .read_head = read_regex_head, .open = open_regex,
                                   .writes = &qn_tsv_rows};
