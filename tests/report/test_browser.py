"""Reports as a real browser lays them out."""

import html
import json
import re
import shutil
import subprocess

import pytest

import clickrank
from clickrank.report import write_report
from clickrank.report.comparison import comparison_section

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")

LAYOUTS = {"<img src=x onerror=alert(1)>": 4, "手机": 2}
SCORES, FEATURE = "</div><b>旧模型</b>", "<script>价格</script>" + "x" * 90
WIDTHS = (360, 1280)

# The report forbids scripts, so a page around it does the measuring, in a frame of each width.
MEASURE = """
function measure(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  all("details").forEach(own => own.open = true);
  const box = own => own.getBoundingClientRect(), middle = own => (box(own).left + box(own).right) / 2;
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    requests: frame.contentWindow.performance.getEntriesByType("resource").length,
    injected: all("script, img, :not(.track) > b").length,
    text: page.body.innerText,
    charts: all("svg").map(own => box(own).width),
    tracks: all(".track").map(own => box(own).width),
    dots: all(".spans")[0] && [...all(".spans")[0].querySelectorAll("b")].map(middle),
  };
}
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(measure));
"""


@pytest.fixture(scope="module")
def compared():
    world = clickrank.simulate(
        2000, length=8, features=3, grid=LAYOUTS, purchases=True, shuffled=0.3, relevance="linear"
    )
    table = world.table.rename({"f0": FEATURE}).with_columns(world.table["f1"].shuffle(0).alias(SCORES))
    log = clickrank.read_log(table, ignore=[SCORES])
    return log, clickrank.compare(log, ["logistic"], scores=[SCORES])


@pytest.fixture(scope="module")
def views(compared, tmp_path_factory):
    folder, (log, found) = tmp_path_factory.mktemp("browser"), compared
    parts = {"log": log, "bias": found.bias, "model": found.model, "evaluation": found.evaluation}
    write_report(folder / "report.html", **parts, sections=[comparison_section(found)])
    frames = "".join(f'<iframe src="report.html" width="{width}"></iframe>' for width in WIDTHS)
    (folder / "around.html").write_text(f'<meta charset="utf-8"><script>{MEASURE}</script><body>{frames}')
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]
    flags += [
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={folder}/user",
    ]
    done = subprocess.run(
        [CHROMIUM, *flags, (folder / "around.html").as_uri()], capture_output=True, check=True, timeout=300
    )
    return json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout.decode(), re.DOTALL)[1]))


def test_the_page_fits_its_window_and_loads_nothing(views):
    for view, width in zip(views, WIDTHS, strict=True):
        assert (view["overflow"], view["requests"]) == (0, 0)
        assert 280 < min(view["charts"]) <= max(view["charts"]) < width
        assert min(view["tracks"]) > 100


def test_markup_and_chinese_are_shown_as_text(views):
    for view in views:
        assert view["injected"] == 0
        assert all(text in view["text"] for text in (*LAYOUTS, SCORES, FEATURE))


def test_dots_lie_in_proportion_to_the_lifts(views, compared):
    lifts, dots = [entry.lift.value for entry in compared[1].entries], views[1]["dots"]
    scale = (dots[0] - dots[-1]) / (lifts[0] - lifts[-1])
    assert scale > 0
    assert dots == pytest.approx([dots[0] + scale * (lift - lifts[0]) for lift in lifts], abs=1.5)


def test_a_linear_model_is_not_said_to_have_trees(views, compared):
    assert compared[1].model.ranker == "logistic"
    assert "tree" not in views[0]["text"].lower()
