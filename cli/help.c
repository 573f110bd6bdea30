#include "cli/help.h"

#include <string.h>

#include "core/base/list.h"

static const char serve_help[] = "Examples:\n"
                                 "  # On this host alone, with the dashboard at http://localhost:8787\n"
                                 "  halod serve --files-root /data\n"
                                 "  # For other hosts too, which then need the token\n"
                                 "  halod serve --listen 0.0.0.0:8787 --token-file token\n"
                                 "  # On two of the GPUs, spilling to a fast disk\n"
                                 "  halod serve --devices 0,1 --device-memory-limit 24GB --spill-dir /scratch\n";

static const char worker_help[] = "Examples:\n"
                                  "  # Join a server on another host\n"
                                  "  halod worker --server http://head:8787 --token-file token\n"
                                  "  # Wait for the file that halod serve --server-file writes\n"
                                  "  halod worker --server-file /shared/halod.json --token-file token\n";

static const char run_help[] = "Examples:\n"
                               "  # A job in a file, whose paths are read as the shell would read them\n"
                               "  halod run job.json\n"
                               "  # A job on stdin, which streams and so needs little memory\n"
                               "  echo '{\"steps\": [{\"op\": \"random\", \"shape\": [16000, 16000]}, {\"op\": "
                               "\"mean\"}, {\"op\": \"stats\"}]}' |\n"
                               "    halod run -\n";

#define WINDOW_FLAGS                                                                                                 \
    "  --axes LIST                 By number or by name (a map's ground, else all but time, channels and members)\n" \
    "  --boundary LIST             reflect, mirror, nearest, wrap, constant, rim or keep (reflect)\n"                \
    "  --cval N                    The value of constant and of rim (0)\n"                                           \
    "  --repeat N                  Times to apply it (1)\n"                                                          \
    "  --dtype TYPE                Of the result, such as float32 or uint16\n"

#define FILE_FLAGS                                                                                                    \
    "\n"                                                                                                              \
    "The files. The format of IN is told from its bytes, and that of OUT from its extension. IN may be many files:\n" \
    "several names, a pattern in quotes such as 'tiles/*.tif', or @FILE, which has a name on each line.\n"            \
    "  --join NAME                 How many files are joined: mosaic, series or stack (as the first two suggest)\n"   \
    "  --variable NAME             Which one to read, where a file has several; may be repeated\n"                    \
    "  --nodata N                  The value that marks holes, or null for none (the file's own)\n"                   \
    "  --dims LIST                 Names for the axes (the file's own)\n"                                             \
    "  --spacing LIST              The length of a cell, such as 2um,0.25um,0.25um (the file's own)\n"                \
    "  --values NAME               physical, or stored to leave scales and masks unapplied (physical)\n"              \
    "  --palette NAME              colours or indices (indices for a rank filter, and for code on all but a PNG)\n"   \
    "  --header BOOL               Whether a CSV's first line of numbers names its columns\n"                         \
    "  --format NAME               Of OUT: npy, zarr, zarr2, tiff, cog, netcdf, fits, png, jpeg, jp2, erdas, envi,\n" \
    "                              json or csv\n"                                                                     \
    "  --compression NAME          Of OUT, such as zstd\n"                                                            \
    "  --chunks LIST               The cells of OUT's chunks or tiles along each axis\n"                              \
    "  --shards LIST               The cells of a Zarr's shards, which are files of many chunks (no shards)\n"        \
    "  --levels N                  Of a COG or OME-Zarr, counting the finest (until one is small)\n"                  \
    "  --resampling NAME           Of those levels: mean or mode (mode for classes)\n"                                \
    "  --overwrite                 Replace OUT if it exists\n"                                                        \
    "  --timeout TIME              Give up after it, such as 30s or 5m\n"

static const char smooth_help[] =
    "Examples:\n"
    "  # A 3 x 3 mean\n"
    "  halod smooth in.npy out.npy\n"
    "  # A Gaussian that keeps a GeoTIFF's holes and its place on the map\n"
    "  halod smooth dem.tif smooth.tif --sigma 2\n"
    "  # A median over a disk, which changes only the holes, into another format\n"
    "  halod smooth dem.tif filled.zarr --op median --radius 3 --nan fill\n"
    "  # Three times, along two axes of three\n"
    "  halod smooth cube.npy out.npy --size 5,9 --axes 1,2 --repeat 3 --overwrite\n"
    "  # The brightest cell along Z, and then cells four times as wide\n"
    "  halod smooth stack.tif brightest.tif --op reduce --how max --axes Z\n"
    "  halod smooth dem.tif small.tif --op coarsen --size 4\n"
    "  # Tiles as one map, with overviews\n"
    "  halod smooth 'tiles/*.tif' mosaic.tif --sigma 60m --format cog\n"
    "\n"
    "The filter. A LIST is one value, or one for each axis with commas between. --size, --radius and --sigma count\n"
    "cells, or have a unit, as in 30m, 0.5um, 0.25deg or 6h.\n"
    "  --op NAME                   mean, sum, stddev, gaussian, median, minimum, maximum, percentile, mode,\n"
    "                              correlate, convolve, laplace, sobel, reduce or coarsen (mean; gaussian with "
    "--sigma)\n"
    "  --size LIST                 The cells of the window, or of coarsen's blocks, along each axis (a window: 3)\n"
    "  --radius N                  The window is the disk or ball of this radius\n"
    "  --footprint JSON            The window, as nested lists in which what is not zero is inside\n"
    "  --weights JSON              For correlate and convolve, as nested lists\n"
    "  --sigma LIST                The Gaussian's width\n"
    "  --truncate LIST             The Gaussian's radius in sigmas (4)\n"
    "  --order LIST                The Gaussian's derivative (0)\n"
    "  --percentile N              From 0 to 100\n"
    "  --axis AXIS                 Along which sobel takes the slope (the last)\n"
    "  --how NAME                  Of reduce and coarsen: mean, sum, min, max, stddev or mode (mean; only coarsen\n"
    "                              has mode)\n"
    "  --nan NAME                  propagate, skip, preserve or fill: holes spread, close, stay, or close while\n"
    "                              no other cell changes (stay if marked)\n" WINDOW_FLAGS FILE_FLAGS;

static const char map_help[] =
    "Examples:\n"
    "  # A threshold, which keeps the holes\n"
    "  halod map dem.tif high.tif 'x > 500'\n"
    "  # The slope in degrees, for cells of 30 m\n"
    "  halod map dem.tif slope.tif 'atan(hypot(x[0,1] - x[0,-1], x[1,0] - x[-1,0]) / 60) * 180 / pi'\n"
    "  # Diffusion between edges that keep their values\n"
    "  halod map in.npy heat.npy 'x + k * (x[-1,0] + x[1,0] + x[0,-1] + x[0,1] - 4*x)' \\\n"
    "    --param k=0.2 --boundary keep --repeat 100\n"
    "  # With a second file\n"
    "  halod map heat.npy change.npy 'abs(x - before)' --array before=in.npy\n"
    "\n"
    "CODE is a subset of Python: assignments, parted by new lines or semicolons, and then the result.\n"
    "x is a cell of IN, and x[i, j] the cell at that offset. The operators are + - * / // % ** < <= > >= == != & | ~.\n"
    "The functions are where, abs, sign, sqrt, exp, log, log10, sin, cos, tan, asin, acos, atan, atan2, tanh, hypot,\n"
    "floor, ceil, round, min, max, clip, isnan and index; the constants are pi, inf and nan.\n"
    "sum, min and max also take a window, as in sum(x[i, j] for i in range(-2, 3) for j in range(-2, 3)).\n"
    "\n"
    "The step. A LIST is one value, or one for each axis with commas between.\n"
    "  --array NAME=FILE           Another file's cells, which broadcast to IN's shape; up to 8 times. Of several\n"
    "                              variables, the one called NAME is read.\n"
    "  --param NAME=VALUE          A number; may be repeated\n" WINDOW_FLAGS FILE_FLAGS;

static const char bench_help[] =
    "Examples:\n"
    "  # Halos of 8 bytes to 1 MiB, four times as large each time, between workers of its own\n"
    "  halod bench halo -b 8 -e 1M -f 4 --workers 2\n"
    "  # The links of a running server\n"
    "  halod bench sendrecv -e 64K --server http://localhost:8787\n"
    "\n"
    "KIND is copy, sendrecv, halo, all_reduce or all_to_all. The short flags are nccl-tests': -g is --workers.\n"
    "  --min-bytes SIZE            Or -b: the first size (8)\n"
    "  --max-bytes SIZE            Or -e: the last size (128M)\n"
    "  --factor N                  Or -f: from one size to the next (2)\n"
    "  --iterations N              Or -n: timed rounds for each size (3 to 100, by size)\n"
    "  --warmup N                  Or -w: rounds before those (a tenth as many)\n";

static const char devices_help[] = "Examples:\n"
                                   "  # As a table\n"
                                   "  halod devices\n"
                                   "  # For scripts\n"
                                   "  halod devices --json\n";

static const struct {
    const char *command, *text;
} helps[] = {{"serve", serve_help}, {"worker", worker_help}, {"run", run_help},        {"smooth", smooth_help},
             {"map", map_help},     {"bench", bench_help},   {"devices", devices_help}};

const char *help_for(const char *command)
{
    for (size_t i = 0; i < COUNT_OF(helps); i++)
        if (strcmp(helps[i].command, command) == 0)
            return helps[i].text;
    return "";
}
