"""FITS as astropy writes it, and reads it back."""

import gzip

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from file_types import DTYPES, assert_same, convert, cut, fault, load, new_path, overwrite, sample, save

CARDS = {"OBJECT": "M 31", "CRPIX1": 10.5, "CTYPE3": "FREQ", "HIERARCH ESO DET GAIN": 1.5, "NOTE": "long " * 30 + "end"}


def written(halod, *units):
    path = new_path(halod, "fits")
    first = [] if isinstance(units[0], fits.PrimaryHDU) else [fits.PrimaryHDU()]
    fits.HDUList([*first, *units]).writeto(path)
    return path


def astropy(path):
    return fits.getdata(path, memmap=False)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_is_read_and_written(single, dtype):
    cells = sample((3, 21, 34), dtype)
    expected = cells.astype({"?": "u1", "f2": "f4"}.get(dtype, dtype))
    assert_same(load(single, written(single, fits.PrimaryHDU(expected)))[0], expected)
    assert_same(expected, astropy(save(single, cells, "fits")))


@pytest.mark.parametrize(
    "dtype, cards",
    [
        ("i2", {"BSCALE": 0.1, "BZERO": 7.3}),
        ("i4", {"BSCALE": 0.1, "BLANK": 99}),
        ("u1", {"BLANK": 99}),
        ("i2", {"BZERO": 32768, "BLANK": 99}),
        ("f4", {"BSCALE": 3, "BZERO": 1}),
    ],
)
def test_scales_and_blanks(single, dtype, cards):
    unit = fits.PrimaryHDU(sample((21, 34), dtype))
    unit.data[3, 4] = 99
    unit.header.update(cards)
    path = written(single, unit)
    cells, array = load(single, path)
    assert_same(cells, astropy(path))
    assert (array["nodata"], np.isnan(cells[3, 4])) == (("NaN", True) if "BLANK" in cards else (None, False))


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "f4"])
def test_holes_are_written_as_blank_or_nan(halod, dtype):
    cells = sample((21, 34), dtype)
    cells[3, 4] = 99
    np.testing.assert_array_equal(
        astropy(save(halod, cells, "fits", {"nodata": 99})), np.where(cells == 99, np.nan, cells)
    )


@pytest.mark.parametrize(
    "dtype, options",
    [
        ("i2", {"compression_type": "RICE_1"}),
        ("u2", {"compression_type": "RICE_1", "tile_shape": (2, 16, 20)}),
        ("u1", {"compression_type": "GZIP_1"}),
        ("i4", {"compression_type": "GZIP_2"}),
        ("i2", {"compression_type": "HCOMPRESS_1", "tile_shape": (1, 20, 25)}),
        ("f4", {"compression_type": "RICE_1", "quantize_method": 1, "dither_seed": 5}),
        ("f8", {"compression_type": "GZIP_2", "quantize_level": 0}),
    ],
)
def test_tile_compression(halod, dtype, options):
    cells = sample((3, 40, 50), dtype)
    if cells.dtype.kind == "f":
        cells[1, 2, 3] = np.nan
    path = written(halod, fits.CompImageHDU(cells, fits.Header([("OBJECT", "M 31")]), **options))
    assert_same(load(halod, path)[0], astropy(path))
    header = fits.getheader(convert(halod, path, "fits"))
    assert header["OBJECT"] == "M 31" and not [key for key in header if key.startswith(("Z", "TFORM", "TTYPE"))]


def test_the_first_image_or_the_one_that_is_named(halod):
    table = fits.BinTableHDU.from_columns([fits.Column("a", "E", array=[1.0])])
    science, errors = sample((4, 5)), sample((6, 7))
    path = written(halod, table, fits.ImageHDU(science, name="SCI"), fits.ImageHDU(errors, name="ERR"))
    assert_same(load(halod, path)[0], science)
    assert_same(load(halod, path, variable="err")[0], errors)
    assert_same(load(halod, path, variable="3")[0], errors)
    assert "it has 2 (SCI), 3 (ERR)" in fault(halod, path, variable="DQ")
    assert "no image" in fault(halod, written(halod, table))


def test_the_header_is_kept_and_channels_are_not_mixed(halod):
    cube = np.arange(4, dtype="u2").reshape(4, 1, 1) * np.ones((9, 9), "u2")
    unit = fits.PrimaryHDU(cube)
    unit.header.update(CARDS)
    unit.header.add_history("flattened")
    unit.add_checksum()
    with fits.open(convert(halod, written(halod, unit), "fits", {"op": "mean"})) as result:
        result.verify("exception")
        header = result[0].header
        assert {key: header[key] for key in CARDS} == CARDS and list(header["HISTORY"]) == ["flattened"]
        assert "BZERO" not in header and "CHECKSUM" not in header
        np.testing.assert_allclose(result[0].data, cube, rtol=1e-6)


def test_a_name_is_only_a_name(halod):
    cells = sample((4, 5))
    path = written(halod, fits.PrimaryHDU(cells)).rename(halod.files / "sky(copy.fits)[1:2,1:2]")
    assert_same(load(halod, path)[0], cells)


def test_bad_files(halod):
    cells = sample((100, 100), "i2")
    for unit in (fits.PrimaryHDU, fits.CompImageHDU):
        for keep in (500, 3000, 12000):
            assert "cut short" in fault(halod, cut(written(halod, unit(cells)), keep))
    assert "promises" in fault(halod, overwrite(written(halod, fits.PrimaryHDU(cells)), 3 * 80 + 20, b"9999999999"))
    assert "corrupt" in fault(halod, overwrite(written(halod, fits.PrimaryHDU(cells)), 80 + 28, b"17"))
    packed = written(halod, fits.CompImageHDU(cells, compression_type="GZIP_1"))
    assert "corrupt" in fault(halod, overwrite(packed, 12000, bytes(300)))
    packed.write_bytes(gzip.compress(packed.read_bytes()))
    assert "not FITS" in fault(halod, packed, format="fits")


@pytest.mark.release_only
def test_a_file_that_brings_cfitsio_down_fails_only_its_job(halod):
    workers = [worker["pid"] for worker in halod.workers()]
    divides_by_zero = written(halod, fits.CompImageHDU(sample((20, 30), "i2")))
    overwrite(divides_by_zero, divides_by_zero.read_bytes().index(b"ZVAL1   =") + 28, b" 0")
    assert "corrupt" in fault(halod, divides_by_zero)
    # The first tile's length, cut to half of its gzip stream, so that CFITSIO inflates without end.
    spins = written(halod, fits.CompImageHDU(sample((1, 100), "i2"), compression_type="GZIP_1"))
    assert "corrupt" in fault(halod, overwrite(spins, 2 * 2880, (100).to_bytes(4, "big")))
    assert [worker["pid"] for worker in halod.workers()] == workers


def test_a_compressed_image_whose_cards_come_in_any_order(halod):
    cells = sample((20, 30), "u2")
    path = written(halod, fits.CompImageHDU(cells, fits.Header([("OBJECT", "M 31")])))
    content = bytearray(path.read_bytes())
    first, second = (slice(at := content.index(key), at + 80) for key in (b"ZTENSION", b"OBJECT  "))
    content[first], content[second] = content[second], content[first]
    path.write_bytes(content)
    copy = convert(halod, path, "fits")
    assert_same(cells, astropy(copy))
    assert fits.getheader(copy)["OBJECT"] == "M 31"


@pytest.mark.parametrize("inherits", [True, False])
def test_cards_that_an_extension_inherits(halod, inherits):
    primary = fits.PrimaryHDU(header=fits.Header([("EXPTIME", 2.5), ("OBJECT", "field"), ("NOTE", CARDS["NOTE"])]))
    image = fits.ImageHDU(sample((4, 5)), fits.Header([("INHERIT", inherits), ("OBJECT", "M 31")]))
    header = fits.getheader(convert(halod, written(halod, primary, image), "fits"))
    assert (header.count("OBJECT"), header["OBJECT"]) == (1, "M 31")
    assert [header.get(key) for key in ("EXPTIME", "NOTE")] == ([2.5, CARDS["NOTE"]] if inherits else [None, None])


@pytest.mark.parametrize("middle", ["fits", "zarr"])
def test_a_table_that_the_cards_name_comes_along(halod, middle):
    cards = {"CTYPE1": "WAVE-TAB", "CUNIT1": "m", "CRPIX1": 1, "CRVAL1": 1, "PS1_0": "LOOKUP", "PS1_1": "at"}
    column = fits.Column("at", "4D", "m", dim="(1,4)", array=[[[1.0], [2], [4], [8]]])
    tables = [fits.BinTableHDU.from_columns([column], name=name) for name in ("OTHER", "LOOKUP")]
    path = written(halod, fits.PrimaryHDU(sample(4), fits.Header(cards)), *tables)
    with fits.open(convert(halod, convert(halod, path, middle), "fits", {"op": "slice", "region": "1:"})) as units:
        units.verify("exception")
        assert [unit.name for unit in units] == ["PRIMARY", "LOOKUP"]
        assert WCS(units[0].header, units).pixel_to_world_values([0, 2]).tolist() == [2, 8]
