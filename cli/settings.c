#include "cli/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"
#include "formats/objectstore/vm_credentials.h"
#include "os/log.h"
#include "protocol/links.h"

enum { MOST_COUNT = 4096 };

struct setting;

struct value_kind {
    const char *expected;
    bool (*parse)(const struct setting *setting, const char *text, void *value);
};

struct setting {
    const char *name, *placeholder; /* A switch has no placeholder. */
    unsigned audience;
    const struct value_kind *kind;
    size_t offset;
    const char *help;
    const char *const *choices;
};

static bool read_text(const struct setting *setting, const char *text, void *value)
{
    (void)setting;
    *(const char **)value = text;
    return *text;
}

static bool read_switch(const struct setting *setting, const char *text, void *value)
{
    (void)setting;
    return parse_boolean(text, value);
}

static bool read_count(const struct setting *setting, const char *text, void *value)
{
    (void)setting;
    return parse_integer(text, value) && *(int64_t *)value >= 0 && *(int64_t *)value <= MOST_COUNT;
}

static bool read_positive(const struct setting *setting, const char *text, void *value)
{
    return read_count(setting, text, value) && *(int64_t *)value > 0;
}

static bool read_size(const struct setting *setting, const char *text, void *value)
{
    (void)setting;
    return parse_size(text, value);
}

static bool read_port(const struct setting *setting, const char *text, void *value)
{
    (void)setting;
    return parse_integer(text, value) && *(int64_t *)value >= 0 && *(int64_t *)value <= UINT16_MAX;
}

static bool read_duration(const struct setting *setting, const char *text, void *value)
{
    (void)setting;
    return parse_duration(text, value);
}

static bool read_preference(const struct setting *setting, const char *text, void *value)
{
    bool wanted = false, valid = read_switch(setting, text, &wanted);
    *(enum preference *)value = wanted ? WANTED : UNWANTED;
    return valid;
}

static bool read_bucket(const struct setting *setting, const char *text, void *value)
{
    (void)setting;
    const char **buckets = value;
    size_t count = 0;
    while (buckets[count])
        count++;
    if (count == MOST_BUCKETS || (strncmp(text, "s3://", 5) != 0 && strncmp(text, "gs://", 5) != 0))
        return false;
    buckets[count] = text;
    return true;
}

static bool read_endpoint(const struct setting *setting, const char *text, void *value)
{
    (void)setting;
    return endpoint_parse(text, value);
}

static bool read_choice(const struct setting *setting, const char *text, void *value)
{
    return (*(int *)value = find_name(setting->choices, text)) >= 0;
}

static const struct value_kind text_kind = {"not empty", read_text}, switch_kind = {"true or false", read_switch},
                               count_kind = {"a whole number from 0 to 4096", read_count},
                               positive_kind = {"a whole number from 1 to 4096", read_positive},
                               size_kind = {"a size, such as 24GB, 1.5GiB or 512M", read_size},
                               endpoint_kind = {"HOST:PORT, such as 127.0.0.1:8787", read_endpoint},
                               port_kind = {"a port from 0 to 65535", read_port},
                               duration_kind = {"a duration, such as 500ms, 30s or 5m", read_duration},
                               preference_kind = {"true or false", read_preference},
                               bucket_kind = {"one of at most 64 prefixes such as s3://bucket/folder", read_bucket},
                               choice_kind = {NULL, read_choice};

#define AT(field) offsetof(struct settings, field)
#define FOR_HOSTS (FOR_SERVE | FOR_JOIN)
#define FOR_ALL (FOR_HOSTS | FOR_JOBS | FOR_BENCH | FOR_WORKERS)

static const char *const backend_names[] = {"auto", "cuda", "cpu", NULL};

static const struct setting table[] = {
    {"listen", "HOST:PORT", FOR_SERVE, &endpoint_kind, AT(listen),
     .help = "Where to serve HTTP; port 0 picks a free one (127.0.0.1:8787)"},
    {"server", "URL", FOR_JOIN | FOR_BENCH, &text_kind, AT(server), .help = "The server, such as http://head:8787"},
    {"server-file", "PATH", FOR_HOSTS, &text_kind, AT(server_file),
     .help = "Holds {\"url\": ...} once the server answers"},
    {"worker-port", "PORT", FOR_SERVE, &port_kind, AT(worker_port), .help = "Where workers join (any free one)"},
    {"ready-file", "PATH", FOR_JOIN, &text_kind, AT(ready_file), .help = "Exists while all these workers are joined"},
    {"data-dir", "DIR", FOR_HOSTS, &text_kind, AT(data_dir),
     .help = "Holds the catalog and, by default, all else ($XDG_DATA_HOME/halod)"},
    {"block-dir", "DIR", FOR_HOSTS | FOR_WORKERS, &text_kind, AT(block_dir),
     .help = "Holds durable arrays, on a volume that all hosts share; or none"},
    {"spill-dir", "DIR", FOR_ALL, &text_kind, AT(spill_dir), .help = "Fast local scratch, for what outgrows memory"},
    {"files-root", "DIR", FOR_SERVE, &text_kind, AT(files_root),
     .help = "The only place that import and export may touch (none)"},
    {"allow-bucket", "URI", FOR_SERVE | FOR_JOBS, &bucket_kind, AT(allowed_buckets),
     .help = "An s3:// or gs:// prefix that jobs may touch; may be repeated"},
    {"vm-credentials", "NAME", FOR_HOSTS | FOR_JOBS | FOR_WORKERS, &choice_kind, AT(vm_credentials),
     "Whose metadata service gives a bucket's keys: none, google or aws (none)", cloud_names},
    {"token-file", "PATH", FOR_HOSTS | FOR_BENCH, &text_kind, AT(token_file),
     .help = "Holds the bearer token that callers and workers need"},
    {"tls-cert", "PATH", FOR_SERVE, &text_kind, AT(tls_cert), .help = "Serve HTTPS with this PEM certificate chain"},
    {"tls-key", "PATH", FOR_SERVE, &text_kind, AT(tls_key), .help = "The PEM key of --tls-cert"},
    {"stop-grace", "TIME", FOR_HOSTS, &duration_kind, AT(stop_grace),
     .help = "The longest that a stop spends on saving arrays (25s)"},
    {"stop-with-stdin", NULL, FOR_HOSTS, &switch_kind, AT(stop_with_stdin), .help = "Stop when standard input ends"},
    {"job-retention", "TIME", FOR_SERVE, &duration_kind, AT(job_retention),
     .help = "How long ended jobs are kept (168h)"},
    {"insecure", NULL, FOR_SERVE, &switch_kind, AT(insecure), .help = "Serve anyone who can connect, without a token"},
    {"allow-users", "LIST", FOR_SERVE, &text_kind, AT(allowed_users),
     .help = "Without a token, also serve these users and @groups of this host"},
    {"backend", "NAME", FOR_ALL, &choice_kind, AT(backend),
     "auto, cuda or cpu (auto: CUDA, unless one job would not repay its start)", backend_names},
    {"workers", "N", FOR_ALL, &count_kind, AT(workers),
     .help = "Worker processes (one for each GPU, or else NUMA node)"},
    {"devices", "LIST", FOR_ALL | FOR_DEVICES, &text_kind, AT(devices),
     .help = "Indices, or GPU- or MIG- UUIDs (CUDA_VISIBLE_DEVICES, else all)"},
    {"device-memory-limit", "SIZE", FOR_ALL, &size_kind, AT(device_memory_limit),
     .help = "For each GPU worker (80% of its device)"},
    {"pool-size", "SIZE", FOR_ALL, &size_kind, AT(pool_size),
     .help = "Device memory that each worker takes as it starts (0)"},
    {"managed-memory", NULL, FOR_ALL, &switch_kind, AT(managed_memory), .help = "Hold arrays in CUDA's managed memory"},
    {"allocation-log", "DIR", FOR_ALL, &text_kind, AT(allocation_log),
     .help = "Gets a CSV file of each GPU worker's allocations"},
    {"kernel-cache", "DIR", FOR_ALL, &text_kind, AT(kernel_cache),
     .help = "Keeps compiled GPU kernels, or none (~/.cache/halod/kernels)"},
    {"transport", "NAME", FOR_ALL, &choice_kind, AT(transport), "For halos between GPUs: auto, ucx or nccl (auto)",
     link_preference_names},
    {"interface", "NAME", FOR_ALL, &text_kind, AT(interface), .help = "The network interface for halos, such as eth0"},
    {"ucx-net-devices", "LIST", FOR_ALL, &text_kind, AT(ucx_net_devices),
     .help = "UCX's devices, such as mlx5_0:1,eth0 (auto)"},
    {"tcp", NULL, FOR_ALL, &preference_kind, AT(tcp), .help = "Let UCX use TCP; --no-tcp forbids it"},
    {"nvlink", NULL, FOR_ALL, &preference_kind, AT(nvlink), .help = "Let UCX use NVLink; --no-nvlink forbids it"},
    {"infiniband", NULL, FOR_ALL, &preference_kind, AT(infiniband),
     .help = "Let UCX use InfiniBand and RoCE; --no-infiniband forbids it"},
    {"rdmacm", NULL, FOR_ALL, &preference_kind, AT(rdmacm), .help = "Let UCX use RDMA CM; --no-rdmacm forbids it"},
    {"json", NULL, FOR_DEVICES | FOR_JOBS, &switch_kind, AT(json), .help = "Print JSON in place of text for people"},
    {"threads", "N", FOR_ALL, &positive_kind, AT(threads), .help = "For each CPU worker (its share of the CPUs)"},
    {"memory-limit", "SIZE", FOR_ALL, &size_kind, AT(memory_limit),
     .help = "For this host, split between its workers (80% of its memory)"},
    {"isa", "NAME", FOR_ALL, &text_kind, AT(isa), .help = "CPU kernels: generic, avx2, avx512 or neon (the fastest)"},
    {"log-level", "LEVEL", FOR_ALL, &choice_kind, AT(log_level), "debug, info, warning or error", log_level_names},
    {"log-format", "FORMAT", FOR_ALL, &choice_kind, AT(log_format), "text or json (text)", log_format_names},
};

static struct short_text variable_of(const struct setting *setting)
{
    struct short_text variable = {"HALOD_"};
    text_append(variable.text, sizeof variable.text, "%s", setting->name);
    for (char *letter = variable.text; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : toupper((unsigned char)*letter));
    return variable;
}

static struct status apply(const struct setting *setting, const char *source, const char *text,
                           struct settings *settings)
{
    if (setting->kind->parse(setting, text, (char *)settings + setting->offset))
        return status_ok();
    return status_invalid(source, "the value is \"%.100s\"; it must be %s", text,
                          setting->choices ? format_choices(setting->choices).text : setting->kind->expected);
}

static const struct setting *find_setting(const char *name, enum audience audience)
{
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++)
        if (setting->audience & audience && strcmp(setting->name, name) == 0)
            return setting;
    return NULL;
}

/* Takes the flag at `**at`, and its value if that follows it. `given` gets a setting's text, by its place. */
static struct status take_flag(char ***at, enum audience audience, const char *const *other_switches,
                               const char **given, struct arguments *arguments)
{
    const char *word = **at, *equals = strchr(word, '=');
    struct flag flag = {.value = equals ? equals + 1 : NULL};
    text_append(flag.name, sizeof flag.name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
    const struct setting *setting = find_setting(flag.name, audience);
    const struct setting *negated = strncmp(flag.name, "no-", 3) == 0 ? find_setting(flag.name + 3, audience) : NULL;
    if (negated && negated->kind == &preference_kind && !flag.value) {
        given[negated - table] = "false";
        return status_ok();
    }
    if (!setting && !other_switches)
        return status_invalid(word, "this command has no such flag; --help lists those that it has");
    bool is_switch = setting ? !setting->placeholder : find_name(other_switches, flag.name) >= 0;
    if (!flag.value && !is_switch) {
        const char *next = (*at)[1];
        if (!next || strncmp(next, "--", 2) == 0)
            return status_invalid(word, "%s",
                                  setting
                                      ? "the flag needs a value after it"
                                      : "the flag needs a value after it, or does not exist; --help lists the flags");
        flag.value = *++*at;
    }
    if (!setting)
        return LIST_APPEND(arguments->other_flags, flag) ? status_ok() : status_no_memory();
    const char *earlier = given[setting - table];
    given[setting - table] = flag.value ? flag.value : "true";
    return earlier && setting->kind == &bucket_kind ? apply(setting, word, earlier, &arguments->settings) : status_ok();
}

static struct status apply_flag_or_variable(const struct setting *setting, const char *given,
                                            struct arguments *arguments)
{
    struct short_text variable = variable_of(setting), flag = {"--"};
    if (!given) {
        const char *text = getenv(variable.text);
        return text && *text ? apply(setting, variable.text, text, &arguments->settings) : status_ok();
    }
    char *assignment;
    if (!LIST_RESERVE(arguments->variables, 1) || asprintf(&assignment, "%s=%s", variable.text, given) < 0)
        return status_no_memory();
    arguments->variables.items[arguments->variables.count++] = assignment;
    text_append(flag.text, sizeof flag.text, "%s", setting->name);
    return apply(setting, flag.text, given, &arguments->settings);
}

struct status arguments_read(char **argv, enum audience audience, const char *const *other_switches,
                             struct arguments *arguments)
{
    *arguments = (struct arguments){.settings = {.listen = {"127.0.0.1", 8787},
                                                 .log_level = audience & (FOR_JOBS | FOR_BENCH) ? LOG_ERROR : LOG_INFO,
                                                 .stop_grace = 25,
                                                 .job_retention = 7 * 24 * 3600,
                                                 .workers = -1,
                                                 .threads = -1,
                                                 .memory_limit = -1,
                                                 .device_memory_limit = -1}};
    const char *given[COUNT_OF(table)] = {NULL};
    struct status status = status_ok();
    bool flags_ended = false;
    for (char **at = argv; *at && !failed(status); at++) {
        if (!flags_ended && (strcmp(*at, "--help") == 0 || strcmp(*at, "-h") == 0))
            arguments->help = true;
        else if (!flags_ended && strcmp(*at, "--") == 0)
            flags_ended = true;
        else if (!flags_ended && strncmp(*at, "--", 2) == 0)
            status = take_flag(&at, audience, other_switches, given, arguments);
        else if (!LIST_APPEND(arguments->operands, *at))
            status = status_no_memory();
    }
    for (size_t i = 0; i < COUNT_OF(table) && !failed(status); i++)
        if (table[i].audience & audience)
            status = apply_flag_or_variable(&table[i], given[i], arguments);
    return status;
}

void arguments_free(struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->variables.count; i++)
        free(arguments->variables.items[i]);
    free(arguments->variables.items);
    free(arguments->operands.items);
    free(arguments->other_flags.items);
}

void settings_print_help(FILE *out, enum audience audience)
{
    fputs("\nSettings. Each is also a variable: --log-level is HALOD_LOG_LEVEL. The flag wins.\n", out);
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++) {
        char usage[64];
        snprintf(usage, sizeof usage, "--%s %s", setting->name, setting->placeholder ? setting->placeholder : "");
        if (setting->audience & audience)
            fprintf(out, "  %-28s  %s\n", usage, setting->help);
    }
}
