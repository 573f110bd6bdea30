import itertools
import struct
import sys
import zlib
from pathlib import Path

ASCII, SHORT, LONG, DOUBLE = 2, 3, 4, 12
CELLS = bytes(range(256)) * 4
OME = (
    '<OME UUID="a"><Pixels DimensionOrder="XYZCT" SizeX="16" SizeY="16" SizeZ="2" SizeC="1" SizeT="1" '
    'PhysicalSizeX="2"><TiffData FirstZ="0" IFD="0" PlaneCount="2"><UUID>a</UUID></TiffData></Pixels></OME>'
)
DESCRIPTIONS = [
    '{"shape": [2, 1, 16, 16], "axes": "TZYX", "dims": ["t", "z", "y", "x"]}',
    "shape=(2, 16, 16)",
    "ImageJ=1\nimages=2\nslices=2\nchannels=1\nframes=1\norder=zct\nunit=um\nspacing=2\n",
    OME,
]
GEO = {
    33550: (DOUBLE, [30, 30, 0]),
    33922: (DOUBLE, [0, 0, 0, 5, 6, 0]),
    34735: (SHORT, [1, 1, 0, 2, 1025, 0, 1, 2, 3072, 0, 1, 32633]),
    42112: (ASCII, b'<Item name="STATISTICS_MEAN">1</Item>\0'),
}
NODATA = {42113: (ASCII, b"-9\0")}
PALETTE = {262: (SHORT, [3]), 320: (SHORT, range(3 * 256))}
# Bits, sample format, compression, predictor, and whether it is tiled.
CODINGS = [(16, 1, 1, 1, False), (32, 3, 8, 3, True), (8, 2, 8, 2, False), (12, 1, 1, 1, True)]


def directory(tags, at, last):
    outside_at = at + 6 + 12 * len(tags)
    entries = outside = b""
    for tag, (kind, values) in sorted(tags.items()):
        packed = struct.pack(f"<{len(values)}{ {ASCII: 'B', SHORT: 'H', LONG: 'I', DOUBLE: 'd'}[kind] }", *values)
        if len(packed) > 4:
            packed, outside = struct.pack("<I", outside_at + len(outside)), outside + packed
        entries += struct.pack("<HHI4s", tag, kind, len(values), packed)
    return (
        struct.pack("<H", len(tags)) + entries + struct.pack("<I", 0 if last else outside_at + len(outside)) + outside
    )


def two_pages(description, bits, sample_format, compression, predictor, tiled, more):
    piece = CELLS[: 32 * bits] if compression == 1 else zlib.compress(CELLS[: 32 * bits])
    shorts = {256: 16, 257: 16, 258: bits, 259: compression, 262: 1, 277: 1, 284: 1, 317: predictor, 339: sample_format}
    shorts |= {322: 16, 323: 16} if tiled else {278: 16}
    tags = {tag: (SHORT, [value]) for tag, value in shorts.items()}
    tags |= {324 if tiled else 273: (LONG, [8]), 325 if tiled else 279: (LONG, [len(piece)])}
    content = b"II*\0" + struct.pack("<I", 8 + len(piece)) + piece
    content += directory(tags | more | {270: (ASCII, description.encode() + b"\0")}, len(content), False)
    return content + directory(tags, len(content), True)


seeds = [two_pages(description, *coding, NODATA) for description, coding in itertools.product(DESCRIPTIONS, CODINGS)]
# Only one has a place, since each input that does starts GDAL.
seeds += [two_pages("", 8, 1, 1, 1, False, more) for more in (GEO, PALETTE)]
for number, seed in enumerate(seeds):
    Path(sys.argv[1], f"{number}.tif").write_bytes(seed)
