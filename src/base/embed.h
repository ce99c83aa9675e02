/* embed.h: files of the source tree that the program carries, so that it needs none beside it. */
#ifndef QN_EMBED_H
#define QN_EMBED_H

/* Defines `name` as the text of the file at `path`, with a NUL after it. */
#define QN_EMBED(name, path)                                                                       \
    __asm__(".pushsection .rodata\n"                                                               \
            ".globl " #name "\n"                                                                   \
            ".hidden " #name "\n" #name ":\n"                                                      \
            ".incbin \"" QN_SOURCE_FOLDER "/" path "\"\n"                                          \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses) */

#endif
