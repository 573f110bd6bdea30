"""Stored blocks that have rotted."""

import numpy as np
import pytest
import requests
from harness import MEAN, STATS, Halod
from naive import assert_same, sample
from stored import files_of, flip_bit

DAMAGES = {
    "cell": lambda path: flip_bit(path, 5000),
    "checksum": lambda path: flip_bit(path, path.stat().st_size - 1),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "swapped": lambda path: path.write_bytes(path.with_name(path.name.replace("-1.", "-0.")).read_bytes()),
    "missing": lambda path: path.unlink(),
}


def test_damage_is_mended_from_the_recipe_and_else_reported(tmp_path):
    cells = sample((60, 50))
    with Halod(tmp_path, 2) as halod:
        halod.upload(cells, "x")
        want = halod.make(MEAN, input="x")
        for kind in DAMAGES:
            halod.upload(cells, f"uploaded-{kind}")
            halod.run(MEAN, input="x", output=f"read-{kind}")
            halod.run(MEAN, input="x", output=f"filtered-{kind}")
        halod.run(MEAN, input=halod.upload(cells, "gone"), output="orphan")
        halod.delete("gone")
    for kind, damage in DAMAGES.items():
        for name in ("uploaded", "read", "filtered"):
            damage(files_of(tmp_path, f"{name}-{kind}")[1])
    flip_bit(files_of(tmp_path, "orphan")[0], 0)
    with Halod(tmp_path, 3) as halod:
        for kind in DAMAGES:
            assert_same(halod.download(f"read-{kind}"), want)
            assert_same(halod.make(input=f"filtered-{kind}"), want)
            name = f"uploaded-{kind}"
            for error in [
                halod.refusal("GET", f"/v1/arrays/{name}/data"),
                halod.ended(halod.submit(STATS, input=name))["error"],
            ]:
                assert error["status"] == "DATA_LOSS" and name in error["message"]
                assert error["field"] in ("", "input")
            assert_same(halod.download(name, region=":20"), cells[:20])
        assert halod.refusal("GET", "/v1/arrays/orphan/data")["status"] == "DATA_LOSS"
    halod.log.unlink()
    with Halod(tmp_path, 1) as halod:
        assert_same(halod.download("read-cell"), want)
    assert "damaged" not in halod.log.read_text()


def test_damage_in_the_middle_of_a_download(tmp_path):
    cells = sample((900, 500))
    with Halod(tmp_path, 1) as halod:
        halod.upload(cells, "x")
        halod.run({"op": "multiply", "value": 1}, input=halod.upload(cells, "source"), output="mendable")
    for name in ("x", "mendable"):
        flip_bit(files_of(tmp_path, name)[0], cells.nbytes - 8)
    with Halod(tmp_path, 1) as halod:
        np.testing.assert_array_equal(halod.download("mendable"), cells)
        with pytest.raises(requests.RequestException):
            halod.download("x")
