/* An argument is the object of that key, or else the folder that the key would be. A prefix is
 * listed flat, which takes the fewest requests, and then put in the order of a walk of folders. */
#include "base/number.h"
#include "store/inputs/lakes.h"
#include "store/s3/keys.h"
#include "store/targets/manifest.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct finder {
    qn_listing *listing;
    const qn_search *search;
    uint32_t index;
    qn_s3_address address;
    bool has_seen_any;
    char last_hidden[QN_MAX_KEY_BYTES + 1];
    char unfinished[PATH_MAX]; /* a folder whose manifest was listed, but no _SUCCESS yet; or "" */
} finder;

/* S3 has no links, so an output is known by its name alone. The argument is taken whatever it is:
 * only what lies below its `argument_bytes` can be left out. */
static bool is_excluded(const finder *f, const char *path, size_t argument_bytes)
{
    for (size_t i = 0; i < qn_list_length(f->search->excluded); i++) {
        const char *output = f->search->excluded[i];
        size_t length = strlen(output) - qn_ends_with(quern_text(output), quern_text("/"));
        if (length > argument_bytes && strncmp(path, output, length) == 0 &&
            (!path[length] || path[length] == '/'))
            return true;
    }
    return false;
}

/* A hidden folder counts once, whatever it holds, and quern's own names do not count. */
static bool note_if_hidden(finder *f, const char *name)
{
    quern_bytes part = qn_hidden_part(name, f->search->hiding);
    if (!part.size)
        return false;
    qn_note_lake_mark(f->listing, part);
    quern_bytes hidden = {name, (size_t)(part.data + part.size - name)};
    f->listing->hidden_count += !quern_equal(hidden, quern_text(f->last_hidden)) &&
                                !qn_starts_with(part, quern_text(QN_HIDDEN_PREFIX));
    *qn_put(f->last_hidden, hidden) = '\0';
    return true;
}

static quern_status refuse_unfinished(const finder *f, quern_error *err)
{
    if (!*f->unfinished)
        return QUERN_OK;
    return qn_error(err, QUERN_FAILED,
                    "%s has no " QN_SUCCESS_NAME ", so the job that writes it has not finished; "
                    "to read it as it is, delete its " QN_MANIFEST_NAME,
                    qn_quotation_of(f->unfinished).text);
}

/* An output of quern that lacks its _SUCCESS may lack parts, or mix old ones with new. */
static void note_if_unfinished(finder *f, const char *path)
{
    const char *name = strrchr(path, '/') + 1;
    quern_bytes folder = {path, (size_t)(name - path)};
    if (strcmp(name, QN_MANIFEST_NAME) == 0 && !*f->unfinished)
        *qn_put(f->unfinished, folder) = '\0';
    else if (strcmp(name, QN_SUCCESS_NAME) == 0 && quern_equal(folder, quern_text(f->unfinished)))
        *f->unfinished = '\0';
}

static bool is_in_hidden_folder(const finder *f, const char *name)
{
    quern_bytes part = qn_hidden_part(name, f->search->hiding);
    return part.size && part.data[part.size] == '/';
}

static quern_status add_entry(void *context, const qn_s3_entry *entry, quern_error *err)
{
    finder *f = context;
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, QN_S3_SCHEME "%s/%s%s", f->address.bucket,
                          f->address.key, entry->name);
    f->has_seen_any = true;
    if (is_excluded(f, path, (size_t)length - strlen(entry->name)))
        return QUERN_OK;
    if (*entry->name && !is_in_hidden_folder(f, entry->name))
        note_if_unfinished(f, path);
    if (note_if_hidden(f, entry->name) ||
        (qn_s3_address_is_folder(&f->address) && qn_s3_is_folder_mark(entry)))
        return QUERN_OK;
    qn_input input = {path, {.size = entry->size}, f->index, .version = entry->etag};
    return qn_listing_add(f->listing, input, f->search->limit_bytes, err);
}

static quern_status add_folder(finder *f, qn_s3 *s3, quern_error *err)
{
    size_t first = f->listing->count;
    QN_TRY(qn_s3_address_make_folder(&f->address, err));
    QN_TRY(qn_s3_walk_keys(s3, &(qn_s3_walk){&f->address, add_entry, f}, err));
    if (f->search->options) /* a job reads it, rather than `hadoop fs` */
        QN_TRY(refuse_unfinished(f, err));
    if (!f->has_seen_any && *f->address.key)
        return qn_error(err, QUERN_FAILED, "no such object or folder");
    if (f->listing->count > first)
        qsort(f->listing->inputs + first, f->listing->count - first, sizeof(qn_input),
              qn_compare_inputs);
    return QUERN_OK;
}

/* From the answer to its HEAD. */
static quern_status add_object(finder *f, qn_s3 *s3, quern_error *err)
{
    char etag[QN_ETAG_BYTES];
    int64_t size;
    QN_TRY(qn_s3_keep_etag(etag, qn_http_header(s3->http, "etag"), err));
    if (!qn_parse_int(quern_text(qn_http_header(s3->http, "content-length")), &size) || size < 0)
        return qn_error(err, QUERN_FAILED, "the server does not give the object's size");
    return add_entry(f, &(qn_s3_entry){"", etag, (uint64_t)size}, err);
}

static quern_status add_argument(finder *f, const char *argument, qn_access *access,
                                 quern_error *err)
{
    QN_TRY(qn_s3_address_parse(&f->address, argument, err));
    QN_TRY(qn_s3_connect(access, err));
    qn_s3 *s3 = access->s3;
    s3->doubts_endpoint = !s3->status;
    if (qn_s3_address_is_folder(&f->address))
        return add_folder(f, s3, err);
    bool is_object;
    QN_TRY(qn_s3_look_up(s3, &f->address, &is_object, err));
    bool is_refused = s3->status == 403;
    quern_status st = is_object ? add_object(f, s3, err) : add_folder(f, s3, err);
    if (st == QUERN_FAILED && is_refused && s3->status == 200 && !f->has_seen_any)
        return qn_error(err, st, "access denied");
    return st;
}

quern_status qn_s3_list(qn_listing *listing, const qn_search *search, uint32_t index,
                        quern_error *err)
{
    const char *argument = search->arguments[index];
    finder f = {listing, search, .index = index};
    quern_status st = add_argument(&f, argument, search->access, err);
    return qn_error_wrap(err, st, "%s", qn_excerpt_of(quern_text(argument)).text);
}
