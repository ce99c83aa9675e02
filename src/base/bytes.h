/* bytes.h: small operations on sizes and byte strings that every layer uses. */
#ifndef QN_BYTES_H
#define QN_BYTES_H

#include <endian.h>
#include <quern.h>

#define QN_KIB ((size_t)1 << 10)
#define QN_MIB ((size_t)1 << 20)
#define QN_GIB ((size_t)1 << 30)

#define QN_COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define QN_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define QN_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define QN_INLINE static inline __attribute__((always_inline))
#define QN_NOINLINE __attribute__((noinline))

/* For a function that holds an inner loop. It is compiled a second time for processors with AVX2
 * and BMI, and the loader picks one. It must be static, or GCC exports it. Sanitizers start too
 * late for the loader, so they test the plain one. */
#if defined(__x86_64__) && !defined(__AVX2__) && defined(__GLIBC__) && __GNUC__ >= 12 &&           \
    !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define QN_HOT __attribute__((flatten, target_clones("arch=x86-64-v3", "default")))
#else
#define QN_HOT
#endif

static inline uint64_t qn_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t qn_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t qn_clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return qn_max(least, qn_min(value, most));
}

static inline uint64_t qn_divide_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit;
}

static inline uint64_t qn_round_up(uint64_t value, uint64_t unit)
{
    return qn_divide_up(value, unit) * unit;
}

static inline quern_bytes qn_bytes(const void *data, size_t size)
{
    return (quern_bytes){data, size};
}

static inline quern_bytes qn_skip(quern_bytes bytes, size_t count)
{
    return qn_bytes(bytes.data + count, bytes.size - count);
}

static inline bool qn_starts_with(quern_bytes bytes, quern_bytes prefix)
{
    return bytes.size >= prefix.size && quern_equal(qn_bytes(bytes.data, prefix.size), prefix);
}

static inline bool qn_ends_with(quern_bytes bytes, quern_bytes suffix)
{
    return bytes.size >= suffix.size &&
           quern_equal(qn_skip(bytes, bytes.size - suffix.size), suffix);
}

/* The length of a list that NULL ends; NULL itself is the empty list. */
static inline size_t qn_list_length(const char *const *list)
{
    size_t length = 0;
    while (list && list[length])
        length++;
    return length;
}

static inline bool qn_list_has(const char *const *list, quern_bytes text)
{
    while (list && *list && !quern_equal(text, quern_text(*list)))
        list++;
    return list && *list;
}

/* Whatever we store is little-endian. */
static inline uint32_t qn_load32(const void *from)
{
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return le32toh(word);
}

static inline uint64_t qn_load64(const void *from)
{
    uint64_t word;
    memcpy(&word, from, sizeof word);
    return le64toh(word);
}

static inline void qn_store32(void *to, uint32_t word)
{
    word = htole32(word);
    memcpy(to, &word, sizeof word);
}

static inline void qn_store64(void *to, uint64_t word)
{
    word = htole64(word);
    memcpy(to, &word, sizeof word);
}

/* memcpy that takes an empty string with no address, and returns the end of the copy. */
static inline char *qn_put(char *to, quern_bytes bytes)
{
    if (bytes.size)
        memcpy(to, bytes.data, bytes.size);
    return to + bytes.size;
}

#endif
