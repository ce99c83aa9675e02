/* quern index: for each word, the files that hold it, and how often.
 *
 * The word and the file together are the key, so counting is a plain sum, and a word may be in any
 * number of files. */
#include "jobs/jobs.h"
#include "jobs/words.h"

typedef struct index_task {
    quern_cutter *cutter;
    quern_buffer text;
} index_task;

static void make_cutter(quern_task *task)
{
    const qn_word_source *source = quern_context(task);
    index_task *own = quern_state(task);
    own->cutter = quern_cutter_new(task, source->lexicon);
}

static void count_in_file(quern_task *task, const quern_bytes *words, size_t count)
{
    quern_buffer *key = &((index_task *)quern_state(task))->text;
    quern_bytes file = quern_text(quern_input_file(task));
    for (size_t i = 0; i < count; i++) {
        key->size = 0;
        if (quern_key_text(task, key, words[i], QUERN_ASCENDING) && quern_append(task, key, file))
            quern_emit_int(task, (quern_bytes){key->data, key->size}, 1);
    }
}

static void map(quern_task *task, quern_bytes record)
{
    const index_task *own = quern_state(task);
    quern_cut_words(own->cutter, qn_words_text(task, quern_context(task), record), count_in_file);
}

static void reduce(quern_task *task, quern_bytes key, quern_values *counts)
{
    quern_buffer *word = &((index_task *)quern_state(task))->text;
    word->size = 0;
    quern_key_take_text(task, &key, QUERN_ASCENDING, word);
    quern_value cells[] = {{QUERN_BYTES, .bytes = {word->data, word->size}},
                           {QUERN_BYTES, .bytes = key},
                           {QUERN_INT, .integer = 0}};
    for (int64_t count; quern_next_int(counts, &count);)
        cells[2].integer += count;
    quern_emit_row(task, cells, 3);
}

static void prepare(quern_task *task, quern_job *job)
{
    qn_word_source *source = job->context = quern_alloc(task, sizeof *source);
    if (source)
        *source = qn_words_prepare(task, job);
}

static const quern_column columns[] = {
    {"word", QUERN_BYTES}, {"file", QUERN_BYTES}, {"count", QUERN_INT}};

const quern_job qn_index_job = {
    .prepare = prepare,
    .map_setup = make_cutter,
    .map = map,
    .fold = &quern_sum,
    .reduce = reduce,
    .state_size = sizeof(index_task),
    .columns = columns,
    .column_count = 3,
    .pure = true,
};
