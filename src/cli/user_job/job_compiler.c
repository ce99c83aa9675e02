/* A compiled job is looked up by its preprocessed source, so every run pays for the preprocessor.
 * Remembering the headers' times would be quicker, but misses a new header that hides an old one.
 */
#include "cli/user_job/job_compiler.h"

#include "base/child.h"
#include "base/embed.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/take.h"
#include "cli/user_job/job_cache.h"
#include "streaming/program.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

QN_EMBED(qn_main_header, "include/quern.h");
QN_EMBED(qn_text_header, "include/quern/text.h");
QN_EMBED(qn_rows_header, "include/quern/rows.h");
QN_EMBED(qn_run_header, "include/quern/run.h");
QN_EMBED(qn_session_header, "include/quern/session.h");

static const struct {
    const char *name, *text;
} headers[] = {
    {"quern.h", qn_main_header},
    {"quern/text.h", qn_text_header},
    {"quern/rows.h", qn_rows_header},
    {"quern/run.h", qn_run_header},
    {"quern/session.h", qn_session_header},
};

/* The three errors are mistakes that older compilers let through to a crash. */
#define USUAL_FLAGS                                                                                \
    "-O2 -g -shared -fPIC -fvisibility=hidden -Werror=implicit-function-declaration "              \
    "-Werror=incompatible-pointer-types -Werror=int-conversion"

enum { MOST_WORDS = 1024, MOST_LAST_WORDS = 4 };

typedef struct command {
    const char *words[MOST_WORDS];
    size_t count;
    qn_wire text; /* the words, each with its NUL */
} command;

static void add_word(command *c, quern_bytes word)
{
    qn_wire_raw(&c->text, word);
    qn_wire_raw(&c->text, qn_bytes("", 1));
    c->count++;
}

/* So that --cflags "$(pkg-config --cflags --libs NAME)" works. */
static void add_words(command *c, const char *text)
{
    for (quern_bytes rest = quern_text(text), word; quern_next_word(&rest, &word);)
        add_word(c, word);
}

static quern_status write_command(command *c, const char *header_folder, const char *source,
                                  const char *const *flags, quern_error *err)
{
    const char *compiler = getenv("CC");
    add_words(c, compiler ? compiler : "");
    if (c->count == 0)
        add_words(c, "cc");
    add_words(c, USUAL_FLAGS " -I");
    add_word(c, quern_text(header_folder));
    if (*source == '-' || *source == '@')
        qn_wire_raw(&c->text, quern_text("./"));
    add_word(c, quern_text(source));
    for (; flags && *flags; flags++)
        add_words(c, *flags);
    add_words(c, "-lm");
    QN_TRY(qn_wire_check(&c->text, err));
    if (c->count > MOST_WORDS)
        return qn_error(err, QUERN_USAGE, "--cflags: the compiler may get %d words", MOST_WORDS);
    const char *word = c->text.data;
    for (size_t i = 0; i < c->count; i++, word += strlen(word) + 1)
        c->words[i] = word;
    return QUERN_OK;
}

/* Runs the command with some last words. Its stdout is added to `printed`. A compiler that says
 * no is QUERN_FAILED. */
static quern_status run(const command *c, const char *const last_words[MOST_LAST_WORDS],
                        qn_wire *printed, quern_error *err)
{
    const char *words[MOST_WORDS + MOST_LAST_WORDS];
    memcpy(words, c->words, c->count * sizeof *words);
    memcpy(words + c->count, last_words, MOST_LAST_WORDS * sizeof *words);
    qn_child child;
    qn_child_spec spec = {words, .out = QN_CHILD_PIPE, .errors = QN_CHILD_INHERIT};
    if (qn_child_start(&child, &spec, err) != QUERN_OK)
        return errno != ENOENT ? QUERN_SYSTEM
                               : qn_error(err, QUERN_SYSTEM,
                                          "the C compiler %s was not found; install one, or "
                                          "name it in CC",
                                          c->words[0]);
    while (child.out >= 0) {
        char block[16 * QN_KIB];
        (void)poll(&(struct pollfd){child.out, POLLIN, 0}, 1, -1);
        qn_wire_raw(printed, qn_bytes(block, qn_pipe_read(&child.out, block, sizeof block)));
    }
    int status = qn_child_wait(&child);
    qn_child_release(&child);
    return status == 0
               ? QUERN_OK
               : qn_error(err, QUERN_FAILED, "%s %s", c->words[0], qn_describe_status(status).text);
}

static qn_digest add_file_stamp(qn_digest key, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return key;
    int64_t stamp[] = {status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    return qn_digest_add(key, qn_bytes(stamp, sizeof stamp));
}

/* A compiler's macros do not show every upgrade. */
static qn_digest add_compiler_stamp(qn_digest key, const char *compiler)
{
    char path[PATH_MAX];
    return qn_find_on_path(compiler, path) ? add_file_stamp(key, path) : key;
}

static const char *flag_argument(const command *c, size_t at, const char *flag)
{
    const char *word = c->words[at];
    if (strncmp(word, flag, 2) != 0)
        return NULL;
    return word[2] || at + 1 == c->count ? word + 2 : c->words[at + 1];
}

/* The preprocessor does not see the objects and archives that the flags name. */
static qn_digest add_linked_files(qn_digest key, const command *c)
{
    for (size_t i = 0; i < c->count; i++) {
        quern_bytes word = quern_text(c->words[i]);
        if (!qn_ends_with(word, quern_text(".c")))
            key = add_file_stamp(key, word.data);
        const char *library = flag_argument(c, i, "-l");
        for (size_t j = 0; library && j < c->count; j++) {
            char archive[PATH_MAX];
            const char *folder = flag_argument(c, j, "-L");
            if (folder && snprintf(archive, PATH_MAX, "%s/lib%s.a", folder, library) < PATH_MAX)
                key = add_file_stamp(key, archive);
        }
    }
    return key;
}

/* The preprocessor marks each file's start as: # 1 "PATH". A 3 after it means a system header. */
static void list_sources(const command *c, quern_bytes text, qn_string_list *sources)
{
    while (text.size) {
        quern_bytes line = qn_take_until(&text, '\n');
        if (!qn_take(&line, "# 1 \""))
            continue;
        quern_bytes path = qn_take_until(&line, '"');
        if (!qn_take(&line, " 1 3"))
            qn_string_list_add(sources, "%.*s", (int)path.size, path.data);
    }
    for (size_t i = 0; i < c->count; i++)
        if (strchr(c->words[i], '.') && *c->words[i] != '-')
            qn_string_list_add(sources, "%s", c->words[i]);
}

/* `sources` may be NULL. -dD adds the predefined macros, which tell the compiler's version and the
 * CPU that it aims at. */
static quern_status find_key(const command *c, qn_digest *key, qn_string_list *sources,
                             quern_error *err)
{
    static const char *const preprocess[MOST_LAST_WORDS] = {"-E", "-dD", "-w"};
    QN_SCOPED(qn_wire) text = {0};
    QN_TRY(run(c, preprocess, &text, err));
    QN_TRY(qn_wire_check(&text, err));
    if (sources)
        list_sources(c, qn_wire_content(&text), sources);
    uint64_t source_hash = qn_hash(qn_wire_content(&text), 0);
    *key = qn_digest_add((qn_digest){source_hash, 0}, qn_wire_content(&c->text));
    *key = add_compiler_stamp(add_file_stamp(*key, "/proc/self/exe"), c->words[0]);
    *key = add_linked_files(*key, c);
    return QUERN_OK;
}

static quern_status compile(char object[PATH_MAX], const command *c, const char *cache,
                            qn_string_list *sources, quern_error *err)
{
    qn_digest key, key_afterwards;
    qn_cache_entry entry;
    QN_TRY(find_key(c, &key, sources, err));
    QN_TRY(qn_cache_find(&entry, cache, key, "job.so", err));
    if (!entry.is_made) {
        QN_SCOPED(qn_wire) unused = {0};
        qn_cache_trim(cache);
        QN_TRY(run(c, (const char *[MOST_LAST_WORDS]){"-o", entry.draft}, &unused, err));
        QN_TRY(find_key(c, &key_afterwards, NULL, err));
        /* A source that was saved meanwhile may not be the one that the key stands for. */
        if (!qn_digest_equal(key, key_afterwards))
            return qn_path_join(object, "", entry.draft, err);
        QN_TRY(qn_cache_keep(&entry, err));
    }
    return qn_path_join(object, "", entry.file, err);
}

/* Writes the public headers into one entry of the cache, unless they are there. */
static quern_status provide_headers(qn_cache_entry *entry, const char *cache, quern_error *err)
{
    qn_digest key = {0};
    for (size_t i = 0; i < QN_COUNT_OF(headers); i++)
        key = qn_digest_add(key, quern_text(headers[i].text));
    for (size_t i = 0; i < QN_COUNT_OF(headers); i++) {
        QN_TRY(qn_cache_find(entry, cache, key, headers[i].name, err));
        if (entry->is_made)
            continue;
        QN_TRY(qn_write_new_file(entry->draft, quern_text(headers[i].text), err));
        QN_TRY(qn_cache_keep(entry, err));
    }
    return QUERN_OK;
}

quern_status qn_compile_job(char object[PATH_MAX], const char *source, const char *const *flags,
                            qn_string_list *sources, quern_error *err)
{
    char cache[PATH_MAX];
    qn_cache_entry header;
    QN_TRY(qn_cache_open(cache, err));
    QN_TRY(provide_headers(&header, cache, err));
    command c = {0};
    quern_status st = write_command(&c, header.folder, source, flags, err);
    if (st == QUERN_OK)
        st = compile(object, &c, cache, sources, err);
    qn_wire_release(&c.text);
    return qn_error_wrap(err, st, "compiling %s", source);
}
