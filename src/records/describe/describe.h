/* describe.h: the one step that looks at an input and decides how it is to be read.
 *
 * Where one reading is clearly right, it is taken. Where two are plausible and would give different
 * results, the input is refused with the line, the cause and the option that settles it. A row that
 * may be data is never left out. All guessing lives in this folder; parsers do none. */
#ifndef QN_DESCRIBE_H
#define QN_DESCRIBE_H

#include "records/format.h"

/* Takes over `reader`, decodes it into `window`, and consumes what precedes the first record.
 * `opening->layout` is reused. */
quern_status qn_describe_input(qn_opening *opening, qn_window *window, qn_reader *reader,
                               qn_input_file file, const qn_reading *reading, quern_error *err);

/* What --encoding says of the input argument with this index, or NULL. */
const char *qn_encoding_of(const quern_options *options, size_t input);

#endif
