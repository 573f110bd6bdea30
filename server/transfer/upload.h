/* Receives an uploaded file. The cells of an npy file go on to the workers as they arrive. Any other format is read
 * from a scratch file once it is complete. */
#ifndef HALOD_SERVER_TRANSFER_UPLOAD_H
#define HALOD_SERVER_TRANSFER_UPLOAD_H

#include <stdint.h>

#include "core/array/file_ref.h"
#include "server/server.h"

/* Each string but `id` may be NULL, and all must last until upload_close. */
struct upload_options {
    const char *id, *split_axis, *dims, *nodata, *variable, *request_id, *if_match;
    const char *label_set; /* As label_set_parse takes it. */
    struct read_choices choices;
    bool overwrite, durable;
    uint64_t buffer;     /* If not 0, a lent buffer with the cells; the file is then only an npy header. */
    double ttl;          /* 0 for none. */
    int64_t size;        /* Of the file; -1 if it is not known. */
    int64_t labels_size; /* Of the JSON that comes before it, as in server/transfer/xarray_labels.h. */
};

struct upload;

struct status upload_open(struct server *server, const struct upload_options *options, struct upload **out);

/* After an error from either of these, only upload_close may follow. */
struct status upload_take(struct upload *upload, const char *bytes, size_t size);
struct status upload_finish(struct upload *upload, json_t **array);

/* Leaves no trace of an upload that was not finished. Takes NULL too. */
void upload_close(struct upload *upload);

#endif
