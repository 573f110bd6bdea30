/* The parser evaluates as it reads: an expression gives its value in the graph, and a window's term is parsed again for
 * each iteration of its loops. After an error every token is TOKEN_END, so all loops stop. */
#include "core/map/parser.h"

#include <stdarg.h>
#include <stdlib.h>

#include "core/base/text.h"
#include "core/map/tokens.h"

// NOLINTBEGIN(misc-no-recursion): as deep as MOST_NESTING.

enum { MOST_TOKENS_READ = 1 << 21 };

struct binding {
    enum { UNBOUND, BOUND_TO_VALUE, BOUND_TO_ARRAY } kind;
    int array;
    struct value value;
};

struct parser {
    struct tokens tokens;
    const struct code_context *setting;
    struct graph *graph;
    struct binding *bindings; /* By symbol. */
    const struct token *at;
    int depth, tokens_read;
    struct status status;
};

static const char *const keywords[] = {"and",    "as",    "assert", "class", "def",   "del",    "elif", "else", "for",
                                       "from",   "if",    "import", "in",    "is",    "lambda", "not",  "or",   "pass",
                                       "return", "while", "with",   "True",  "False", "None",   NULL};

/* NODE_KINDS stands for clip, which has no node of its own. */
static const struct function {
    const char *name;
    enum node_kind kind;
} functions[] = {
    {"where", NODE_WHERE}, {"abs", NODE_ABS},     {"sign", NODE_SIGN}, {"sqrt", NODE_SQRT},   {"exp", NODE_EXP},
    {"log", NODE_LOG},     {"log10", NODE_LOG10}, {"sin", NODE_SIN},   {"cos", NODE_COS},     {"tan", NODE_TAN},
    {"asin", NODE_ASIN},   {"acos", NODE_ACOS},   {"atan", NODE_ATAN}, {"atan2", NODE_ATAN2}, {"tanh", NODE_TANH},
    {"hypot", NODE_HYPOT}, {"floor", NODE_FLOOR}, {"ceil", NODE_CEIL}, {"round", NODE_ROUND}, {"min", NODE_MIN},
    {"max", NODE_MAX},     {"isnan", NODE_ISNAN}, {"sum", NODE_ADD},   {"index", NODE_INDEX}, {"clip", NODE_KINDS}};

enum precedence { COMPARING, OR, AND, ADDING, MULTIPLYING, POWER };

static const struct binary {
    const char *sign;
    enum precedence precedence;
    enum node_kind kind;
} binaries[] = {{"<", COMPARING, NODE_LESS},
                {">", COMPARING, NODE_LESS},
                {"<=", COMPARING, NODE_LESS_EQUAL},
                {">=", COMPARING, NODE_LESS_EQUAL},
                {"==", COMPARING, NODE_EQUAL},
                {"!=", COMPARING, NODE_NOT_EQUAL},
                {"|", OR, NODE_MAX},
                {"&", AND, NODE_MULTIPLY},
                {"+", ADDING, NODE_ADD},
                {"-", ADDING, NODE_SUBTRACT},
                {"*", MULTIPLYING, NODE_MULTIPLY},
                {"/", MULTIPLYING, NODE_DIVIDE},
                {"//", MULTIPLYING, NODE_FLOOR_DIVIDE},
                {"%", MULTIPLYING, NODE_REMAINDER},
                {"**", POWER, NODE_POW}};

static struct short_text text_of(const struct parser *parser, const struct token *token)
{
    struct short_text text;
    snprintf(text.text, sizeof text.text, "%.*s", (int)min64(token->length, LONGEST_NAME),
             parser->tokens.code + token->start);
    return text;
}

static void go_to(struct parser *parser, const struct token *token)
{
    parser->at = failed(parser->status) ? &parser->tokens.list.items[parser->tokens.list.count - 1] : token;
}

static struct value fail(struct parser *parser, const struct token *token, const char *format, ...) PRINTF_LIKE(3);
static struct value fail(struct parser *parser, const struct token *token, const char *format, ...)
{
    char message[sizeof parser->status.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (!failed(parser->status))
        parser->status = token_error(&parser->tokens, token, message);
    go_to(parser, NULL);
    return value_of_number(0);
}

static const struct token *advance(struct parser *parser)
{
    const struct token *token = parser->at;
    parser->at += token->kind != TOKEN_END;
    if (++parser->tokens_read == MOST_TOKENS_READ || (parser->graph->too_large && !failed(parser->status)))
        fail(parser, token, "the code has more than %d operations; make its windows smaller, or use several steps",
             MOST_OPERATIONS);
    return token;
}

static bool next_is(const struct parser *parser, const char *text)
{
    return token_is(&parser->tokens, parser->at, text);
}

static bool consume(struct parser *parser, const char *text)
{
    return next_is(parser, text) && advance(parser);
}

static struct value unexpected(struct parser *parser, const char *wanted)
{
    static const struct {
        const char *sign, *advice;
    } advice[] = {{"if", "use where(condition, a, b)"},
                  {"and", "use &, as in (x > 0) & (x < 9)"},
                  {"&&", "use &, as in (x > 0) & (x < 9)"},
                  {"or", "use |, as in (x < 0) | (x > 9)"},
                  {"||", "use |, as in (x < 0) | (x > 9)"},
                  {"not", "use ~, as in ~isnan(x)"},
                  {"!", "use ~, as in ~isnan(x)"},
                  {"^", "use ** for a power"},
                  {"=", "use == to compare"},
                  {"for", "loop as in sum(x[i, 0] for i in range(-1, 2))"},
                  {"return", "end with the result alone"},
                  {"[", "only x and the arrays take offsets, so make this an array in a step of its own"}};
    for (size_t i = 0; i < COUNT_OF(advice); i++)
        if (next_is(parser, advice[i].sign))
            return fail(parser, parser->at, "\"%s\" has no place here; %s", advice[i].sign, advice[i].advice);
    if (parser->at->kind <= TOKEN_BREAK)
        return fail(parser, parser->at, "the line ends too soon; add %s", wanted);
    return fail(parser, parser->at, "\"%s\" has no place here; expected %s", text_of(parser, parser->at).text, wanted);
}

static void expect(struct parser *parser, const char *text, const char *wanted)
{
    if (!consume(parser, text))
        unexpected(parser, wanted);
}

static bool next_is_identifier(const struct parser *parser)
{
    return parser->at->kind == TOKEN_NAME && (parser->bindings[parser->at->symbol].kind != UNBOUND ||
                                              find_name(keywords, text_of(parser, parser->at).text) < 0);
}

static struct value expression(struct parser *parser);

static int32_t constant_integer(struct parser *parser, const char *what, int32_t most)
{
    const struct token *start = parser->at;
    struct value value = expression(parser);
    if (value.node != NO_NODE)
        fail(parser, start, "%s must be a whole number that depends on no cell and no parameter; write it out", what);
    else if (!(value.number == floor(value.number) && fabs(value.number) <= most))
        fail(parser, start, "%s is %g; it must be a whole number from %d to %d", what, value.number, -most, most);
    return failed(parser->status) ? 0 : (int32_t)value.number;
}

static struct value cell(struct parser *parser, const struct token *name, const struct binding *binding)
{
    const struct code_context *setting = parser->setting;
    struct node leaf = {.kind = NODE_CELL, .which = binding->array};
    if (consume(parser, "[")) {
        int count = 0;
        do {
            int32_t offset = constant_integer(parser, "an offset", MOST_OFFSET);
            if (count++ < setting->axis_count)
                leaf.offset[setting->axes[count - 1]] = offset;
        } while (consume(parser, ",") && !next_is(parser, "]"));
        expect(parser, "]", "a comma or ]");
        if (count != setting->axis_count)
            fail(parser, name, "%s has %d offset%s, and the step has %d ax%s; give one for each, or set axes",
                 text_of(parser, name).text, count, count == 1 ? "" : "s", setting->axis_count,
                 setting->axis_count == 1 ? "is" : "es");
    }
    struct value value = graph_leaf(parser->graph, leaf);
    value.is_truth = binding->value.is_truth;
    return value;
}

static bool nest(struct parser *parser)
{
    if (++parser->depth > MOST_NESTING + 1)
        fail(parser, parser->at, "this is nested more than %d deep; give the inner parts names", MOST_NESTING);
    return !failed(parser->status);
}

struct window {
    enum node_kind kind;
    const struct token *term, *first_for, *closer;
    struct value total;
    int64_t count;
};

static void run_clauses(struct parser *parser, struct window *window);

static void run_loop(struct parser *parser, struct window *window)
{
    if (!next_is_identifier(parser)) {
        unexpected(parser, "a name");
        return;
    }
    const struct token *name = advance(parser);
    int32_t bounds[3] = {0, 0, 1};
    int count = 0;
    for (const char *const *word = NAMES("in", "range", "("); *word; word++)
        expect(parser, *word, "a range, as in: for i in range(-1, 2)");
    do
        bounds[count++] = constant_integer(parser, "a bound", INT32_MAX);
    while (count < 3 && consume(parser, ","));
    expect(parser, ")", ")");
    if (bounds[2] == 0)
        fail(parser, name, "this range has a step of 0; use 1 or more");
    if (failed(parser->status))
        return;
    const struct token *next = parser->at;
    struct binding outer = parser->bindings[name->symbol];
    int64_t stop = bounds[count > 1];
    for (int64_t i = count > 1 ? bounds[0] : 0; (bounds[2] > 0 ? i < stop : i > stop) && !failed(parser->status);
         i += bounds[2]) {
        parser->bindings[name->symbol] = (struct binding){BOUND_TO_VALUE, 0, value_of_number((double)i)};
        go_to(parser, next);
        run_clauses(parser, window);
    }
    parser->bindings[name->symbol] = outer;
}

/* Runs a window's `for` and `if` clauses from here on. Within the last, it folds one term into the total. */
static void run_clauses(struct parser *parser, struct window *window)
{
    const struct token *start = parser->at;
    if (nest(parser) && consume(parser, "for")) {
        run_loop(parser, window);
    } else if (consume(parser, "if")) {
        struct value test = expression(parser);
        if (test.node != NO_NODE)
            fail(parser, start,
                 "a window's \"if\" may depend on its loops alone; use where(condition, a, b) for cells");
        else if (test.number != 0)
            run_clauses(parser, window);
    } else if (start == window->closer) {
        go_to(parser, window->term);
        struct value term = expression(parser);
        if (parser->at != window->first_for)
            unexpected(parser, "an operator or \"for\"");
        window->total = window->count++ ? graph_pair(parser->graph, window->kind, window->total, term) : term;
    } else {
        unexpected(parser, "\"for\", \"if\" or the closing bracket");
    }
    parser->depth--;
}

static struct value window_within(struct parser *parser, enum node_kind kind, const struct token *opener)
{
    const struct token *all = parser->tokens.list.items;
    struct window window = {kind, opener + 1, all + opener->first_for, all + opener->closer, value_of_number(0), 0};
    go_to(parser, window.first_for);
    run_clauses(parser, &window);
    if (window.count == 0 && kind != NODE_ADD)
        fail(parser, opener, "this window is empty; widen its range");
    go_to(parser, window.closer + 1);
    window.total.is_truth &= kind != NODE_ADD;
    return window.total;
}

static struct value index_along(struct parser *parser)
{
    const struct token *start = parser->at;
    int ndim = parser->setting->ndim, axis = constant_integer(parser, "an axis", INT32_MAX);
    expect(parser, ")", ")");
    if (axis < -ndim || axis >= ndim)
        return fail(parser, start, "the array has no axis %d; use 0 to %d", axis, ndim - 1);
    return graph_leaf(parser->graph,
                      (struct node){.kind = NODE_INDEX, .which = MAX_AXES + axis - (axis < 0 ? 0 : ndim)});
}

/* The parser is past the opening bracket. */
static struct value call(struct parser *parser, const struct token *name)
{
    const char *names[COUNT_OF(functions) + 1] = {NULL};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        names[i] = functions[i].name;
    int found = find_name(names, text_of(parser, name).text);
    if (found < 0)
        return fail(parser, name, "unknown function \"%s\"; use %s", text_of(parser, name).text,
                    format_choices(names).text);
    enum node_kind kind = functions[found].kind;
    bool folds = kind == NODE_ADD || kind == NODE_MIN || kind == NODE_MAX;
    if (kind == NODE_INDEX)
        return index_along(parser);
    if (folds && name[1].first_for)
        return window_within(parser, kind, name + 1);
    if (folds && (next_is(parser, "[") || next_is(parser, "(")) && parser->at->first_for) {
        struct value total = window_within(parser, kind, parser->at);
        expect(parser, ")", ")");
        return total;
    }
    if (kind == NODE_ADD)
        return fail(parser, name, "sum takes a window, as in sum(x[i, 0] for i in range(-1, 2)); or use +");
    struct value arguments[MOST_ARGUMENTS] = {0};
    int count = 0, wanted = kind == NODE_KINDS ? 3 : node_info[kind].argument_count;
    while (!failed(parser->status) && !next_is(parser, ")")) {
        if (folds && count == 2)
            arguments[--count - 1] = graph_apply(parser->graph, kind, arguments);
        arguments[min64(count++, MOST_ARGUMENTS - 1)] = expression(parser);
        if (!next_is(parser, ")"))
            expect(parser, ",", "an operator, a comma or )");
    }
    advance(parser);
    if (count != wanted)
        return fail(parser, name, "%s has %d argument%s; give it %d%s", names[found], count, count == 1 ? "" : "s",
                    wanted, folds ? " or more, or a window" : "");
    if (kind != NODE_KINDS)
        return graph_apply(parser->graph, kind, arguments);
    return graph_pair(parser->graph, NODE_MIN, graph_apply(parser->graph, NODE_MAX, arguments), arguments[2]);
}

static struct value atom(struct parser *parser)
{
    if (parser->at->kind == TOKEN_NUMBER)
        return value_of_number(advance(parser)->number);
    if (consume(parser, "(")) {
        struct value inner = expression(parser);
        expect(parser, ")", "an operator or )");
        return inner;
    }
    if (!next_is_identifier(parser))
        return unexpected(parser, "a number, a name or (");
    const struct token *name = advance(parser);
    if (name->kind != TOKEN_NAME || failed(parser->status))
        return value_of_number(0);
    const struct binding *binding = &parser->bindings[name->symbol];
    if (consume(parser, "("))
        return call(parser, name);
    if (binding->kind != UNBOUND)
        return binding->kind == BOUND_TO_ARRAY ? cell(parser, name, binding) : binding->value;
    if (next_is(parser, "."))
        return fail(parser, name, "code has no modules; leave out \"%s.\"", text_of(parser, name).text);
    return fail(parser, name,
                "unknown name \"%s\"; the input is x, so use that, or assign the name first, or list it in "
                "arrays or params",
                text_of(parser, name).text);
}

static void require_truth(struct parser *parser, const struct token *sign, struct value value)
{
    if (!value.is_truth)
        fail(parser, sign,
             "%c takes truth values, and binds tighter than a comparison; write (x > 0) & (x < 9), or (x != 0)",
             parser->tokens.code[sign->start]);
}

static struct value combine(struct parser *parser, const struct binary *binary, const struct token *sign,
                            struct value left, struct value right)
{
    bool logical = binary->precedence == OR || binary->precedence == AND, swaps = binary->sign[0] == '>';
    if (logical) {
        require_truth(parser, sign, left);
        require_truth(parser, sign, right);
    }
    struct value result = graph_pair(parser->graph, binary->kind, swaps ? right : left, swaps ? left : right);
    result.is_truth |= logical;
    return result;
}

/* Finds the binary operator at the parser, or with `assigns` one such as +=. NULL if there is none. */
static const struct binary *binary_here(const struct parser *parser, bool assigns)
{
    struct token sign = *parser->at;
    sign.length -= assigns;
    if (sign.kind != TOKEN_PUNCTUATION || (assigns && parser->tokens.code[sign.start + sign.length] != '='))
        return NULL;
    for (const struct binary *binary = binaries; binary < binaries + COUNT_OF(binaries); binary++)
        if (token_is(&parser->tokens, &sign, binary->sign) && !(assigns && binary->precedence == COMPARING))
            return binary;
    return NULL;
}

static struct value unary(struct parser *parser)
{
    const struct token *sign = parser->at;
    struct value value;
    if (nest(parser) && consume(parser, "+")) {
        value = unary(parser);
    } else if (consume(parser, "-")) {
        value = graph_pair(parser->graph, NODE_MULTIPLY, unary(parser), value_of_number(-1));
    } else if (consume(parser, "~")) {
        require_truth(parser, sign, value = unary(parser));
        value = graph_pair(parser->graph, NODE_SUBTRACT, value_of_number(1), value);
        value.is_truth = true;
    } else {
        value = atom(parser);
        if (consume(parser, "**"))
            value = graph_pair(parser->graph, NODE_POW, value, unary(parser));
    }
    parser->depth--;
    return value;
}

/* Parses the operators that bind at least as tightly as `least`. */
static struct value operators(struct parser *parser, enum precedence least)
{
    struct value left = unary(parser);
    for (const struct binary *binary; (binary = binary_here(parser, false)) && binary->precedence >= least;) {
        const struct token *sign = advance(parser);
        left = combine(parser, binary, sign, left, operators(parser, binary->precedence + 1));
    }
    return left;
}

/* a < b < c is (a < b) & (b < c). */
static struct value expression(struct parser *parser)
{
    struct value left = operators(parser, OR), all = left;
    for (int count = 0; binary_here(parser, false); count++) {
        const struct binary *binary = binary_here(parser, false);
        const struct token *sign = advance(parser);
        struct value right = operators(parser, OR), test = combine(parser, binary, sign, left, right);
        all = count ? graph_pair(parser->graph, NODE_MIN, all, test) : test;
        left = right;
    }
    return all;
}

// NOLINTEND(misc-no-recursion)

/* Parses an assignment. If the statement is not one, it returns false and leaves the parser where it was. */
static bool assignment(struct parser *parser)
{
    if (!next_is_identifier(parser) || next_is(parser, "True") || next_is(parser, "False"))
        return false;
    const struct token *name = advance(parser), *sign = parser->at;
    const struct binary *binary = binary_here(parser, true);
    bool assigns = binary || next_is(parser, "=");
    go_to(parser, name);
    if (!assigns)
        return false;
    struct value before = binary ? atom(parser) : value_of_number(0);
    go_to(parser, sign + 1);
    struct value value = expression(parser);
    parser->bindings[name->symbol] =
        (struct binding){BOUND_TO_VALUE, 0, binary ? combine(parser, binary, sign, before, value) : value};
    return true;
}

static struct value statements(struct parser *parser)
{
    for (;;) {
        while (parser->at->kind == TOKEN_BREAK)
            advance(parser);
        if (parser->at->kind == TOKEN_END)
            return fail(parser, parser->at, "the code has no result; end it with an expression, such as x + 1");
        if (!assignment(parser))
            break;
        if (parser->at->kind > TOKEN_BREAK)
            unexpected(parser, "an operator or the end of the line");
    }
    const struct token *start = parser->at;
    struct value result = expression(parser);
    if (parser->at->kind > TOKEN_BREAK)
        unexpected(parser, "an operator or the end of the line");
    while (parser->at->kind == TOKEN_BREAK)
        advance(parser);
    if (parser->at->kind != TOKEN_END)
        fail(parser, start,
             "this value is not used, since only the last line is the result; assign it to a name, or put "
             "brackets around an expression of several lines");
    return result;
}

static void bind(struct parser *parser, const char *name, struct binding binding)
{
    const json_t *symbol = json_object_get(parser->tokens.symbols, name);
    if (symbol)
        parser->bindings[json_integer_value(symbol)] = binding;
}

static void bind_given(struct parser *parser)
{
    static const struct code_input constants[] = {{"pi", -1, false, M_PI},
                                                  {"inf", -1, false, INFINITY},
                                                  {"nan", -1, false, NAN},
                                                  {"True", -1, true, 1},
                                                  {"False", -1, true, 0}};
    for (const struct code_input *given = constants; given < constants + COUNT_OF(constants); given++)
        bind(parser, given->name, (struct binding){BOUND_TO_VALUE, 0, {NO_NODE, given->is_truth, given->number}});
    for (size_t i = 0; i < parser->setting->name_count; i++) {
        const struct code_input *given = &parser->setting->names[i];
        struct binding binding = {given->array < 0 ? BOUND_TO_VALUE : BOUND_TO_ARRAY, given->array, {0}};
        if (given->array < 0)
            binding.value = graph_parameter(parser->graph, (int32_t)i, given->number);
        binding.value.is_truth = given->is_truth;
        bind(parser, given->name, binding);
    }
}

const char *code_name_error(const char *name)
{
    if (!*name || name[name_length(name)] || strlen(name) > LONGEST_NAME)
        return "use up to 63 letters, digits and _, and no digit first";
    if (strcmp(name, "x") == 0)
        return "x is the step's input, so use another";
    return find_name(keywords, name) >= 0 ? "Python keeps that word for itself, so use another" : NULL;
}

struct status code_parse(const char *code, const struct code_context *setting, struct graph *graph,
                         struct value *result)
{
    struct parser parser = {.setting = setting, .graph = graph};
    parser.status = tokens_read(code, &parser.tokens);
    parser.bindings = calloc(json_object_size(parser.tokens.symbols) + 1, sizeof *parser.bindings);
    if (parser.bindings && !failed(parser.status)) {
        parser.at = parser.tokens.list.items;
        bind_given(&parser);
        *result = statements(&parser);
        result->node = graph_node_of(graph, *result);
        advance(&parser);
    }
    if (!parser.bindings || graph->out_of_memory)
        parser.status = status_no_memory();
    free(parser.bindings);
    tokens_free(&parser.tokens);
    return parser.status;
}
