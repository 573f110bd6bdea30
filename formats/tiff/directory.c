#include "formats/format.h"

#ifdef HALOD_HAS_TIFF
#include <stdlib.h>

#include "formats/tiff/directory.h"

static size_t bytes_of(const struct tiff_entry *entry)
{
    return entry->count * (size_t)TIFFDataWidth(entry->type);
}

void tiff_directory_add(struct tiff_directory *directory, uint16_t tag, TIFFDataType type, const void *values,
                        size_t count)
{
    struct tiff_entry entry = {tag, type, count, NULL};
    if (count == 0)
        return;
    if (!LIST_RESERVE(directory->entries, 1) || !(entry.values = malloc(bytes_of(&entry)))) {
        directory->incomplete = true;
        return;
    }
    memcpy(entry.values, values, bytes_of(&entry));
    size_t at = 0;
    while (at < directory->entries.count && directory->entries.items[at].tag < tag)
        at++;
    if (at < directory->entries.count && directory->entries.items[at].tag == tag) {
        free(directory->entries.items[at].values);
        LIST_REMOVE(directory->entries, at);
    }
    LIST_INSERT(directory->entries, at, entry);
}

void tiff_directory_add_text(struct tiff_directory *directory, uint16_t tag, const char *text)
{
    tiff_directory_add(directory, tag, TIFF_ASCII, text, text ? strlen(text) + 1 : 0);
}

static char *put(char *at, uint64_t value, size_t size)
{
    return (char *)memcpy(at, &value, size) + size;
}

/* Values that do not fit their entry follow the directory. */
static size_t bytes_outside(const struct tiff_entry *entry, size_t word)
{
    return bytes_of(entry) > word ? (size_t)round_up((int64_t)bytes_of(entry), 2) : 0;
}

static size_t bytes_inside(const struct tiff_directory *directory, size_t word)
{
    return (word == 8 ? 8 : 2) + directory->entries.count * (4 + 2 * word) + word;
}

int64_t tiff_directory_size(const struct tiff_directory *directory, bool big)
{
    size_t word = big ? 8 : 4, size = bytes_inside(directory, word);
    for (size_t i = 0; i < directory->entries.count; i++)
        size += bytes_outside(&directory->entries.items[i], word);
    return (int64_t)size;
}

void tiff_directory_clear(struct tiff_directory *directory)
{
    for (size_t i = 0; i < directory->entries.count; i++)
        free(directory->entries.items[i].values);
    free(directory->entries.items);
    *directory = (struct tiff_directory){0};
}

struct status tiff_directory_write(struct tiff_directory *directory, const struct file *file, bool big, bool last,
                                   int64_t *offset)
{
    size_t word = big ? 8 : 4, count = directory->entries.count;
    size_t outside = bytes_inside(directory, word), size = (size_t)tiff_directory_size(directory, big);
    char *bytes = directory->incomplete ? NULL : calloc(1, size);
    struct status status = status_no_memory();
    if (bytes) {
        char *at = put(bytes, count, big ? 8 : 2);
        for (size_t i = 0; i < count; i++, at += word) {
            const struct tiff_entry *entry = &directory->entries.items[i];
            at = put(put(put(at, entry->tag, 2), entry->type, 2), entry->count, word);
            if (bytes_outside(entry, word))
                put(at, (uint64_t)*offset + outside, word);
            memcpy(bytes_outside(entry, word) ? bytes + outside : at, entry->values, bytes_of(entry));
            outside += bytes_outside(entry, word);
        }
        put(at, last ? 0 : (uint64_t)*offset + size, word);
        status = file_write_at(file, bytes, size, *offset);
        *offset += (int64_t)size;
    }
    free(bytes);
    tiff_directory_clear(directory);
    return status;
}
#endif
