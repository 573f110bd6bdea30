"""PNG as Pillow writes it, and reads it back."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from file_types import assert_same, convert, cut, fault, importing, load, new_path, overwrite, sample, save
from PIL import Image

PICTURES = [((21, 35), "?"), ((21, 35), "u1"), ((21, 35), "u2"), *(((21, 35, n), "u1") for n in (2, 3, 4))]


def png(halod, picture, **options):
    path = new_path(halod, "png")
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(path, **options)
    return path


def assembled(halod, rows, columns, lines, bits=8, interlaced=False):
    """A grey picture from lines of bytes, for what Pillow does not write."""
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", columns, rows, bits, 0, 0, 0, interlaced),
        b"IDAT" + zlib.compress(b"".join(b"\0" + bytes(line) for line in lines)),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    path = new_path(halod, "png")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


def pillow(path):
    with Image.open(path) as picture:
        return np.array(picture)


@pytest.mark.parametrize("shape, dtype", PICTURES)
def test_pictures_are_read_and_written(halod, shape, dtype):
    cells = sample(shape, dtype)
    got, array = load(halod, png(halod, cells), values="stored")
    assert_same(got, cells)
    assert array["dims"] == ["Y", "X", "S"][: len(shape)]
    assert_same(pillow(save(halod, cells, "png")), cells)


def test_colour_keeps_all_16_bits(halod):
    cells, path = sample((700, 600, 3), "u2"), new_path(halod, "png")
    path.write_bytes(imagecodecs.png_encode(cells, level=0))
    assert_same(imagecodecs.png_decode(convert(halod, path, "png").read_bytes()), cells)


def test_a_palette_gives_its_colours(halod):
    picture = Image.fromarray(sample((21, 35, 3), "u1")).quantize(13)
    assert_same(load(halod, png(halod, picture))[0], np.array(picture.convert("RGB")))


def test_four_bits_and_interlacing(halod):
    cells = sample((21, 35), "u1")
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)]
    lines = [line for top, down, left, across in passes for line in cells[top::down, left::across]]
    assert_same(load(halod, assembled(halod, 21, 35, lines, interlaced=True))[0], cells)
    path = assembled(halod, 21, 70, cells, bits=4)
    assert_same(load(halod, path)[0], pillow(path))


@pytest.mark.parametrize("shape, dtype", [((21, 35, 3), "u1"), ((21, 35), "u2")])
def test_a_smoothed_picture_is_rounded_to_its_own_depth(halod, shape, dtype):
    path = png(halod, sample(shape, dtype))
    expected = np.rint(halod.make(importing(path), {"op": "mean"})).astype(dtype)
    assert_same(pillow(convert(halod, path, "png", {"op": "mean"})), expected)


def test_a_transparent_grey_marks_holes(halod):
    cells = np.full((9, 9), 200, "u1")
    cells[4, 4] = 7
    with Image.open(convert(halod, png(halod, cells, transparency=7), "png", {"op": "mean"})) as smooth:
        assert smooth.info["transparency"] == 7
        assert_same(np.array(smooth), cells)


@pytest.mark.parametrize("shape, dtype, words", [([4, 4], "float32", "cast"), ([3, 9, 9], "uint8", "transpose")])
def test_what_a_png_cannot_hold_is_refused_at_once(halod, shape, dtype, words):
    source = {"op": "fill", "shape": shape, "dtype": dtype, "value": 1}
    assert words in halod.refuse(source, {"op": "export", "uri": "never.png"})["message"]


def test_bad_files(halod):
    cells = sample((21, 35), "u1")
    for keep in (5, 30, 400, -30):
        assert "cut short" in fault(halod, cut(png(halod, cells), keep))
    assert "corrupt" in fault(halod, overwrite(png(halod, cells), 300, b"changed"))
    assert "Not enough image data" in fault(halod, assembled(halod, 1_000_000, 1_000_000, cells))
    assert "Not enough image data" in fault(halod, assembled(halod, 22, 35, cells))
    assert "Too much image data" in fault(halod, assembled(halod, 20, 35, cells))
