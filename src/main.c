/* The program: the table of its commands, and the choice of one by the first argument. */
#include "base/abi.h"
#include "base/bytes.h"
#include "base/spelling.h"
#include "cli/commands/commands.h"
#include "cli/pipeline.h"
#include "db/address.h"
#ifdef QN_HAVE_HADOOP
#include "hadoop/commands/commands.h"
#endif

#include <fcntl.h>
#include <unistd.h>

/* In the order of --help. */
static const qn_command *const commands[] = {
    &qn_wordcount_command, &qn_describe_command, &qn_group_command,
    &qn_sort_command,      &qn_uniq_command,     &qn_grep_command,
    &qn_join_command,      &qn_select_command,   &qn_shuffle_command,
    &qn_shard_command,     &qn_index_command,    &qn_run_command,
    &qn_check_command,
#ifdef QN_HAVE_HADOOP
    &qn_streaming_command,
#endif
    &qn_buckets_command,   &qn_generate_command, NULL,
};

static int refuse_command(const char *typed)
{
    if (strcmp(typed, "streaming") == 0) {
        (void)fputs("quern: streaming: this quern was built without Hadoop\n", stderr);
        return QN_EXIT_USAGE;
    }
    const char *names[3 + QN_COUNT_OF(commands)] = {"help", "--help", "--version"};
    for (size_t i = 0; commands[i]; i++)
        names[3 + i] = commands[i]->name;
    const char *meant = qn_likely_meant(typed, names);
    (void)fprintf(stderr, "quern: unknown command '%s'; %s%s%s\n",
                  qn_excerpt_of(quern_text(typed)).text,
                  meant ? "did you mean '" : "quern --help lists them", meant ? meant : "",
                  meant ? "'?" : "");
    return QN_EXIT_USAGE;
}

/* `quern worker COMMAND ARGUMENT...` is what a master starts. */
static int serve(char **arguments)
{
    quern_error err;
    if (arguments[0] && strcmp(arguments[0], QN_THEN) == 0)
        return qn_exit_status(qn_serve_steps(commands, arguments + 1, &err), &err);
    const qn_command *command = arguments[0] ? qn_command_named(commands, arguments[0]) : NULL;
    const quern_job *job = command ? command->job : NULL;
    quern_status st = QUERN_OK;
    if (command && command->load)
        st = command->load(&job, arguments + 1, &err);
    else if (!job)
        st = qn_error(&err, QUERN_USAGE, "`quern worker` is for quern itself to start");
    return qn_exit_status(st == QUERN_OK ? quern_serve_sized(job, qn_sizes_of(job), &err) : st,
                          &err);
}

static int run_command(const qn_command *command, int argc, char **argv)
{
    if (command->main)
        return command->main(argc, argv);
    qn_invocation invocation;
    quern_error err;
    int status =
        qn_exit_status(qn_parse_step(&invocation, command, argc, argv, commands, NULL, &err), &err);
    if (status == 0 && invocation.next_step) {
        status = qn_run_pipeline(&invocation, argv);
    } else if (status == 0 && invocation.help) {
        qn_print_help(command, stdout);
        status = qn_finish_printing();
    } else if (status == 0) {
        status =
            command->run ? command->run(&invocation) : qn_execute(&invocation, command->job, NULL);
    }
    qn_invocation_release(&invocation);
    return status;
}

/* A file that we open must not take the place of a closed stdout. Opened the wrong way round, the
 * stand-in still fails as the closed descriptor would. */
static void fill_closed_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

/* `ps` shows our arguments to every user of the machine, so we go on with copies of those that hold
 * a password. */
static void hide_passwords(char **arguments)
{
    for (; *arguments; arguments++) {
        char *address = *arguments;
        while (**arguments == '-' && *address && !qn_is_database(address)) /* as in -omysql:// */
            address++;
        char *copy = qn_address_has_secret(address) ? strdup(*arguments) : NULL;
        if (copy) {
            *arguments = copy;
            qn_address_erase_secrets(address);
        }
    }
}

int main(int argc, char **argv)
{
    fill_closed_descriptors();
    hide_passwords(argv);
#ifdef QN_HAVE_HADOOP
    if (argc > 0 && qn_is_hadoop_name(argv[0]))
        return qn_hadoop_main(argv);
#endif
    if (argc < 2) {
        qn_print_commands(commands, stderr);
        return QN_EXIT_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "worker") == 0)
        return serve(argv + 2);
    if (strcmp(name, "--version") == 0) {
        (void)puts("quern " QUERN_VERSION);
        return qn_finish_printing();
    }
    bool wants_help =
        strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0;
    if (wants_help && argc == 2) {
        qn_print_commands(commands, stdout);
        return qn_finish_printing();
    }
    const qn_command *command = qn_command_named(commands, argv[1 + wants_help]);
    if (!command)
        return refuse_command(argv[1 + wants_help]);
    return wants_help ? run_command(command, 2, (char *[]){argv[2], "--help", NULL})
                      : run_command(command, argc - 1, argv + 1);
}
