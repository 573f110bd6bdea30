"""The formats that only GDAL reads, and how far a file may reach through it."""

import socket

import numpy as np
import pytest
import rasterio
import tifffile
from file_types import assert_same, convert, cut, fault, importing, load, new_path, sample
from harness import STATS, Halod, command
from memory_bucket import MemoryBucket
from rasters import PLACE, assert_place, raster, values

pytestmark = pytest.mark.filterwarnings("ignore")
CELLS = sample((20, 30))


def vrt(halod, band, attributes="", columns=30):
    path = new_path(halod, "vrt")
    path.write_text(
        f'<VRTDataset rasterXSize="{columns}" rasterYSize="20">'
        f'<VRTRasterBand dataType="Float32" band="1" {attributes}>{band}</VRTRasterBand></VRTDataset>'
    )
    return path


def source(name, column=0):
    box = f'<SrcRect xOff="0" yOff="0" xSize="30" ySize="20"/><DstRect xOff="{column}" yOff="0" xSize="30" ySize="20"/>'
    return f'<SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename>{box}</SimpleSource>'


def error_of(halod, uri):
    steps = [{"op": "import", "uri": uri}, STATS]
    return halod.request("POST", "/v1/jobs?wait=4m", json={"steps": steps}).json()["error"]


@pytest.mark.parametrize(
    "extension, options", [("img", {}), ("jp2", {}), *(("bsq", {"interleave": i}) for i in ("bil", "bip"))]
)
def test_rasters_of_many_chunks(halod, extension, options):
    bands = sample((3, 700, 900), "u2")
    path = raster(halod, bands, extension, **options)
    got, array = load(halod, path)
    assert_same(got, bands)
    assert array["dims"] == ["S", "Y", "X"]
    assert_same(values(convert(halod, path, extension)), bands.astype(float))


def test_grib(halod):
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.5, 0, 10, 0, -0.5, 50)}
    path = raster(halod, sample((2, 20, 30), "f8"), "grb2", **place)
    copy = convert(halod, path, "tif")
    assert_same(values(copy), values(path))
    with rasterio.open(copy) as file, rasterio.open(path) as given:
        assert (file.transform, file.tags(2)["GRIB_ELEMENT"]) == (given.transform, given.tags(2)["GRIB_ELEMENT"])
    assert "only reads" in halod.refuse(importing(path), {"op": "export", "uri": "a", "format": "grib"})["message"]


@pytest.mark.parametrize("extension", ["img", "jp2", "jpg"])
def test_a_file_that_was_cut_short(halod, extension):
    path = raster(halod, sample((200, 300), "u1"), extension)
    assert "cut short" in fault(halod, cut(path, path.stat().st_size // 2))


def test_a_vrt_joins_more_tiles_than_stay_open(halod):
    tiles = [raster(halod, CELLS + i) for i in range(7)]
    names = [tile if i % 2 else tile.name for i, tile in enumerate(tiles)]
    path = vrt(halod, "".join(source(name, 30 * i) for i, name in enumerate(names)), columns=210)
    assert_same(load(halod, path)[0], np.hstack([CELLS + i for i in range(7)]))
    tiles[3].unlink()
    assert tiles[3].name in fault(halod, path)


def test_no_file_reaches_beyond_the_root(halod, tmp_path):
    outside = tmp_path / "outside.tif"
    tifffile.imwrite(outside, CELLS)
    link = new_path(halod, "tif")
    link.symlink_to(outside)
    climbing = "../" * 20 + str(outside)
    names = [outside, tmp_path / "absent.tif", climbing, link.name, f"/vsisubfile/0,{outside}", f"/vsigzip/{outside}"]
    files = [vrt(halod, source(name)) for name in [*names, "/vsis3/data/a.tif", "/vsistdin/"]]
    files.append(vrt(halod, f"<SourceFilename>{outside}</SourceFilename>", 'subClass="VRTRawRasterBand"'))
    files.append(raster(halod, CELLS))
    files[-1].with_name(files[-1].name + ".msk").symlink_to(outside)
    for path in files:
        assert error_of(halod, path.name)["status"] == "PERMISSION_DENIED", path.read_bytes()[:300]
    # An upload reaches nothing at all, and a command whatever its user can.
    inside = vrt(halod, source(raster(halod, CELLS)))
    assert halod.refusal("PUT", "/v1/arrays/never/data", data=inside.read_bytes())["status"] == "PERMISSION_DENIED"
    assert command("smooth", files[0], tmp_path / "out.npy", "--size=1").returncode == 0
    assert_same(np.load(tmp_path / "out.npy"), CELLS)


def test_no_file_reaches_the_network_or_runs_code(halod, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.tif"
        for name in url, f"/vsicurl/{url}", f"/vsicurl?url={url}", f"WMS:{url}":
            assert error_of(halod, vrt(halod, source(name)).name)
        listener.setblocking(False)
        pytest.raises(BlockingIOError, listener.accept)
    code = f"def f(*a, **k): open('{tmp_path}/ran', 'w')"
    band = "<PixelFunctionType>f</PixelFunctionType><PixelFunctionLanguage>Python</PixelFunctionLanguage>"
    path = vrt(halod, f"{band}<PixelFunctionCode>{code}</PixelFunctionCode>", 'subClass="VRTDerivedRasterBand"')
    assert "Python" in fault(halod, path) and not (tmp_path / "ran").exists()


def test_sidecars_and_sources_in_a_bucket(halod, tmp_path):
    plain = tmp_path / "plain.tif"
    tifffile.imwrite(plain, CELLS)
    with MemoryBucket() as bucket:
        for folder in "open", "shut":
            bucket.objects[f"{folder}/a.tif"] = plain.read_bytes()
            bucket.objects[f"open/{folder}.vrt"] = vrt(halod, source(f"/vsis3/data/{folder}/a.tif")).read_bytes()
        bucket.objects["open/a.tfw"] = b"30\n0\n0\n-30\n500015\n4099985\n"
        bucket.objects["open/a.tif.aux.xml"] = b"<PAMDataset><SRS>EPSG:32633</SRS></PAMDataset>"
        with Halod(tmp_path, 2, "--allow-bucket=s3://data/open", env=bucket.env) as server:
            server.run({"op": "import", "uri": "s3://data/open/a.tif"}, {"op": "export", "uri": "a.tif"})
            assert_place(server.files / "a.tif", "EPSG:32633", PLACE)
            assert_same(server.make({"op": "import", "uri": "s3://data/open/open.vrt"}), CELLS)
            assert error_of(server, "s3://data/open/shut.vrt")["status"] == "PERMISSION_DENIED"
            server.run({"op": "import", "uri": "a.tif"}, {"op": "export", "uri": "s3://data/open/b.bsq"})
            assert_same(server.make({"op": "import", "uri": "s3://data/open/b.bsq"}), CELLS)
        assert not [key for _, key in bucket.seen if key.startswith("shut")]


def test_only_helpers_load_gdal_and_only_for_a_file_that_needs_it(tmp_path):
    plain = tmp_path / "files/plain.tif"
    plain.parent.mkdir()
    tifffile.imwrite(plain, sample((20, 30, 3), "u1"))
    with Halod(tmp_path, 1, env={"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(tmp_path / "loaded")}) as halod:

        def loaders():
            return {int(log.suffix[1:]) for log in tmp_path.glob("loaded.*") if "libgdal" in log.read_text()}

        for extension in "tif", "zarr", "nc":
            convert(halod, convert(halod, plain, extension), "tif")
        assert not loaders()
        convert(halod, raster(halod, CELLS), "tif")
        assert len(loaders()) == 2 and not loaders() & {halod.process.pid, halod.workers()[0]["pid"]}
