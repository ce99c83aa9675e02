#include "shuffle/packing.h"

#ifdef QN_HAVE_ZSTD
#include <zstd.h>

enum { LEVEL = 1, BLOCKS_TO_REST = 63 };

size_t qn_pack_block(qn_packer *packer, char *bytes, size_t size)
{
    if (packer->rest || size > QN_MOST_PACKED_BYTES) {
        packer->rest -= packer->rest > 0;
        return 0;
    }
    /* With less room it fails unless it saves a third, which is where it starts to pay. */
    char packed[QN_MOST_PACKED_BYTES];
    size_t packed_size = ZSTD_compress(packed, size / 3 * 2, bytes, size, LEVEL);
    if (ZSTD_isError(packed_size)) {
        packer->rest = BLOCKS_TO_REST;
        return 0;
    }
    memcpy(bytes, packed, packed_size);
    return packed_size;
}

size_t qn_unpack_block(char *bytes, size_t size, size_t capacity)
{
    char packed[QN_MOST_PACKED_BYTES];
    if (size > sizeof packed)
        return 0;
    memcpy(packed, bytes, size);
    size = ZSTD_decompress(bytes, capacity, packed, size);
    return ZSTD_isError(size) ? 0 : size;
}
#else
size_t qn_pack_block(qn_packer *packer, char *bytes, size_t size)
{
    (void)packer, (void)bytes, (void)size;
    return 0;
}

size_t qn_unpack_block(char *bytes, size_t size, size_t capacity)
{
    (void)bytes, (void)size, (void)capacity;
    return 0;
}
#endif
