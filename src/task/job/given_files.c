#include "task/job/given_files.h"

#include "base/file.h"
#include "task/job/runtime.h"

#include <stdio.h>
#include <stdlib.h>

static const char *path_of_copy(char path[PATH_MAX], const char *prefix, size_t index)
{
    (void)snprintf(path, PATH_MAX, "%sgiven-%zu", prefix, index);
    return path;
}

static const char *users_path(const quern_options *options, size_t index)
{
    quern_bytes name;
    return index < qn_list_length(options->side_files)
               ? qn_split_setting(options->side_files[index], &name)
               : options->bucket_map;
}

quern_status qn_given_files_load(qn_given_files *files, const quern_options *options,
                                 const char *copies, quern_error *err)
{
    size_t count = qn_list_length(options->side_files) + (options->bucket_map != NULL);
    if (!(files->contents = calloc(count + 1, sizeof *files->contents)))
        return qn_error_oom(err);
    files->count = count;
    for (size_t i = 0; i < count; i++) {
        char copy[PATH_MAX];
        const char *path = copies ? path_of_copy(copy, copies, i) : users_path(options, i);
        size_t room = copies ? SIZE_MAX : options->memory_bytes - files->total_bytes;
        QN_TRY(qn_read_file_within(path, room, &files->contents[i], err));
        files->total_bytes += files->contents[i].size;
    }
    return QUERN_OK;
}

quern_status qn_given_files_save(const qn_given_files *files, const char *prefix, quern_error *err)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < files->count; i++)
        QN_TRY(qn_write_new_file(path_of_copy(path, prefix, i),
                                 qn_wire_content(&files->contents[i]), err));
    return QUERN_OK;
}

void qn_given_files_release(qn_given_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        qn_wire_release(&files->contents[i]);
    free(files->contents);
}
