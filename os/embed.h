#ifndef HALOD_OS_EMBED_H
#define HALOD_OS_EMBED_H

/* Declares `name` as the bytes of a file, then a NUL. `path` is absolute, or from the top of the source,
 * and CMakeLists.txt has to name the file as a dependency. */
#define EMBED_FILE(name, path)                                                                                    \
    __asm__(".pushsection .rodata\n.balign 64\n.global " #name "\n.hidden " #name "\n" #name ":\n.incbin \"" path \
            "\"\n.byte 0\n.popsection");                                                                          \
    extern const char name[] // NOLINT(bugprone-macro-parentheses): a declarator.

#endif
