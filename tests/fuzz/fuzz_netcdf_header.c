/* The check of a NetCDF-3 header. A file that passes it still does with more bytes after it. */
#include "formats/netcdf/classic.h"
#include "tests/fuzz/reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct byte_source source = input_as_file(data, size);
    if (!failed(netcdf_classic_check(&source))) {
        assert(!failed(file_write_at(&source.file, "more", 4, source.size)));
        source.size += 4;
        assert(!failed(netcdf_classic_check(&source)));
    }
    file_close(&source.file);
    return 0;
}
