/* A job in C: a source file to compile, or a shared object. It stays loaded to the end. */
#include "base/abi.h"
#include "base/bytes.h"
#include "cli/pipeline.h"
#include "cli/user_job/job_compiler.h"
#include "cli/user_job/user_job.h"
#include "store/depots/job_files.h"
#include "store/path.h"
#include "store/remote.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

/* dlerror starts with the object's path, which for a cached one tells the user nothing. */
static quern_status refuse_object(const char *object, quern_error *err)
{
    const char *cause = dlerror();
    if (qn_starts_with(quern_text(cause), quern_text(object)))
        cause += strlen(object) + strlen(": ");
    const char *hint = "";
    if (qn_starts_with(quern_text(cause), quern_text("libquern.so.")))
        hint = "; it was built for another version of quern, so compile it again";
    else if (strstr(cause, "undefined symbol: quern_"))
        hint = "; quern " QUERN_VERSION " has no such name";
    else if (strstr(cause, "undefined symbol"))
        hint = "; link its library, as in --cflags=-lNAME";
    return qn_error(err, QUERN_FAILED, "%s%s", cause, hint);
}

quern_status qn_load_c_job(const quern_job **job, const char *object, quern_error *err)
{
    qn_descriptor_path copy_path;
    if (qn_file_remote_of(object)) {
        int fd; /* stays open, or the loader would take the next job of a pipeline for this one */
        QN_TRY(qn_job_files_open_shipped(object, &fd, err));
        copy_path = qn_path_of_descriptor(fd);
        object = copy_path.text;
    }
    void *library = dlopen(object, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return refuse_object(object, err);
    const int *abi = dlsym(library, "quern_job_abi");
    const quern_sizes *sizes = dlsym(library, "quern_job_sizes");
    const quern_job *entry = dlsym(library, "quern_job_entry");
    if (!abi || !entry || (*abi == QUERN_ABI_VERSION && !sizes))
        return qn_error(err, QUERN_FAILED, "it names no job; end it with QUERN_JOB(.map = ...);");
    if (*abi != QUERN_ABI_VERSION)
        return qn_error(err, QUERN_FAILED,
                        "it was built for version %d of quern's interface, and this quern has "
                        "version %d; compile it again",
                        *abi, QUERN_ABI_VERSION);
    static quern_job loaded[QN_MAX_STEPS];
    static size_t count;
    quern_job *copy = &loaded[count++ % QN_MAX_STEPS];
    *job = copy;
    return qn_import_job(copy, entry, sizes, err);
}

static quern_status find_object(char object[PATH_MAX], const char *name, qn_invocation *invocation,
                                quern_error *err)
{
    const char *const *flags = invocation->compiler_flags;
    bool is_source = qn_ends_with(quern_text(name), quern_text(".c"));
    if (!is_source && !qn_ends_with(quern_text(name), quern_text(".so")))
        return qn_error(err, QUERN_USAGE, "%s is no job: name a .c or .so file before the inputs",
                        name);
    if (!is_source && flags)
        return qn_error(err, QUERN_USAGE, "%s is compiled already, so it takes no --cflags", name);
    if (access(name, R_OK) != 0 || !realpath(name, object))
        return qn_error_errno(err, "%s", name);
    QN_SCOPED(qn_string_list) sources = {0};
    if (is_source)
        QN_TRY(qn_compile_job(object, name, flags, &sources, err));
    for (size_t i = 0; i < sources.count; i++)
        QN_TRY(
            qn_print_to_list(invocation, &invocation->source_files, err, "%s", sources.items[i]));
    return qn_string_list_check(&sources, err);
}

quern_status qn_find_c_job(qn_user_job *found, qn_invocation *invocation, quern_error *err)
{
    quern_options *options = &invocation->options;
    const char *name = *options->inputs;
    if (!name)
        return qn_error(err, QUERN_USAGE, "name a job, as in: quern %s JOB.c INPUT...",
                        invocation->command->name);
    options->inputs++;
    char *object = malloc(PATH_MAX);
    QN_TRY(qn_invocation_own(invocation, object, err));
    QN_TRY(find_object(object, name, invocation, err));
    QN_TRY(qn_add_to_list(invocation, &options->depends_on, object, err));
    QN_TRY(qn_add_to_list(invocation, &found->worker_arguments, object, err));
    quern_status st = qn_load_c_job(&found->job, object, err);
    return qn_error_wrap(err, st, "%s", name);
}
