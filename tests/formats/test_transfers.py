"""What all formats share: uploads, the TIFF download, attributes through steps, and bounded memory."""

import io

import pytest
import rasterio
import tifffile
import xarray
import zarr
from astropy.io import fits
from astropy.wcs import WCS
from harness import MEAN, Halod, command, drafts, eventually, fresh_name
from naive import assert_same, sample
from rasterio.windows import Window
from rasters import without_history
from test_zarr import load, save, sea, store_name, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 2, 500000, -1, -30, 4100000), "nodata": -9999}


@pytest.fixture
def dem(halod):
    cells, path = sample((40, 50), "float32"), halod.files / f"{fresh_name()}.tif"
    cells[5:9, 5:9] = -9999
    with rasterio.open(path, "w", "GTiff", 50, 40, 1, dtype="float32", **PLACE) as out:
        out.write(cells, 1)
    return path


def as_tiff(halod, name, **query):
    answer = halod.expect("GET", f"/v1/arrays/{name}/data", params={"format": "tiff", **query})
    assert answer.headers["Content-Type"] == "image/tiff"
    return io.BytesIO(answer.content)


def test_a_large_upload_of_unknown_length_is_spooled_and_leaves_nothing(halod):
    cells, file = sample((1700, 1500), "float32"), io.BytesIO()
    tifffile.imwrite(file, cells, tile=(256, 512))
    file.seek(0)
    name = halod.upload(iter(lambda: file.read(70001), b""), split_axis=1)
    assert_same(halod.download(name), cells)
    assert_same(tifffile.imread(as_tiff(halod, name)), cells)
    halod.delete(name)
    eventually(lambda: not drafts(halod.home))


def test_an_upload_takes_a_variable_and_new_names(halod, tmp_path):
    data = sea().drop_vars(["day", "ship"])
    data.assign(salt=data.sst + 1).to_netcdf(tmp_path / "sea.nc")
    body = (tmp_path / "sea.nc").read_bytes()
    error = halod.refusal("PUT", "/v1/arrays/never/data", data=body)
    assert error["field"] == "variable" and "salt" in error["message"]
    name = halod.upload(body, variable="salt", dims="t,y,x", nodata="null")
    array = halod.get(f"/v1/arrays/{name}")
    assert (array["nodata"], array["attributes"]["coordinates"]["x"]["dims"]) == (None, ["x"])
    assert_same(halod.download(name), data.sst.values + 1)


@pytest.mark.parametrize(
    "body, query, field, cause",
    [
        (b"1,2\n3,4\n", {"variable": "v"}, "variable", "one array"),
        (b"\x93NUMPY\x01\x00" + bytes(20), {"variable": "v"}, "variable", "one array"),
        (b"II*\0\x08\0\0\0\xff\xff", {}, "body", "TIFF"),
        (b"PK\x03\x04" + bytes(5000), {}, "body", "unzip"),
        (b"", {}, "body", "empty"),
    ],
)
def test_a_bad_upload_is_explained_without_the_servers_paths(halod, body, query, field, cause):
    error = halod.refusal("PUT", "/v1/arrays/never/data", data=body, params=query)
    assert error["field"] == field and cause in error["message"] and "halod-scratch" not in error["message"]


def test_a_region_downloads_as_a_geotiff_in_its_place_with_its_holes(halod, dem):
    name = fresh_name()
    halod.run({"op": "mean", "size": 1}, input=halod.upload(dem.read_bytes()), output=name)
    window = Window(3, 4, 20, 10)
    with rasterio.open(dem) as source, rasterio.open(as_tiff(halod, name, region="4:14,3:23")) as got:
        assert (got.crs, got.nodata, got.transform) == (source.crs, -9999, source.window_transform(window))
        assert_same(got.read(1), source.read(1, window=window))


def test_any_region_downloads_as_a_tiff(halod):
    cells = sample((4, 30, 5, 21), "uint16")
    name = halod.upload(cells, split_axis=1)
    assert_same(tifffile.imread(as_tiff(halod, name, region="::-2,1:,3,::3")), cells[::-2, 1:, 3, ::3])
    for region, field in [("0,0,0,0", "region"), ("0:0", "format")]:
        error = halod.refusal("GET", f"/v1/arrays/{name}/data", params={"format": "tiff", "region": region})
        assert (error["status"], error["field"]) == ("INVALID_ARGUMENT", field)


def test_cells_keep_their_place_through_zarr_and_a_slice_with_steps(halod, dem):
    store, out = store_name(), f"{fresh_name()}.tif"
    halod.run(load(dem.name), save(store))
    halod.run(load(store), {"op": "slice", "region": "30:2:-3,5::2"}, save(out))
    with rasterio.open(dem) as source, rasterio.open(halod.files / out) as got:
        assert (got.crs, got.nodata) == (source.crs, -9999)
        assert_same(got.read(1), source.read(1)[30:2:-3, 5::2])
        assert [got.xy(0, 0), got.xy(2, 0), got.xy(0, 4)] == [source.xy(30, 5), source.xy(24, 5), source.xy(30, 13)]


def test_a_cut_keeps_its_place_in_the_sky_and_a_transposition_claims_none(halod):
    sky = WCS(naxis=2)
    sky.wcs.ctype, sky.wcs.crval = ["RA---TAN", "DEC--TAN"], [83.6, 22.0]
    sky.wcs.crpix, sky.wcs.cdelt = [10.5, 7.25], [-0.01, 0.01]
    fits.writeto(halod.files / "crab.fits", sample((20, 30)), sky.to_header() + fits.Header({"OBJECT": "M1"}))
    halod.run(load("crab.fits"), {"op": "slice", "region": "3:,8:20"}, save("crab cut.fits"))
    cut = WCS(fits.getheader(halod.files / "crab cut.fits"))
    assert cut.pixel_to_world_values(1, 2) == sky.pixel_to_world_values(9, 5)
    halod.run(load("crab.fits"), {"op": "transpose"}, save("crab turned.fits"))
    turned = fits.getheader(halod.files / "crab turned.fits")
    assert turned["OBJECT"] == "M1" and not WCS(turned).has_celestial


def test_netcdf_to_zarr_and_back(tmp_path):
    sea().to_netcdf(tmp_path / "in.nc")
    for words in [("in.nc", "a.zarr", "--variable=sst", "--format=zarr2", "--compression=blosc"), ("a.zarr", "out.nc")]:
        ran = command("smooth", *words, "--size=1", cwd=tmp_path)
        assert ran.returncode == 0, ran.stderr
    xarray.testing.assert_identical(without_history(without_history(xarray.load_dataset(tmp_path / "out.nc"))), sea())
    assert "--overwrite" in command("smooth", "a.zarr", "out.nc", cwd=tmp_path).stderr


def test_a_band_of_chunks_wider_than_memory(tmp_path):
    """Square chunks go in panels. Strips cannot, so the export's unfinished chunks are set aside on the disk."""
    with Halod(tmp_path, 1, "--memory-limit=64MB", "--threads=1") as halod:
        cells = sample((300, 20000), "float32")
        want = halod.filter(cells, MEAN)
        for chunks in [(100, 1000), (10, 20000)]:
            copy = store_name()
            source = write(halod, cells, chunks=chunks, compressors=None)
            halod.run(load(source), MEAN, save(copy, chunks=[290, 500], compression="none"))
            assert_same(zarr.open_array(halod.files / copy)[...], want)


def test_a_conversion_by_one_writer_stops_for_a_cancel_a_timeout_and_sigterm(tmp_path):
    steps = {"op": "random", "shape": [3000, 3000]}, save("slow.csv")

    def converting(**fields):
        job_id = halod.submit(*steps, **fields)
        eventually(lambda: list(halod.files.glob(".halod-draft-*/file")) or halod.job(job_id)["done"])
        return job_id

    with Halod(tmp_path, 1) as halod:
        job_id = converting()
        halod.cancel(job_id)
        assert halod.ended(job_id)["state"] == "cancelled"
        assert halod.ended(converting(timeout=0.5))["error"]["status"] == "DEADLINE_EXCEEDED"
        eventually(lambda: not list(halod.files.iterdir()))
        job_id = converting()
    assert not list(halod.files.iterdir())
    (halod.files / "slow.csv").write_text("someone else's")
    with Halod(tmp_path, 1) as halod:
        assert halod.ended(job_id)["error"]["status"] == "ALREADY_EXISTS"


def test_an_array_that_xarray_saved_without_a_name_goes_to_zarr(halod):
    cells, source, copy = sea().sst.rename(None), f"{fresh_name()}.nc", store_name()
    cells.to_netcdf(halod.files / source)
    halod.run(load(source), save(copy))
    xarray.testing.assert_identical(xarray.load_dataarray(halod.files / copy, engine="zarr"), cells)
