/* Files that the build puts into the program. */
#pragma once

/* Defines `name` as the text of the file that embed() in CMakeLists.txt gives this source. */
#define EMBED_TEXT(name)                                                                           \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name                    \
            ":\n.incbin \"" EMBEDDED_PATH "\"\n.byte 0\n.popsection");                             \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses) */
