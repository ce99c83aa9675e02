#include "store/s3.h"

#ifndef QN_HAVE_S3
#pragma GCC diagnostic ignored "-Wunused-parameter"

static quern_status refuse(const char *name, quern_error *err)
{
    return qn_error(err, QUERN_FAILED,
                    "%s: this quern was built without S3, which needs libcurl, OpenSSL and Expat",
                    name);
}

static quern_status list(qn_listing *listing, const qn_search *search, uint32_t index,
                         quern_error *err)
{
    return refuse(search->arguments[index], err);
}

static quern_status open_target(qn_target **target, const char *path,
                                const qn_target_config *config, quern_error *err)
{
    return refuse(path, err);
}

quern_status qn_s3_open(qn_reader **reader, const qn_input *input, qn_stretch stretch,
                        qn_access *access, const atomic_bool *stop, quern_error *err)
{
    return refuse(input->path, err);
}

static quern_status settle(const qn_marked_commit *commit, qn_commit_state *state, quern_error *err)
{
    return refuse(commit->output, err);
}

static quern_status open_depot(qn_depot **depot, const quern_options *options, quern_error *err)
{
    return refuse(options->work_folder, err);
}

static const qn_settler settler = {.settle = settle};

const qn_remote qn_s3_remote = {QN_S3_SCHEME,
                                .list = list,
                                .open = qn_s3_open,
                                .open_file = open_target,
                                .open_folder = open_target,
                                .file_settler = &settler,
                                .folder_settler = &settler,
                                .open_depot = open_depot};
#endif
