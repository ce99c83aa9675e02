/* Any bytes as a Parquet file give rows or an error, within the budget. Nested cells are JSON, and
 * a batch's numbers are those of its texts. */
#include "records/binding.h"
#include "records/json/json.h"

#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_ROWS = 5000 }; /* a few bytes can hold billions */

struct quern_task {
    qn_feed feed;
    quern_status status;
    size_t rows;
};

static void count_rows(quern_task *task, size_t count)
{
    if ((task->rows += count) > MOST_ROWS)
        task->status = QUERN_CLOSED;
}

static void map(quern_task *task, quern_bytes record)
{
    (void)record;
    const qn_binding *binding = task->feed.binding;
    for (size_t i = 0; i < binding->description.count; i++) {
        quern_bytes text = binding->row[i].bytes;
        quern_number number;
        assert(binding->row[i].type != QUERN_JSON ||
               qn_json_check_value(text, 0).size == text.size);
        assert(binding->row[i].type != QUERN_DECIMAL || quern_parse_number(text, &number) ||
               memchr(text.data, 'e', text.size) || memchr(text.data, 'E', text.size) ||
               text.size > 10000);
    }
    count_rows(task, 1);
}

static size_t map_vectors(quern_task *task, size_t count)
{
    qn_vectors *vectors = task->feed.vectors;
    const quern_batch *texts;
    quern_numbers numbers;
    quern_error err;
    if ((task->status = vectors->ops->texts(vectors, 0, &texts, &err)) != QUERN_OK)
        return 0;
    for (size_t i = vectors->ops->numbers(vectors, 0, &numbers); i--;) {
        quern_number read, given = {.digits = numbers.digits[i], .scale = (int)numbers.scales[i]};
        assert(texts->texts[i].data ? quern_parse_number(texts->texts[i], &read) &&
                                          quern_number_compare(&read, &given) == 0
                                    : given.scale == QUERN_NULL_SCALE);
    }
    count_rows(task, count);
    return count;
}

static bool rules_out(quern_task *task, size_t field, const qn_bounds *bounds)
{
    (void)task, (void)field;
    return bounds->kind && quern_compare(bounds->least, bounds->greatest) > 0;
}

static void count(quern_task *task, const char *counter, int64_t amount)
{
    (void)task, (void)counter, (void)amount;
}

static void read_as(qn_reading reading, qn_input_file file)
{
    static const atomic_bool never;
    _Atomic uint64_t offset, done_bytes = 0;
    quern_task task = {.feed = {.map = map,
                                .map_vectors = reading.field_count ? map_vectors : NULL,
                                .rules_out = rules_out,
                                .on_count = count,
                                .context = &task,
                                .status = &task.status,
                                .cancelled = &never,
                                .shown_offset = &offset}};
    qn_budget budget = {.limit_bytes = 16 * QN_MIB};
    qn_opening opening = {.description.format = &qn_parquet_format};
    qn_parser *parser = NULL;
    quern_error err;
    reading.max_record_bytes = 16 * QN_KIB;
    if (qn_parquet_format.describe_file(&reading, file, &budget, &opening, &err) == QUERN_OK &&
        qn_parser_open(&parser, &reading, qn_wire_content(&opening.layout), &budget, &err) ==
            QUERN_OK)
        (void)parser->file_ops->read_file(parser, file, NULL, &task.feed, &done_bytes, &err);
    qn_parser_close(parser);
    qn_wire_release(&opening.layout);
    assert(budget.used_bytes == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const quern_options plain, exploding = {.explode = "b"};
    static const quern_job of_rows, of_fields = {.reads_only_fields = true};
    static const qn_wanted_field fields[] = {{"a", .input = QUERN_ALL_INPUTS},
                                             {"b.c", .input = QUERN_ALL_INPUTS}};
    char path[64];
    int fd = memfd_create("in", 0);
    ssize_t written = write(fd, data, size);
    assert(written == (ssize_t)size);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    qn_input_file file = {&(qn_access){0},
                          &(qn_input){"in", {.size = size}, .unpacked_file = path}};
    read_as((qn_reading){&plain, .job = &of_rows}, file);
    read_as((qn_reading){&plain, .job = &of_fields}, file);
    read_as((qn_reading){&plain, &of_fields, .fields = fields, .field_count = 1}, file);
    read_as((qn_reading){&exploding, &of_fields, .fields = fields + 1, .field_count = 1}, file);
    read_as((qn_reading){&exploding, &of_rows, .carries_cells = true}, file);
    close(fd);
    return 0;
}
