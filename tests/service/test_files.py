import numpy as np
import pytest
from harness import ENDLESS, MEAN, STATS, Halod, drafts, eventually, fresh_name
from naive import DTYPES, assert_same, sample


def load(uri):
    return {"op": "import", "uri": uri}


def save(uri, **fields):
    return {"op": "export", "uri": uri, **fields}


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_reads_what_is_exported(halod, dtype):
    cells, uri = sample((7, 5, 3), dtype), fresh_name() + ".npy"
    halod.run(save(uri), input=halod.upload(cells, split_axis=2))
    assert_same(np.load(halod.files / uri), cells)


@pytest.mark.large
@pytest.mark.parametrize("order, boundary, repeat", [("C", "wrap", 1), ("F", "reflect", 1), ("C", "rim", 20)])
def test_file_to_file_gives_the_bits_of_a_resident_job(halod, order, boundary, repeat):
    cells, step = np.asarray(sample((1100, 2100)), order=order), {**MEAN, "boundary": boundary, "repeat": repeat}
    np.save(halod.files / "in place.npy", cells)
    halod.run(load("in place.npy"), step, save("in place.npy", overwrite=True))
    assert_same(np.load(halod.files / "in place.npy"), halod.filter(cells, step))


def test_an_export_appears_whole_or_not_at_all(tmp_path):
    with Halod(tmp_path, 2) as halod:
        (halod.files / "out.npy").write_text("precious")
        error = halod.refuse(*ENDLESS, save("out.npy"))
        assert (error["status"], error["field"]) == ("ALREADY_EXISTS", f"steps[{len(ENDLESS)}].uri")
        job_id = halod.submit(*ENDLESS, save("out.npy", overwrite=True))
        eventually(lambda: halod.job(job_id)["progress"] > 0)
        halod.cancel(job_id)
        eventually(lambda: not drafts(tmp_path))
        assert [(path.name, path.read_text()) for path in halod.files.iterdir()] == [("out.npy", "precious")]


def test_a_file_that_changes_while_its_job_is_queued_fails_the_job(halod):
    np.save(halod.files / "moving.npy", np.zeros(9))
    busy = halod.occupy()
    job_id = halod.submit(load("moving.npy"), STATS)
    np.save(halod.files / "moving.npy", np.zeros(8))
    halod.cancel(busy)
    assert halod.ended(job_id)["error"]["status"] == "FAILED_PRECONDITION"


def test_jobs_cannot_leave_the_files_root_or_learn_what_is_outside(halod):
    np.save(halod.home / "private.npy", np.zeros(1))
    (halod.files / "door").symlink_to(halod.home)
    for uri in ["../private.npy", "door/private.npy", f"file://{halod.home}/private.npy", "../no/such/file.npy"]:
        assert halod.refuse(load(uri), STATS)["status"] == "PERMISSION_DENIED"
        assert halod.refuse(ENDLESS[0], save(uri, overwrite=True))["status"] == "PERMISSION_DENIED"
    assert halod.refuse(load("no/such/file.npy"), STATS)["status"] == "NOT_FOUND"


@pytest.mark.parametrize("exporting", [False, True])
def test_a_link_that_appears_while_a_job_is_queued_is_not_followed(halod, tmp_path, exporting):
    folder = halod.files / fresh_name()
    folder.mkdir()
    for place in (folder, tmp_path):
        np.save(place / "in.npy", np.zeros(3))
    steps = [ENDLESS[0], save(f"{folder.name}/out.zarr")] if exporting else [load(f"{folder.name}/in.npy"), STATS]
    busy = halod.occupy()
    job_id = halod.submit(*steps)
    folder.rename(halod.files / fresh_name())
    folder.symlink_to(tmp_path)
    halod.cancel(busy)
    assert halod.ended(job_id)["error"]["status"] == "PERMISSION_DENIED"
    assert [path.name for path in tmp_path.iterdir()] == ["in.npy"]
