#include "store/targets/filter_target.h"

#include <stdlib.h>

static qn_target *inner_of(qn_target *target)
{
    return ((qn_filter_target *)target)->inner;
}

static quern_status write_inner(qn_writer *writer, quern_bytes bytes, quern_error *err)
{
    qn_target *inner = inner_of((void *)((char *)writer - offsetof(qn_filter_target, to_inner)));
    return inner->ops->write(inner, bytes, err);
}

static quern_status mark_inner(qn_target *target, qn_wire *mark, quern_error *err)
{
    return inner_of(target)->ops->mark(inner_of(target), mark, err);
}

static quern_status commit_inner(qn_target *target, quern_error *err)
{
    qn_target *inner = inner_of(target);
    quern_status st = inner->ops->commit(inner, err);
    target->is_in_doubt = inner->is_in_doubt;
    return st;
}

static void revoke_inner(qn_target *target)
{
    inner_of(target)->ops->revoke(inner_of(target));
}

void qn_filter_target_init(qn_filter_target *filter, qn_target *inner, qn_target_ops own)
{
    own.mark = inner->ops->mark ? mark_inner : NULL;
    own.commit = commit_inner;
    own.revoke = inner->ops->revoke ? revoke_inner : NULL;
    *filter =
        (qn_filter_target){{&filter->ops, inner->name, .writes_through = inner->writes_through},
                           own,
                           inner,
                           {write_inner}};
}

quern_status qn_filter_target_prepare(qn_filter_target *filter, quern_error *err)
{
    qn_target *inner = filter->inner;
    return inner->ops->prepare ? inner->ops->prepare(inner, err) : QUERN_OK;
}

void qn_filter_target_close(qn_filter_target *filter)
{
    filter->inner->ops->close(filter->inner);
    free(filter);
}
