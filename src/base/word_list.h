/* word_list.h: a set of words, such as a dictionary or stop words, that also finds prefixes.
 *
 * Call order: add each word; seal; then look up, from any thread; release. */
#ifndef QN_WORD_LIST_H
#define QN_WORD_LIST_H

#include "base/memory.h"

/* Start from {.text.budget = ..., .words.budget = ...}. */
typedef struct qn_word_list {
    qn_region text, words;
    size_t text_bytes, count;
} qn_word_list;

quern_status qn_word_list_add(qn_word_list *list, quern_bytes word, quern_error *err);
void qn_word_list_seal(qn_word_list *list);
void qn_word_list_release(qn_word_list *list);

typedef enum qn_lookup { QN_ABSENT, QN_PREFIX_OF_A_WORD, QN_LISTED } qn_lookup;
qn_lookup qn_word_list_find(const qn_word_list *list, quern_bytes text);

#endif
