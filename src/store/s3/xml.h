/* xml.h: the small XML documents that S3 answers with, as paths and their text. */
#ifndef QN_XML_H
#define QN_XML_H

#include "base/wire.h"

/* Called as each element ends, with a path such as "Error/Code". It may change `text`, which is ""
 * for an element that holds others. */
typedef quern_status qn_xml_visitor(void *context, const char *path, char *text, quern_error *err);

/* A malformed document is QUERN_SYSTEM: most likely it was cut off. */
quern_status qn_xml_visit(quern_bytes document, qn_xml_visitor *visit, void *context,
                          quern_error *err);

/* Replaces `*text` with that of the element at `path`; QUERN_SYSTEM if there is none. */
quern_status qn_xml_find(quern_bytes document, const char *path, qn_wire *text, quern_error *err);

void qn_xml_escape(qn_wire *out, const char *text);

#endif
