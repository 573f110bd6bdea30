"""halod map, and the steps of halod smooth that are not plain filters."""

import json

import naive
import naive_map
import numpy as np
import pytest
from harness import command
from naive import assert_same, sample
from programs import HEAT, mapped
from scipy.io import netcdf_file

CELLS, ROW = sample((20, 30), "f4"), sample(30, "u1", seed=1)


@pytest.fixture
def folder(tmp_path):
    for name, cells in {"in": CELLS, "a=b": ROW, "other": CELLS[::-1], "short": ROW[:7]}.items():
        np.save(tmp_path / f"{name}.npy", cells)
    return tmp_path


def result(folder, name, *words):
    before = set(folder.iterdir())
    ran = command(name, "--json", "in.npy", "out.npy", *words, cwd=folder, env={"TMPDIR": str(folder)})
    assert (ran.returncode, ran.stderr, json.loads(ran.stdout)["state"]) == (0, "", "succeeded")
    assert set(folder.iterdir()) - before == {folder / "out.npy"}
    return np.load(folder / "out.npy")


def test_arrays_and_params(folder):
    flags = "--array", "row=a=b.npy", "--param", "k=-0.5", "--array=g=other.npy", "--param=top=Infinity"
    got = result(folder, "map", "min(k * (x - row) / (x + g), top)", *flags)
    assert_same(got, -0.5 * (CELLS - ROW) / (CELLS + CELLS[::-1]))


def test_the_flags_of_smooth(folder):
    flags = "--param=k=0.2", "--axes=1,0", "--boundary=keep,wrap", "--repeat", 3, "--dtype=float64", "--workers=2"
    step = mapped(HEAT, params={"k": 0.2}, axes=[1, 0], boundary=["keep", "wrap"], repeat=3, dtype="float64")
    assert_same(result(folder, "map", HEAT, *flags), naive_map.apply(step, CELLS))


@pytest.mark.parametrize("words, want", [(["-x"], -CELLS), (["-1"], 0 * CELLS - 1), (["--", "--x"], CELLS)])
def test_code_may_start_with_a_minus_sign(folder, words, want):
    assert_same(result(folder, "map", *words), want)


def test_of_several_variables_an_array_is_the_one_of_its_name(folder):
    with netcdf_file(folder / "wind.nc", "w") as file:
        file.createDimension("x", len(ROW))
        for name, factor in {"u": 2, "v": 3}.items():
            file.createVariable(name, "f4", ("x",))[:] = ROW * np.float32(factor)
    assert_same(result(folder, "map", "x + (v - u)", "--array=u=wind.nc", "--array=v=wind.nc"), CELLS + ROW)
    ran = command("map", "in.npy", "else.npy", "w", "--array=w=wind.nc", cwd=folder)
    assert ran.returncode == 2 and ran.stderr.startswith("halod: --array w: ") and "u, v" in ran.stderr


@pytest.mark.parametrize(
    "words, blamed",
    [
        (["x +\n"], "CODE: line 1, column 4"),
        (["x * k"], "CODE: line 1, column 5"),
        ([], "usage: halod map IN OUT CODE"),
        (["x", "--array", "other.npy"], "--array: "),
        (["x", "--array", "=other.npy"], "--array: "),
        (["x", "--array", "g="], "--array: "),
        (["x", "--array", "g=other.npy", "--array", "g=in.npy"], '--array: "g" is given twice'),
        (["x + g", "--array", "g=absent.npy"], "--array g: "),
        (["x + g", "--array", "g=short.npy"], "--array g: "),
        (["x", "--param", "k"], "--param: "),
        (["x", "--param", "k=big"], "--param: "),
        (["x", "--param", "x=1"], "--param"),
        (["x", "--op", "mean"], "--op: "),
        (["x", "--size", "3"], "--size: "),
        (["x", "--boundary", "none"], "--boundary: "),
        (["x", "--array", "g=other.npy", "--timeout", "soon"], "--timeout: "),
    ],
)
def test_a_mistake_names_its_argument(folder, words, blamed):
    ran = command("map", "in.npy", "out.npy", *words, cwd=folder)
    assert ran.stderr.startswith(f"halod: {blamed}") and not (folder / "out.npy").exists()
    assert ran.returncode == (1 if "g=absent.npy" in words else 2)


@pytest.mark.parametrize(
    "flags, want",
    [
        (["--op=reduce", "--how=max", "--axes=0"], CELLS.max(0)),
        (["--op=coarsen", "--how=min", "--size=4,3"], CELLS.reshape(5, 4, 10, 3).min((1, 3))),
        (["--op=mode", "--radius=1.5"], naive.apply(CELLS, {"op": "mode", "size": 3})[0].astype("f4")),
    ],
)
def test_smooth_reduces_coarsens_and_takes_a_radius(folder, flags, want):
    assert_same(result(folder, "smooth", *flags), want)
