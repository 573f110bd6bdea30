"""Writes the first inputs of fuzz_job into the directory that it is given."""

import json
import sys
from pathlib import Path

STEPS = [
    {"op": "mean", "size": [3, 9], "boundary": ["wrap", "rim"], "repeat": 70, "cval": "NaN", "nan": "skip"},
    {"op": "gaussian", "sigma": [1.5, 0], "order": 1, "truncate": 3, "axes": ["x", 0], "dtype": "float16"},
    {"op": "convolve", "weights": [[1, -2.5], [0, 1e30]]},
    {"op": "percentile", "percentile": 20, "footprint": [[1, 0, 1]]},
    {"op": "stddev", "size": 5},
    {"op": "sobel", "axis": -1},
    {"op": "laplace"},
    {"op": "add", "array": "b"},
    {"op": "map", "code": "x[0, 1] - k * g", "params": {"k": 2}, "arrays": {"g": "b"}, "boundary": "keep"},
    {"op": "mode", "radius": 2.5, "nan": "fill"},
    {"op": "mean", "size": 901, "nan": "fill", "boundary": "keep"},
    {"op": "reduce", "how": "stddev", "axes": ["y"]},
    {"op": "coarsen", "how": "mode", "size": [3, 7], "dtype": "uint8"},
    {"op": "divide", "value": 3},
    {"op": "transpose", "axes": [1, 0]},
    {"op": "slice", "region": "::-2,3:"},
    {"op": "cast", "dtype": "uint64", "nodata": "18446744073709551615"},
    {"op": "export", "uri": "a.npy", "nodata": -1, "overwrite": True},
]
SOURCES = [
    {"op": "random", "shape": [9, 80000, 7], "distribution": "normal", "seed": 1, "stddev": 2},
    {"op": "fill", "shape": [0, 1], "dtype": "int8", "value": -1},
    {"op": "import", "uri": "a.npy", "dims": ["t", "x"], "nodata": 0},
]
SEEDS: list[object] = [{"input": "a", "output": "c", "steps": [step]} for step in STEPS]
SEEDS += [{"steps": [source, {"op": "median"}, {"op": "stats"}], "timeout": "5m", "priority": -1} for source in SOURCES]
SEEDS += [{"steps": [SOURCES[0]], "output": "x", "labels": {"team": "ocean"}, "ttl": "1h"}]
SEEDS += [{"steps": [{"op": "benchmark", "kind": "halo", "min_bytes": 8, "max_bytes": "1M", "factor": 4}]}]

for number, seed in enumerate(SEEDS):
    Path(sys.argv[1], f"seed-{number}").write_text(json.dumps(seed))
