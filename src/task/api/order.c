/* What a job tells a session about the order of its records and results. */
#include "task/api/task.h"

static qn_link *link_in_preparation(quern_task *task)
{
    const qn_attempt *attempt = task->attempt;
    if (attempt->is_preparing)
        return attempt->runtime->links + (attempt->link - attempt->runtime->links);
    quern_fail(task, "only `prepare` can say whether order matters");
    return NULL;
}

void quern_ignore_order(quern_task *task)
{
    qn_link *link = link_in_preparation(task);
    if (link)
        link->ignores_order = true;
}

void quern_offer_any_order(quern_task *task, void (*drop_order)(quern_task *, quern_job *))
{
    qn_link *link = link_in_preparation(task);
    if (!link)
        return;
    link->offers_any_order = true;
    link->drop_order = drop_order;
}
