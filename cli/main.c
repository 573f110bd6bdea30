#include <signal.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/help.h"
#include "cli/launcher.h"
#include "cli/terminal.h"
#include "core/base/text.h"
#include "formats/geo/raster.h"
#include "formats/objectstore/vm_credentials.h"
#include "formats/write/merging.h"
#include "os/log.h"
#include "os/process/process.h"
#include "transport/transport.h"

enum { EXIT_FAILED = 1, EXIT_BAD_INPUT = 2 };

struct command {
    const char *name, *operands, *summary; /* One without a summary is internal, and not listed. */
    size_t operand_count;
    enum audience audience;
    struct status (*run)(const struct arguments *arguments);
    const char *const *other_switches, *const *short_flags;
};

static const struct command commands[] = {
    {"serve", "", "Runs the control server and its workers", 0, FOR_SERVE, command_serve, .other_switches = NULL},
    {"worker", "", "Joins this host's devices to a server", 0, FOR_JOIN, command_worker, .other_switches = NULL},
    {"run", " JOB.json", "Runs one job (- is stdin) and prints it", 1, FOR_JOBS, command_run, .other_switches = NULL},
    {"smooth", " IN OUT", "Filters one file into another", 2, FOR_JOBS, command_smooth,
     .other_switches = NAMES("overwrite")},
    {"map", " IN OUT CODE", "Runs your own formula or stencil from one file into another", 3, FOR_JOBS, command_map,
     .other_switches = NAMES("overwrite")},
    {"bench", " KIND", "Measures memory and links over a sweep of sizes", 1, FOR_BENCH, command_bench,
     .other_switches = NAMES(NULL), bench_short_flags},
    {"devices", "", "Lists the GPUs, what is near them, and the transports", 0, FOR_DEVICES, command_devices,
     .other_switches = NULL},
    {LOCAL_WORKER_COMMAND, " SLOT SERVER", NULL, 2, FOR_WORKERS, command_local_worker, .other_switches = NULL},
};

static void print_overview(FILE *out)
{
    fputs("halod keeps large arrays resident, and smooths them on request.\n\n", out);
    for (const struct command *command = commands; command < commands + COUNT_OF(commands); command++)
        if (command->summary)
            fprintf(out, "  halod %s%-*s%s\n", command->name, 18 - (int)strlen(command->name), command->operands,
                    command->summary);
    fputs("\nhalod COMMAND --help lists a command's flags; halod --version prints the version.\n", out);
}

static int report(struct status status)
{
    if (!failed(status))
        return 0;
    char line[sizeof status] = "";
    text_append(line, sizeof line, "%s%s%s", status.field, status.field[0] ? ": " : "", status.message);
    terminal_make_safe(line);
    fprintf(stderr, "halod: %s\n", line);
    return status.code == STATUS_INVALID_ARGUMENT ? EXIT_BAD_INPUT : EXIT_FAILED;
}

static void expand_short_flags(const char *const *short_flags, char **argv)
{
    for (char **word = argv; short_flags && *word; word++)
        for (const char *const *pair = short_flags; *pair; pair += 2)
            if (strcmp(*word, pair[0]) == 0)
                *word = (char *)pair[1];
}

/* IN may be many files, as when a shell expands a pattern. One that starts with a dash is taken for a mistyped flag. */
static bool has_right_operands(const struct command *command, const struct arguments *arguments)
{
    bool are_files = arguments->operands.count > command->operand_count && strncmp(command->operands, " IN ", 4) == 0;
    for (size_t i = 0; are_files && i + command->operand_count < arguments->operands.count + 2; i++)
        are_files = *arguments->operands.items[i] != '-';
    return are_files || arguments->operands.count == command->operand_count;
}

static struct status wrong_operands(const struct command *command, const struct arguments *arguments)
{
    char given[200] = "";
    for (size_t i = 0; i < arguments->operands.count; i++)
        text_append(given, sizeof given, "%s\"%.60s\"", i ? " " : "", arguments->operands.items[i]);
    return status_invalid(NULL, "usage: halod %s%s [FLAGS]; besides flags and their values it got %s; --help says more",
                          command->name, command->operands, *given ? given : "nothing");
}

static struct status run_command(const struct command *command, char **argv)
{
    expand_short_flags(command->short_flags, argv);
    struct arguments arguments;
    struct status status = arguments_read(argv, command->audience, command->other_switches, &arguments);
    if (arguments.help) {
        printf("Usage: halod %s%s [FLAGS]\n%s.\n\n%s", command->name, command->operands,
               command->summary ? command->summary : "For the server's own use", help_for(command->name));
        settings_print_help(stdout, command->audience);
        status = status_ok();
    } else if (!failed(status) && !has_right_operands(command, &arguments)) {
        status = wrong_operands(command, &arguments);
    } else if (!failed(status)) {
        log_configure(arguments.settings.log_level, arguments.settings.log_format, "server");
        vm_credentials_allow(arguments.settings.vm_credentials);
        status = command->run(&arguments);
    }
    arguments_free(&arguments);
    return status;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], ISOLATED_READER_COMMAND) == 0)
        return isolated_reader_main();
    if (argc == 2 && strcmp(argv[1], MERGING_COMMAND) == 0)
        return merging_main();
    if (argc == 2 && strcmp(argv[1], RASTER_WRITER_COMMAND) == 0)
        return raster_writer_main();
    ucx_prepare_process();
    process_allow_many_files();
    signal(SIGPIPE, SIG_IGN);
    if (argc == 3 && strcmp(argv[1], "help") == 0) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, "--version") == 0)
        return puts("halod " HALOD_VERSION) < 0;
    if (argc < 2 || find_name(NAMES("help", "--help", "-h"), name) >= 0) {
        print_overview(argc < 2 ? stderr : stdout);
        return argc < 2 ? EXIT_BAD_INPUT : 0;
    }
    for (const struct command *command = commands; command < commands + COUNT_OF(commands); command++)
        if (strcmp(name, command->name) == 0)
            return report(run_command(command, argv + 2));
    return report(status_invalid(NULL, "unknown command \"%.60s\"; halod --help lists them", name));
}
