/* quern wordcount: how often each word occurs. */
#include "jobs/jobs.h"

static void map(quern_task *task, quern_bytes text)
{
    quern_bytes words[QUERN_WORD_BATCH];
    for (size_t count; (count = quern_next_words(&text, words));)
        quern_emit_int_each(task, words, count, 1);
}

static const quern_column columns[] = {{"word", QUERN_BYTES}, {"count", QUERN_INT}};

const quern_job qn_wordcount_job = {
    .map = map,
    .fold = &quern_sum,
    .records = QUERN_LINE_BLOCKS,
    .cut_at = " \t\v\f\r\n",
    .columns = columns,
    .column_count = 2,
    .pure = true,
};
