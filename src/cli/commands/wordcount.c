/* The two commands that cut text into words. */
#include "cli/commands/commands.h"
#include "jobs/jobs.h"

/* Only wordcount takes the first. */
static const qn_option options[] = {
    {QN_OPTION_PARAM, "top", 0, "N", .help = "only the N most frequent words, highest first"},
    {QN_OPTION_PARAM, "lower", .help = "put the text in lower case first"},
    {QN_OPTION_PARAM, "pattern", 0, "REGEX", .help = "make each match a word, such as '\\w+'"},
    {QN_OPTION_PARAM, "unicode", .help = "find and fold the words of any language"},
    {QN_OPTION_FILE, "dictionary", 0, "FILE", .help = "as --unicode, keeping these terms whole"},
    {QN_OPTION_FILE, "stop-words", 0, "FILE", .help = "leave these words out"},
    {QN_OPTION_PARAM, "column", 0, "FIELD", .help = "read only this field of each row"},
    {0},
};

const qn_command qn_wordcount_command = {
    .name = "wordcount",
    .summary = "Count how often each word occurs",
    .usage = "[OPTION...] [INPUT...]",
    .examples = "  quern wordcount books/\n"
                "  quern wordcount --lower --pattern '\\w+' --top 20 books/\n"
                "  quern wordcount --column comment --unicode feedback.csv\n",
    .options = options,
    .job = &qn_wordcount_job,
};

const qn_command qn_index_command = {
    .name = "index",
    .summary = "List the files that hold each word, with its counts",
    .usage = "[OPTION...] [INPUT...]",
    .examples = "  quern index --lower --pattern '\\w+' notes/\n",
    .options = options + 1,
    .job = &qn_index_job,
};
