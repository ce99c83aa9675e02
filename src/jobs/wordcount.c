/* quern wordcount: how often each word occurs. */
#include "jobs/jobs.h"
#include "jobs/top.h"
#include "jobs/words.h"

typedef struct wordcount_plan {
    qn_word_source source;
    qn_top_plan top;
} wordcount_plan;

typedef struct wordcount_task {
    quern_cutter *cutter;
    qn_top_offers offers;
} wordcount_task;

static void map(quern_task *task, quern_bytes text)
{
    quern_bytes words[QUERN_WORD_BATCH];
    for (size_t count; (count = quern_next_words(&text, words));)
        quern_emit_int_each(task, words, count, 1);
}

/* ---- Other ideas of a word ---- */

static void make_cutter(quern_task *task)
{
    const wordcount_plan *plan = quern_context(task);
    wordcount_task *own = quern_state(task);
    own->cutter = quern_cutter_new(task, plan->source.lexicon);
}

static void count_words(quern_task *task, const quern_bytes *words, size_t count)
{
    quern_emit_int_each(task, words, count, 1);
}

static void map_by_rules(quern_task *task, quern_bytes record)
{
    const wordcount_plan *plan = quern_context(task);
    const wordcount_task *own = quern_state(task);
    quern_cut_words(own->cutter, qn_words_text(task, &plan->source, record), count_words);
}

/* ---- --top ---- */

static void offer_word(quern_task *task, quern_bytes word, quern_values *counts)
{
    const wordcount_plan *plan = quern_context(task);
    wordcount_task *own = quern_state(task);
    quern_value cells[] = {{QUERN_BYTES, .bytes = word}, {QUERN_INT, .integer = 0}};
    for (int64_t count; quern_next_int(counts, &count);)
        cells[1].integer += count;
    qn_top_offer(task, &plan->top, &own->offers, cells);
}

static const quern_column columns[] = {{"word", QUERN_BYTES}, {"count", QUERN_INT}};

static void prepare(quern_task *task, quern_job *job)
{
    wordcount_plan *plan = job->context = quern_alloc(task, sizeof *plan);
    if (!plan)
        return;
    quern_ignore_order(task);
    plan->source = qn_words_prepare(task, job);
    if (!plan->source.is_plain) {
        job->map_setup = make_cutter;
        job->map = map_by_rules;
    }
    if (qn_top_follow(task, job, 1, &plan->top))
        job->reduce = offer_word;
}

const quern_job qn_wordcount_job = {
    .prepare = prepare,
    .map = map,
    .fold = &quern_sum,
    .state_size = sizeof(wordcount_task),
    .columns = columns,
    .column_count = 2,
    .pure = true,
};
