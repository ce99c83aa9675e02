/* Every parser of records. The first byte picks the format, and the rest is the input.
 *
 * How the bytes arrive changes no record, line number or refusal; and a parser stops just where its
 * `whole` says that a record ends. */
#include "streams.h"

#include "records/binding.h"
#include "records/describe/describe.h"

#include <assert.h>

/* In place of the engine's: all that a parser tells its task goes into a transcript. */
struct quern_task {
    qn_feed feed;
    quern_status status;
    qn_wire *transcript;
};

static void note_place(quern_task *task)
{
    qn_wire_number(task->transcript, task->feed.offset);
    qn_wire_number(task->transcript, task->feed.line);
}

QUERN_PRINTF(2) static void note_bad_record(quern_task *task, const char *format, ...)
{
    note_place(task);
    qn_wire_text(task->transcript, format);
}

QUERN_PRINTF(2) static void note_bad_input(quern_task *task, const char *format, ...)
{
    (void)format;
    task->status = QUERN_FAILED;
}

static void check_count(quern_task *task, const char *name, int64_t amount)
{
    (void)task, (void)name;
    assert(amount >= 0);
}

static void map(quern_task *task, quern_bytes record)
{
    const qn_binding *binding = task->feed.binding;
    note_place(task);
    qn_wire_bytes(task->transcript, record);
    for (size_t i = 0; binding && !binding->look_up && i < binding->description.count; i++)
        qn_wire_bytes(task->transcript, binding->row[i].bytes);
    for (size_t i = 0; binding && i < binding->field_count; i++)
        qn_wire_bytes(task->transcript, binding->fields[i].bytes);
}

static const struct setting {
    quern_options options;
    quern_job job;
    qn_wanted_field field;
} settings[] = {
    {.job = {.records = QUERN_ROWS}},
    {{.format = "csv"}, {.records = QUERN_ROWS}},
    {{.format = "csv"}, {.records = QUERN_ROWS}, {"a", .input = QUERN_ALL_INPUTS}},
    {{.no_header = true}, {.records = QUERN_ROWS}},
    {{.format = "tsv"}, {.records = QUERN_ROWS}},
    {{.format = "jsonl"}, {.records = QUERN_ROWS}, {"a.0.b", .input = QUERN_ALL_INPUTS}},
    {{.format = "access-log"}, {.records = QUERN_ROWS}},
    {{.format = "regex:(?<a>\\w+)(=(?<b>.*))?"}, {.records = QUERN_ROWS}},
    {.job = {.records = QUERN_LINES}},
    {.options = {.record_separator = {"aba", 3}}},
    {.job = {.records = QUERN_FIXED_SIZE, .record_size = 3}},
    {{.format = "access-log:a,b"}, {.records = QUERN_ROWS}, {"a", .input = QUERN_ALL_INPUTS}},
    {{.format = "w3c"}, {.records = QUERN_ROWS}},
    {{.format = "jsonl", .explode = "a.b"},
     {.records = QUERN_ROWS},
     {"a.b", .input = QUERN_ALL_INPUTS}},
    {{.format = "csv", .backslash = true}, {.records = QUERN_ROWS}},
    {{.delimiter = "::"}, {.records = QUERN_ROWS}},
    {{.format = "csv", .skip_lines = {true, 1}, .footer = {true, 2}}, {.records = QUERN_ROWS}},
    {{.format = "markdown"}, {.records = QUERN_ROWS}},
    {{.format = "aligned"}, {.records = QUERN_ROWS}},
    {.job = {.records = QUERN_ROWS, .reads_only_fields = true}},
};

static quern_status parse_all(qn_parser *parser, qn_window *window, const qn_reading *reading,
                              quern_task *task, quern_error *err)
{
    quern_bytes half = {window->bytes.data, window->bytes.size / 2};
    uint64_t stop = window->offset + parser->ops->whole(parser, half);
    if (stop > window->offset) {
        QN_TRY(parser->ops->parse(parser, window, stop, &task->feed, err));
        QN_TRY(task->status);
        assert(window->offset == stop);
    }
    for (;;) {
        QN_TRY(parser->ops->parse(parser, window, UINT64_MAX, &task->feed, err));
        if (window->at_end || task->status != QUERN_OK)
            return task->status;
        QN_TRY(qn_window_extend(window, parser, reading, err));
    }
}

static quern_status transcribe(const struct setting *setting, quern_bytes bytes, size_t step,
                               qn_wire *transcript)
{
    static const atomic_bool never;
    _Atomic uint64_t shown_offset;
    quern_task task = {.transcript = transcript};
    task.feed = (qn_feed){map,
                          .on_bad_record = note_bad_record,
                          .on_bad_input = note_bad_input,
                          .on_count = check_count,
                          .context = &task,
                          .status = &task.status,
                          .cancelled = &never,
                          .shown_offset = &shown_offset};
    qn_reading reading = {&setting->options,
                          &setting->job,
                          .max_record_bytes = QN_MIB,
                          .as_rows = setting->job.records == QUERN_ROWS,
                          .flattens = true,
                          .fields = &setting->field,
                          .field_count = setting->field.name != NULL};
    qn_budget budget = {.limit_bytes = 16 * QN_MIB};
    qn_window window = {.memory = {.budget = &budget}};
    memory_reader source = memory_reader_of(bytes, step);
    qn_opening opening = {0};
    qn_parser *parser = NULL;
    quern_error err;
    quern_status st = qn_describe_input(&opening, &window, &source.reader,
                                        (qn_input_file){&(qn_access){0}, &(qn_input){.path = "in"}},
                                        &reading, &err);
    if (st == QUERN_OK)
        st = qn_parser_open(&parser, &reading, qn_wire_content(&opening.layout), &budget, &err);
    if (st == QUERN_OK) {
        qn_wire_raw(transcript, qn_wire_content(&opening.layout));
        task.feed.line = opening.head_lines;
        st = parse_all(parser, &window, &reading, &task, &err);
    }
    qn_parser_close(parser);
    qn_window_release(&window);
    qn_wire_release(&opening.layout);
    assert(budget.used_bytes == 0);
    return st;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const struct setting *setting = &settings[(uint8_t)(data[0] - 'a') % QN_COUNT_OF(settings)];
    quern_bytes bytes = qn_bytes(data + 1, size - 1);
    qn_wire at_once = {0}, by_bits = {0};
    bool is_read = transcribe(setting, bytes, SIZE_MAX, &at_once) == QUERN_OK;
    bool is_read_by_bits = transcribe(setting, bytes, 1 + size / 32, &by_bits) == QUERN_OK;
    assert(is_read == is_read_by_bits);
    assert(!is_read || quern_equal(qn_wire_content(&at_once), qn_wire_content(&by_bits)));
    qn_wire_release(&at_once);
    qn_wire_release(&by_bits);
    return 0;
}
