/* Cuts a map's code into tokens, as Python does. */
#ifndef HALOD_CORE_MAP_TOKENS_H
#define HALOD_CORE_MAP_TOKENS_H

#include <jansson.h>

#include "core/base/list.h"
#include "core/base/status.h"

enum { MOST_CODE_BYTES = 1 << 20, MOST_NESTING = 100, LONGEST_NAME = 63 };

/* A break is a semicolon, or a new line outside brackets. */
enum token_kind { TOKEN_END, TOKEN_BREAK, TOKEN_NAME, TOKEN_NUMBER, TOKEN_PUNCTUATION };

struct token {
    enum token_kind kind;
    int32_t start, length; /* In bytes of the code. */
    union {
        double number;
        int32_t symbol; /* Equal names have equal symbols. */
        struct {
            int32_t closer;    /* The token that closes an opening bracket. */
            int32_t first_for; /* The first `for` directly within it, or 0. */
        };
    };
};

struct tokens {
    const char *code;
    LIST(struct token) list; /* The last is TOKEN_END. */
    json_t *symbols;         /* Each name's number. */
};

/* Call tokens_free even after an error. */
struct status tokens_read(const char *code, struct tokens *tokens);
void tokens_free(struct tokens *tokens);

bool token_is(const struct tokens *tokens, const struct token *token, const char *text);

/* An error that names the token's line and column. */
struct status token_error(const struct tokens *tokens, const struct token *token, const char *message);

/* The length of the name that `text` starts with; 0 if there is none. */
size_t name_length(const char *text);

#endif
