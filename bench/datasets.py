"""Whole datasets, a Gaussian with sigma 2: GeoTIFF tiles to a COG, OME-Zarr to a pyramid, and ten times the files.

The tiles are Deflate float32, and their peer is gdalbuildvrt, rioxarray with Dask, and gdal_translate. The stack is
zstd uint16, and its peer is dask-image with ome-zarr. Each peer writes the same levels and compression as halod. Times
are taken as in files.py, and memory is the sum over all processes.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import psutil
import rasterio
import rioxarray
import xarray
import zarr
from dask_image.ndfilters import gaussian_filter
from files import DASK_CHUNK, SIGMA, bytes_at, remove
from harness import CORES, PROGRAM, Race, Report
from numpy.typing import NDArray
from ome_zarr.writer import write_image, write_multiscales_metadata

PLACE = rasterio.Affine(30, 0, 500000, 0, -30, 4100000)
STACK_SIDE, STACK_CHUNK = 2048, (1, 32, 256, 256)
AXES = [{"name": "c", "type": "channel"}] + [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]


@dataclass
class Run:
    seconds: float
    peak: int


def watch(*words: object) -> Run:
    """Memory is the resident sets of the command and all its children, summed ten times a second."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([str(word) for word in words], stdout=subprocess.PIPE, text=True)
    while True:
        with suppress(subprocess.TimeoutExpired):
            said = process.communicate(timeout=0.1)[0]
            break
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(member.memory_info().rss for member in (process, *process.children(recursive=True))))
    seconds = time.perf_counter() - started
    if process.returncode:
        raise RuntimeError(f"{words} failed")
    # A peer times itself, so that its imports do not count.
    return Run(seconds if words[0] == PROGRAM else float(said), peak)


def smooth(source: Path, target: Path, *flags: str) -> Run:
    remove(target)
    return watch(PROGRAM, "smooth", source, target, "--sigma", SIGMA, "--backend", "cpu", *flags)


def write_tiles(folder: Path, count: int, side: int) -> Path:
    """Hills with a metre of noise, which compress about as badly as measured heights do."""
    folder.mkdir()
    noise = np.random.default_rng(1).standard_normal((side, side), dtype=np.float32)
    across = max(n for n in range(1, math.isqrt(count) + 1) if count % n == 0)
    options = {"crs": "EPSG:32633", "tiled": True, "compress": "deflate", "zlevel": 1, "num_threads": CORES}
    for number in range(count):
        top, left = (side * n for n in divmod(number, across))
        rows, columns = (np.arange(start, start + side, dtype=np.float32) for start in (top, left))
        place = PLACE * rasterio.Affine.translation(left, top)
        path = folder / f"{top}-{left}.tif"
        with rasterio.open(path, "w", "GTiff", side, side, 1, dtype="float32", transform=place, **options) as out:
            out.write(noise + 400 * np.sin(columns / 700) * np.cos(rows / 900)[:, None] + 1000, 1)
    os.sync()
    return folder / "*.tif"


def peer_cog(tiles: Path, target: Path) -> None:
    """The file in between is not compressed, which is the fastest. The COG is compressed as halod's is."""
    mosaic, between = target.with_suffix(".vrt"), target.with_suffix(".between.tif")
    subprocess.run(["gdalbuildvrt", "-q", mosaic, *tiles.parent.glob(tiles.name)], check=True)
    raster = rioxarray.open_rasterio(mosaic, chunks={"y": DASK_CHUNK, "x": DASK_CHUNK}, lock=False)
    assert isinstance(raster, xarray.DataArray)
    smoothed = raster.copy(data=gaussian_filter(raster.data, (0, SIGMA, SIGMA)))
    smoothed.rio.to_raster(between, tiled=True, blockxsize=512, blockysize=512, bigtiff="yes", lock=True)
    options = "COMPRESS=DEFLATE", "LEVEL=1", "PREDICTOR=YES", "RESAMPLING=AVERAGE", "BIGTIFF=IF_SAFER"
    flags = [word for option in (*options, f"NUM_THREADS={CORES}") for word in ("-co", option)]
    subprocess.run(["gdal_translate", "-q", "-of", "COG", *flags, between, target], check=True)
    between.unlink()


def corner_of_cog(path: Path, **options: int) -> NDArray[np.float32]:
    with rasterio.open(path, **options) as file:
        return np.asarray(file.read(1, window=((0, min(1500, file.height)), (0, min(1500, file.width)))))


def report_pair(report: Report, title: str, target: int, runs: tuple[Run, Run], paths: tuple[Path, Path]) -> None:
    ours, theirs = runs
    ratio = theirs.seconds / ours.seconds
    times = f"{ratio:.1f}x ({ours.seconds:.2f} s against {theirs.seconds:.2f} s)"
    report.row(f"{title}: speed", times, f"{target}x", ratio >= target)
    report.row(f"{title}: the result", "{:.0f} MB (peer: {:.0f} MB)".format(*(bytes_at(path) / 1e6 for path in paths)))


def memory_text(ours: Run, theirs: Run) -> str:
    return f"{ours.peak / 1e6:.0f} MB (peer: {theirs.peak / 1e6:.0f} MB)"


def mosaic(report: Report, home: Path, size: float) -> None:
    side = round(math.sqrt(size / 400 / 4))
    tiles, ours, theirs = write_tiles(home / "tiles", 400, side), home / "halod.tif", home / "peer.tif"
    runs = smooth(tiles, ours, "--format", "cog"), watch(sys.executable, __file__, "--peer", tiles, theirs)
    for level in {}, {"overview_level": 0}:
        np.testing.assert_allclose(corner_of_cog(ours, **level), corner_of_cog(theirs, **level), rtol=2e-6)
    title = f"400 GeoTIFF tiles ({400 * side * side * 4 / 1e9:.2f} GB) to a COG"
    report_pair(report, title, 4, runs, (ours, theirs))
    report.row(f"{title}: peak memory", memory_text(*runs), "500 MB", runs[0].peak < 500e6)


def write_stack(path: Path, depth: int) -> None:
    """Two channels of blobs, with a camera's noise."""
    group = zarr.create_group(str(path))
    cells = group.create_array(
        "0", shape=(2, depth, STACK_SIDE, STACK_SIDE), dtype="u2", chunks=STACK_CHUNK, dimension_names=list("czyx")
    )
    wave = np.sin(np.arange(STACK_SIDE) / 40)
    light = 100 + 900 * np.maximum(wave * wave[:, None], 0) ** 4
    slab = np.random.default_rng(1).poisson(light, (STACK_CHUNK[1], *light.shape)).astype("u2")
    for channel in range(2):
        for top in range(0, depth, len(slab)):
            cells[channel, top : top + len(slab)] = np.roll(slab[: depth - top], top + channel, 2)
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 0.25, 0.25]}]}
    write_multiscales_metadata(group, [level], axes=AXES)
    os.sync()


def peer_pyramid(source: Path, target: Path) -> None:
    """With halod's levels and compression. Its chunks are the source's, since smaller ones are slower."""
    cells = da.from_zarr(str(source / "0"), chunks=(1, 64, 1024, 1024))
    smoothed = gaussian_filter(cells.astype("f4"), (0, SIGMA, SIGMA, SIGMA)).round().astype("u2")
    storage = {"chunks": STACK_CHUNK, "compressors": zarr.codecs.ZstdCodec(level=1)}
    factors = [{"z": 1, "y": factor, "x": factor} for factor in (2, 4, 8)]
    group = zarr.create_group(str(target))
    write_image(smoothed, group, factors, method="local_mean", axes=AXES, storage_options=storage)


def corner_of_level(path: Path, level: int) -> NDArray[np.uint16]:
    described = zarr.open_group(str(path), mode="r").attrs.asdict()["ome"]
    assert isinstance(described, dict)
    name = described["multiscales"][0]["datasets"][level]["path"]
    return np.asarray(zarr.open_array(str(path / name), mode="r")[1, -40:, -300:, -300:])


def pyramid(report: Report, home: Path, size: float) -> None:
    depth = round(size / (2 * STACK_SIDE**2 * 2))
    source, ours, theirs = (home / f"{name}.ome.zarr" for name in ("in", "halod", "peer"))
    write_stack(source, depth)
    runs = smooth(source, ours, "--dtype", "uint16"), watch(sys.executable, __file__, "--peer", source, theirs)
    # ome-zarr rounds a mean down, and builds each level on the one before.
    for level in range(4):
        np.testing.assert_allclose(corner_of_level(ours, level), corner_of_level(theirs, level), atol=1 + level)
    title = f"{2 * depth * STACK_SIDE**2 * 2 / 1e9:.2f} GB of OME-Zarr to a pyramid"
    report_pair(report, title, 3, runs, (ours, theirs))
    report.row(f"{title}: peak memory", memory_text(*runs))


def many_files(report: Report, home: Path, size: float) -> None:
    """The tiles are small, so that the time is the files' and not the cells'."""
    most = 10 * round(size / 2e6)
    tiles = {count: write_tiles(home / str(count), count, 128) for count in (most // 10, most)}
    peaks = {}

    def once(count: int) -> float:
        run = smooth(tiles[count], home / "out.tif", "--format", "cog")
        peaks[count] = f"{run.peak / 1e6:.0f} MB"
        return run.seconds

    race = Race({str(count): partial(once, count) for count in tiles}, 5)
    few, many = map(str, tiles)
    ratio = race.speed(few, many)
    title = f"{most} tiles beside {few}"
    report.row(
        f"{title}: time", f"{ratio:.1f}x ({race.seconds(many):.2f} s, {race.seconds(few):.2f} s)", "11x", ratio <= 11
    )
    report.row(f"{title}: peak memory", f"{peaks[most]}, {peaks[most // 10]}")


CASES = {"mosaic": mosaic, "pyramid": pyramid, "files": many_files}


def run_peer(source: Path, target: Path) -> None:
    started = time.perf_counter()
    with dask.config.set(scheduler="threads", num_workers=CORES):
        (peer_cog if target.suffix == ".tif" else peer_pyramid)(source, target)
    print(time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=float, default=2e9, help="in bytes; the files are one for each 200 kB of it")
    parser.add_argument("--only", choices=list(CASES))
    parser.add_argument("--peer", nargs=2, type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        run_peer(*arguments.peer)
        return
    report = Report()
    for name in [arguments.only] if arguments.only else CASES:
        with tempfile.TemporaryDirectory() as home:
            CASES[name](report, Path(home), arguments.size)
    sys.exit(report.missed > 0)


if __name__ == "__main__":
    main()
