#include "cli/options.h"

#include "base/bytes.h"

#include <assert.h>
#include <getopt.h>
#include <stdlib.h>

enum { MAX_OPTIONS = 96, FIRST_LONG_CODE = 256 };

/* The tables in the form that getopt_long reads. */
typedef struct syntax {
    const qn_option *options[MAX_OPTIONS];
    const char *names[MAX_OPTIONS + 1];
    struct option longs[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 3];
    int count;
} syntax;

static void add_table(syntax *s, const qn_option *table)
{
    for (const qn_option *option = table; option && option->help; option++) {
        if (option->kind == QN_OPTION_HEADING)
            continue;
        assert(s->count < MAX_OPTIONS);
        int has_argument = option->argument ? required_argument : no_argument;
        s->longs[s->count] =
            (struct option){option->name, has_argument, NULL, FIRST_LONG_CODE + s->count};
        s->names[s->count] = option->name;
        s->options[s->count++] = option;
        char *end = strchr(s->letters, '\0');
        end[0] = option->letter;
        end[1] = option->letter && option->argument ? ':' : '\0';
    }
}

static const qn_option *option_with_code(const syntax *s, int code)
{
    for (int i = 0; code && i < s->count; i++)
        if (code == FIRST_LONG_CODE + i || code == s->options[i]->letter)
            return s->options[i];
    return NULL;
}

static quern_status refuse(const syntax *s, int code, const char *word, quern_error *err)
{
    const qn_option *option = option_with_code(s, optopt);
    if (option && code == ':')
        return qn_error(err, QUERN_USAGE, "--%s needs %s", option->name, option->argument);
    if (option)
        return qn_error(err, QUERN_USAGE, "--%s takes no argument", option->name);
    if (optopt)
        return qn_error(err, QUERN_USAGE, "unknown option -%c", optopt);
    char name[64];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
    const char *meant = qn_likely_meant(name, s->names);
    return qn_error(err, QUERN_USAGE, "unknown option --%s%s%s%s",
                    qn_excerpt_of(quern_text(name)).text, meant ? "; did you mean --" : "",
                    meant ? meant : "", meant ? "?" : "");
}

quern_status qn_parse_options(qn_invocation *invocation, const qn_command *command, int argc,
                              char **argv, quern_error *err)
{
    static const qn_option help[] = {{QN_OPTION_FLAG, "help", 'h', NULL, "", QN_STORED_IN(help)},
                                     {0}};
    const char **inputs = calloc((size_t)argc + 1, sizeof *inputs);
    *invocation = (qn_invocation){command, .options.inputs = inputs};
    QN_TRY(qn_invocation_own(invocation, inputs, err));

    /* The dash makes getopt hand over other arguments in their place, with the code 1. */
    syntax s = {.letters = "-:"};
    add_table(&s, command->options);
    add_table(&s, command->more_options);
    add_table(&s, command->is_no_job ? NULL : qn_common_options);
    add_table(&s, help);
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, s.letters, s.longs, NULL)) != -1;) {
        const qn_option *option = option_with_code(&s, code);
        if (code == 1)
            *inputs++ = optarg;
        else if (option)
            QN_TRY(qn_set_option(invocation, option, option->argument ? optarg : NULL, err));
        else
            return refuse(&s, code, argv[optind - 1], err);
    }
    while (optind < argc)
        *inputs++ = argv[optind++];
    return QUERN_OK;
}

/* Edits that turn one into the other, a swap of neighbours being one; more than `most` if it is
 * more. */
static size_t distance(const char *a, const char *b, size_t most)
{
    for (; *a && *a == *b; a++)
        b++;
    if (!*a || !*b)
        return strlen(a) + strlen(b);
    if (most == 0)
        return 1;
    size_t least = qn_min(distance(a + 1, b, most - 1), distance(a, b + 1, most - 1));
    least = qn_min(least, distance(a + 1, b + 1, most - 1));
    if (a[0] == b[1] && a[1] == b[0])
        least = qn_min(least, distance(a + 2, b + 2, most - 1));
    return 1 + least;
}

const char *qn_likely_meant(const char *typed, const char *const *names)
{
    const char *best = NULL;
    size_t most = strlen(typed) > 4 ? 2 : 1, least = most + 1;
    for (; *names; names++) {
        size_t edits = qn_starts_with(quern_text(*names), quern_text(typed))
                           ? 1
                           : distance(typed, *names, most);
        if (edits < least) {
            least = edits;
            best = *names;
        }
    }
    return best;
}
