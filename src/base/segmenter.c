/* ICU's dictionary cannot be added to. So the user's terms are found first, the leftmost and then
 * the longest, and ICU cuts the stretches between them.
 *
 * The text is cut as it is written, and words are folded afterwards. Folding first would join words
 * that a zero-width space parts, and spell Thai in a way that ICU's dictionary does not know. */
#include "base/segmenter.h"

#include "base/library.h"
#include "base/scan.h"
#include "base/unicode.h"

#include <stdlib.h>

/* Appends the next character of `text`, folded, to the `*size` bytes in `room`. */
static quern_status fold_next(quern_bytes *text, qn_region *room, size_t *size, quern_error *err)
{
    QN_TRY(qn_region_grow(room, *size + QN_FOLDED_CHARACTER_BYTES, err));
    *size = (size_t)(qn_fold_character(room->data + *size, qn_take_character(text)) - room->data);
    return QUERN_OK;
}

quern_status qn_dictionary_form(quern_bytes *term, qn_region *room, quern_error *err)
{
    size_t size = 0;
    while (term->size)
        QN_TRY(fold_next(term, room, &size, err));
    *term = qn_bytes(room->data, size);
    return QUERN_OK;
}

#ifdef QN_HAVE_ICU
#include <unicode/ubrk.h>
#include <unicode/uchar.h>

/* clang-format off */
#define ICU_FUNCTIONS(F)                                                                           \
    F(ubrk_open) F(ubrk_setUText) F(ubrk_next) F(ubrk_close) F(utext_openUTF8) F(utext_close)      \
    F(u_getIntPropertyValue) F(u_errorName)
/* clang-format on */

/* ICU takes memory outside the budget, in proportion to a run without spaces. */
enum { MAX_STRETCH_BYTES = 32768 };

struct qn_segmenter {
    struct {
        ICU_FUNCTIONS(QN_LIBRARY_POINTER)
    } icu;
    UBreakIterator *breaks;
    UText *view;
    const qn_word_list *dictionary;
    qn_region folded;
    /* The text that is left, in order: what ICU is cutting, a term, and the rest. */
    quern_bytes stretch, term, rest;
    size_t cut_bytes;   /* of the stretch */
    int32_t last_taken; /* the character before `rest` */
};

static quern_status check(const qn_segmenter *segmenter, UErrorCode code, quern_error *err)
{
    if (U_SUCCESS(code))
        return QUERN_OK;
    return qn_error(err, QUERN_SYSTEM, "ICU failed with %s", segmenter->icu.u_errorName(code));
}

quern_status qn_segmenter_new(qn_segmenter **segmenter, const qn_word_list *dictionary,
                              qn_budget *budget, quern_error *err)
{
    static const char *const names[] = {ICU_FUNCTIONS(QN_LIBRARY_NAME) NULL};
    qn_segmenter *made = *segmenter = calloc(1, sizeof *made);
    if (!made)
        return qn_error_oom(err);
    made->dictionary = dictionary;
    made->folded.budget = budget;
    QN_TRY(qn_library_load("libicuuc.so." U_ICU_VERSION_SHORT, names, &made->icu, err));
    UErrorCode code = U_ZERO_ERROR;
    made->breaks = made->icu.ubrk_open(UBRK_WORD, "", NULL, 0, &code);
    return check(made, code, err);
}

void qn_segmenter_free(qn_segmenter *segmenter)
{
    if (!segmenter)
        return;
    if (segmenter->breaks)
        segmenter->icu.ubrk_close(segmenter->breaks);
    if (segmenter->view)
        segmenter->icu.utext_close(segmenter->view);
    qn_region_release(&segmenter->folded);
    free(segmenter);
}

void qn_segmenter_start(qn_segmenter *segmenter, quern_bytes text)
{
    segmenter->stretch = segmenter->term = (quern_bytes){0};
    segmenter->cut_bytes = 0;
    segmenter->rest = text;
    segmenter->last_taken = ' ';
}

static bool is_of_spaced_script(int32_t kind)
{
    return kind == U_WB_ALETTER || kind == U_WB_HEBREW_LETTER || kind == U_WB_NUMERIC;
}

/* No term ends before an accent, or starts or ends inside a word such as "category". */
static bool may_cut(const qn_segmenter *segmenter, int32_t before, quern_bytes after)
{
    if (after.size == 0)
        return true;
    int32_t left = segmenter->icu.u_getIntPropertyValue(before, UCHAR_WORD_BREAK);
    int32_t right =
        segmenter->icu.u_getIntPropertyValue(qn_take_character(&after), UCHAR_WORD_BREAK);
    return right != U_WB_EXTEND &&
           !(is_of_spaced_script(right) && (is_of_spaced_script(left) || left == U_WB_EXTEND));
}

/* Sets `term` to the longest one that `rest` starts with, if any. */
static quern_status find_term(qn_segmenter *segmenter, quern_error *err)
{
    qn_lookup lookup = QN_PREFIX_OF_A_WORD;
    size_t size = 0;
    for (quern_bytes after = segmenter->rest; after.size && lookup != QN_ABSENT;) {
        quern_bytes last = after;
        QN_TRY(fold_next(&after, &segmenter->folded, &size, err));
        lookup =
            size ? qn_word_list_find(segmenter->dictionary, qn_bytes(segmenter->folded.data, size))
                 : QN_ABSENT;
        if (lookup == QN_LISTED && may_cut(segmenter, qn_take_character(&last), after))
            segmenter->term = qn_bytes(segmenter->rest.data, segmenter->rest.size - after.size);
    }
    return QUERN_OK;
}

static bool is_between_words(int32_t character)
{
    enum { IDEOGRAPHIC_FULL_STOP = 0x3002 };
    return (character < 128 && qn_is_space((char)character)) || character == IDEOGRAPHIC_FULL_STOP;
}

/* Takes the next stretch, and the term after it, off `rest`. */
static quern_status take_stretch(qn_segmenter *segmenter, quern_error *err)
{
    quern_bytes *rest = &segmenter->rest, start = *rest;
    bool has_terms = segmenter->dictionary->count > 0;
    if (!has_terms && rest->size <= MAX_STRETCH_BYTES)
        *rest = qn_skip(*rest, rest->size);
    /* A long stretch ends between words. Only a run with no such place is cut, by its own length,
     * so that the cut does not depend on where the record began. */
    for (const char *run = start.data; rest->size && rest->data - run < MAX_STRETCH_BYTES;) {
        if (has_terms && may_cut(segmenter, segmenter->last_taken, *rest))
            QN_TRY(find_term(segmenter, err));
        if (segmenter->term.size)
            break;
        segmenter->last_taken = qn_take_character(rest);
        if (is_between_words(segmenter->last_taken)) {
            run = rest->data;
            if (run - start.data >= MAX_STRETCH_BYTES)
                break;
        }
    }
    segmenter->stretch = qn_bytes(start.data, start.size - rest->size);
    segmenter->cut_bytes = 0;
    if (segmenter->term.size) {
        *rest = qn_skip(*rest, segmenter->term.size);
        segmenter->last_taken = ' ';
    }

    UErrorCode code = U_ZERO_ERROR;
    segmenter->view = segmenter->icu.utext_openUTF8(segmenter->view, start.data,
                                                    (int64_t)segmenter->stretch.size, &code);
    segmenter->icu.ubrk_setUText(segmenter->breaks, segmenter->view, &code);
    return check(segmenter, code, err);
}

quern_status qn_segmenter_next(qn_segmenter *segmenter, quern_bytes *word, quern_error *err)
{
    for (;;) {
        while (segmenter->cut_bytes < segmenter->stretch.size) {
            int32_t end = segmenter->icu.ubrk_next(segmenter->breaks);
            if (end == UBRK_DONE)
                return qn_error(err, QUERN_SYSTEM, "ICU stopped before the end of the text");
            *word = qn_skip(qn_bytes(segmenter->stretch.data, (size_t)end), segmenter->cut_bytes);
            segmenter->cut_bytes = (size_t)end;
            if (qn_has_letter_or_digit(*word))
                return QUERN_OK;
        }
        *word = segmenter->term;
        segmenter->term.size = 0;
        if (word->size || segmenter->rest.size == 0)
            return QUERN_OK;
        QN_TRY(take_stretch(segmenter, err));
    }
}

#else

static quern_status refuse(quern_error *err)
{
    return qn_error(err, QUERN_USAGE, "--unicode needs ICU, and this quern was built without it");
}

quern_status qn_segmenter_new(qn_segmenter **segmenter, const qn_word_list *dictionary,
                              qn_budget *budget, quern_error *err)
{
    (void)dictionary, (void)budget;
    *segmenter = NULL;
    return refuse(err);
}

void qn_segmenter_free(qn_segmenter *segmenter)
{
    (void)segmenter;
}

void qn_segmenter_start(qn_segmenter *segmenter, quern_bytes text)
{
    (void)segmenter, (void)text;
}

quern_status qn_segmenter_next(qn_segmenter *segmenter, quern_bytes *word, quern_error *err)
{
    (void)segmenter, (void)word;
    return refuse(err);
}

#endif
