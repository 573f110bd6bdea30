"""File to file, a Gaussian with sigma 2: zstd Zarr and tiled Deflate GeoTIFF, beside Dask with dask-image.

Each runs once, on the same cores. halod's time includes its start and a sync, and Dask's includes neither.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import tifffile
import zarr
from dask_image.ndfilters import gaussian_filter
from harness import BUILD, CORES, Halod, Report, timed
from numpy.typing import NDArray

Cells = NDArray[np.float32]
SIGMA = 2
CHUNK = 1024  # Of the Zarr stores.
TILE = 512  # Of the GeoTIFFs.
DASK_CHUNK = 2048
PLACE = [(33550, "d", 3, (30.0, 30.0, 0.0)), (33922, "d", 6, (0.0, 0.0, 0.0, 500000.0, 4100000.0, 0.0))]


def terrain(side: int) -> Iterator[Cells]:
    """Bands of hills with a metre of noise, which compress about as badly as measured heights do."""
    across = np.sin(np.arange(side, dtype=np.float32) / 700) * np.float32(400)
    noise = np.random.default_rng(1).standard_normal((CHUNK, side), dtype=np.float32)
    for top in range(0, side, CHUNK):
        down = np.cos(np.arange(top, min(top + CHUNK, side), dtype=np.float32) / 900)[:, None]
        yield noise[: len(down)] + across * down + np.float32(1000)


def write_zarr(path: Path, side: int) -> None:
    store = zarr.create_array(str(path), shape=(side, side), dtype="f4", chunks=(CHUNK, CHUNK))
    for number, band in enumerate(terrain(side)):
        store[number * CHUNK : number * CHUNK + len(band)] = band


def write_tiff(path: Path, side: int, bands: Iterator[Cells], level: int) -> None:
    tiles = (
        band[top : top + TILE, left : left + TILE]
        for band in bands
        for top in range(0, len(band), TILE)
        for left in range(0, side, TILE)
    )
    options: dict[str, Any] = {"compression": "zlib", "compressionargs": {"level": level}, "extratags": PLACE}
    tifffile.imwrite(
        path, tiles, shape=(side, side), dtype="f4", tile=(TILE, TILE), bigtiff=True, maxworkers=CORES, **options
    )


def dask_zarr(source: Path, target: Path) -> None:
    cells = da.from_zarr(str(source), chunks=DASK_CHUNK)
    codec = zarr.codecs.ZstdCodec(level=1)
    store = zarr.create_array(str(target), shape=cells.shape, dtype="f4", chunks=(CHUNK, CHUNK), compressors=codec)
    da.store(gaussian_filter(cells, SIGMA), store, lock=False)


def dask_tiff(source: Path, target: Path) -> None:
    """tifffile decodes and encodes on all cores. The result is computed in one piece, so nothing is done twice."""
    with tifffile.imread(source, aszarr=True) as store:
        smooth = gaussian_filter(da.from_zarr(store, chunks=DASK_CHUNK), SIGMA).compute()
    write_tiff(target, len(smooth), iter([smooth]), level=1)


def corner_of_zarr(path: Path) -> Cells:
    return np.asarray(zarr.open_array(str(path), mode="r")[-1500:, -1500:])


def corner_of_tiff(path: Path) -> Cells:
    with tifffile.imread(path, aszarr=True) as store:
        return np.asarray(zarr.open_array(store, mode="r")[-1500:, -1500:])


@dataclass
class Kind:
    title: str
    write: Callable[[Path, int], None]
    with_dask: Callable[[Path, Path], None]
    corner: Callable[[Path], Cells]


KINDS = {
    "zarr": Kind("zstd Zarr", write_zarr, dask_zarr, corner_of_zarr),
    "tif": Kind(
        "Deflate GeoTIFF", lambda path, side: write_tiff(path, side, terrain(side), 1), dask_tiff, corner_of_tiff
    ),
}


def bytes_at(path: Path) -> int:
    return sum(part.stat().st_size for part in (path, *path.rglob("*")) if part.is_file())


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    os.sync()


def run_dask(source: Path, target: Path) -> None:
    """In a process of its own, for its peak memory. Its imports are not timed, and unlike halod it does not sync."""
    started = time.perf_counter()
    with dask.config.set(scheduler="threads", num_workers=CORES):
        KINDS[source.suffix[1:]].with_dask(source, target)
    print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)


def compare(report: Report, home: Path, suffix: str, side: int) -> None:
    kind = KINDS[suffix]
    source, ours, theirs = (home / f"{name}.{suffix}" for name in ("in", "halod", "dask"))
    kind.write(source, side)
    os.sync()
    with Halod("--backend", "cpu", "--files-root", str(home)) as halod:
        steps = {"op": "import", "uri": source.name}, {"op": "export", "uri": ours.name}
        halod.run(steps[0], {"op": "gaussian", "sigma": SIGMA}, steps[1])
        peak = halod.peak_bytes()
    remove(ours)
    smooth = [str(word) for word in (BUILD / "halod", "smooth", source, ours, "--sigma", SIGMA, "--backend", "cpu")]
    seconds = timed(lambda: subprocess.run(smooth, check=True, capture_output=True))
    peer = subprocess.run([sys.executable, __file__, "--dask", source, theirs], check=True, stdout=subprocess.PIPE)
    dask_seconds, dask_peak = map(float, peer.stdout.split())
    np.testing.assert_allclose(kind.corner(ours), kind.corner(theirs), rtol=2e-6)

    title = f"{side * side * 4 / 1e9:.2f} GB of {kind.title}"
    times = f"{dask_seconds / seconds:.1f}x ({seconds:.2f} s against {dask_seconds:.2f} s)"
    report.row(f"{title}: speed beside Dask", times, "3x", dask_seconds / seconds >= 3)
    report.row(f"{title}: peak memory", f"{peak / 1e6:.0f} MB (Dask: {dask_peak / 1e6:.0f} MB)", "500 MB", peak < 500e6)
    report.row(f"{title}: the result", f"{bytes_at(ours) / 1e6:.0f} MB (Dask: {bytes_at(theirs) / 1e6:.0f} MB)")
    for path in (source, ours, theirs):
        remove(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=22528, help="of the square array of float32")
    parser.add_argument("--only", choices=list(KINDS))
    parser.add_argument("--dask", nargs=2, type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.dask:
        run_dask(*arguments.dask)
        return
    report = Report()
    with tempfile.TemporaryDirectory() as home:
        for suffix in [arguments.only] if arguments.only else KINDS:
            compare(report, Path(home), suffix, arguments.side)
    sys.exit(report.missed > 0)


if __name__ == "__main__":
    main()
