/* What a reader and its helper process say to each other.
 *
 * The parent sends a struct opening, and gets a struct opened and the attributes as JSON. Then, any number of times, it
 * sends a struct reading, and gets a status once the region's cells are dense in the shared memory. Before each reply
 * the helper may ask for files, as formats/read/broker.h describes.
 *
 * A collection's helper forks for each file. The file's descriptor then follows the struct opening. A struct reading
 * with no cells closes the file: it gets no reply, and the helper waits for the next file. */
#ifndef HALOD_FORMATS_READ_HELPER_MESSAGES_H
#define HALOD_FORMATS_READ_HELPER_MESSAGES_H

#include "formats/read/isolation.h"

struct opening {
    char reader[16], variable[VARIABLE_SIZE];
    bool describe, forks, has_file;
    int64_t file_bytes;
    struct gdal_request gdal;
};

struct reading {
    struct region region;
    bool of_mask;
};

struct opened {
    struct status status;
    struct array_info info;
    int64_t chunk[MAX_AXES];
    bool is_packed, has_mask;
    struct packing packing;
    int row_axis;
    size_t attribute_bytes;
};

#endif
