#include "records/splits/fragments.h"

#include "records/describe/table.h"

static quern_status check_layout(quern_bytes layout, bool is_like, quern_error *err)
{
    qn_schema schema = {0};
    quern_status st = qn_schema_load(&schema, layout, err);
    const qn_description *description = &schema.description;
    if (st == QUERN_OK && description->format->is_separated && is_like && description->count == 0)
        st = qn_error(err, QUERN_USAGE, "--like names no file with any columns");
    else if (st == QUERN_OK && description->format->is_separated && !is_like &&
             description->header.size)
        st = qn_error(
            err, QUERN_USAGE,
            "only a table's first fragment has its header: give --like FILE, where the file "
            "starts as the table does, or --no-header");
    qn_description_release(&schema.description);
    return st;
}

quern_status qn_expect_fragments(qn_reading *reading, qn_survey *survey, quern_error *err)
{
    for (size_t input = 0; input < qn_survey_input_count(survey); input++) {
        quern_bytes layout;
        QN_TRY(qn_survey_layout(survey, reading, input, &layout, err));
        QN_TRY(check_layout(layout, reading->options->like != NULL, err));
    }
    reading->likes = reading->options->like ? survey : NULL;
    return QUERN_OK;
}

quern_status qn_describe_fragment(const qn_reading *reading, qn_window *window, qn_opening *opening,
                                  quern_error *err)
{
    quern_bytes layout = {0};
    size_t last = qn_survey_input_count(reading->likes) - 1;
    qn_survey_recall(reading->likes, qn_min(opening->description.input, last), &layout);
    qn_schema like = {0};
    quern_status st = qn_schema_load(&like, layout, err);
    if (st == QUERN_OK) {
        opening->description.format = like.description.format;
        like.description.count = like.own_count;
        st = like.description.format->is_separated
                 ? qn_describe_table_fragment(reading, window, opening, &like.description, err)
                 : like.description.format->describe(reading, window, opening, err);
    }
    qn_description_release(&like.description);
    return st;
}
