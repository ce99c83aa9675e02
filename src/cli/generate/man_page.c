#include "cli/commands/commands.h"
#include "cli/generate/generate.h"

static const char opening[] =
    ".TH QUERN 1 \"\" \"quern " QUERN_VERSION "\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\n"
    "quern \\- MapReduce without the platform\n"
    ".SH SYNOPSIS\n"
    ".B quern\n"
    "COMMAND [OPTION...] [INPUT...]\n"
    ".SH DESCRIPTION\n"
    "quern counts, groups, sorts and joins inputs of any size within a memory budget, and runs\n"
    "map and reduce steps of your own, on one machine or on a cluster.\n"
    "A job gives the same bytes whatever the workers, the memory and the failures on the way.\n"
    ".PP\n"
    "An INPUT is a file, a folder, s3://BUCKET/PREFIX, sqlite:FILE, postgresql://HOST/NAME or\n"
    "mysql://HOST/NAME.\n"
    "With none, or with \\-, standard input is read.\n"
    "Results go to standard output, and all else to standard error.\n"
    ".SH COMMANDS\n";

static const char ending[] =
    ".SH EXIT STATUS\n"
    "0 when the job is done, 1 when it failed, and 2 for wrong usage.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B TMPDIR\nwhere a job keeps its scratch folder (default: /var/tmp)\n"
    ".TP\n.B CC\nthe compiler for jobs in C (default: cc)\n"
    ".TP\n.B XDG_CACHE_HOME\nwhere compiled jobs are kept (default: \\(ti/.cache)\n"
    ".SH SEE ALSO\n"
    "The tutorial, the reference pages and the examples are in share/doc/quern, and the library's\n"
    "reference is include/quern.h, both under the prefix where quern is installed.\n";

/* What is left to roff gets typeset, and can then no longer be pasted into a shell. */
static void print_text(const char *text, FILE *out)
{
    static const char special[] = "\\-'`~^\"";
    static const char *const escapes[] = {"\\e",   "\\-",   "\\(aq", "\\(ga",
                                          "\\(ti", "\\(ha", "\\(dq"};
    if (*text == '.')
        (void)fputs("\\&", out);
    for (; *text; text++) {
        const char *found = strchr(special, *text);
        (void)(found ? fputs(escapes[found - special], out) : fputc(*text, out));
    }
}

static void print_between(const char *before, const char *text, const char *after, FILE *out)
{
    (void)fputs(before, out);
    print_text(text, out);
    (void)fputs(after, out);
}

/* `heading` is the request that starts one. */
static void print_table(const qn_option *table, const char *dashes, const char *heading, FILE *out)
{
    for (const qn_option *option = table; option && option->help; option++) {
        if (option->kind == QN_OPTION_HEADING) {
            print_between(heading, option->help, "\n", out);
            continue;
        }
        (void)fputs(".TP\n", out);
        if (option->letter)
            (void)fprintf(out, "\\fB\\-%c\\fR, ", option->letter);
        print_between("\\fB", dashes, "", out);
        print_between("", option->name, "\\fR", out);
        if (option->argument)
            print_between(" \\fI", option->argument, "\\fR", out);
        print_between("\n", option->help, "\n", out);
    }
}

static void print_command(const qn_command *command, FILE *out)
{
    (void)fprintf(out, ".SS %s\n.EX\nusage: quern %s ", command->name, command->name);
    print_between("", command->usage, "\n.EE\n.PP\n", out);
    print_between("", command->summary, ".\n", out);
    if (!command->is_no_job)
        (void)fputs("It also takes the common options.\n", out);
    print_table(command->options, qn_dashes(command), ".PP\n", out);
    print_table(command->more_options, qn_dashes(command), ".PP\n", out);
    print_between(".PP\nExamples:\n.EX\n", command->examples, ".EE\n", out);
}

void qn_print_man_page(const qn_command *const *commands, FILE *out)
{
    (void)fputs(opening, out);
    for (const qn_command *const *command = commands; *command; command++)
        print_command(*command, out);
    (void)fputs(".SH COMMON OPTIONS\n", out);
    print_table(qn_common_options, "--", ".SS ", out);
    (void)fputs(ending, out);
}
