import re
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.errors import InputError
from clickrank.report import Section, write_report
from clickrank.report.bias import bias_section, grid_section
from clickrank.report.blocks import Gallery, Paragraph
from clickrank.report.words import joined, percent, ratio

ODD = ["<script>alert(1)</script>", "价格 $x^{ $", "{{ 7 * 7 }} &amp;", '"><img src=x>']


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def figures(section):
    return [figure for block in section.blocks if isinstance(block, Gallery) for figure in block.figures]


@pytest.fixture(scope="module")
def shop():
    grid = {ODD[0]: 3, ODD[1]: 1}
    world = clickrank.simulate(lists=2500, length=8, features=30, grid=grid, purchases=True, shuffled=0.5, pinned=(5,))
    table = world.table.rename({"f0": ODD[2]}).with_columns((pl.col("click") * 2.5).alias(ODD[3]))
    log = clickrank.read_log(table, where="list_id > 0")
    bias = clickrank.estimate_bias(log)
    return {"log": log, "bias": bias, "model": clickrank.fit(log, bias=bias)}, table.filter(pl.col("list_id") > 0)


@pytest.fixture(scope="module")
def page(shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(path, **shop[0], sections=[Section("Mine", ["My finding."], [Paragraph("My text.")])])
    return Page(path)


def test_the_report_needs_no_network_and_no_script(page):
    assert "svg" in page.tags
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert all(value.startswith("#") for name, value in page.attributes if name.endswith(("href", "src")))
    assert not re.search(r"https?:|@import|url\((?!#)", page.text + str(page.attributes))


def test_the_users_text_stays_text(page):
    assert all(text in page.text for text in ODD)


def test_findings_come_first_and_every_topic_follows(page, shop):
    topics = ["Findings", "My finding.", "is looked at", "My text.", "The evidence", "NCTR", "NPR", "Learning curve"]
    places = [page.text.index(text) for text in [*topics, "Feature importance", "Columns left out", "Why dropped"]]
    assert places == sorted(places)
    assert all(name in page.text for name in shop[0]["model"].features)


def test_heat_maps_are_rates_over_the_first_slots_and_a_pinned_slot_is_unknown(shop):
    parts, table = shop
    rates = table.filter(pl.col("layout") == ODD[0]).group_by("row", "column").agg(pl.mean("click", "purchase"))
    rates = {(row, column): np.array(own) for row, column, *own in rates.rows()}
    clicks, purchases, examination = figures(grid_section(parts["bias"]))
    assert set(clicks.cells) == set(rates)
    for cell in rates.keys() - {(2, 2)}:
        assert [clicks.cells[cell], purchases.cells[cell]] == pytest.approx(rates[cell] / rates[1, 1])
    assert clicks.cells[2, 2] is purchases.cells[2, 2] is examination.cells[2, 2] is None


def test_each_layouts_chart_has_its_own_curve_and_interval(shop):
    bias = shop[0]["bias"]
    for name in ODD[:2]:
        [chart] = [chart for chart in figures(bias_section(bias)) if chart.title.startswith(name)]
        own = bias.table().filter(pl.col("layout") == name)
        assert chart.lines[0].values == own["examination"].to_list()
        assert chart.lines[0].band == (own["low"].to_list(), own["high"].to_list())


def test_an_interval_that_holds_no_bias_is_not_reported_as_bias():
    world = clickrank.simulate(lists=400, length=3, features=1, eta=0, shuffled=1)
    assert bias_section(clickrank.estimate_bias(world.log)).findings[0].startswith("The log cannot tell whether")


@pytest.mark.parametrize(("part", "text"), [("log", "Columns left out"), ("bias", "NCTR"), ("model", "Learning curve")])
def test_any_one_part_is_enough_and_gives_the_same_file_twice(shop, tmp_path, part, text):
    for name in "ab":
        write_report(tmp_path / name, **{part: shop[0][part]})
    assert text in Page(tmp_path / "a").text
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_nothing_to_report(tmp_path):
    with pytest.raises(InputError, match="nothing to report"):
        write_report(tmp_path / "report.html")


def test_neither_the_unknown_nor_the_small_looks_like_zero():
    assert [ratio(value) for value in (None, 0, 1e-9, 0.004, 0.5)] == ["unknown", "0.00", "<0.001", "0.0040", "0.50"]
    assert [percent(value) for value in (None, 0, 1e-9, 0.004, 0.5)] == ["unknown", "0%", "<0.1%", "0.4%", "50%"]
    assert [joined(list("abcd")[:count], 3) for count in (1, 2, 4)] == ["a", "a and b", "a, b, c and 1 more"]
