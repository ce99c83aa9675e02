/* The greatest whole `n` for each `key`, with the short cut for batches of rows. */
#include <quern.h>

enum { KEY, NUMBER };

static void map(quern_task *task, quern_bytes row)
{
    (void)row;
    const quern_value *fields = quern_fields(task);
    quern_number number;
    if (!quern_read_number(task, "n", &fields[NUMBER], &number))
        return;
    if (number.scale == 0 && !number.wide.size)
        quern_emit(task, fields[KEY].bytes,
                   (quern_bytes){(const char *)&number.digits, sizeof number.digits});
    else
        quern_reject(task, "n is not a small whole number");
}

static size_t map_rows(quern_task *task, const quern_batch *fields, size_t count)
{
    quern_number numbers[QUERN_ROW_BATCH];
    int64_t states[QUERN_ROW_BATCH];
    count = quern_read_numbers(task, fields[NUMBER].texts, count, numbers);
    size_t taken = 0;
    for (; taken < count && numbers[taken].scale == 0; taken++)
        states[taken] = numbers[taken].digits;
    quern_emit_each(task, fields[KEY].texts, taken, states, sizeof *states);
    quern_count(task, "batched", (int64_t)taken);
    return taken;
}

static bool merge(quern_task *task, void *state, const void *next)
{
    (void)task;
    if (*(const int64_t *)next > *(int64_t *)state)
        *(int64_t *)state = *(const int64_t *)next;
    return true;
}

static const quern_fold greatest = {.state_size = sizeof(int64_t),
                                    .merge = merge,
                                    .reduce = quern_identity,
                                    .state_type = QUERN_INT};

/* ---- With `coded`: each key is kept under its code, and results are hundredths ---- */

enum { MOST_CODES = 8192, MOST_KEY_BYTES = 31 };

typedef struct kept_key {
    bool is_used;
    char text[MOST_KEY_BYTES];
    size_t size;
} kept_key;

typedef struct coded_task {
    kept_key keys[MOST_CODES];
    quern_buffer room;
} coded_task;

static size_t map_coded(quern_task *task, const quern_batch *fields, size_t count)
{
    coded_task *own = quern_state(task);
    quern_codes codes;
    quern_numbers numbers;
    count = quern_batch_numbers(task, &fields[NUMBER], count, &numbers);
    if (!quern_text_codes(task, fields[KEY].texts, count, &codes) || codes.limit > MOST_CODES)
        return 0;
    size_t row = 0;
    for (; row < count && numbers.scales[row] == 0; row++) {
        kept_key *key = &own->keys[codes.codes[row]];
        if (!key->is_used)
            memcpy(key->text, fields[KEY].texts[row].data, key->size = fields[KEY].texts[row].size);
        key->is_used = true;
        quern_emit(task, (quern_bytes){key->text, key->size},
                   (quern_bytes){(const char *)&numbers.digits[row], sizeof(int64_t)});
    }
    quern_count(task, "coded", (int64_t)row);
    return row;
}

static void emit_hundredths(quern_task *task, const quern_bytes *keys, const quern_value *states,
                            size_t count)
{
    quern_numbers numbers = {0};
    quern_value cells[2 * QUERN_SINGLE_BATCH];
    for (size_t i = 0; i < count; i++) {
        cells[2 * i] = (quern_value){QUERN_BYTES, {keys[i]}};
        memcpy(&numbers.digits[i], states[i].bytes.data, sizeof(int64_t));
        numbers.scales[i] = 2;
    }
    coded_task *own = quern_state(task);
    if (quern_number_cells(task, &numbers, count, &own->room, cells + 1, 2))
        quern_emit_row_each(task, cells, 2, count);
}

static void reduce_coded(quern_task *task, quern_bytes key, quern_values *values)
{
    quern_bytes keys[QUERN_SINGLE_BATCH];
    quern_value states[QUERN_SINGLE_BATCH];
    for (const void *state; quern_next_state(values, &state, NULL);)
        emit_hundredths(task, &key, &(quern_value){QUERN_BYTES, {{state, sizeof(int64_t)}}}, 1);
    for (size_t count; (count = quern_next_singles(values, keys, states));)
        emit_hundredths(task, keys, states, count);
}

static void prepare(quern_task *task, quern_job *job)
{
    quern_want_field(task, "key");
    quern_want_field(task, "n");
    if (quern_param(task, "singly"))
        job->map_rows = NULL;
    if (quern_param(task, "coded")) {
        job->map_rows = map_coded;
        job->reduce = reduce_coded;
        job->state_size = sizeof(coded_task);
    }
}

QUERN_JOB(.prepare = prepare, .map = map, .map_rows = map_rows, .fold = &greatest, .pure = true);
