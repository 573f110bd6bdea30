"""A job for each way in which a GPU's kernels are built, other than strips, on an array that is large enough for it."""

from typing import NamedTuple

import numpy as np
from naive import BOUNDARIES


class KernelJob(NamedTuple):
    name: str
    kernels: str  # Those that it must launch, in their order; a `+` marks one that makes the frame of the one before.
    shape: tuple[int, ...]
    dtype: str
    step: dict
    holes: bool = False

    def source(self, scale=1):
        """`scale` lengthens the axes other than short ones. Cells repeat, have both signs, and may be missing."""
        shape = [length * scale + scale // 2 if length > 24 else length for length in self.shape]
        code = "where(x % 1 < 0.5, x, round(x))" if self.dtype.startswith("float") else "floor(x)"
        cells = {
            "op": "map",
            "code": f"where((x * 16 % 1 < 0.02) | (abs(x - 10) < 1), nan, {code})" if self.holes else code,
        }
        marker = {"nodata": 100} if self.holes and not self.dtype.startswith("float") else {}
        low = 0 if self.dtype.startswith("u") else -20
        return [
            {"op": "random", "shape": shape, "low": low, "high": 40},
            cells,
            {"op": "cast", "dtype": self.dtype} | marker,
        ]

    def steps(self, boundary_shift=0):
        count = len(self.step.get("axes", self.shape))
        kinds = ["keep" if kind == "rim" and len(self.name) % 2 else kind for kind in BOUNDARIES]
        boundaries = [kinds[(boundary_shift + len(self.name) + 2 * axis) % len(kinds)] for axis in range(count)]
        return [{"boundary": boundaries, "cval": 3} | self.step]


def weights(*shape, zeros=0.0):
    rng = np.random.default_rng(shape)
    return (rng.uniform(0.1, 1, shape) * (rng.random(shape) >= zeros)).tolist()


IMAGE, VOLUME, PHOTO, WIDE = (70, 268), (27, 26, 44), (41, 176, 3), (150, 300)
ACROSS, REFLECT = {"axes": [0, 1]}, {"boundary": "reflect"}
PATCHES, RANKED = "patches +tiles", "patches +ranks"
HEAT = "x + (x[-1,0,0] + x[1,0,0] + x[0,-1,0] + x[0,1,0] + x[0,0,-1] + x[0,0,1] - 6 * x) / 8"
KERNEL_JOBS = [
    KernelJob("median of 3", PATCHES, IMAGE, "float32", {"op": "median"}, holes=True),
    KernelJob("median of 5", PATCHES, IMAGE, "int16", {"op": "median", "size": 5}, holes=True),
    KernelJob("median, marked", PATCHES, IMAGE, "uint8", {"op": "median", "nan": "propagate"}, holes=True),
    KernelJob(
        "even percentile",
        PATCHES,
        IMAGE,
        "float64",
        {"op": "percentile", "percentile": 30, "size": [2, 4], "nan": "skip"},
        True,
    ),
    KernelJob("median in a disc", RANKED, IMAGE, "uint16", {"op": "median", "radius": 3.5}),
    KernelJob("median of a volume", PATCHES, VOLUME, "uint16", {"op": "median"}),
    KernelJob("median of colours", PATCHES, PHOTO, "uint8", {"op": "median", "size": 5} | ACROSS),
    KernelJob("median through colours", PATCHES, PHOTO, "uint8", {"op": "median"} | REFLECT),
    KernelJob(
        "weights through layers",
        PATCHES,
        (2, 70, 132),
        "float32",
        {"op": "correlate", "weights": weights(5, 3, 3), "boundary": "mirror"},
    ),
    KernelJob("long box through colours", "lines", PHOTO, "float32", {"op": "mean", "size": 70, "axes": [2]} | REFLECT),
    KernelJob("median of a line", PATCHES, (20_001,), "int64", {"op": "median", "size": 9}),
    KernelJob("median of 13", "ranks", (90, 101), "float32", {"op": "median", "size": 13, "nan": "skip"}, holes=True),
    KernelJob(
        "percentile in a ball", "ranks", (12, 11, 30), "uint8", {"op": "percentile", "percentile": 80, "radius": 3.7}
    ),
    KernelJob(
        "long median of a line", "ranks", (5000,), "float64", {"op": "median", "size": 130, "nan": "fill"}, holes=True
    ),
    KernelJob("weights from values", PATCHES, IMAGE, "float32", {"op": "convolve", "weights": weights(13, 12)}),
    KernelJob(
        "weights from the table",
        PATCHES,
        IMAGE,
        "int16",
        {"op": "correlate", "weights": weights(19, 19, zeros=0.2)},
        True,
    ),
    KernelJob("weights in a volume", PATCHES, VOLUME, "float64", {"op": "correlate", "weights": weights(3, 2, 3)}),
    KernelJob("maximum in a disc", PATCHES, IMAGE, "uint8", {"op": "maximum", "radius": 7}),
    KernelJob("wide Gaussian", f"strips +tiles {PATCHES}", WIDE, "float32", {"op": "gaussian", "sigma": 8} | REFLECT),
    KernelJob("Gaussian of a line", PATCHES, (20_001,), "uint8", {"op": "gaussian", "sigma": 2}),
    KernelJob("Gaussian of bands", PATCHES, (30, 30, 21), "uint8", {"op": "gaussian", "sigma": 1, "axes": [0]}),
    KernelJob("mean of a volume", PATCHES, VOLUME, "float32", {"op": "mean"}),
    KernelJob("map of a volume", PATCHES, VOLUME, "float32", {"op": "map", "code": HEAT}),
    KernelJob(
        "Gaussian of colours",
        "strips +tiles",
        PHOTO,
        "uint8",
        {"op": "gaussian", "sigma": 2, "dtype": "uint8"} | ACROSS,
    ),
    KernelJob(
        "Gaussian through colours", "strips +tiles lines", PHOTO, "float32", {"op": "gaussian", "sigma": 1} | REFLECT
    ),
    KernelJob(
        "mean of one channel", "strips +tiles lines", (70, 268, 1), "uint16", {"op": "mean", "size": 5} | REFLECT
    ),
    KernelJob(
        "mean across a few layers",
        "lines",
        (4, 60, 77),
        "float64",
        {"op": "mean", "size": 6, "axes": [0], "boundary": "keep"},
    ),
    KernelJob(
        "Gaussian over holes", "strips +tiles", IMAGE, "float32", {"op": "gaussian", "sigma": 2, "nan": "skip"}, True
    ),
    KernelJob(
        "mean around markers", "strips +tiles", IMAGE, "int16", {"op": "mean", "size": 5, "dtype": "int16"}, holes=True
    ),
    KernelJob("very wide Gaussian", "wide wide", (140, 150), "float32", {"op": "gaussian", "sigma": 33}),
    KernelJob("wide derivative", "wide", (9, 400), "int32", {"op": "gaussian", "sigma": 20, "order": 1, "axes": [1]}),
    KernelJob(
        "wide over holes",
        "wide",
        (131, 5, 3),
        "float64",
        {"op": "gaussian", "sigma": 17, "nan": "skip", "axes": [0]},
        True,
    ),
    KernelJob(
        "wide weights with gaps", "wide", (700,), "uint8", {"op": "convolve", "weights": weights(300, zeros=0.05)}
    ),
    KernelJob("long box", "segments segments", WIDE, "float32", {"op": "mean", "size": 101}),
    KernelJob(
        "long box over holes",
        "segments segments",
        IMAGE,
        "float64",
        {"op": "mean", "size": [17, 40], "nan": "preserve"},
        True,
    ),
    KernelJob(
        "box of many chunks",
        "segments segments cellwise",
        (300, 270),
        "uint16",
        {"op": "sum", "size": [129, 260]},
        True,
    ),
    KernelJob("long minimum", "segments segments", WIDE, "uint8", {"op": "minimum", "size": [34, 150]}),
]
