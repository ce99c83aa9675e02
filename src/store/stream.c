#include "store/stream.h"

#include <stdlib.h>

static qn_reader *source_of(qn_reader *filter)
{
    return ((qn_filter *)filter)->source;
}

bool qn_filter_idle(qn_reader *filter)
{
    return qn_reader_idle(source_of(filter));
}

quern_status qn_filter_verify(qn_reader *filter, quern_error *err)
{
    return qn_reader_verify(source_of(filter), err);
}

uint64_t qn_filter_used_bytes(qn_reader *filter)
{
    return qn_reader_used_bytes(source_of(filter));
}

void qn_filter_close(qn_reader *filter)
{
    qn_reader_close(source_of(filter));
    free(filter);
}
