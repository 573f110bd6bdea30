"""OME-TIFF's series and channels, and OME-Zarr in both versions."""

import numpy as np
import pytest
import tifffile
import zarr
from file_types import assert_same, convert, fault, importing, load, new_path, sample
from harness import MEAN, STATS

CHANNELS = ["DAPI", 'a<b & "c"']
LEFT, RIGHT = sample((2, 3, 20, 30), "u2"), sample((2, 4, 8, 9))


def stack(halod):
    path = new_path(halod, "ome.tif")
    with tifffile.TiffWriter(path) as file:
        for name, cells in {"left": LEFT, "right": RIGHT}.items():
            sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2}
            names = {"Name": CHANNELS}
            file.write(
                cells, photometric="minisblack", metadata={"axes": "CZYX", "Name": name, "Channel": names} | sizes
            )
    return path


def pixels_of(path):
    with tifffile.TiffFile(path) as file:
        return file.asarray(), tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]


def test_any_series_by_name_or_number(halod):
    path = stack(halod)
    for variable, cells in ({}, LEFT), ({"variable": "right"}, RIGHT), ({"variable": "1"}, RIGHT):
        assert_same(load(halod, path, **variable)[0], cells)
    assert "it has 0 (left), 1 (right)" in fault(halod, path, variable="middle")
    in_place = {"op": "export", "uri": path.name, "overwrite": True}
    assert "other series" in halod.refuse(importing(path), in_place)["message"]


@pytest.mark.parametrize("version", [2, 3])
def test_channels_and_voxels_go_to_ome_zarr_and_back(halod, version):
    store = convert(halod, stack(halod), "ome.zarr", MEAN, format="zarr2" if version == 2 else "zarr")
    # To the other version, and cut.
    copy = convert(halod, store, "zarr" if version == 2 else "zarr2", {"op": "slice", "region": "::-1,1:,::2"})
    attrs = dict(zarr.open_group(copy).attrs)
    ome = attrs["ome"] if version == 2 else attrs
    (image,) = ome["multiscales"]
    assert (ome if version == 2 else image)["version"] == ("0.5" if version == 2 else "0.4")
    assert sorted(attrs) == (["ome"] if version == 2 else ["multiscales", "omero"])
    space = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    assert image["axes"] == [{"name": "c", "type": "channel"}, *space]
    scale, translation = image["datasets"][0]["coordinateTransformations"]
    assert (scale["scale"][1:], translation["translation"][1:]) == ([2, 0.5, 0.25], [2, 0, 0])
    assert [channel["label"] for channel in ome["omero"]["channels"]] == CHANNELS[::-1]
    cells, described = pixels_of(convert(halod, copy, "ome.tif"))
    assert_same(cells, halod.filter(LEFT, MEAN | {"axes": [1, 2, 3]})[::-1, 1:, ::2])
    assert [channel["Name"] for channel in described["Pixels"]["Channel"]] == CHANNELS[::-1]
    assert [described["Pixels"][f"PhysicalSize{axis}"] for axis in "XYZ"] == [0.25, 0.5, 2]


def test_the_types_of_ome_zarrs_axes_say_what_is_space(halod):
    path = new_path(halod, "zarr")
    axes = [
        {"name": name, "type": kind} for name, kind in zip("pqyx", ["time", "channel", "space", "space"], strict=True)
    ]
    attributes = {"ome": {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [{"path": "s0"}]}]}}
    zarr.create_group(path, attributes=attributes)["s0"] = np.ones((2, 3, 4, 5))
    assert halod.run(importing(path), MEAN, STATS)["request"]["steps"][1]["axes"] == [2, 3]
