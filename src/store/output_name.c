#include "store/output_name.h"

#include "base/file.h"
#include "store/codec.h"
#include "store/inputs/file_type.h"
#include "store/inputs/stamp.h"
#include "store/path.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define USE_A_TABLE "for a table, give -o sqlite:FILE --into NAME"
#define USE_ROWS "name it .csv, .tsv, .jsonl or .parquet"
#define USE_A_CODEC "quern compresses to .gz, .zst, .bz2, .xz and .lz4"

static const struct promise {
    const char *endings; /* each is followed by a space */
    const char *format, *advice;
    bool is_text;
} promises[] = {
    {".xlsx .xlsm .xlsb .xls .ods .numbers ", "a spreadsheet", "name it .csv, which they all open",
     false},
    {".avro ", "Avro", USE_ROWS, false},
    {".orc ", "ORC", USE_ROWS, false},
    {".arrow .arrows .feather ", "Arrow", USE_ROWS, false},
    {".h5 .hdf5 .npy .npz .pkl .pickle .rds .rdata .sav .dta .sas7bdat .msgpack .bson .cbor ",
     "a binary file of data", USE_ROWS, false},
    {".db .db3 .sqlite .sqlite3 .duckdb .mdb .accdb .dbf ", "a database", USE_A_TABLE, false},
    {".pdf .doc .docx .odt .pptx ", "a document", USE_ROWS, false},
    {".png .jpg .jpeg .gif ", "a picture", USE_ROWS, false},
    {".zip .tar .tgz .tbz2 .txz .7z .rar ", "an archive", USE_A_CODEC, false},
    /* quern's own endings get here in capitals, or doubled. */
    {".br .snappy .sz .lzma .lz .lzo .z .gzip .zstd .bzip2 .gz .zst .bz2 .xz .lz4 ",
     "another kind of compression", USE_A_CODEC, false},
    {".xml ", "XML", USE_ROWS, true},
    {".html .htm ", "HTML", USE_ROWS, true},
    {".yaml .yml ", "YAML", USE_ROWS, true},
    {".toml ", "TOML", USE_ROWS, true},
    {".sql ", "SQL", USE_ROWS, true},
};

/* The one before any codec's; empty if there is none. */
static quern_bytes extension_of(const char *path)
{
    quern_bytes stem;
    qn_codec_of_name(path, &stem);
    while (qn_ends_with(stem, quern_text("/")))
        stem.size--;
    const char *dot = memrchr(stem.data, '.', stem.size);
    return dot ? qn_skip(stem, (size_t)(dot - stem.data)) : quern_text("");
}

static const struct promise *promise_of(quern_bytes extension)
{
    for (size_t i = 0; extension.size && i < QN_COUNT_OF(promises); i++)
        if (qn_extension_is_in(extension, promises[i].endings))
            return &promises[i];
    return NULL;
}

static bool is_database_file(const char *path)
{
    static const char sqlite[] = "SQLite format 3", duckdb[] = "DUCK";
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    char head[sizeof sqlite];
    return qn_read_head(path, head, sizeof head).size == sizeof head &&
           (memcmp(head, sqlite, sizeof sqlite) == 0 ||
            (memcmp(head + 8, duckdb, strlen(duckdb)) == 0 && !head[sizeof head - 1]));
}

/* These files beside a database may hold its latest commits. */
static bool is_database_log(const char *path)
{
    static const char *const endings[] = {"-wal", "-shm", "-journal", ".wal"};
    for (size_t i = 0; i < QN_COUNT_OF(endings); i++) {
        char database[PATH_MAX];
        if (!qn_ends_with(quern_text(path), quern_text(endings[i])))
            continue;
        (void)snprintf(database, sizeof database, "%.*s", (int)(strlen(path) - strlen(endings[i])),
                       path);
        return is_database_file(database);
    }
    return false;
}

quern_status qn_check_output_name(const char *path, const char *format, quern_error *err)
{
    struct stat status;
    format = format ? format : "text";
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return QUERN_OK;
    if (is_database_file(path) || is_database_log(path))
        return qn_error(err, QUERN_USAGE,
                        "%s: it holds a database, which would be destroyed; " USE_A_TABLE, path);
    quern_bytes extension = extension_of(path);
    if (extension.size && qn_extension_is_in(extension, ".parquet .parq .pq ") &&
        strcmp(format, "parquet") != 0)
        return qn_error(err, QUERN_USAGE, "%s: the name promises Parquet, but this output is %s",
                        path, format);
    const struct promise *promise = promise_of(extension);
    if (promise && (strcmp(format, "text") != 0 || !promise->is_text))
        return qn_error(err, QUERN_USAGE,
                        "%s: the name promises %s, which quern does not write; %s", path,
                        promise->format, promise->advice);
    return QUERN_OK;
}

static bool resolve(const char *path, char resolved[PATH_MAX])
{
    int descriptor;
    quern_error unused;
    return path && strcmp(path, "-") != 0 &&
           qn_path_resolve(path, resolved, &descriptor, &unused) == QUERN_OK && descriptor < 0;
}

bool qn_is_same_place(const char *a, const char *b)
{
    char resolved_a[PATH_MAX], resolved_b[PATH_MAX];
    return resolve(a, resolved_a) && resolve(b, resolved_b) && strcmp(resolved_a, resolved_b) == 0;
}

bool qn_is_under(const char *path, const char *folder)
{
    char inner[PATH_MAX], outer[PATH_MAX];
    if (!realpath(path, inner) || !realpath(folder, outer))
        return false;
    size_t length = strcmp(outer, "/") == 0 ? 0 : strlen(outer);
    return strncmp(inner, outer, length) == 0 && inner[length] == '/';
}

bool qn_is_standard_input(const char *path)
{
    struct stat file, given;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && fstat(STDIN_FILENO, &given) == 0 &&
           file.st_dev == given.st_dev && file.st_ino == given.st_ino;
}

bool qn_find_redirected_file(const char *input, char path[PATH_MAX])
{
    return (strcmp(input, "-") == 0 || strcmp(input, "/dev/stdin") == 0) &&
           realpath("/dev/stdin", path) && qn_is_standard_input(path);
}
