/* quern grep: the lines or rows that match a pattern, in input order.
 *
 * Map gets blocks of many lines, and searches a whole block at once. A line that does not match
 * costs nothing extra: not even its end is looked for. */
#include "jobs/jobs.h"
#include "jobs/whole_rows.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct plan {
    const quern_pattern *pattern;
    bool inverts, counts, names_files;
    bool has_rows;
    size_t cell_count;
} plan;

typedef struct search {
    quern_matcher *matcher;
    int64_t count; /* not yet emitted */
    quern_buffer text;
    quern_value cells[];
} search;

static void emit_with_file(quern_task *task, search *self, quern_bytes file, quern_bytes text)
{
    self->text.size = 0;
    if (quern_append(task, &self->text, file) && quern_append(task, &self->text, quern_text(":")) &&
        quern_append(task, &self->text, text))
        quern_emit(task, (quern_bytes){self->text.data, self->text.size}, (quern_bytes){0});
}

static void emit_row_with_file(quern_task *task, const plan *grep, search *self)
{
    const quern_value *cells = quern_record_cells(task);
    if (!cells)
        return;
    self->cells[0] = (quern_value){QUERN_BYTES, .bytes = quern_text(quern_input_file(task))};
    memcpy(self->cells + 1, cells, grep->cell_count * sizeof *cells);
    quern_emit_row(task, self->cells, grep->cell_count + 1);
}

static void choose(quern_task *task, const plan *grep, search *self, quern_bytes record)
{
    if (grep->counts)
        self->count++;
    else if (grep->has_rows && grep->names_files)
        emit_row_with_file(task, grep, self);
    else if (grep->has_rows)
        quern_emit_encoded(task, quern_encode_record(task));
    else if (grep->names_files)
        emit_with_file(task, self, quern_text(quern_input_file(task)), record);
    else
        quern_emit(task, record, (quern_bytes){0});
}

/* A CR before a line's end stays with the line, as in grep. */
static void choose_lines(quern_task *task, const plan *grep, search *self, const char *start,
                         const char *end)
{
    while (start < end) {
        const char *found = memchr(start, '\n', (size_t)(end - start));
        choose(task, grep, self, (quern_bytes){start, (size_t)((found ? found : end) - start)});
        start = found ? found + 1 : end;
    }
}

static void emit_count(quern_task *task)
{
    const plan *grep = quern_context(task);
    search *self = quern_state(task);
    quern_emit_int(task, quern_text(grep->names_files ? quern_input_file(task) : ""), self->count);
    self->count = 0;
}

static void map_lines(quern_task *task, quern_bytes block)
{
    const plan *grep = quern_context(task);
    search *self = quern_state(task);
    const char *unmatched = block.data;
    quern_search(self->matcher, block);
    for (quern_bytes line; quern_next_matching_line(self->matcher, &line);) {
        if (grep->inverts)
            choose_lines(task, grep, self, unmatched, line.data);
        else
            choose_lines(task, grep, self, line.data, line.data + line.size);
        unmatched = line.data + line.size;
    }
    if (grep->inverts)
        choose_lines(task, grep, self, unmatched, block.data + block.size);
    if (grep->counts)
        emit_count(task);
}

static void map_record(quern_task *task, quern_bytes record)
{
    const plan *grep = quern_context(task);
    search *self = quern_state(task);
    quern_bytes match;
    quern_search(self->matcher, record);
    if (quern_next_match(self->matcher, &match) != grep->inverts)
        choose(task, grep, self, record);
    if (grep->counts)
        emit_count(task);
}

static void set_up(quern_task *task)
{
    const plan *grep = quern_context(task);
    ((search *)quern_state(task))->matcher = quern_matcher_new(task, grep->pattern);
}

/* ---- --count ---- */

static void print_count(quern_task *task, quern_bytes file)
{
    search *self = quern_state(task);
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRId64, self->count);
    if (file.size)
        emit_with_file(task, self, file, quern_text(digits));
    else
        quern_emit(task, quern_text(digits), (quern_bytes){0});
    self->count = 0;
}

static void add_counts(quern_task *task, quern_bytes file, quern_values *counts)
{
    search *self = quern_state(task);
    for (int64_t count; quern_next_int(counts, &count);)
        self->count += count;
    if (file.size)
        print_count(task, file);
}

/* As a tear-down it runs on empty input too. */
static void print_total(quern_task *task)
{
    print_count(task, quern_text(""));
}

static void prepare_to_count(const plan *grep, quern_job *job)
{
    job->fold = &quern_sum;
    job->reduce = add_counts;
    job->reduce_teardown = grep->names_files ? NULL : print_total;
    job->columns = NULL;
    job->writes_records = false;
}

static void prepare(quern_task *task, quern_job *job)
{
    plan *grep = job->context = quern_alloc(task, sizeof *grep);
    const char *regex = quern_param(task, "regexp");
    if (!regex)
        quern_fail(task, "grep needs a pattern");
    if (!grep || !regex)
        return;
    grep->inverts = quern_param(task, "invert-match");
    grep->counts = quern_param(task, "count");
    grep->names_files = quern_param(task, "with-filename");
    grep->has_rows = quern_input_has_rows(task);
    bool in_blocks = !grep->has_rows && quern_record_separator(task).size == 0;
    grep->pattern =
        quern_pattern_new(task, regex,
                          (quern_param(task, "ignore-case") ? QUERN_IGNORE_CASE : 0U) |
                              (quern_param(task, "fixed-strings") ? QUERN_LITERAL : 0U) |
                              (in_blocks ? QUERN_PATTERN_LINES : 0U));
    job->map = in_blocks ? map_lines : map_record;
    job->records = in_blocks ? QUERN_LINE_BLOCKS : QUERN_LINES;
    if (grep->counts) {
        prepare_to_count(grep, job);
        if (grep->has_rows)
            quern_input_schema(task, QUERN_ALL_INPUTS);
    } else if (grep->has_rows && qn_want_whole_rows(task, job)) {
        grep->cell_count = job->column_count;
        if (grep->names_files)
            qn_add_column(task, job, 0, (quern_column){"file", QUERN_BYTES});
    }
    if (grep->counts)
        quern_ignore_order(task);
    else
        quern_offer_any_order(task, NULL);
    job->state_size = sizeof(search) + (grep->cell_count + 1) * sizeof(quern_value);
}

static const quern_column columns[] = {{"line", QUERN_BYTES}};

const quern_job qn_grep_job = {
    .prepare = prepare,
    .map_setup = set_up,
    .columns = columns,
    .column_count = 1,
    .writes_records = true,
    .pure = true,
};
