"""`fitindex app`, used in a real browser. The tests share one server, as tabs do."""

import contextlib
import http.client
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import docx
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statsmodels.formula.api as smf
from playwright.sync_api import expect, sync_playwright

import fitindex as fi

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("app")]
expect.set_options(timeout=60_000)


class Server(NamedTuple):
    process: subprocess.Popen
    address: str
    temporary: Path

    def status(self, path, method="GET", body=None, **headers):
        with contextlib.closing(http.client.HTTPConnection(urlsplit(self.address).netloc)) as own:
            own.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
            with own.getresponse() as response:
                return response.status

    @property
    def root(self):
        return urlsplit(self.address).path


@contextlib.contextmanager
def started(temporary, *words):
    command = [sys.executable, "-m", "fitindex", "app", "--no-browser", *words]
    settings = {**os.environ, "TMPDIR": str(temporary)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=settings) as process:
        try:
            yield Server(process, re.search(r"http\S+", process.stdout.readline())[0], temporary)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    (folder / "given.csv").write_text("y,x\n0,1\n1,2\n")
    with started(tmp_path_factory.mktemp("uploads"), folder / "given.csv") as own:
        yield own


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("The browser tests need chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def page(browser, server):
    """No script may fail or open a dialog, and nothing may be asked of any other address."""
    page, faults, asked = browser.new_page(viewport={"width": 1366, "height": 768}), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.dismiss()))
    page.on("request", lambda request: asked.append(request.url))
    page.goto(server.address)
    expect(page.get_by_text("Try the demo")).to_be_visible()
    yield page
    page.close()
    assert faults == []
    assert [url for url in asked if not url.startswith((server.address, "blob:", "data:"))] == []


def report(page):
    return page.frame_locator("#report").locator("body")


def upload(page, path, button="Open a file"):
    with page.expect_file_chooser() as chooser:
        page.get_by_text(button + "…").click()
    chooser.value.set_files(path)


def choose(page, name, option):
    page.get_by_role("combobox", name=name, exact=True).select_option(label=option)


def predictor(page, name):
    return page.get_by_role("checkbox", name=re.compile(f"^{name} "))


def demo(page):
    """With the choices that it starts with, which another file's names put aside."""
    page.set_input_files("#file", {"name": "o.csv", "mimeType": "", "buffer": b"o,p\n1,2\n"})
    expect(page.locator("#form")).to_contain_text("1 row")
    page.get_by_text("Try the demo").click()
    # The hidden frame may still hold an earlier test's report, so wait for the form first.
    expect(predictor(page, "pclass")).to_be_checked()
    expect(report(page)).to_contain_text("Model 2: survived ~")


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob(f"{pid}/children")
    return {child for own in lists for child in own.read_text().split()}


def words_of(path):
    document = docx.Document(path)
    cells = [c.text for table in document.tables for row in table.rows for c in row.cells]
    return cells, [own.text for own in document.paragraphs], len(document.inline_shapes)


def test_it_starts_with_the_file_given(page):
    expect(page.locator("#form")).to_contain_text("given.csv 2 rows, 2 variables")


def test_from_an_spss_file_to_word(page, command):
    data = fi.titanic()[["survived", "age", "sex", "pclass"]]
    data = data.assign(sex=data["sex"].map({"female": 1, "male": 2}))
    labels = {
        "survived": {0: "Lost", 1: "Saved"},
        "sex": {1: "Woman", 2: "Man"},
        "pclass": {1: "First", 2: "Second", 3: "Third"},
    }
    names = ["Fate", "Age (years)", "Sex", "Class"]
    pyreadstat.write_sav(data, "ship.sav", column_labels=names, variable_value_labels=labels)
    upload(page, "ship.sav")
    expect(page.get_by_role("row", name="age Age (years) number")).to_contain_text("263")
    expect(page.get_by_role("row", name="pclass")).to_contain_text("First, Second, Third")
    choose(page, "Variable", "survived: Fate")
    choose(page, "Event", "0 (Lost)")
    predictor(page, "age").check()
    predictor(page, "sex").check()
    page.get_by_text("+ Copy").click()
    expect(page.get_by_label("Name")).to_have_value("Model 2")
    predictor(page, "pclass").check()
    choose(page, "Reference of pclass", "Against Third")
    expect(report(page)).to_contain_text("against Third")
    expect(report(page).locator("img").first).to_be_attached()
    with page.expect_download() as download:
        page.get_by_label("Download Word").click()
    download.value.save_as("downloaded.docx")
    page.get_by_text("Command and Python").click()
    assert command(*shlex.split(page.inner_text("#command"))[1:]).code == 0
    cells, _, figures = downloaded = words_of("downloaded.docx")
    assert downloaded == words_of("report.docx") and figures
    fit = smf.logit("I(1 - survived) ~ age + C(sex) + C(pclass, Treatment(3))", data).fit(disp=0)
    for value in [*np.abs(fit.params), *fit.bse]:
        assert any(f"{value:.3f}" in cell for cell in cells)


def test_a_bad_file_or_choice_gets_its_message_and_keeps_the_choices(page, tmp_path):
    demo(page)
    (tmp_path / "broken.sav").write_bytes(b"no SPSS file")
    upload(page, tmp_path / "broken.sav")
    expect(page.get_by_role("alert")).to_contain_text("Cannot read broken.sav with the reader")
    expect(predictor(page, "pclass")).to_be_checked()
    page.get_by_text("Weights, clusters").click()
    choose(page, "Frequency weights", "sex")
    expect(page.get_by_role("alert")).to_contain_text("sex")
    expect(page.get_by_label("Download Word")).to_be_disabled()
    choose(page, "Frequency weights", "None")
    expect(page.get_by_label("Download Word")).to_be_enabled()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_workbook_opens_once_its_sheet_is_named(page, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for rows in (10, 20):
            fi.titanic()[:rows].to_excel(book, sheet_name=f"s{rows}", index=False)
    upload(page, tmp_path / "book.xlsx")
    expect(page.get_by_role("alert")).to_contain_text("s20")
    expect(page.locator("#form")).to_contain_text("How to read book.xlsx")
    page.get_by_label("Sheet", exact=True).fill("s20")
    page.keyboard.press("Enter")
    expect(page.locator("#form")).to_contain_text("book.xlsx 20 rows")


def test_names_stay_text(page, tmp_path):
    image = '"><img src=x onerror=alert(1)>'
    data = fi.titanic()[["survived", "age", "sex"]].set_axis(["y", "<script>", image], axis=1)
    data[image] = data[image].map({"male": "</option><script>alert(1)</script>", "female": image})
    data.to_csv(tmp_path / "<b>.csv", index=False)
    upload(page, tmp_path / "<b>.csv")
    choose(page, "Variable", "y")
    predictor(page, "<script>").check()
    page.get_by_role("checkbox", name=image).check()
    expect(report(page)).to_contain_text(f"y ~ `<script>` + `{image}`")
    expect(page.locator("#python")).to_contain_text("<script>")
    expect(page.locator("#form")).to_contain_text("<b>.csv")
    assert page.locator("body script, body img").count() == 0
    assert report(page).locator("script, img[src=x]").count() == 0
    assert "allow-scripts" not in page.get_attribute("#report", "sandbox")


def test_the_demo_on_a_second_file_is_the_report_of_its_code(page, command):
    demo(page)
    fi.titanic()[::3].to_csv("later.csv", index=False)
    page.get_by_text("Validate", exact=True).click()
    upload(page, "later.csv", "Test on a second file")
    expect(page.locator("#python")).to_contain_text("later.csv")
    with page.expect_download() as download:
        page.get_by_label("Download JSON").click()
    saving, comparing = map(shlex.split, page.text_content("#command").split(" && "))
    assert command(*saving[1:]).code == 0
    assert command(*comparing[1:-4], "-o", "report.json").code == 0
    exec(page.text_content("#python").rpartition("\n")[0], names := {})
    for result in (fi.load("report.json"), names["result"]):
        pd.testing.assert_frame_equal(fi.load(download.value.path()).matrix, result.matrix)


def test_the_keyboard_keeps_its_place(page):
    demo(page)
    predictor(page, "sibsp").focus()
    page.keyboard.press("Space")
    expect(report(page)).to_contain_text("+ sibsp")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(report(page)).to_contain_text("C(sibsp)")
    expect(page.get_by_label("Form of sibsp")).to_be_focused()


def test_long_work_shows_progress_and_can_be_cancelled(page, server, tmp_path):
    fi.titanic().sample(60_000, replace=True, random_state=1).to_csv(
        tmp_path / "l.csv", index=False
    )
    demo(page)
    upload(page, tmp_path / "l.csv")
    expect(page.locator("#form")).to_contain_text("60,000 rows")
    page.get_by_text("Validate", exact=True).click()
    choose(page, "By resampling", "Bootstrap correction for optimism")
    expect(page.get_by_role("progressbar")).to_have_attribute("value", re.compile(r"0\.\d"))
    working = children(server.process.pid)
    assert working or sys.platform != "linux"
    page.get_by_text("Cancel", exact=True).click()
    expect(page.get_by_role("status")).to_contain_text("Cancelled")
    choose(page, "By resampling", "No")
    expect(page.get_by_label("Download Word")).to_be_enabled()
    assert not working & children(server.process.pid)


@pytest.mark.parametrize("by", [None, "embarked"])
def test_a_saved_report_cuts_off_no_column_and_keeps_its_row_names(browser, titanic, by):
    terms = ["sex", "age", "C(pclass)", "sibsp", "parch", "fare"]
    models = {f"with {term}": f"survived ~ {term}" for term in terms}
    models |= {f"sex by {term}": f"survived ~ sex * {term}" for term in terms[1:]}
    result = fi.compare(dict(list(models.items())[: 2 if by else None]), titanic, by=by)
    with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        page.set_content(result.render("html", show=["matrix", "intervals", "coefficients"]))
        boxes = page.locator(".scroll")
        hidden = "boxes => boxes.map(box => box.scrollWidth - box.clientWidth)"
        assert set(boxes.evaluate_all(hidden)) == {0}
        page.set_viewport_size({"width": 400, "height": 800})
        assert max(boxes.evaluate_all(hidden)) > 0
        names = page.locator("td.name, .section > span, .two-names td:nth-child(2)")
        lefts = "names => names.map(name => name.getBoundingClientRect().left)"
        before = names.evaluate_all(lefts)
        boxes.evaluate_all("boxes => boxes.forEach(box => box.scrollLeft = box.scrollWidth)")
        assert names.evaluate_all(lefts) == pytest.approx(before, abs=1)
        assert page.locator(".two-names").count() == bool(by)
        is_on_top = """name => {
            name.scrollIntoView({block: "center"});
            const box = name.getBoundingClientRect();
            const top = document.elementFromPoint(box.left + 30, box.top + box.height / 2);
            return name.contains(top);
        }"""
        assert all(page.locator("td.name").evaluate_all(f"names => names.map({is_on_top})"))


def test_every_request_needs_the_token(server):
    root, wrong = server.root, server.root[:-2] + "~/"
    for path in ("", "report", "static/page.js", "download/json"):
        assert server.status("/" + path) == server.status(wrong + path) == 403
    assert server.status("/upload?name=a.csv", "POST", b"a\n1") == 403
    assert server.status(root) == server.status(root + "static/page.js") == 200
    assert server.status(root, Host="localhost") == server.status(root, Origin="null") == 403
    key = {"Sec_WebSocket_Key": "dGhlIHNhbXBsZSBub25jZQ==", "Sec_WebSocket_Version": "13"}
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", **key}
    assert server.status("/websocket/", **upgrade) == 403
    assert server.status(root + "websocket/", Origin="http://127.0.0.1", **upgrade) == 403
    assert server.status(root + "websocket/", **upgrade) == 101


def test_a_large_upload_is_refused_before_it_is_stored(server):
    address = server.root + "upload?name=huge.parquet"
    assert server.status(address, "POST", Content_Length="200000001") == 413
    assert server.status(address, "POST", Transfer_Encoding="chunked") == 411
    assert not list(server.temporary.rglob("*.parquet"))


@pytest.mark.skipif(os.name != "posix", reason="It sends POSIX signals.")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda own: own.name)
def test_uploads_are_deleted_when_it_stops(stop, tmp_path):
    with started(tmp_path) as server:
        assert server.address.startswith("http://127.0.0.1:")
        assert server.status(server.root + "upload?name=../../a.csv", "POST", b"y\n1\n") == 204
        (kept,) = tmp_path.rglob("*.csv")
        assert kept.name == "data.csv"
        server.process.send_signal(stop)
        assert server.process.wait(60) == 0
    assert list(tmp_path.iterdir()) == []
