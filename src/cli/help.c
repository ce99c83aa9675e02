#include "cli/options.h"

enum { HELP_COLUMN = 30 };

static void print_table(const qn_option *table, FILE *out)
{
    for (const qn_option *option = table; option && option->help; option++) {
        if (option->kind == QN_OPTION_HEADING) {
            (void)fprintf(out, "\n%s:\n", option->help);
            continue;
        }
        int width =
            option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");
        width += fprintf(out, "--%s %s", option->name, option->argument ? option->argument : "");
        (void)fprintf(out, "%*s %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "",
                      option->help);
    }
}

void qn_print_help(const qn_command *command, FILE *out)
{
    (void)fprintf(out, "usage: quern %s %s\n\n%s\n%s", command->name, command->usage,
                  command->summary, command->options ? "\n" : "");
    print_table(command->options, out);
    print_table(command->more_options, out);
    if (!command->is_no_job) {
        (void)fputs("\nAn INPUT is a file, a folder or -; with none, standard input is read.\n",
                    out);
        print_table(qn_common_options, out);
    }
    if (command->examples)
        (void)fprintf(out, "\nExamples:\n%s", command->examples);
}
