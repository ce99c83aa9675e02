#include "cli/check/dry_run.h"

#include "base/file.h"
#include "store/input.h"
#include "store/path.h"
#include "task/job/runtime.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* `prefix`, and then a path in the scratch folder that ends with `number` and `name`. */
static quern_status scratch_path(qn_dry_run *dry_run, qn_invocation *invocation, quern_bytes prefix,
                                 size_t number, const char *name, char **path, quern_error *err)
{
    const char *folder;
    QN_TRY(qn_workdir_path(dry_run->scratch, &folder, err));
    if (asprintf(path, "%.*s%s/%zu-%s", (int)prefix.size, prefix.data, folder, number, name) < 0)
        return qn_error_oom(err);
    return qn_invocation_own(invocation, *path, err);
}

static quern_status divert_side_outputs(qn_dry_run *dry_run, qn_invocation *invocation,
                                        quern_error *err)
{
    const char *const *given = invocation->options.side_outputs;
    dry_run->options.side_outputs = NULL;
    for (size_t i = 0; i < qn_list_length(given); i++) {
        quern_bytes name;
        char *setting = NULL;
        if (qn_split_setting(given[i], &name)) /* else the engine refuses it */
            QN_TRY(scratch_path(dry_run, invocation, qn_bytes(name.data, name.size + 1), i,
                                "side-output", &setting, err));
        QN_TRY(qn_add_to_list(invocation, &dry_run->options.side_outputs,
                              setting ? setting : given[i], err));
    }
    return QUERN_OK;
}

static bool is_stream(const char *input)
{
    struct stat status;
    return strcmp(input, "-") == 0 ||
           (stat(input, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

/* Leaves in `*bytes_left` what the stream did not have. */
static quern_status copy_head(const char *input, int to, size_t *bytes_left, quern_error *err)
{
    qn_reader *reader = NULL;
    quern_status st = qn_input_open(&reader, &(qn_input){input, .is_stream = true}, 0, NULL, err);
    for (size_t got = 1; st == QUERN_OK && got && *bytes_left;) {
        char block[64 * QN_KIB];
        st = reader->ops->read(reader, block, qn_min(sizeof block, *bytes_left), &got, err);
        if (st == QUERN_OK) {
            st = qn_write_all(to, qn_bytes(block, got), err);
            *bytes_left -= got;
        }
    }
    qn_reader_close(reader);
    return st;
}

static quern_status keep_stream(qn_dry_run *dry_run, const char *input, const char *path,
                                size_t bytes, quern_error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return qn_error_errno(err, "%s", path);
    quern_status st = copy_head(input, fd, &bytes, err);
    close(fd);
    dry_run->has_cut_a_stream |= bytes == 0;
    return qn_error_wrap(err, st, "keeping a sample of %s", input);
}

static quern_status keep_streams(qn_dry_run *dry_run, qn_invocation *invocation, size_t bytes,
                                 quern_error *err)
{
    static const char *const standard_input[] = {"-", NULL};
    const char *const *given = invocation->options.inputs;
    size_t count = qn_max(qn_list_length(given), 1);
    const char **inputs = calloc(count + 1, sizeof *inputs);
    QN_TRY(qn_invocation_own(invocation, inputs, err));
    memcpy(inputs, qn_list_length(given) ? given : standard_input, count * sizeof *inputs);
    dry_run->options.inputs = inputs;
    for (size_t i = 0; i < count; i++) {
        if (!is_stream(inputs[i]))
            continue;
        char *path;
        const char *name = strcmp(inputs[i], "-") == 0 ? "stdin" : basename(inputs[i]);
        QN_TRY(scratch_path(dry_run, invocation, quern_text(""), i, name, &path, err));
        QN_TRY(keep_stream(dry_run, inputs[i], path, bytes, err));
        inputs[i] = path;
    }
    return QUERN_OK;
}

quern_status qn_dry_run_open(qn_dry_run *dry_run, qn_invocation *invocation, const quern_job *job,
                             size_t stream_bytes, quern_error *err)
{
    quern_options *options = &dry_run->options;
    *options = invocation->options;
    options->output = "/dev/null"; /* a named output also keeps the job's own sink unused */
    options->partition_by = NULL;
    options->output_folder = options->to = options->into = options->work_folder = NULL;
    options->partitioner = options->bucket_map = options->phase = NULL;
    options->partitions = options->split_bytes = 0;
    options->replace = options->append = false;
    QN_TRY(qn_workdir_open(&dry_run->scratch, NULL, err));
    QN_TRY(divert_side_outputs(dry_run, invocation, err));
    return job->source ? QUERN_OK : keep_streams(dry_run, invocation, stream_bytes, err);
}

void qn_dry_run_close(qn_dry_run *dry_run)
{
    qn_workdir_close(dry_run->scratch, false);
}
