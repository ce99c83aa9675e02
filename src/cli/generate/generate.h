/* generate.h: files that describe the command line, made from its tables. */
#ifndef QN_GENERATE_H
#define QN_GENERATE_H

#include <stdio.h>

void qn_print_man_page(FILE *out);
void qn_print_bash_completion(FILE *out);
void qn_print_zsh_completion(FILE *out);

#endif
