/* page_codec.h: compressing and decompressing Parquet's pages, each in one call.
 *
 * Snappy and brotli are loaded at first use. Each library is optional in the build. */
#ifndef QN_PARQUET_PAGE_CODEC_H
#define QN_PARQUET_PAGE_CODEC_H

#include "records/parquet/metadata.h"
#include "store/compression/heap.h"

/* What the libraries keep from page to page. Start from {.heap.budget = ...}; one thread uses it.
 */
typedef struct qn_pq_codecs {
    qn_heap heap;
    struct qn_pq_libraries *libraries;
} qn_pq_codecs;

void qn_pq_codecs_release(qn_pq_codecs *codecs);

/* The most that `stored_bytes` can decompress to, by which to doubt a size that a file claims. */
uint64_t qn_pq_largest_page(qn_pq_codec codec, size_t stored_bytes);

/* Fails unless `stored` decompresses to exactly `size` bytes. Both sizes must fit an `int`. */
quern_status qn_pq_decompress(qn_pq_codecs *codecs, qn_pq_codec codec, quern_bytes stored,
                              char *page, size_t size, quern_error *err);

/* zstd, or no compression in a build without it. */
qn_pq_codec qn_pq_written_codec(void);
/* In that codec. `*stored` lies in `room`, which grows as needed, or is `page` itself. */
quern_status qn_pq_compress(qn_pq_codecs *codecs, quern_bytes page, qn_region *room,
                            quern_bytes *stored, quern_error *err);

#endif
