#include "records/parquet/page_codec.h"

#include "base/library.h"

#include <stdlib.h>

#ifdef QN_HAVE_SNAPPY
#include <snappy-c.h>
#define SNAPPY_FUNCTIONS(F) F(snappy_uncompress)
#endif
#ifdef QN_HAVE_BROTLI
#include <brotli/decode.h>
#define BROTLI_FUNCTIONS(F)                                                                        \
    F(BrotliDecoderCreateInstance) F(BrotliDecoderDecompressStream) F(BrotliDecoderDestroyInstance)
#endif
#ifdef QN_HAVE_ZLIB
#define ZLIB_CONST
#include <zlib.h>
#endif
#ifdef QN_HAVE_LZ4
#include <lz4.h>
#endif
#ifdef QN_HAVE_ZSTD
#define ZSTD_STATIC_LINKING_ONLY /* for an allocator of our own */
#include <zstd.h>
#endif

struct qn_pq_libraries {
    char unused; /* a struct may not be empty */
#ifdef QN_HAVE_SNAPPY
    struct {
        SNAPPY_FUNCTIONS(QN_LIBRARY_POINTER)
    } snappy;
#endif
#ifdef QN_HAVE_BROTLI
    struct {
        BROTLI_FUNCTIONS(QN_LIBRARY_POINTER)
    } brotli;
#endif
#ifdef QN_HAVE_ZSTD
    ZSTD_DCtx *zstd_decoder;
    ZSTD_CCtx *zstd_encoder;
#endif
};

typedef quern_status decompressor(qn_pq_codecs *codecs, quern_bytes stored, char *page, size_t size,
                                  quern_error *err);

static quern_status verdict(const qn_pq_codecs *codecs, bool is_whole, quern_error *err)
{
    if (is_whole)
        return QUERN_OK;
    if (codecs->heap.refused_bytes)
        return qn_heap_failure(&codecs->heap, err);
    return qn_error(err, QUERN_FAILED, "the Parquet file is damaged: a page does not decompress");
}

static quern_status copy(qn_pq_codecs *codecs, quern_bytes stored, char *page, size_t size,
                         quern_error *err)
{
    QN_TRY(verdict(codecs, stored.size == size, err));
    qn_put(page, stored);
    return QUERN_OK;
}

#ifdef QN_HAVE_SNAPPY
static quern_status from_snappy(qn_pq_codecs *codecs, quern_bytes stored, char *page, size_t size,
                                quern_error *err)
{
    static const char *const names[] = {SNAPPY_FUNCTIONS(QN_LIBRARY_NAME) NULL};
    __typeof__(codecs->libraries->snappy) *snappy = &codecs->libraries->snappy;
    if (!snappy->snappy_uncompress)
        QN_TRY(qn_library_load("libsnappy.so.1", names, snappy, err));
    size_t made = size;
    snappy_status result = snappy->snappy_uncompress(stored.data, stored.size, page, &made);
    return verdict(codecs, result == SNAPPY_OK && made == size, err);
}
#else
#define from_snappy NULL
#endif

#ifdef QN_HAVE_BROTLI
static quern_status from_brotli(qn_pq_codecs *codecs, quern_bytes stored, char *page, size_t size,
                                quern_error *err)
{
    static const char *const names[] = {BROTLI_FUNCTIONS(QN_LIBRARY_NAME) NULL};
    __typeof__(codecs->libraries->brotli) *brotli = &codecs->libraries->brotli;
    if (!brotli->BrotliDecoderDestroyInstance)
        QN_TRY(qn_library_load("libbrotlidec.so.1", names, brotli, err));
    BrotliDecoderState *state =
        brotli->BrotliDecoderCreateInstance(qn_heap_allocate, qn_heap_free, &codecs->heap);
    if (!state)
        return qn_heap_failure(&codecs->heap, err);
    const uint8_t *in = (const uint8_t *)stored.data;
    uint8_t *out = (uint8_t *)page;
    BrotliDecoderResult result =
        brotli->BrotliDecoderDecompressStream(state, &stored.size, &in, &size, &out, NULL);
    brotli->BrotliDecoderDestroyInstance(state);
    return verdict(codecs, result == BROTLI_DECODER_RESULT_SUCCESS && size == 0, err);
}
#else
#define from_brotli NULL
#endif

#ifdef QN_HAVE_ZLIB
static void *allocate_for_zlib(void *heap, unsigned count, unsigned size)
{
    return qn_heap_allocate(heap, (size_t)count * size);
}

/* A page may be several gzip members. */
static quern_status from_gzip(qn_pq_codecs *codecs, quern_bytes stored, char *page, size_t size,
                              quern_error *err)
{
    enum { EITHER_HEADER = MAX_WBITS + 32 };
    z_stream stream = {.next_in = (const Bytef *)stored.data,
                       .avail_in = (uInt)stored.size,
                       .avail_out = (uInt)size,
                       .zalloc = allocate_for_zlib,
                       .zfree = qn_heap_free,
                       .opaque = &codecs->heap};
    stream.next_out = (Bytef *)page;
    if (inflateInit2(&stream, EITHER_HEADER) != Z_OK)
        return qn_heap_failure(&codecs->heap, err);
    int result;
    while ((result = inflate(&stream, Z_FINISH)) == Z_STREAM_END && stream.avail_in)
        inflateReset(&stream);
    inflateEnd(&stream);
    return verdict(codecs, result == Z_STREAM_END && stream.avail_out == 0, err);
}
#else
#define from_gzip NULL
#endif

#ifdef QN_HAVE_LZ4
static quern_status from_raw_lz4(qn_pq_codecs *codecs, quern_bytes stored, char *page, size_t size,
                                 quern_error *err)
{
    int made = LZ4_decompress_safe(stored.data, page, (int)stored.size, (int)size);
    return verdict(codecs, made == (int)size, err);
}

static bool take_big_endian(quern_bytes *bytes, size_t *number)
{
    if (bytes->size < 4)
        return false;
    *number = __builtin_bswap32(qn_load32(bytes->data));
    *bytes = qn_skip(*bytes, 4);
    return true;
}

/* Hadoop writes blocks. Each is its original size, and then pieces that start with their own. */
static bool from_hadoop_blocks(quern_bytes stored, char *page, size_t size)
{
    size_t block, piece;
    while (take_big_endian(&stored, &block)) {
        if (block > size)
            return false;
        size -= block;
        while (block) {
            if (!take_big_endian(&stored, &piece) || piece > stored.size)
                return false;
            int made = LZ4_decompress_safe(stored.data, page, (int)piece, (int)block);
            if (made < 0)
                return false;
            stored = qn_skip(stored, piece);
            page += made;
            block -= (size_t)made;
        }
    }
    return stored.size == 0 && size == 0;
}

static quern_status from_lz4(qn_pq_codecs *codecs, quern_bytes stored, char *page, size_t size,
                             quern_error *err)
{
    if (from_hadoop_blocks(stored, page, size))
        return QUERN_OK;
    return from_raw_lz4(codecs, stored, page, size, err);
}
#else
#define from_raw_lz4 NULL
#define from_lz4 NULL
#endif

#ifdef QN_HAVE_ZSTD
static ZSTD_customMem on_heap(qn_pq_codecs *codecs)
{
    return (ZSTD_customMem){qn_heap_allocate, qn_heap_free, &codecs->heap};
}

static quern_status from_zstd(qn_pq_codecs *codecs, quern_bytes stored, char *page, size_t size,
                              quern_error *err)
{
    ZSTD_DCtx **decoder = &codecs->libraries->zstd_decoder;
    if (!*decoder && !(*decoder = ZSTD_createDCtx_advanced(on_heap(codecs))))
        return qn_heap_failure(&codecs->heap, err);
    size_t made = ZSTD_decompressDCtx(*decoder, page, size, stored.data, stored.size);
    return verdict(codecs, made == size, err);
}
#else
#define from_zstd NULL
#endif

static const struct codec {
    const char *name;
    decompressor *decompress; /* NULL if left out of the build */
    uint32_t best_ratio;
} codecs_by_number[] = {
    [QN_PQ_UNCOMPRESSED] = {"none", copy, 1},
    [QN_PQ_SNAPPY] = {"snappy", from_snappy, 32},
    [QN_PQ_GZIP] = {"zlib", from_gzip, 1100},
    [QN_PQ_BROTLI] = {"brotli", from_brotli, UINT32_MAX},
    [QN_PQ_LZ4] = {"lz4", from_lz4, 256},
    [QN_PQ_ZSTD] = {"zstd", from_zstd, 1 << 16},
    [QN_PQ_LZ4_RAW] = {"lz4", from_raw_lz4, 256},
};

static const struct codec *find(qn_pq_codec codec)
{
    bool is_known = (size_t)codec < QN_COUNT_OF(codecs_by_number) && codecs_by_number[codec].name;
    return is_known ? &codecs_by_number[codec] : NULL;
}

static quern_status start(qn_pq_codecs *codecs, quern_error *err)
{
    if (!codecs->libraries && !(codecs->libraries = calloc(1, sizeof *codecs->libraries)))
        return qn_error_oom(err);
    return QUERN_OK;
}

uint64_t qn_pq_largest_page(qn_pq_codec codec, size_t stored_bytes)
{
    return find(codec) ? (uint64_t)find(codec)->best_ratio * stored_bytes : UINT64_MAX;
}

quern_status qn_pq_decompress(qn_pq_codecs *codecs, qn_pq_codec codec, quern_bytes stored,
                              char *page, size_t size, quern_error *err)
{
    const struct codec *found = find(codec);
    if (!found)
        return qn_error(err, QUERN_FAILED, "its pages are compressed with %s, which quern lacks",
                        codec == QN_PQ_LZO ? "LZO" : "an unknown codec");
    if (!found->decompress)
        return qn_error(err, QUERN_FAILED, "this quern was built without %s", found->name);
    QN_TRY(start(codecs, err));
    return size ? found->decompress(codecs, stored, page, size, err) : QUERN_OK;
}

qn_pq_codec qn_pq_written_codec(void)
{
    return find(QN_PQ_ZSTD)->decompress ? QN_PQ_ZSTD : QN_PQ_UNCOMPRESSED;
}

quern_status qn_pq_compress(qn_pq_codecs *codecs, quern_bytes page, qn_region *room,
                            quern_bytes *stored, quern_error *err)
{
    *stored = page;
    QN_TRY(start(codecs, err));
#ifdef QN_HAVE_ZSTD
    enum { LEVEL = 1 };
    ZSTD_CCtx **encoder = &codecs->libraries->zstd_encoder;
    if (!*encoder && !(*encoder = ZSTD_createCCtx_advanced(on_heap(codecs))))
        return qn_heap_failure(&codecs->heap, err);
    QN_TRY(qn_region_reserve(room, ZSTD_compressBound(page.size), err));
    size_t made =
        ZSTD_compressCCtx(*encoder, room->data, room->capacity, page.data, page.size, LEVEL);
    if (ZSTD_isError(made))
        return qn_heap_failure(&codecs->heap, err);
    *stored = qn_bytes(room->data, made);
#else
    (void)room;
#endif
    return QUERN_OK;
}

void qn_pq_codecs_release(qn_pq_codecs *codecs)
{
#ifdef QN_HAVE_ZSTD
    if (codecs->libraries) {
        ZSTD_freeDCtx(codecs->libraries->zstd_decoder);
        ZSTD_freeCCtx(codecs->libraries->zstd_encoder);
    }
#endif
    free(codecs->libraries);
    codecs->libraries = NULL;
}
