/* packing.h: compresses a run's blocks, one by one, for when they must cross a network.
 *
 * Without libzstd nothing is packed. */
#ifndef QN_PACKING_H
#define QN_PACKING_H

#include "base/bytes.h"

/* Larger blocks hold one long pair, and stay as they are. */
#define QN_MOST_PACKED_BYTES (64 * QN_KIB)

/* Start from {0}. */
typedef struct qn_packer {
    unsigned rest; /* blocks to leave alone, since the last one was not worth it */
} qn_packer;

/* Packs the bytes where they are, and returns their new size; or 0, if it has left them alone. */
size_t qn_pack_block(qn_packer *packer, char *bytes, size_t size);

/* The reverse, with room for `capacity` bytes. Returns 0 if that fails. */
size_t qn_unpack_block(char *bytes, size_t size, size_t capacity);

#endif
