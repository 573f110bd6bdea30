import io
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from browser import Browser
from harness import ENDLESS, MEAN, ROOT, STATS, Halod, as_npy, eventually
from naive import sample
from PIL import Image
from rasters import raster, values
from scipy import ndimage
from scipy.io import netcdf_file
from selenium.webdriver.common.keys import Keys

pytestmark = [pytest.mark.release_only, pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs Chromium")]

MARKUP = "<img src=x onerror=alert(1)><b>&amp;"
SMALL = {"op": "fill", "shape": [2, 2], "value": 1}


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("downloads"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(chromium):
    chromium.prefer("light")
    yield chromium
    faults = chromium.faults()
    chromium.script("localStorage.clear(); sessionStorage.clear()")
    chromium.driver.get("about:blank")
    assert faults == []


@pytest.fixture
def server(tmp_path):
    with Halod(tmp_path, 2) as halod:
        yield halod


def download(browser, name, form="npy", extension=None):
    browser.press(f"Download {name} as {form}")
    path = browser.downloads / f"{name}.{extension or form}"
    eventually(lambda: path.exists() and path.stat().st_size)
    return path


def natural_size(browser, selector):
    image = browser.find(selector)
    eventually(lambda: image.get_property("naturalWidth"))
    return image.get_property("naturalHeight"), image.get_property("naturalWidth")


def test_a_dropped_file_is_filtered_shown_and_downloaded(browser, server):
    cells = sample((60, 90))
    browser.open(server)
    browser.await_text("#health", "2 workers ready")
    browser.drop("my scan (1).npy", as_npy(cells))
    browser.await_text("#outcome", "Uploaded")
    browser.choose("#op", "median")
    browser.choose("#boundary", "wrap")
    browser.find("#run").click()
    browser.await_text("#outcome", "Done")
    assert natural_size(browser, "#input img") == natural_size(browser, "#output img") == (60, 90)
    assert browser.texts("#input .legend") == browser.texts("#output .legend")
    browser.find("#same-scale").click()
    eventually(lambda: browser.texts("#input .legend") != browser.texts("#output .legend"))
    want = ndimage.median_filter(cells, 5, mode="wrap")
    np.testing.assert_array_equal(np.load(download(browser, "my-scan-1-median")), want)

    fetched = browser.script("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert all(url.removeprefix("blob:").startswith(f"{server.url}/") for url in fetched)
    files = {path.name for path in (ROOT / "api/dashboard").glob("*.js")}
    assert {url.rsplit("/", 1)[1] for url in fetched if url.endswith(".js")} == files

    server.delete("my-scan-1-median")
    browser.find("#recipe summary").click()
    recipe = browser.await_text("#recipe pre", "curl")
    subprocess.run(["sh", "-c", recipe], check=True, capture_output=True, env={"PATH": os.environ["PATH"]})
    np.testing.assert_array_equal(server.download("my-scan-1-median"), want)


def test_the_user_picks_the_axes_and_a_size_in_metres(browser, server):
    cells = sample((20, 30)).astype("f4")
    server.upload(raster(server, cells).read_bytes(), "dem")
    browser.open(server)
    browser.press("Open dem")
    eventually(lambda: browser.texts("#axes label") == ["Y", "X"])
    browser.choose("#op", "maximum")
    browser.find("#amount").send_keys(Keys.BACKSPACE, "90m")
    for axis in "01":
        browser.find(f'#axes input[value="{axis}"]').click()
    browser.find("#run").click()
    browser.await_text("#alert", "at least one axis")
    browser.find('#axes input[value="1"]').click()
    browser.find("#run").click()
    browser.await_text("#outcome", "Done")
    got = values(download(browser, "dem-maximum", "netcdf", "nc"))
    np.testing.assert_array_equal(got, ndimage.maximum_filter(cells, (1, 3)))


def test_the_users_code_runs_and_a_mistake_in_it_is_pointed_at(browser, server):
    def run(code):
        box = browser.find("#code")
        box.clear()
        box.send_keys(code)
        box.send_keys(Keys.CONTROL, Keys.ENTER)
        return box

    cells = sample((20, 30))
    server.upload(cells, "x")
    browser.open(server)
    browser.press("Open x")
    browser.find("#input img")
    assert browser.texts("#code-box") == []
    browser.choose("#op", "your code")
    browser.choose("#boundary", "keep")
    browser.find("#run").click()
    browser.await_text("#outcome", "Done")
    want = cells.copy()
    want[1:-1, 1:-1] = np.hypot(*np.gradient(cells))[1:-1, 1:-1]
    np.testing.assert_allclose(server.download("x-map"), want, rtol=1e-15)

    box = run("twice = 2 * x\ntwice + sqr(x)")
    assert "sqr" in browser.await_text("#alert", "line 2, column 9")
    assert box.get_property("value")[box.get_property("selectionStart") :] == "sqr(x)"

    run(f"# it's {MARKUP} $(false)\nx > 50")
    browser.await_text("#recipe", "curl")
    eventually(lambda: np.array_equal(server.download("x-map"), cells > 50))
    browser.await_text("#outcome", "Done")
    server.delete("x-map")
    browser.find("#recipe summary").click()
    recipe = browser.await_text("#recipe pre", MARKUP)
    subprocess.run(["sh", "-c", recipe], check=True, capture_output=True, env={"PATH": os.environ["PATH"]})
    np.testing.assert_array_equal(server.download("x-map"), cells > 50)
    eventually(lambda: len(browser.texts("#jobs li")) == 3)
    browser.find("#jobs summary").click()
    browser.await_text("#jobs pre", MARKUP)
    assert browser.script("return document.querySelectorAll('b, [onerror]').length") == 0


def test_the_page_replaces_only_its_own_results(browser, server):
    for name in ("x", "x-gaussian"):
        server.upload(np.ones((3, 3)), name)
    browser.open(server)
    browser.drop("x.npy", as_npy(np.zeros((3, 3))))
    browser.await_text("#outcome", "Uploaded")
    browser.press("Open x")
    for runs in (1, 2):
        browser.find("#run").click()
        eventually(lambda runs=runs: len(server.get("/v1/jobs")["jobs"]) == runs)
        browser.await_text("#outcome", "Done")
    assert [array["id"] for array in server.get("/v1/arrays")["arrays"]] == ["x", "x-2", "x-gaussian", "x-gaussian-2"]
    browser.press("Delete x-2")
    browser.driver.switch_to.alert.accept()
    eventually(lambda: browser.texts("#arrays strong") == ["x", "x-gaussian", "x-gaussian-2"])


def test_workers_and_the_queue_are_live_and_a_job_can_be_cancelled(browser, server):
    browser.open(server)
    for worker in server.workers():
        card = browser.await_text("#workers li", f"pid {worker['pid']} ")
        assert all(part in card for part in [worker["id"], worker["device"], "host", *worker["transports"]])
    busy = server.occupy()
    queued = [server.submit(*ENDLESS, STATS) for _ in range(10)]
    browser.await_text(f"#{queued[-1]}", "queued")
    bar = browser.find(f"#{busy} progress")
    first = bar.get_property("value")
    eventually(lambda: bar.get_property("value") > first)
    browser.press(f"Cancel {queued[-1]}")
    browser.await_text(f"#{queued[-1]}", "cancelled")
    assert [server.job(job_id)["state"] for job_id in (busy, queued[-1])] == ["running", "cancelled"]
    browser.find("#job-pages button:last-child").click()
    browser.find(f"#{queued[0]}")
    browser.choose("#job-state", "cancelled")
    eventually(lambda: len(browser.texts("#jobs li")) == 1)
    server.kill()
    browser.await_text("#health", "does not answer")


def test_a_jobs_time_is_split_for_each_worker(browser, server):
    job = server.run({"op": "random", "shape": [900, 900]}, {**MEAN, "repeat": 40}, STATS)
    browser.open(server)
    browser.find(f"#{job['id']} summary").click()
    browser.await_text(f"#{job['id']} pre", '"count":810000')
    workers = job["metrics"]["workers"]
    assert browser.texts(".times > :first-child") == [worker["id"] for worker in workers] == ["w0", "w1"]
    widths = browser.script(
        "return [...document.querySelectorAll('.times .split > *')].map((part) => part.style.width)"
    )
    spent = [worker[f"{part}_seconds"] for worker in workers for part in ("compute", "halo", "io")]
    shares = [100 * seconds / job["metrics"]["run_seconds"] for seconds in spent]
    assert [float(width[:-1]) for width in widths] == pytest.approx(shares, abs=0.01)


def test_a_file_of_several_arrays_asks_which_and_the_result_comes_as_tiff(browser, server, tmp_path):
    cells = sample((6, 7), "f4")
    with netcdf_file(tmp_path / "weather.nc", "w") as file:
        for name, length in zip("yx", cells.shape, strict=True):
            file.createDimension(name, length)
        for name in ("wind", "rain"):
            file.createVariable(name, "f4", ("y", "x"))[:] = cells * (name == "rain")
    browser.open(server)
    browser.pick_file(tmp_path / "weather.nc")
    assert "rain" in browser.await_text("#alert", "wind")
    browser.find("#variable").send_keys("rain", Keys.ENTER)
    browser.await_text("#input figcaption", "6 × 7 float32 (y, x)")
    np.testing.assert_array_equal(Image.open(download(browser, "rain", "tiff")), cells)


def test_markup_in_names_and_errors_stays_text(browser, server, tmp_path):
    path = server.files / f"{MARKUP}.npy"
    np.save(path, np.zeros(1))
    busy = server.occupy()
    failing = server.submit({"op": "import", "uri": path.name}, STATS)
    path.write_text("no longer an array")
    browser.open(server)
    browser.pick_file(path.rename(tmp_path / path.name))
    browser.await_text("#alert", MARKUP)
    server.cancel(busy)
    browser.await_text(f"#{failing} .error", MARKUP)
    browser.await_text(f"#{failing} .steps", MARKUP)
    browser.find("#alert button").click()
    server.upload(np.zeros((3, 9, 9)), "cube", dims="<b>z</b>,y,x")
    browser.press("Open cube")
    browser.await_text("#input figcaption", "<b>z</b>")
    browser.await_text("#slices", "<b>z</b>")
    assert browser.script("return document.querySelectorAll('b, [onerror]').length") == 0


def test_a_slider_moves_through_the_slices_of_a_volume(browser, server):
    server.upload(np.arange(7.0)[:, None, None] * 100 + np.eye(8, 9), "volume", dims="z,y,x")
    browser.open(server)
    browser.press("Open volume")
    assert browser.await_text("#input .legend", "300").split() == ["300", "301"]
    browser.find("#slices input").send_keys(Keys.END)
    assert browser.await_text("#input .legend", "600").split() == ["600", "601"]


def test_with_a_token_and_the_keyboard_alone(browser, tmp_path):
    def tab_to(name):
        focused = "return document.activeElement.ariaLabel ?? document.activeElement.id"
        eventually(lambda: browser.script(focused) == name or browser.keys(Keys.TAB))

    (tmp_path / "token").write_text("open sesame")
    with Halod(tmp_path, 1, f"--token-file={tmp_path}/token") as halod:
        halod.session.headers["Authorization"] = "Bearer open sesame"
        browser.open(halod)
        browser.find("#token")
        assert browser.texts("#token-error") == browser.texts("#workers li") == []
        browser.keys("open barley", Keys.ENTER)
        browser.find("#token-error")
        browser.keys("open sesame", Keys.ENTER)
        browser.await_text("#health", "1 worker ready")
        tab_to("sample")
        browser.keys(Keys.ENTER)
        browser.await_text("#outcome", "hills")
        browser.keys(Keys.ENTER)
        browser.await_text("#outcome", "Done")
        assert natural_size(browser, "#output img") == (600, 760)
        tab_to("Download sample-gaussian as npy")
        np.testing.assert_array_equal(np.load(download(browser, "sample-gaussian")), halod.download("sample-gaussian"))
        browser.drop("mine.npy", as_npy(np.ones(3)))
        browser.await_text("#outcome", "Uploaded")

        busy = halod.occupy()
        browser.find(f"#{busy}")
        tab_to(f"Cancel {busy}")
        browser.find(f"#{halod.submit(SMALL, STATS)}")
        browser.keys(Keys.SPACE)
        browser.await_text(f"#{busy}", "cancelled")

        browser.driver.refresh()
        browser.find("#forget-token").click()
        browser.find("#token")
        assert "sesame" not in browser.driver.current_url + browser.script("return JSON.stringify(localStorage)")


def luminance(colour):
    encoded = np.array([float(part) for part in re.findall(r"[\d.]+", colour)[:3]]) / 255
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722]


def test_light_and_dark_follow_the_system_until_told_and_both_are_legible(browser, server):
    def check(dark):
        brightness = np.mean(Image.open(io.BytesIO(browser.driver.get_screenshot_as_png())).convert("L"))
        assert brightness < 60 if dark else brightness > 200
        card = luminance(browser.find(".card").value_of_css_property("background-color"))
        for selector in ("h2", ".faint", "#health", "#jobs .pill"):
            low, high = sorted([card, luminance(browser.find(selector).value_of_css_property("color"))])
            assert (high + 0.05) / (low + 0.05) >= 4.5, selector

    server.run(SMALL, STATS)
    browser.open(server)
    check(dark=False)
    browser.prefer("dark")
    browser.await_text("#theme", "Light")
    check(dark=True)
    browser.find("#theme").click()
    browser.driver.refresh()
    check(dark=False)
