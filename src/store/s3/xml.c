#include "store/s3/xml.h"

#include "base/library.h"

#include <expat.h>
#include <limits.h>

/* clang-format off */
#define EXPAT_FUNCTIONS(F)                                                                         \
    F(XML_ParserCreate) F(XML_ParserFree) F(XML_SetUserData) F(XML_SetElementHandler)              \
    F(XML_SetCharacterDataHandler) F(XML_Parse)
/* clang-format on */

typedef struct walk {
    qn_xml_visitor *visit;
    void *context;
    qn_wire path; /* each name after a slash */
    qn_wire text;
    quern_status status;
    quern_error *err;
} walk;

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    walk *w = context;
    qn_wire_raw(&w->path, quern_text("/"));
    qn_wire_raw(&w->path, quern_text(name));
    w->text.size = 0;
}

static void on_text(void *context, const char *text, int size)
{
    qn_wire_raw(&((walk *)context)->text, qn_bytes(text, (size_t)size));
}

static void on_end(void *context, const char *name)
{
    walk *w = context;
    qn_wire_raw(&w->text, quern_text(""));
    if (w->status == QUERN_OK && (w->path.failed || w->text.failed))
        w->status = qn_error_oom(w->err);
    if (w->status != QUERN_OK)
        return;
    w->status = w->visit(w->context, w->path.data + 1, w->text.data, w->err);
    w->path.size -= strlen(name) + 1;
    w->path.data[w->path.size] = '\0';
    w->text.size = 0;
}

quern_status qn_xml_visit(quern_bytes document, qn_xml_visitor *visit, void *context,
                          quern_error *err)
{
    static const char *const names[] = {EXPAT_FUNCTIONS(QN_LIBRARY_NAME) NULL};
    struct {
        EXPAT_FUNCTIONS(QN_LIBRARY_POINTER)
    } expat;
    QN_TRY(qn_library_load("libexpat.so.1", names, &expat, err));
    XML_Parser parser = expat.XML_ParserCreate(NULL);
    if (!parser)
        return qn_error_oom(err);
    walk w = {visit, context, .err = err};
    expat.XML_SetUserData(parser, &w);
    expat.XML_SetElementHandler(parser, on_start, on_end);
    expat.XML_SetCharacterDataHandler(parser, on_text);
    bool is_xml = document.size <= INT_MAX &&
                  expat.XML_Parse(parser, document.data, (int)document.size, true) == XML_STATUS_OK;
    if (w.status == QUERN_OK && !is_xml)
        w.status = qn_error(err, QUERN_SYSTEM, "the server's answer is not whole XML");
    expat.XML_ParserFree(parser);
    qn_wire_release(&w.path);
    qn_wire_release(&w.text);
    return w.status;
}

typedef struct search {
    const char *path;
    qn_wire *text;
    bool is_found;
} search;

static quern_status keep_if_wanted(void *context, const char *path, char *text, quern_error *err)
{
    search *s = context;
    if (s->is_found || strcmp(path, s->path) != 0)
        return QUERN_OK;
    s->is_found = true;
    s->text->size = 0;
    qn_wire_raw(s->text, quern_text(text));
    return qn_wire_check(s->text, err);
}

quern_status qn_xml_find(quern_bytes document, const char *path, qn_wire *text, quern_error *err)
{
    search s = {path, text, false};
    QN_TRY(qn_xml_visit(document, keep_if_wanted, &s, err));
    return s.is_found ? QUERN_OK
                      : qn_error(err, QUERN_SYSTEM, "the server's answer has no %s", path);
}

void qn_xml_escape(qn_wire *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&", *text))
            qn_wire_printf(out, "&#%d;", *text);
        else
            qn_wire_raw(out, qn_bytes(text, 1));
    }
}
