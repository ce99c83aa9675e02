/* options.h: the command line. One table for each command drives both its parsing and its --help.
 */
#ifndef QN_OPTIONS_H
#define QN_OPTIONS_H

#include "base/error.h"

#include <stdio.h>

enum { QN_EXIT_FAILED = 1, QN_EXIT_USAGE = 2 };

/* The options of `run` that make a job of shell commands. */
typedef struct qn_shell_job {
    const char *map, *combine, *reduce, *fold;
    const char *const *by, *const *order_by;
    bool each_file;
} qn_shell_job;

enum { QN_MAX_OPTIONS = 112 };
typedef struct qn_option_list {
    const struct qn_option *items[QN_MAX_OPTIONS + 1]; /* NULL ends them */
    size_t count;
} qn_option_list;

/* A command line, or one step of it, parsed. */
typedef struct qn_invocation {
    const struct qn_command *command;
    const struct qn_command *const *all_commands; /* of the program; NULL ends them */
    char **words;                                 /* from the command's name on */
    quern_options options; /* `inputs` holds every argument that is no option */
    const char *const *compiler_flags;
    const char *const *source_files; /* of a job in C or Python */
    qn_shell_job shell_job;
    /* For each of the job's commands: what messages call it ("the mapper"), and then its text. */
    const char *const *commands;
    size_t sample_bytes, bucket_count;
    size_t skips_listed; /* of the skipped records, on stderr; 0 for all */
    const char *stats_path, *report_path;
    bool progress, quiet, trace, help;

    /* In a pipeline */
    char **next_step;             /* the arguments after `then`, or NULL */
    qn_option_list for_the_whole; /* those of its options that concern every step */
    struct qn_pipeline *pipeline;
    bool follows_step; /* whose results are its first input */

    void **owned; /* what parsing has allocated */
    size_t owned_count, owned_capacity;
} qn_invocation;

typedef enum qn_option_kind {
    QN_OPTION_HEADING,  /* only `help` is set */
    QN_OPTION_FLAG,     /* bool */
    QN_OPTION_TEXT,     /* const char * */
    QN_OPTION_LIST,     /* const char *const *, with one item for each use */
    QN_OPTION_ESCAPED,  /* quern_bytes, from text with \n, \t, \0 and \xHH */
    QN_OPTION_SIZE,     /* size_t, from 64M and the like */
    QN_OPTION_COUNT,    /* size_t, from 1 */
    QN_OPTION_LIMIT,    /* size_t, from 0 */
    QN_OPTION_OPTIONAL, /* quern_optional_count */
    QN_OPTION_SMALL,    /* unsigned, from 1 */
    QN_OPTION_PASSED,   /* const char *const *, with the item --NAME=ARGUMENT for each use */
    QN_OPTION_PARAM,    /* the job's parameter NAME=ARGUMENT, or NAME= if it takes none */
    QN_OPTION_FILE,     /* the same, and a side file of that name */
} qn_option_kind;

/* An entry with no `help` ends a table. */
typedef struct qn_option {
    qn_option_kind kind;
    const char *name;
    char letter;
    const char *argument; /* its name in the help, or NULL if there is none */
    const char *help;
    size_t offset; /* in qn_invocation */
} qn_option;

#define QN_STORED_IN(member) offsetof(qn_invocation, member)

typedef struct qn_command {
    const char *name;
    const char *summary;
    const char *usage; /* what follows the name */
    const char *examples;
    const qn_option *options;      /* beside the common ones; may be NULL */
    const qn_option *more_options; /* where another command shares those */

    /* A built-in job needs only `job`. */
    const quern_job *job;
    /* Returns the exit status. */
    int (*run)(qn_invocation *invocation);
    /* In a worker process: finds the job, from the arguments that `run` gave to qn_execute. */
    quern_status (*load)(const quern_job **job, char **arguments, quern_error *err);
    /* For a command that parses its arguments itself; `argv[0]` is its name. */
    int (*main)(int argc, char **argv);
    bool is_no_job; /* it takes no common options */
    bool is_no_step;
    bool starts_with_pattern; /* which may be the word `then` */
    bool has_hadoops_syntax;  /* an option starts with one dash */
} qn_command;

extern const qn_option qn_common_options[];

static inline const char *qn_dashes(const qn_command *command)
{
    return command->has_hadoops_syntax ? "-" : "--";
}

/* Every option that a command takes, without headings. */
qn_option_list qn_options_of(const qn_command *command);
bool qn_option_list_has(const qn_option_list *list, const qn_option *option);

/* NULL ends the commands, and is returned if none has the name. */
const qn_command *qn_command_named(const qn_command *const *commands, const char *name);

/* `argv[0]` is the command's name. Release the invocation after a failure too. */
quern_status qn_parse_options(qn_invocation *invocation, const qn_command *command, int argc,
                              char **argv, quern_error *err);
/* The same, but it stops at `then`, unless `commands` is NULL. If there is a `whole`, that gets the
 * options that concern every step. */
quern_status qn_parse_step(qn_invocation *invocation, const qn_command *command, int argc,
                           char **argv, const qn_command *const *commands, qn_invocation *whole,
                           quern_error *err);
void qn_invocation_release(qn_invocation *invocation);

/* Takes `text` as the option's argument. */
quern_status qn_set_option(qn_invocation *invocation, const qn_option *option, const char *text,
                           quern_error *err);
/* Appends to one of the invocation's lists. `item` must outlive the invocation. */
quern_status qn_add_to_list(qn_invocation *invocation, const char *const **list, const char *item,
                            quern_error *err);
/* The same for a new item, which is made as printf would. */
quern_status qn_print_to_list(qn_invocation *invocation, const char *const **list, quern_error *err,
                              const char *format, ...) QUERN_PRINTF(4);
/* Makes the invocation free `memory`, which is from malloc; NULL is out of memory. */
quern_status qn_invocation_own(qn_invocation *invocation, void *memory, quern_error *err);

/* Puts a command's text into a message that speaks of it. Do so only for stderr: the text may hold
 * a secret, and reports are passed around. */
void qn_quote_command(const qn_invocation *invocation, quern_error *err);

void qn_print_help(const qn_command *command, FILE *out);

#endif
