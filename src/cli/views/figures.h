/* figures.h: sizes, times and counts as people read them. */
#ifndef QN_FIGURES_H
#define QN_FIGURES_H

#include "base/error.h"

typedef struct qn_figure {
    char text[48];
} qn_figure;

qn_figure qn_figure_printf(const char *format, ...) QUERN_PRINTF(1);

qn_figure qn_figure_of_size(uint64_t bytes);                    /* 1.2 GB */
qn_figure qn_figure_of_part(uint64_t bytes, uint64_t of_bytes); /* 0.4/1.2 GB */
qn_figure qn_figure_of_rate(uint64_t bytes, uint64_t ms);       /* 310 MB/s */
qn_figure qn_figure_of_time(uint64_t ms);                       /* 0.8 s, 2 min 5 s */
qn_figure qn_figure_of_count(uint64_t count, const char *one, const char *many);

#endif
