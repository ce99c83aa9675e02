/* quern describe: the job's table of columns, under a few lines on how the input was read.
 *
 * It is for strange files, so it goes as far as it can. It skips bad records, describes inputs one
 * by one if they do not fit together, and shows the first lines of a file that it cannot read. */
#include "base/display.h"
#include "base/string_list.h"
#include "cli/commands/commands.h"
#include "cli/views/figures.h"
#include "jobs/jobs.h"
#include "store/input.h"

#include <jansson.h>
#include <sys/stat.h>

enum { MOST_SKIPPED = 100000, SKIPS_LISTED = 3, FIRST_LINES = 10, SHOWN_LINE_BYTES = 200 };

typedef struct findings {
    json_t *layouts; /* for each description, its first file and its number of files */
    uint64_t row_count;
    FILE *out;
} findings;

static void note_files(findings *found, const quern_event *event)
{
    json_t *item = json_object_getn(found->layouts, event->data.data, event->data.size);
    if (!item) {
        QN_SCOPED(qn_wire) name = {0};
        qn_display_text(&name, event->key);
        item = json_pack("[s i]", name.size ? name.data : "", 0);
        if (json_object_setn_new(found->layouts, event->data.data, event->data.size, item) != 0)
            return;
    }
    json_t *files = json_array_get(item, 1);
    json_integer_set(files, json_integer_value(files) + event->value);
}

static void word_layout(qn_wire *line, const char *description)
{
    static const char *const phrases[][3] = {
        {"format", "", ""},
        {"container", ", in a ", " archive"},
        {"compression", ", compressed with ", ""},
        {"encoding", ", encoded as ", ""},
        {"separator", ", separator '", "'"},
        {"quoting", ", quoting: ", ""},
        {"skipped_lines", ", lines skipped at the top: ", ""},
        {"header_line", ", header on line ", ""},
        {"footer_rows", ", rows left out at the end: ", ""},
    };
    json_t *layout = json_loads(description, JSON_ALLOW_NUL, NULL);
    for (size_t i = 0; i < QN_COUNT_OF(phrases); i++) {
        json_t *value = json_object_get(layout, phrases[i][0]);
        if (json_integer_value(value)) {
            qn_wire_printf(line, "%s%lld", phrases[i][1], json_integer_value(value));
        } else if (json_is_string(value)) {
            qn_wire_raw(line, quern_text(phrases[i][1]));
            qn_display_text(line, qn_bytes(json_string_value(value), json_string_length(value)));
            qn_wire_raw(line, quern_text(phrases[i][2]));
        }
    }
    if (json_is_string(json_object_get(layout, "separator")) &&
        json_is_null(json_object_get(layout, "header_line")))
        qn_wire_raw(line, quern_text(", no header"));
    json_decref(layout);
}

static void print_findings(findings *found)
{
    QN_SCOPED(qn_wire) text = {0};
    const char *description;
    json_t *item;
    json_object_foreach(found->layouts, description, item)
    {
        uint64_t others = (uint64_t)json_integer_value(json_array_get(item, 1)) - 1;
        qn_wire_printf(&text, "%s%s%s: ", json_string_value(json_array_get(item, 0)),
                       others ? " and " : "",
                       others ? qn_figure_of_count(others, "more file", "more files").text : "");
        word_layout(&text, description);
        qn_wire_raw(&text, quern_text("\n"));
    }
    qn_wire_printf(&text, "%s\n", qn_figure_of_count(found->row_count, "row", "rows").text);
    if (found->out && !text.failed && fputs(text.data, found->out) >= 0 && found->out == stdout)
        (void)puts("");
    (void)fflush(found->out);
    found->out = NULL;
}

static void on_event(const quern_event *event, void *context)
{
    findings *found = context;
    if (event->kind == QUERN_EVENT_JOB) { /* what came before was about another step */
        json_object_clear(found->layouts);
        found->row_count = 0;
    }
    if (event->kind == QUERN_EVENT_INPUT)
        note_files(found, event);
    if (event->kind == QUERN_EVENT_TALLY && strcmp(event->text, "rows") == 0)
        found->row_count += (uint64_t)event->value;
    if (event->kind == QUERN_EVENT_RESULTS && found->out == stdout)
        print_findings(found);
}

static void emit_line(quern_task *task, quern_bytes line)
{
    quern_emit(task, qn_bytes(line.data, qn_min(line.size, SHOWN_LINE_BYTES)), (quern_bytes){0});
}

/* Refusing a line is what ends the job. */
static bool print_line(void *context, quern_bytes line, const quern_value *value, quern_error *err)
{
    (void)value, (void)err;
    int *number = context;
    QN_SCOPED(qn_wire) shown = {0};
    qn_wire_printf(&shown, "%s%4d  ", *number ? "" : "The file starts:\n", *number + 1);
    qn_display_text(&shown, line);
    return !shown.failed && fprintf(stderr, "%s\n", shown.data) > 0 && ++*number < FIRST_LINES;
}

static bool is_regular_file(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static void print_first_lines(const quern_options *given)
{
    static const quern_job job = {.map = emit_line, .pure = true};
    int number = 0;
    quern_options options = {
        given->inputs,         .sink = &(quern_sink){print_line, .context = &number},
        .workers = 1,          .memory_bytes = given->memory_bytes,
        .split_bytes = QN_MIB, .encodings = given->encodings};
    quern_error unused;
    (void)quern_run(&job, &options, &unused);
}

static int describe(qn_invocation *invocation, bool is_for_eyes)
{
    const char *const *inputs = invocation->options.inputs;
    findings found = {json_object(), .out = is_for_eyes         ? stdout
                                            : invocation->quiet ? NULL
                                                                : stderr};
    invocation->options.on_event = on_event;
    invocation->options.event_context = &found;
    int status = qn_execute(invocation, &qn_describe_job, NULL);
    if (status == 0 && found.out)
        print_findings(&found);
    json_decref(found.layouts);
    invocation->options.event_context = NULL;
    if (status != 0 && qn_list_length(inputs) == 1 && is_regular_file(inputs[0]))
        print_first_lines(&invocation->options);
    return status;
}

static int describe_together_or_apart(qn_invocation *invocation, bool is_for_eyes)
{
    quern_options *options = &invocation->options;
    int status = describe(invocation, is_for_eyes);

    const char *const *inputs = options->inputs;
    bool one_by_one =
        status != 0 && is_for_eyes && qn_list_length(inputs) > 1 && !invocation->pipeline;
    for (; one_by_one && *inputs; inputs++) {
        const char *const single[] = {*inputs, NULL};
        options->inputs = single;
        if (is_regular_file(*inputs) && puts("") >= 0 && fflush(stdout) == 0)
            describe(invocation, true);
        options->inputs = NULL;
    }
    return status;
}

static bool is_named_as_json(const char *path)
{
    return strstr(basename(path), ".json") || strstr(basename(path), ".ndjson");
}

/* A folder stands for its files only if they are of both kinds. */
static void sort_by_kind(const char *input, qn_string_list *json, qn_string_list *others)
{
    struct stat status;
    QN_SCOPED(qn_listing) listing = {0};
    qn_search search = {(const char *const[]){input, NULL}, (const char *const[]){NULL},
                        .limit_bytes = SIZE_MAX};
    quern_error unused; /* the job's own walk will meet it again */
    if (stat(input, &status) != 0 || !S_ISDIR(status.st_mode) ||
        qn_list_inputs(&listing, &search, &unused) != QUERN_OK) {
        qn_string_list_add(is_named_as_json(input) ? json : others, "%s", input);
        return;
    }
    size_t json_count = 0;
    for (size_t i = 0; i < listing.count; i++)
        json_count += is_named_as_json(listing.inputs[i].path);
    if (json_count == 0 || json_count == listing.count) {
        qn_string_list_add(json_count ? json : others, "%s", input);
        return;
    }
    for (const qn_input *file = listing.inputs; file < listing.inputs + listing.count; file++)
        qn_string_list_add(is_named_as_json(file->path) ? json : others, "%s", file->path);
}

static int run(qn_invocation *invocation)
{
    quern_options *options = &invocation->options;
    quern_error err;
    options->skip_bad_records =
        options->skip_bad_records ? options->skip_bad_records : MOST_SKIPPED;
    if (invocation->next_step)
        return qn_execute(invocation, &qn_describe_job, NULL);
    if (options->partitions || options->partitioner || options->bucket_map)
        return qn_exit_status(qn_error(&err, QUERN_USAGE, "describe writes only one part"), &err);
    bool is_for_eyes = !options->output && !options->output_folder &&
                       (!options->to || strcmp(options->to, "table") == 0);
    options->to = is_for_eyes ? "table" : options->to;
    invocation->skips_listed = SKIPS_LISTED;
    QN_SCOPED(qn_string_list) json = {0};
    QN_SCOPED(qn_string_list) others = {0};
    for (const char *const *input = options->inputs; input && *input; input++)
        sort_by_kind(*input, &json, &others);
    if (options->format || !json.count || !others.count || json.failed || others.failed)
        return describe_together_or_apart(invocation, is_for_eyes);
    if (!is_for_eyes)
        return qn_exit_status(
            qn_error(
                &err, QUERN_USAGE,
                "JSON and other formats cannot be described in one table; give one kind at a time"),
            &err);
    options->inputs = qn_string_list_items(&others);
    int status = describe_together_or_apart(invocation, true);
    (void)puts("");
    options->inputs = qn_string_list_items(&json);
    int json_status = describe_together_or_apart(invocation, true);
    options->inputs = NULL;
    return status ? status : json_status;
}

const qn_command qn_describe_command = {
    .name = "describe",
    .summary = "Show how an input is read, and what each column holds",
    .usage = "[OPTION...] [INPUT...]",
    .examples = "  quern describe export.csv\n"
                "  quern describe --where 'status>=500' logs/ --to jsonl\n",
    .job = &qn_describe_job,
    .run = run,
};
