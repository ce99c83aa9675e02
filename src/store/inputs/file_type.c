/* A file is text unless there is good evidence against it, since logs hold NUL bytes, escapes and
 * broken UTF-8. A magic number is enough. A name, or a magic number that could be a word, counts
 * only together with a control byte.
 *
 * libmagic knows more types, but takes milliseconds to load its rules, and calls a log with NUL
 * bytes "data". */
#include "store/inputs/file_type.h"

#include "store/codec.h"

#include <strings.h>

#define MAGIC(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }
#define DECOMPRESS "decompress it first"
#define EXPORT "convert it to CSV or JSON Lines"

typedef struct known_type {
    qn_file_type type;
    const char *extensions; /* each followed by a space */
    quern_bytes magics[10]; /* `?` stands for any byte */
    size_t magic_offset;
} known_type;

/* clang-format off */
static const known_type office = {
    {"a spreadsheet, such as an Excel workbook, or another office document",
     .advice = "save it as CSV or as text"},
    "xlsx xlsm xlsb xls ods docx doc odt pptx ppt odp epub numbers ",
    .magics = {MAGIC("\xd0\xcf\x11\xe0")}};

static const known_type *const known_types[] = {
    &office,
    &(const known_type){
        {"a zip archive", "end its name with .zip, and it is read as a folder",
         .container = QN_ZIP},
        "zip ", .magics = {MAGIC("PK\3\4"), MAGIC("PK\5\6"), MAGIC("PK\7\10")}},
    &(const known_type){
        {"a tar archive", "put .tar in its name, as in a.tar.gz, and it is read as a folder",
         .container = QN_TAR},
        "tar tgz tbz tbz2 txz tzst ", {MAGIC("ustar\0" "00"), MAGIC("ustar  \0")}, 257},
    &(const known_type){
        {"an archive other than zip or tar", .advice = "unpack it first"},
        "7z rar cab cpio ",
        .magics = {MAGIC("7z\xbc\xaf\x27\x1c"), MAGIC("Rar!\x1a\7"), MAGIC("MSCF\0\0\0\0"),
                   MAGIC("!<arch>\ndebian")}},
    &(const known_type){
        {"data in a compression that quern does not read", .advice = DECOMPRESS},
        "snappy sz br lzo lzma lz z ",
        .magics = {MAGIC("\x1f\x9d"), MAGIC("LZIP\1"), MAGIC("\x89LZO\0"),
                   MAGIC("\xff\6\0\0sNaPpY"), MAGIC("\x82SNAPPY\0"), MAGIC("\x02\x21\x4c\x18"),
                   MAGIC("\x5d\0\0??\xff\xff\xff\xff")}},
    &(const known_type){
        {"an SQLite database", .advice = "to read a table, put sqlite: before its name"},
        "sqlite sqlite3 ", .magics = {MAGIC("SQLite format 3\0")}},
    &(const known_type){
        {"a Parquet file", "to read its rows, put .parquet in its name", .format = "parquet"},
        "parquet parq ",
        .magics = {MAGIC("PAR1\x15"), MAGIC("PAR1\x19"), MAGIC("PAR1?\0\0\0"), MAGIC("PARE\x15"),
                   MAGIC("PARE?\0\0\0")}},
    &(const known_type){{"an ORC file", .advice = EXPORT}, .extensions = "orc "},
    &(const known_type){{"an Avro file", .advice = EXPORT}, "avro ", .magics = {MAGIC("Obj\1")}},
    &(const known_type){
        {"an Arrow file", .advice = EXPORT}, "arrow feather ", .magics = {MAGIC("ARROW1\0\0")}},
    &(const known_type){
        {"data in another program's binary format", .advice = EXPORT},
        "npy h5 hdf5 pkl pickle rds rdata sav dta sas7bdat dbf mdb accdb duckdb bson pcap ",
        .magics = {MAGIC("\x93NUMPY"), MAGIC("\x89HDF\r\n"), MAGIC("SEQ\6"), MAGIC("PGDMP\1"),
                   MAGIC("????????DUCK?\0\0\0"), MAGIC("\xd4\xc3\xb2\xa1"), MAGIC("LPKSHHRH?\0")}},
    &(const known_type){
        {.noun = "a picture"}, "png jpg jpeg gif webp bmp tif tiff ico heic psd ",
        .magics = {MAGIC("\x89PNG"), MAGIC("\xff\xd8\xff"), MAGIC("GIF87a"), MAGIC("GIF89a"),
                   MAGIC("RIFF????WEBP"), MAGIC("II*\0"), MAGIC("MM\0*"),
                   MAGIC("BM????\0\0\0\0??\0\0?\0\0\0")}},
    &(const known_type){
        {.noun = "a PDF document"}, "pdf ", .magics = {MAGIC("%PDF-?.?\n"), MAGIC("%PDF-?.?\r")}},
    &(const known_type){
        {.noun = "sound or video"}, "mp3 mp4 m4a mov avi mkv webm wav ogg flac ",
        .magics = {MAGIC("ID3\3"), MAGIC("ID3\4"), MAGIC("\0\0\0?ftyp"), MAGIC("RIFF????WAVE"),
                   MAGIC("RIFF????AVI "), MAGIC("OggS\0"), MAGIC("fLaC\0"),
                   MAGIC("\x1a\x45\xdf\xa3")}},
    &(const known_type){{.noun = "a font"}, .extensions = "ttf otf woff woff2 "},
    &(const known_type){
        {.noun = "a compiled program"}, "pyc class o so exe dll wasm ",
        .magics = {MAGIC("\177ELF"), MAGIC("MZ\x90\0"), MAGIC("\xcf\xfa\xed\xfe"),
                   MAGIC("\xca\xfe\xba\xbe"), MAGIC("\0asm\1\0")}},
};
/* clang-format on */

static const qn_file_type other_binary = {.noun = "binary data"};
static const qn_file_type other_compression = {"data in a compression that quern does not read",
                                               .advice = DECOMPRESS};
static const char text_extensions[] = "txt log out csv tsv tab json jsonl ndjson ";

const char *qn_container_name(qn_container container)
{
    return container == QN_ZIP ? "zip" : container == QN_TAR ? "tar" : NULL;
}

/* Without its dot, and before that of a compression. A number, as in app.log.1, is none. */
static quern_bytes extension_of(const char *name)
{
    quern_bytes stem;
    const char *slash = strrchr(name, '/');
    qn_codec_of_name(slash ? slash + 1 : name, &stem);
    const char *dot = memrchr(stem.data, '.', stem.size);
    quern_bytes extension = qn_skip(stem, dot ? (size_t)(dot + 1 - stem.data) : stem.size);
    return strspn(extension.data, "0123456789-") < extension.size ? extension : quern_text("");
}

bool qn_extension_is_in(quern_bytes extension, const char *list)
{
    for (size_t size; *list; list += size + 1)
        if ((size = strcspn(list, " ")) == extension.size &&
            strncasecmp(list, extension.data, size) == 0)
            return true;
    return false;
}

static const qn_file_type *type_by_name(const char *name)
{
    quern_bytes extension = extension_of(name);
    if (!extension.size || qn_extension_is_in(extension, text_extensions))
        return NULL;
    for (size_t i = 0; i < QN_COUNT_OF(known_types); i++)
        if (qn_extension_is_in(extension, known_types[i]->extensions))
            return &known_types[i]->type;
    return &other_binary;
}

bool qn_name_suggests_type(const char *name)
{
    const qn_file_type *type = type_by_name(name);
    return type && type != &other_binary;
}

bool qn_name_suggests_format(const char *name)
{
    const qn_file_type *type = type_by_name(name);
    return type && type->format;
}

/* Bit N of a set stands for the byte N. */
static size_t count_controls(quern_bytes bytes, uint32_t set)
{
    size_t count = 0;
    for (size_t i = 0; i < bytes.size; i++)
        count += (unsigned char)bytes.data[i] < 32 && set >> bytes.data[i] & 1;
    return count;
}

static bool has_controls(quern_bytes bytes)
{
    return count_controls(bytes, ~(1U << '\t' | 1U << '\n' | 1U << '\f' | 1U << '\r' | 1U << 27));
}

/* Neither terminals nor separators use the bytes 4 to 6 and 16 to 25. In random bytes they are one
 * in twenty, and the bytes above ASCII are half. */
static bool looks_random(quern_bytes head)
{
    size_t odd_count = count_controls(head, 0x03ff0070), high_count = 0;
    for (size_t i = 0; i < head.size; i++)
        high_count += (unsigned char)head.data[i] > 127;
    return odd_count > 1 && (odd_count > head.size / 64 || high_count > head.size / 4);
}

static bool starts_with_magic(quern_bytes bytes, quern_bytes magic)
{
    bool could_be_text = true;
    for (size_t i = 0; i < magic.size; i++) {
        if (i == bytes.size || (magic.data[i] != '?' && magic.data[i] != bytes.data[i]))
            return false;
        could_be_text &= magic.data[i] >= ' ' && magic.data[i] <= '~';
    }
    return !could_be_text || has_controls(bytes);
}

/* Office documents are zip archives too. The name of the first member tells them apart. */
static bool is_zipped_document(quern_bytes head)
{
    enum { NAME_OFFSET = 30 };
    static const char *const first_names[] = {
        "[Content_Types].xml", "_rels/",      "docProps/",         "xl/",
        "customXml/",          "word/_rels/", "word/document.xml", "mimetypeapplication/"};
    if (head.size < NAME_OFFSET || !qn_starts_with(head, quern_text("PK\3\4")))
        return false;
    for (size_t i = 0; i < QN_COUNT_OF(first_names); i++)
        if (qn_starts_with(qn_skip(head, NAME_OFFSET), quern_text(first_names[i])))
            return true;
    return false;
}

static const qn_file_type *type_by_magic(quern_bytes head)
{
    for (size_t i = 0; i < QN_COUNT_OF(known_types); i++) {
        const known_type *known = known_types[i];
        quern_bytes bytes = qn_skip(head, qn_min(known->magic_offset, head.size));
        for (size_t j = 0; j < QN_COUNT_OF(known->magics) && known->magics[j].size; j++)
            if (starts_with_magic(bytes, known->magics[j]))
                return &known->type;
    }
    return NULL;
}

const qn_file_type *qn_file_type_of(quern_bytes head, const char *name)
{
    head.size = qn_min(head.size, QN_TYPE_HEAD_BYTES);
    const qn_file_type *found = type_by_magic(head);
    if (!found && !has_controls(head))
        return NULL;
    name = name ? name : "";
    const qn_file_type *named = type_by_name(name);
    if (found && found->container == QN_ZIP && (named == &office.type || is_zipped_document(head)))
        return &office.type;
    if (found || (named && named != &other_binary))
        return found ? found : named;
    if (!looks_random(head))
        return NULL;
    return qn_codec_of_name(name, NULL) == QN_PLAIN ? named : &other_compression;
}

quern_status qn_refuse_as_text(const qn_file_type *type, quern_error *err)
{
    return qn_error(err, QUERN_FAILED, "this is %s, not text; %s", type->noun,
                    type->advice ? type->advice : "convert it to text, or leave it out");
}
