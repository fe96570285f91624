import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import limesweep
from commands import invoke, query
from limesweep.text import printable

# The report allows no script of its own, so a page around it looks in.
OBSERVER = """<iframe src="report.html" style="width: WIDTHpx" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  document.querySelector('output').textContent = JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    first: page.querySelector('main > *').id,
    drawn: all('img').map(image => image.naturalWidth > 0 && image.alt.length > 0),
    addresses: all('[src], [href]').map(each => (each.src || each.href).slice(0, 5)),
    injected: all('script, b, i, [onerror]').length,
    settings: all('#settings tbody tr').length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  })"></iframe><output></output>"""
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)


@pytest.fixture
def browse(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []

    def look(db, *options, width=1100):
        invoke("report", "--db", db, "--html", tmp_path / "report.html", *options)
        (observer := tmp_path / "observer.html").write_text(OBSERVER.replace("WIDTH", str(width)))
        command = [
            chromium,
            *FLAGS.split(),
            *as_root,
            f"--user-data-dir={tmp_path / 'user'}",
            observer.as_uri(),
        ]
        dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
        page = json.loads(html.unescape(re.search("<output>(.+)</output>", dom, re.DOTALL)[1]))
        assert page["drawn"] == [True] * len(page["drawn"]) != []
        assert set(page["addresses"]) == {"data:"}
        assert page["injected"] == page["overflow"] == 0
        return page

    return look


def test_a_single_setting_on_a_phone(browse, single):
    page = browse(single.db, width=380)
    assert (page["first"], page["settings"]) == ("verdict", 1)
    assert "Partial" not in page["text"]
    [stored] = query(single.db, "SELECT model_fingerprint, data_fingerprint, host FROM ls_sweeps")
    assert all(value in page["text"] for value in [*stored.values(), "lime 0.2.0.1", "72 jobs on"])


def test_a_partial_sweep_says_so_first_and_names_stay_text(browse, partial, names):
    page = browse(partial, "--by", names.markup)
    assert page["title"] == "Partial: Stability of the explanations of <i>grid</i>"
    assert page["first"] == "partial"
    assert f"By {names.markup}" in page["text"]
    assert "(<b>" in page["text"]


def test_a_large_grid_of_a_classifier(browse, tmp_path):
    (spec := tmp_path / "sweep.toml").write_text(
        f'[data]\nbuiltin = "wine"\n[grid]\nkernel_multiplier = {[n / 10 for n in range(1, 21)]}\n'
        f"num_samples = {list(range(30, 110, 10))}\nridge_alpha = [1, 10]\n[repeat]\nseeds = 5\nrows = 8"
    )
    invoke("run", spec, "--db", tmp_path / "results.db", "-j", 1)
    page = browse(tmp_path / "results.db")
    assert page["settings"] == 320
    assert "The figures hold ridge_alpha=" in page["text"]
    assert "least sure" in page["text"]


@pytest.mark.filterwarnings("error")
def test_names_reach_the_figures_as_text(grid, names, tmp_path):
    page = grid.sweep.html(tmp_path / "report.html", where="a > -0.5").read_text()
    assert "only where a &gt; -0.5" in page
    last = base64.b64decode(re.search('base64,([^"]+)" alt="The signed weights', page)[1])
    assert printable(names.maths) in "".join(ElementTree.fromstring(last).itertext())


def test_the_figures_in_python_show_the_tables_numbers(grid_file, partial):
    figures = grid_file.sweep.figures()
    assert list(figures) == ["width", "heat_map", "fit", "features", "margin", "rows"]
    assert all(figure.canvas.manager is None for figure in figures.values())  # unknown to pyplot
    table = grid_file.sweep.stability().pivot(index="num_samples", columns="kernel_multiplier").jaccard_mean
    assert figures["heat_map"].axes[0].images[0].get_array().filled(-1) == pytest.approx(table.fillna(-1))
    [curve] = [line for line in figures["width"].axes[0].lines if line.get_label() == "2,000 samples"]
    assert curve.get_ydata() == pytest.approx(table.loc[2000].to_numpy(), nan_ok=True)
    assert figures["width"]._repr_png_().startswith(b"\x89PNG")
    with limesweep.connect(partial) as results:
        assert {figure.get_suptitle() for figure in results.sweep().figures().values()} == {"Partial results"}
