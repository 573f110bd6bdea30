"""What `map` computes."""

import naive_map
import numpy as np
import pytest
from cases import pick, with_holes
from harness import MEAN, STATS, Halod, command
from naive import BOUNDARIES, DTYPES, assert_near, assert_same, assert_same_bits, linear_type, sample
from numpy.lib.stride_tricks import sliding_window_view
from programs import HEAT, LIFE, SHAPES, SLOPE, bilateral, mapped, random_map, run_map

EVERY_BOUNDARY = [*BOUNDARIES, "keep"]


def check(halod, step, x, nodata=None, split_axes=None, **others):
    got = run_map(halod, step, x, nodata, split_axes, **others)
    assert_same_bits(got, naive_map.apply(step, x, nodata, **others))


def random_case(seed, rounded):
    rng = np.random.default_rng([rounded, seed])
    shape, dtypes = SHAPES[seed % len(SHAPES)], [*DTYPES, *["f4"] * 12]
    shapes = {"x": shape, "g": shape, "m": [pick(rng, [1, length]) for length in shape[rng.integers(len(shape)) :]]}
    arrays, nodata, split_axes = {}, {}, {}
    for name in list(shapes)[: pick(rng, [1, 1, 2, 3])]:
        arrays[name], query = with_holes(rng, shapes[name], pick(rng, dtypes), pick(rng, [0, 0.01]))
        nodata[name], split_axes[name] = query.get("nodata"), rng.integers(len(shapes[name]))
    return random_map(rng, len(shape), list(arrays)[1:], rounded), arrays, nodata, split_axes


@pytest.mark.parametrize("seed", range(96))
def test_a_random_program_of_exact_operations_has_numpys_bits(halod, seed):
    step, arrays, nodata, split_axes = random_case(seed, rounded=False)
    check(halod, step, nodata=nodata, split_axes=split_axes, **arrays)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("isa", ["generic", "avx2", "avx512", "neon"])
def test_any_program_has_the_same_bits_on_any_workers_and_instruction_set(tmp_path, halod, isa):
    if "--isa" in command("run", "-", "--backend=cpu", f"--isa={isa}", input='{"steps": []}').stderr:
        pytest.skip(f"this processor has no {isa}")
    with Halod(tmp_path, 1, "--backend=cpu", f"--isa={isa}", "--threads=3") as other:
        for seed in range(16):
            step, arrays, nodata, split_axes = random_case(100 * len(isa) + seed, rounded=True)
            assert_same_bits(
                run_map(halod, step, nodata=nodata, split_axes=split_axes, **arrays),
                run_map(other, step, nodata=nodata, **arrays),
            )


@pytest.mark.parametrize(
    "code",
    [
        "-x ** 2 + 2 ** -1 * x - -x % 7 // 2",
        "x - 1 - 2 / x / 3",
        "(x > 20) & (x < 60) | ~(x != 3) & True | False",
        "10 < x <= 50 != x[1]",
        "a = x; a += 1; a *= a; a -= x; a /= 3; a //= 2; a %= 11; a **= 2; a",
        "\n# Nothing yet.\n\nnear = (x[1] +  # One line,\n  x[-1])\r\nnear * 1_0.5e-1;\n",
        "a = x[2]; a = a * a; x[+1] + a",
        "sum(x[i] * (1 + i / 7) for i in range(9, -9, -2))",
        "sum(max(x[i + j] - j for j in range(i + 1)) for i in range(4))",
        "min(x[i * j] for i in range(-2, 3) if i != 0 for j in range(3) if i * i + j * j <= 5)",
        "sum(-0.0 * x[i] for i in range(2))",
        "x * (1e30 * 1e30 / 1e59) + (0.1 + 0.2) * x + (16777217 - 16777216)",
        "where(x > 50, inf, -inf) + where(x > 90, nan, 0)",
        "7",
        "x",
    ],
)
def test_the_code_is_read_as_python_reads_it(halod, code):
    check(halod, mapped(code), sample(300, "f4"))


@pytest.mark.parametrize(
    "code, want",
    [
        ("x == x", [1, np.nan, 1]),
        ("x != 3", [1, np.nan, 0]),
        ("min(x, 2) + 0 * max(2, x)", [1, np.nan, 2]),
        ("(x > 2) | True", [1, np.nan, 1]),
        ("~(x > 2) & False", [0, np.nan, 0]),
        ("x ** 0 + 1 ** x", [2, np.nan, 2]),
        ("hypot(inf, x)", [np.inf, np.nan, np.inf]),
        ("clip(2, x, 9)", [2, np.nan, 3]),
        ("isnan(x)", [0, 1, 0]),
        ("where(x > 2, 5, 6)", [6, np.nan, 5]),
        ("where(isnan(x), x[1], x)", [1, 3, 3]),
    ],
)
def test_a_hole_stays_but_for_isnan_and_the_branch_not_taken(halod, code, want):
    assert_same(halod.filter(np.array([1, -9, 3], "i2"), mapped(code), nodata=-9), np.array(want, "f4"))


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_type_is_that_of_add(halod, dtype):
    x = sample((5, 140), dtype)
    assert run_map(halod, mapped("x > 3"), x).dtype == linear_type(dtype)
    check(halod, mapped("x / 3 + x[0, 1] * y"), x, y=sample(140, "f2"))
    check(halod, mapped("x / 3 + 0.1", dtype="float64"), x)
    check(halod, mapped("x / 3 + 0.1", dtype="float32"), x)


def test_an_integer_result_is_rounded_saturates_and_has_the_marker_in_its_holes(halod):
    x, step = np.array([1, 3, 5, 200, 7, 99], "u1"), mapped("x * 1.5 - 3", dtype="uint8")
    assert_same(halod.filter(x, step, nodata=99), np.array([0, 2, 4, 255, 8, 99], "u1"))
    failed = halod.ended(halod.submit(mapped("sqrt(x - 2)", dtype="uint8"), STATS, input=halod.upload(x)))
    assert failed["error"]["status"] == "FAILED_PRECONDITION"


@pytest.mark.parametrize("boundary", EVERY_BOUNDARY)
@pytest.mark.parametrize("guide_shape", [(4, 23, 270), (23, 270), (4, 1, 270), (23, 1), (1,)])
def test_other_arrays_have_halos_and_markers_and_broadcast(halod, guide_shape, boundary):
    rng = np.random.default_rng(0)
    (x, _), (g, query) = with_holes(rng, (4, 23, 270), "f4", 0), with_holes(rng, guide_shape, "u2", 0.02)
    step = mapped("where(m, x[0,1,0] - g[1,-9,2], g[-1,0,-5]) + (m[0,0,1] & (g > 40))", boundary=boundary, cval=1)
    for split_axes in ({"x": 1, "g": -1}, {"x": 2, "m": 1}):
        check(halod, step, x, {"g": query["nodata"]}, split_axes, g=g, m=sample((23, 270), "bool"))


def test_eight_arrays_and_one_array_under_two_names(halod):
    others = {f"a{n}": sample((9, 130), DTYPES[n], seed=n) for n in range(8)}
    check(halod, mapped(" - ".join(f"a{n}[{n % 3}, {-n}] * {n + 1}" for n in range(8))), sample((9, 130)), **others)
    x = sample((9, 130))
    name = halod.upload(x)
    steps = mapped("x * a[1, 0] - b", arrays={"a": name, "b": name}), {"op": "add", "array": name}
    assert_same(halod.make(*steps, input=name), naive_map.apply(steps[0], x, a=x, b=x) + x)


@pytest.mark.parametrize("code", ["g + 1", "g[1] - g", "index(0)"])
def test_code_need_not_read_x(halod, code):
    check(halod, mapped(code), sample(200, "u1"), g=sample(200, "f4"))


@pytest.mark.parametrize("shape", [(6, 1), (150,), (3, 1, 1)])
def test_add_and_its_kin_broadcast(halod, shape):
    x, other = sample((3, 6, 150), "f4"), sample(shape, "f4", seed=1)
    name = halod.upload(other)
    steps = [{"op": op, "array": name} for op in ("multiply", "add", "divide", "subtract")]
    assert_same(halod.filter(x, *steps, split_axis=1), (x * other + other) / other - other)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("boundary", EVERY_BOUNDARY)
@pytest.mark.parametrize("shape, repeat", [((2, 3), 5), ((70, 263), 2), ((70, 263), 23)])
def test_repeat_gives_the_bits_of_separate_jobs(halod, shape, repeat, boundary):
    x, step = sample(shape, "f4"), mapped(HEAT, params={"k": 0.2}, boundary=boundary, cval=30)
    name = halod.upload(x, durable="false")
    for _ in range(repeat):
        halod.run(step, input=name, output=name, overwrite=True, durable=False)
    assert_same(halod.download(name), naive_map.apply(step | {"repeat": repeat}, x))
    assert_same(halod.filter(x, step | {"repeat": repeat}, split_axis=1), halod.download(name))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_under_repeat_the_arrays_stay_and_each_result_is_rounded(halod, dtype):
    step = mapped("(x[-1,0] + x[1,0] + x[0,-1] + x[0,1] + f[0,2]) / 4.5", boundary="keep", repeat=12, dtype=dtype)
    check(halod, step, sample((30, 140), "u1"), f=sample(140, "f4"))


def test_a_glider_comes_round_the_torus(halod):
    board = np.zeros((16, 128), bool)
    board[:3, -3:] = [[0, 1, 0], [0, 0, 1], [1, 1, 1]]
    got = halod.filter(board, mapped(LIFE, boundary="wrap", repeat=60, dtype="bool"))
    assert_same(got, np.roll(board, (15, 15), (0, 1)))


@pytest.mark.parametrize("boundary", EVERY_BOUNDARY)
@pytest.mark.parametrize("split_axis", [0, 2])
def test_index_is_that_of_the_cell_also_in_a_later_steps_halo(halod, boundary, split_axis):
    code = "x[1, -1] / 2 + x[-1, 0] / 3 + index(0) - 2 * index(1) + index(-1) / 8"
    step = mapped(code, axes=[2, 0], boundary=boundary, repeat=4)
    check(halod, step, sample((13, 2, 150)), split_axes={"x": split_axis})


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("seed", range(16))
def test_a_map_between_other_steps_gives_the_bits_of_separate_jobs(halod, single, seed):
    rng = np.random.default_rng([2, seed])
    x, boundary = sample((151, 151), "f4"), pick(rng, EVERY_BOUNDARY)
    neighbours = [
        MEAN | {"boundary": boundary},
        {"op": "gaussian", "sigma": 1, "boundary": boundary},
        {"op": "median", "boundary": boundary},
        {"op": "maximum", "size": [1, 5], "dtype": "float64"},
        {"op": "subtract", "array": "guide"},
        {"op": "transpose"},
        random_map(rng, 2),
    ]
    middle = random_map(rng, 2, ["g"]) | {"arrays": {"g": "guide"}} if seed % 2 else random_map(rng, 2, rounded=True)
    steps, want = [pick(rng, neighbours), middle, pick(rng, neighbours), pick(rng, neighbours)], x
    for server in (halod, single):
        server.upload(sample(x.shape, "u1", seed=1), "guide", overwrite="true", split_axis=1)
    for step in steps:
        want = single.filter(want, step)
    assert_same_bits(halod.filter(x, *steps, split_axis=seed // 2 % 2), want)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("boundary", EVERY_BOUNDARY)
@pytest.mark.parametrize(
    "shape, code",
    [
        ((9001,), "x[4095] - 2 * x[-4095] + g[3000]"),
        ((300, 310), "x[127, -127] - 2 * x[-128, 128] + g[100, 5]"),
        ((4, 5), "x[15, -40] - 2 * x[-11, 0] + g[9, 9]"),
    ],
    ids=["longest", "widest", "beyond the array"],
)
def test_the_farthest_offsets(halod, shape, code, boundary):
    check(halod, mapped(code, boundary=boundary, cval=-1), sample(shape, "f4"), g=sample(shape, "u1", seed=1))


@pytest.mark.slow_to_simulate
@pytest.mark.large
@pytest.mark.parametrize("shape", [(3, 40_001), (12_007, 29), (23, 67, 211), (2100, 3301)])
def test_slabs_of_many_tiles_and_blocks(halod, shape):
    x, g = sample(shape, "f4"), sample(shape[-1], "f4", seed=1)
    step = mapped("x[1, -2] - g[0, 1] * x[-1, 0] + index(-2)", axes=[-2, -1], boundary="wrap")
    shifted = np.roll(x, (-1, 2), (-2, -1)) - np.roll(g, -1) * np.roll(x, 1, -2)
    assert_same(run_map(halod, step, x, g=g), shifted + np.arange(shape[-2], dtype="f4")[:, None])


def test_more_numbers_than_a_kernel_takes_as_arguments_and_more_values_than_registers(halod):
    x, window = sample((20, 140), "f4"), "for i in range(-8, 9) for j in range(-8, 9)"
    for k in (0.5, 3):
        check(halod, mapped(f"sum(x[i, j] * (k + 17 * i + j) {window})", params={"k": k}), x)
    lines = [f"v{n} = x * {n + 2} + x[0, {n % 5}]" for n in range(300)]
    ends = [" + ".join(f"v{n}" for n in order) for order in (range(300), reversed(range(300)))]
    check(halod, mapped("\n".join([*lines, f"({ends[0]}) - ({ends[1]}) / 2"])), x)


@pytest.mark.parametrize("reach", [2, 7])
def test_a_bilateral_filter(halod, reach):
    x, offsets = sample((21, 140)), np.arange(-reach, reach + 1)
    windows = sliding_window_view(np.pad(x, reach, "symmetric"), (len(offsets),) * 2)
    weights = np.exp(-(offsets[:, None] ** 2 + offsets**2) / 8 - (windows - x[..., None, None]) ** 2 / 800)
    assert_near(halod.filter(x, mapped(bilateral(reach))), (weights * windows).sum((2, 3)) / weights.sum((2, 3)))


def test_the_axes_default_as_for_a_filter(halod):
    x = sample((2, 9, 11), "f4")
    job = halod.run(mapped(SLOPE, boundary="keep"), input=halod.upload(x, dims="band,y,x"), output="s", overwrite=True)
    assert job["request"]["steps"][0]["axes"] == [1, 2]
    want = np.degrees(np.arctan(np.hypot(*np.gradient(x.astype("f8"), 30, axis=(1, 2)))))
    assert_near(halod.download("s", region=":,1:-1,1:-1"), want[:, 1:-1, 1:-1], "f4")


def test_an_empty_array_stays_empty(halod):
    assert_same(halod.filter(np.zeros((0, 4), "u1"), mapped("x[1, 1]")), np.zeros((0, 4), "f4"))
