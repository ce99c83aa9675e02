/* segmenter.h: the words of any language, also of those that are written without spaces.
 *
 * ICU finds the boundaries, and is loaded by the first new. Use a segmenter from one thread.
 * Call order: new; then, for each text, start and next; free. */
#ifndef QN_SEGMENTER_H
#define QN_SEGMENTER_H

#include "base/word_list.h"

typedef struct qn_segmenter qn_segmenter;

/* The form in which a dictionary must hold `term`, which is valid UTF-8. It lies in `room`. */
quern_status qn_dictionary_form(quern_bytes *term, qn_region *room, quern_error *err);

/* Borrows the dictionary, whose terms are kept whole. Free the segmenter also after a failure. */
quern_status qn_segmenter_new(qn_segmenter **segmenter, const qn_word_list *dictionary,
                              qn_budget *budget, quern_error *err);
void qn_segmenter_free(qn_segmenter *segmenter);

/* Borrows `text`, which is valid UTF-8. */
void qn_segmenter_start(qn_segmenter *segmenter, quern_bytes text);

/* The next word as the text spells it, or an empty one at the end. Spaces, punctuation and symbols
 * are no words. */
quern_status qn_segmenter_next(qn_segmenter *segmenter, quern_bytes *word, quern_error *err);

#endif
