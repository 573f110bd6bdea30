#include "formats/io/cancel_token.h"

static _Thread_local struct cancel_token *current;

struct cancel_token *cancel_token_swap(struct cancel_token *cancel_token)
{
    struct cancel_token *before = current;
    current = cancel_token;
    return before;
}

struct cancel_token *cancel_token_current(void)
{
    return current;
}

struct status cancel_token_check(void)
{
    return current ? current->check(current) : status_ok();
}
