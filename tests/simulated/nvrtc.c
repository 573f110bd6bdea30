/* Stands in for NVRTC: it compiles a kernel's source for the host, as a library that the simulated driver loads.
 *
 * Sources and libraries are kept in the folder `compiled` of the build, so each is compiled once for all workers and
 * tests. The real NVRTC's opinion of them is in tests/gpu/test_compiled_code.py. */
#include <fcntl.h>
#include <limits.h>
#include <nvrtc.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/base/list.h"
#include "core/base/text.h"
#include "os/clock.h"
#include "os/embed.h"
#include "os/files/directory.h"
#include "os/files/file.h"
#include "tests/simulated/simulator.h"

EMBED_FILE(own_device_header, "tests/simulated/override/gpu/kernels/device.cuh");
EMBED_FILE(own_threads_header, "tests/simulated/threads.h");

static const int architectures[] = {75, 80, 86, 89, 90, 100, 120};

struct _nvrtcProgram {
    const char *source, *const *texts, *const *names;
    int header_count;
    char *library, *log;
    size_t size;
};

nvrtcResult nvrtcVersion(int *major, int *minor)
{
    *major = CUDA_VERSION / 1000;
    *minor = SIMULATED_NVRTC_MINOR;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count)
{
    *count = COUNT_OF(architectures);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *supported)
{
    memcpy(supported, architectures, sizeof architectures);
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result)
{
    return result == NVRTC_ERROR_COMPILATION ? "NVRTC_ERROR_COMPILATION" : "NVRTC_ERROR";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int header_count,
                               const char *const *texts, const char *const *names)
{
    (void)name;
    if (!(*program = malloc(sizeof **program)))
        return NVRTC_ERROR_OUT_OF_MEMORY;
    **program = (struct _nvrtcProgram){source, texts, names, header_count, NULL, NULL, 0};
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program)
{
    free((*program)->library);
    free((*program)->log);
    free(*program);
    return NVRTC_SUCCESS;
}

struct path {
    char text[PATH_MAX];
};

static struct path path_in(const char *folder, const char *name, const char *extension)
{
    struct path path = {""};
    text_append(path.text, sizeof path.text, "%s/%s%s", folder, name, extension);
    return path;
}

static void write_text(const char *folder, const char *name, const char *text)
{
    struct path path = path_in(folder, name, ""), parent = path;
    *strrchr(parent.text, '/') = '\0';
    FILE *file = failed(directory_make(parent.text)) ? NULL : fopen(path.text, "we");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        abort();
}

static int lock(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || flock(fd, LOCK_EX) != 0)
        abort();
    return fd;
}

static struct short_text name_of(uint64_t hash)
{
    struct short_text name;
    snprintf(name.text, sizeof name.text, "%016jx", (uintmax_t)hash);
    return name;
}

/* A folder for each state of the headers. */
static struct path write_headers(nvrtcProgram program)
{
    const char *own[] = {own_device_header, own_threads_header, SIMULATED_CXX_FLAGS};
    uint64_t hash = 0;
    for (int i = -(int)COUNT_OF(own); i < program->header_count; i++) {
        const char *text = i < 0 ? own[-i - 1] : program->texts[i];
        hash = XXH3_64bits_withSeed(text, strlen(text), hash);
    }
    struct path folder = path_in(SIMULATED_FOLDER "/compiled", name_of(hash).text, "");
    directory_make(folder.text);
    int fd = lock(path_in(folder.text, "headers", ".lock").text);
    if (access(path_in(folder.text, "headers", ".done").text, F_OK) != 0) {
        for (int i = 0; i < program->header_count; i++)
            write_text(folder.text, program->names[i], program->texts[i]);
        write_text(folder.text, "gpu/kernels/device.cuh", own_device_header);
        write_text(folder.text, "tests/simulated/threads.h", own_threads_header);
        write_text(folder.text, "headers.done", "");
    }
    close(fd);
    return folder;
}

static void run_compiler(const char *folder, const char *stem)
{
    static const char script[] =
        "cd \"$1\" && " SIMULATED_CXX " " SIMULATED_CXX_FLAGS " -I. -o $2.$$ -xc++ $2.cu -xnone '" SIMULATED_FOLDER
        "/libcuda.so.1' 2>$2.log && mv $2.$$ $2.so";
    char *words[] = {"sh", "-c", (char *)script, "sh", (char *)folder, (char *)stem, NULL};
    /* Without the tests' preloaded libraries. */
    char *variables[] = {"PATH=/usr/local/bin:/usr/bin:/bin", NULL};
    pid_t child;
    if (posix_spawn(&child, "/bin/sh", NULL, NULL, words, variables) == 0)
        waitpid(child, NULL, 0);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options)
{
    (void)option_count, (void)options;
    clock_sleep(simulated_fault("nvrtc-milliseconds") / 1000.0);
    int fault = simulated_fault("nvrtcCompileProgram");
    if (fault)
        return (nvrtcResult)fault;
    struct path folder = write_headers(program);
    struct short_text stem = name_of(XXH3_64bits(program->source, strlen(program->source))), source = stem;
    text_append(source.text, sizeof source.text, ".cu");
    struct path library = path_in(folder.text, stem.text, ".so");
    int fd = lock(path_in(folder.text, source.text, "").text);
    if (access(library.text, F_OK) != 0) {
        write_text(folder.text, source.text, program->source);
        run_compiler(folder.text, stem.text);
    }
    close(fd);
    const char *listing = getenv("HALOD_SIMULATED_COMPILES");
    FILE *list = listing ? fopen(listing, "ae") : NULL;
    if (list) {
        fprintf(list, "%s/%s\n", folder.text, source.text);
        fclose(list);
    }
    if (!failed(file_read_all(library.text, INT_MAX, &program->library, &program->size)))
        return NVRTC_SUCCESS;
    file_read_all(path_in(folder.text, stem.text, ".log").text, INT_MAX, &program->log, &(size_t){0});
    return NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size)
{
    *size = sizeof(struct simulated_image) + program->size;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *image)
{
    struct simulated_image head = {SIMULATED_IMAGE_MAGIC, program->size};
    memcpy(image, &head, sizeof head);
    memcpy(image + sizeof head, program->library, program->size);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *size)
{
    return nvrtcGetCUBINSize(program, size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *image)
{
    return nvrtcGetCUBIN(program, image);
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size)
{
    *size = (program->log ? strlen(program->log) : 0) + 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log)
{
    const char *text = program->log ? program->log : "";
    memcpy(log, text, strlen(text) + 1);
    return NVRTC_SUCCESS;
}
