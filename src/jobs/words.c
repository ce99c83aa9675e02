#include "jobs/words.h"

static quern_bytes list_named(quern_task *task, const char *name)
{
    return quern_param(task, name) ? quern_side_file(task, name) : (quern_bytes){0};
}

qn_word_source qn_words_prepare(quern_task *task, quern_job *job)
{
    const char *column = quern_param(task, "column");
    quern_word_rules rules = {
        .lower = quern_param(task, "lower"),
        .pattern = quern_param(task, "pattern"),
        .unicode = quern_param(task, "unicode") || quern_param(task, "dictionary"),
        .dictionary = list_named(task, "dictionary"),
        .stop_words = list_named(task, "stop-words"),
    };
    bool in_blocks = !column && !rules.pattern && !rules.unicode;
    bool may_hold_spaces = column || rules.pattern || rules.dictionary.data;
    job->records = in_blocks ? QUERN_LINE_BLOCKS : QUERN_LINES;
    job->reads_only_fields = column;
    job->cut_at = may_hold_spaces ? NULL : " \t\v\f\r\n";
    return (qn_word_source){
        .lexicon = quern_lexicon_new(task, &rules),
        .is_plain = in_blocks && !rules.lower && !rules.stop_words.data,
        .has_column = column,
        .column = column ? quern_want_field(task, column) : 0,
    };
}
