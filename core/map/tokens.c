#include "core/map/tokens.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

struct status token_error(const struct tokens *tokens, const struct token *token, const char *message)
{
    int line = 1, column = 1;
    for (const char *at = tokens->code; at < tokens->code + token->start; at++) {
        bool ends_line = *at == '\n' || (*at == '\r' && at[1] != '\n'), continues_character = (*at & 0xc0) == 0x80;
        line += ends_line;
        column = ends_line ? 1 : column + !continues_character;
    }
    return status_invalid(NULL, "line %d, column %d: %s", line, column, message);
}

bool token_is(const struct tokens *tokens, const struct token *token, const char *text)
{
    return tokens->code[token->start] == *text && (size_t)token->length == strlen(text) &&
           memcmp(tokens->code + token->start, text, strlen(text)) == 0;
}

size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalpha((unsigned char)text[length]) || text[length] == '_' ||
           (length && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

static const char *skip_blanks(const char *at, bool in_brackets)
{
    for (;;) {
        at += strspn(at, in_brackets ? " \t\f\r\n" : " \t\f");
        if (*at == '#')
            at += strcspn(at, "\r\n");
        else if (*at == '\\' && (at[1] == '\n' || at[1] == '\r'))
            at += at[1] == '\r' && at[2] == '\n' ? 3 : 2;
        else
            return at;
    }
}

static struct status read_number(const struct tokens *tokens, struct token *token)
{
    const char *start = tokens->code + token->start, *end = start;
    char digits[sizeof(struct short_text)] = "";
    size_t count = 0;
    for (; isalnum((unsigned char)*end) || *end == '.' || *end == '_' ||
           ((*end == '+' || *end == '-') && tolower(end[-1]) == 'e');
         end++)
        if (*end != '_' && count + 1 < sizeof digits)
            digits[count++] = *end;
    token->kind = TOKEN_NUMBER;
    token->length = (int32_t)(end - start);
    char *rest;
    token->number = strtod(digits, &rest);
    return !*rest && count + 1 < sizeof digits
               ? status_ok()
               : token_error(tokens, token,
                             "this is no number; write one as in 2, 0.5 or 1e-3, and a product as 2 * x");
}

static struct status read_name(struct tokens *tokens, struct token *token)
{
    char name[LONGEST_NAME + 1] = "";
    token->kind = TOKEN_NAME;
    token->length = (int32_t)name_length(tokens->code + token->start);
    if (token->length > LONGEST_NAME)
        return token_error(tokens, token, "this name has more than 63 letters; shorten it");
    memcpy(name, tokens->code + token->start, (size_t)token->length);
    const json_t *known = json_object_get(tokens->symbols, name);
    token->symbol = (int32_t)(known ? (size_t)json_integer_value(known) : json_object_size(tokens->symbols));
    return known || json_object_set_new(tokens->symbols, name, json_integer(token->symbol)) == 0 ? status_ok()
                                                                                                 : status_no_memory();
}

static struct status read_token(struct tokens *tokens, struct token *token)
{
    const char *at = tokens->code + token->start;
    if (isdigit((unsigned char)*at) || (*at == '.' && isdigit((unsigned char)at[1])))
        return read_number(tokens, token);
    if (name_length(at) > 0)
        return read_name(tokens, token);
    token->kind = !*at ? TOKEN_END : strchr(";\r\n", *at) ? TOKEN_BREAK : TOKEN_PUNCTUATION;
    token->length = *at != '\0';
    if (token->kind != TOKEN_PUNCTUATION)
        return status_ok();
    if (!isgraph((unsigned char)*at))
        return token_error(tokens, token, "this character has no place in code; outside comments, use plain ASCII");
    token->length += strchr("*/&|<>", *at) && at[1] == *at;
    token->length += strchr("*/&|<>+-%=!", *at) && at[token->length] == '=';
    return status_ok();
}

struct open_brackets {
    int32_t tokens[MOST_NESTING];
    int count;
};

/* Pairs the last token with the brackets that are open. */
static struct status match_brackets(struct tokens *tokens, struct open_brackets *open)
{
    int32_t last = (int32_t)tokens->list.count - 1;
    struct token *token = &tokens->list.items[last];
    struct token *opener = open->count ? &tokens->list.items[open->tokens[open->count - 1]] : NULL;
    char sign = tokens->code[token->start];
    if (sign == '(' || sign == '[') {
        if (open->count == MOST_NESTING)
            return token_error(tokens, token, "brackets are nested more than 100 deep; give the inner parts names");
        open->tokens[open->count++] = last;
    } else if (sign == ')' || sign == ']') {
        if (!opener || tokens->code[opener->start] != (sign == ')' ? '(' : '['))
            return token_error(tokens, token, "this bracket closes none of its kind; check those before it");
        opener->closer = last;
        open->count--;
    } else if (opener && token->kind == TOKEN_END) {
        return token_error(tokens, opener, "this bracket is never closed; close it");
    } else if (opener && !opener->first_for && token_is(tokens, token, "for")) {
        opener->first_for = last;
    }
    return status_ok();
}

struct status tokens_read(const char *code, struct tokens *tokens)
{
    *tokens = (struct tokens){.code = code, .symbols = json_object()};
    if (strlen(code) > MOST_CODE_BYTES)
        return status_invalid(NULL, "the code has %zu bytes; the limit is %d, so use sum(... for ...) or several steps",
                              strlen(code), MOST_CODE_BYTES);
    struct open_brackets open = {0};
    struct token token = {0};
    struct status status;
    do {
        token = (struct token){.start = (int32_t)(skip_blanks(code + token.start + token.length, open.count) - code)};
        if (!failed(status = read_token(tokens, &token)))
            status = LIST_APPEND(tokens->list, token) ? match_brackets(tokens, &open) : status_no_memory();
    } while (!failed(status) && token.kind != TOKEN_END);
    return status;
}

void tokens_free(struct tokens *tokens)
{
    free(tokens->list.items);
    json_decref(tokens->symbols);
}
