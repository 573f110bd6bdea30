"""CSV, other text grids, and JSON lists."""

import json

import numpy as np
import pandas
import pytest
import rasterio
from file_types import DTYPES, assert_same, convert, fault, importing, load, new_path, sample, save
from harness import command

NAN = np.nan
GRID = [[1.5, -2, 3], [4, NAN, 600]]


def written(halod, text, encoding="utf-8"):
    path = new_path(halod, "txt")
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3\n4,,600\n",
        "\ufeff1.5;-2;3\r\n4;;600\r\n\r\n",
        "1.5\t-2\t3\r4\t\t600\r",
        "  1.5   -2 \t 3  \n\n  4  nan  6e2",
        "1.5|-2|3\n4|NA|6.0D+02\n\x1a",
        '"1.5","-2","3"\n"4","","600"\n',
        "1,5;-2;3\n4;#N/A;600,000\n",
        '"1,5",\u22122,+3\n4,null,\u00a0600\n',
        "1.5,-2,3,\n4,,600,\n",
        "# depth\n1.5, -2, 3\n# second row\n4, NaN, 600\n",
        "Depth survey, 2024\n\na,b,c\n1.5,-2,3\n4,,600\n",
        "[metres]\nsep=;\n1.5;-2;3\n4;;600\n",
        "Depth survey,,\n,,\n1.5,-2,3\n4,,600\n",
        ",a,b,c\n0,1.5,-2,3\n1,4,,600\n",
        ",0,1,2\n0,1.5,-2,3\n1,4,,600\n",
        '"V1" "V2" "V3"\n"1" 1.5 -2 3\n"2" 4 NA 600\n',
        "2024 survey\n1.5,-2,3\n4,,600\n",
    ],
)
def test_one_grid_as_many_programs_write_it(halod, text):
    assert_same(load(halod, written(halod, text))[0], GRID)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16(halod, encoding):
    assert_same(load(halod, written(halod, "\ufeffTiefe ü\r\n1.5\t-2\t3\r\n4\t\t600\r\n", encoding))[0], GRID)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("7", [7]),
        ("1\n2\n\n3\n", [1, 2, 3]),
        ("1,2,inf", [1, 2, np.inf]),
        (",\n1,2\n,\n#N/A,\n", [[NAN, NAN], [1, 2], [NAN, NAN], [NAN, NAN]]),
        ("a,b\n1,\n2,\n", [[1, NAN], [2, NAN]]),
        ("nan nan\nnan nan\n", [[NAN, NAN], [NAN, NAN]]),
        ("0.0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
        (",0\n0,1.5\n1,2.5\n", [1.5, 2.5]),
    ],
)
def test_shapes_and_rows_of_holes(halod, text, expected):
    assert_same(load(halod, written(halod, text))[0], np.array(expected, float))


@pytest.mark.parametrize("form", ["%.17g", "%.6f", "%.18e"])
def test_numbers_are_rounded_as_numpy_rounds_them(halod, form):
    path = new_path(halod, "txt")
    np.savetxt(path, sample((150, 90), "f8") ** 3, form)
    assert_same(halod.download(halod.upload(path.read_bytes())), np.loadtxt(path))


@pytest.mark.parametrize("columns", [2, 3])
def test_header_settles_a_first_row_that_may_number_the_columns(halod, columns):
    cells, path = np.arange(3.0 * columns).reshape(3, columns), new_path(halod, "csv")
    pandas.DataFrame(cells[1:].astype(int)).to_csv(path, index=False)
    assert halod.refuse(importing(path), {"op": "stats"})["field"] == "steps[0].header"
    assert_same(load(halod, path, header=True)[0], cells[1:])
    assert_same(halod.download(halod.upload(path.read_bytes(), header="false")), cells)
    assert command("smooth", path, halod.files / "headed.npy", "--header=true", "--overwrite").returncode == 0
    pandas.DataFrame(cells, index=[50.5, 51, 52], columns=2000 + np.arange(columns)).to_csv(path)
    assert_same(load(halod, path, header=True)[0], cells)


def test_an_esri_grid_has_a_place_and_holes(halod):
    header = "ncols 3\nnrows 2\nxllcorner 100\nyllcorner 200\ncellsize 10\nNODATA_value -9999\n"
    path = written(halod, header + "1.5 2 3\n4 -9999 6\n")
    with rasterio.open(path, driver="AAIGrid") as source, rasterio.open(convert(halod, path, "tif")) as copy:
        assert (copy.transform, copy.nodata) == (source.transform, -9999)
        np.testing.assert_array_equal(copy.read(), source.read())
    saved = written(halod, "\ufeff" + (header.upper() + "1,5 2 3\n4 -9999 6\n").replace("\n", "\r\n"))
    assert_same(load(halod, saved, format="csv")[0], load(halod, path)[0])
    assert "cut short" in fault(halod, written(halod, header + "1.5 2 3\n"))


@pytest.mark.parametrize(
    "text, words",
    [
        ("1,2,3\n4,5\n", "line 2 has 2 cells"),
        ("1,2,3\n\n4,five,6\n", 'line 3, cell 2: "five"'),
        ("1,2x,3\n4,5,6\n", 'line 1, cell 2: "2x"'),
        ("day,a,b\n2024-01-01,1,2\n2024-01-02,3,4\n", 'line 2, cell 1: "2024-01-01"'),
        ("1,234\t5\n6\t7,890\n", 'line 1: the comma in "1,234"'),
        ("1.234;5\n6;7,5\n", 'line 2 has a comma in the number "7,5"'),
        ("0,1,2\n1.5,2.5,3.5\n", "line 1 counts"),
        ("     a    b\n0  1.5  2.5\n1  3.5  4.5\n", "line 1 has no name for the first column"),
        (",0,1\n3,1.5,2.5\n", "line 1 counts"),
        ("1 2 3 # first\n4 5 6\n", 'line 1, cell 4: "#"'),
        ("1,--,3\n4,--,--\n7,8,9\n", 'line 1, cell 2: "--"'),
        ("1,2\n3,4\n,\n,\n", "from line 3 on"),
        ("1,2\n#DIV/0!,4\n5,6\n", 'line 2, cell 1: "#DIV/0!"'),
        ("1,2\n3,4\nTotal of 2 rows\n", "line 3"),
        ("1,2\n" * 2000 + "3,\0\n", "line 2001 has a zero byte"),
        ("[[1, 2],\n[3]]", "line 2 of the JSON: a list has 1 items"),
        ("[[1, 2], 3]", "a number stands where"),
        ("[1, [2]]", "a list stands where"),
        ("[[1, 2], [3, 4]", "cut short"),
        ("[1, 2]\n[3, 4]", "more after"),
        ("[1 2]", "comma is missing"),
        ("[1,, 2]", "no item"),
        ('[1, "two"]', '"two" is not a number'),
        ("[[[[[[1]]]]]]", "at most 5 axes"),
        ('{"data": [1]}', "not an object"),
    ],
    ids=lambda text: text[:20].replace("\0", ""),
)
def test_a_fault_is_named_with_its_line(halod, text, words):
    assert words in fault(halod, written(halod, text))


@pytest.mark.parametrize(
    "text, expected",
    [
        ("[[1, -2], [3, 9007199254740993]]", [[1, -2], [3, 9007199254740993]]),
        ("\ufeff [\r\n true,\r\n false ]\n", [True, False]),
        ("[18446744073709551615]", np.array([2**64 - 1], "u8")),
        ('[[[1, null]], [[NaN, "-Infinity"]], [[1e3, 0.1]]]', [[[1, NAN]], [[NAN, -np.inf]], [[1000, 0.1]]]),
        ("[[], []]", np.zeros((2, 0))),
    ],
)
def test_json_lists_have_numpys_types(halod, text, expected):
    assert_same(load(halod, written(halod, text))[0], expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_is_written(halod, dtype):
    cells = sample((2, 3, 4), dtype)
    assert_same(np.array(json.loads(save(halod, cells, "json").read_text()), dtype), cells)
    assert_same(np.loadtxt(save(halod, cells[0], "csv"), dtype, delimiter=","), cells[0])


@pytest.mark.parametrize("extension", ["csv", "json"])
@pytest.mark.parametrize("shape", [(5,), (600, 500)])
def test_holes_are_written_as_nan(halod, extension, shape):
    cells = sample(shape, "u1")
    path = save(halod, cells, extension, {"nodata": cells.flat[1]})
    assert_same(load(halod, path)[0], np.where(cells == cells.flat[1], NAN, cells))


def test_csv_of_three_axes_is_refused_at_once(halod):
    error = halod.refuse({"op": "random", "shape": [2, 2, 2]}, {"op": "export", "uri": "never.csv"})
    assert "one or two axes" in error["message"]
