/* A job in Python is a program of its own, so the Python package takes the command line over. */
#include "base/bytes.h"
#include "base/string_list.h"
#include "cli/user_job/user_job.h"
#include "cli/views/own_file.h"
#include "store/path.h"

#include <unistd.h>

bool qn_names_python_job(const qn_invocation *invocation)
{
    const char *name = *invocation->options.inputs;
    return name && qn_ends_with(quern_text(name), quern_text(".py")) &&
           !qn_names_shell_job(invocation);
}

/* The one that was built or installed with this program, if there is one. */
static const char *find_python(char python[PATH_MAX])
{
    static const char *const signs_and_pythons[][2] = {
        {"python/quern", "python/bin/python"}, /* a build tree */
        {"../pyvenv.cfg", "python3"},
        {"../conda-meta", "python3"},
    };
    char folder[PATH_MAX] = "";
    quern_error unused;
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) < 0)
        return "python3";
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < QN_COUNT_OF(signs_and_pythons); i++)
        if (qn_path_join(python, folder, signs_and_pythons[i][0], &unused) == QUERN_OK &&
            access(python, F_OK) == 0 &&
            qn_path_join(python, folder, signs_and_pythons[i][1], &unused) == QUERN_OK)
            return python;
    return "python3";
}

quern_status qn_become_python_job(const qn_invocation *invocation, quern_error *err)
{
    const char *job = *invocation->options.inputs;
    if (invocation->pipeline || invocation->next_step)
        return qn_error(err, QUERN_USAGE, "%s has steps of its own, so it cannot go with `then`",
                        job);
    if (access(job, R_OK) != 0)
        return qn_error_errno(err, "%s", job);
    qn_invocation with_code = *invocation;
    with_code.source_files = (const char *const[]){job, NULL};
    QN_TRY(qn_check_code_is_spared(&with_code, err));
    char room[PATH_MAX];
    const char *python = find_python(room);
    QN_SCOPED(qn_string_list) words = {0};
    qn_string_list_add_all(&words, (const char *const[]){python, "-m", "quern", NULL});
    qn_string_list_add_all(&words, (const char *const *)invocation->words + 1);
    QN_TRY(qn_string_list_check(&words, err));
    execvp(python, (char *const *)qn_string_list_items(&words));
    return qn_error_errno(err, "cannot run %s", python);
}
