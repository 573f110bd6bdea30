/* TIFF: its pages, its descriptions, its geo tags and its strips and tiles. */
#include "tests/fuzz/reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    assert(!tiff_format.missing_package);
    opens_and_reads(&tiff_format, data, size);
    return 0;
}
