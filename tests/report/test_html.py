import html
import json
import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import limesweep
from commands import invoke, query
from limesweep.report.phrases import percent
from limesweep.text import printable

# The report allows no script of its own, so a page around it looks in.
OBSERVER = """<iframe src="report.html" style="width: WIDTHpx; height: 844px" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  all('details').forEach(each => each.open = true);
  const cells = all('td, tbody th').filter(cell => cell.textContent), room = page.documentElement.clientWidth;
  document.querySelector('output').textContent = JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    first: page.querySelector('main > *').id,
    answers: all('.answer').filter(each => each.offsetTop < 800).map(each => each.innerText),
    astray: all('[src], [href]').filter(each => !page.querySelector(each.getAttribute('href'))).length,
    injected: all('script, b, i, [onerror]').length,
    settings: all('#settings tbody tr').length,
    smallest: Math.min(...all('body *').map(each => parseFloat(getComputedStyle(each).fontSize))),
    cut: cells.filter(cell => cell.getBoundingClientRect().right > room || !cell.offsetWidth).length,
    overflow: page.documentElement.scrollWidth - room,
  })"></iframe><output></output>"""
TRAIN = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 5)), columns=list("abcde"))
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

    def look(db, *options, width=390):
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
        assert page["astray"] == page["injected"] == page["cut"] == page["overflow"] == 0
        assert page["smallest"] >= 11
        return page

    return look


def tables(page, section):
    """Each table of a section, as each line's figures by heading, without what is in small type."""
    [markup] = re.findall(f'<section id="{section}">.*?</section>', page, re.DOTALL)
    found = []
    for table in re.findall("<table.*?</table>", markup, re.DOTALL):
        headings, *lines = (
            [html.unescape(cell).strip() for cell in re.findall("<t[hd] [^>]*>([^<]*)", line)]
            for line in table.split("</tr>")[:-1]
        )
        found.append({line[0]: dict(zip(headings[1:], line[1:], strict=True)) for line in lines})
    return found


def test_a_single_setting_on_a_phone(browse, single):
    page = browse(single.db)
    assert (len(page["answers"]), page["settings"]) == (3, 1)
    assert "Partial" not in page["text"]
    [stored] = query(single.db, "SELECT model_fingerprint, data_fingerprint, host FROM ls_sweeps")
    assert all(value in page["text"] for value in [*stored.values(), "lime 0.2.0.1", "72 jobs on"])


def test_a_partial_sweep_says_so_first_and_names_stay_text(browse, partial, names):
    page = browse(partial, "--by", names.markup)
    assert page["title"] == "Partial: The explanations of <i>grid</i>"
    assert page["first"] == "partial"
    assert page["answers"][2] == "That cannot be told yet."
    assert f"By {names.markup}" in page["text"]
    assert "(<b>" in page["text"]


def test_a_large_grid_of_a_classifier(browse, tmp_path):
    (spec := tmp_path / "sweep.toml").write_text(
        f'[data]\nbuiltin = "wine"\n[grid]\nkernel_multiplier = {[n / 10 for n in range(1, 21)]}\n'
        f"num_samples = {list(range(30, 110, 10))}\nridge_alpha = [1, 10]\n[repeat]\nseeds = 5\nrows = 8"
    )
    invoke("run", spec, "--db", tmp_path / "results.db", "-j", 1)
    page = browse(tmp_path / "results.db", width=1280)
    assert page["settings"] == 320
    assert "These tables hold ridge_alpha=" in page["text"]
    assert "least sure" in page["text"]


def test_the_pages_numbers_are_the_databases(grid, names, tmp_path):
    page = grid.sweep.html(tmp_path / "report.html").read_text()
    assert html.escape(printable(names.maths)) in page
    [settings], [heat_map, _] = tables(page, "settings"), tables(page, "width")
    for line in query(grid.db, "SELECT * FROM setting_stability WHERE k = 3 AND jaccard_mean IS NOT NULL"):
        width, samples = f"{line['kernel_multiplier']:g}", f"{line['num_samples']:,} samples"
        shown = settings[f"lime, width {width}, {samples}"]
        assert float(shown["Agreement between runs"]) == pytest.approx(line["jaccard_mean"], abs=6e-4)
        assert f'class="bar" style="left:0.0%;width:{line["jaccard_mean"]:.1%}"' in page
        assert float(heat_map[width][samples]) == pytest.approx(line["jaccard_mean"], abs=6e-3)


def run_noisy(model, db):
    """Few samples and a direction, so that some seeds list what others don't, and rows are misled."""
    return limesweep.run(
        model,
        TRAIN,
        TRAIN[:24],
        db=db,
        task="regression",
        grid={"num_samples": [40, 400], "direction": "positive"},
        in_use={"num_samples": 40},
        attributes=pd.DataFrame({"side": ["left", "right", "right"] * 8}),
        seeds=6,
        jobs=1,
        progress=False,
    )


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    db = tmp_path_factory.mktemp("noisy") / "results.db"
    sweep = run_noisy(lambda frame: frame.a * frame.b + 0.3 * frame.c, db)
    with limesweep.connect(db) as results:
        lists, checks = (
            results.sql(f"SELECT * FROM {view} AND num_samples = 40")
            for view in ("rankings WHERE rank > 0", "reason_checks WHERE k = 2")
        )
        what_ifs = results.sql("SELECT * FROM what_ifs").set_index(["row_id", "feature"]).effect
    page = sweep.html(db.with_name("report.html"), k=2).read_text()
    return SimpleNamespace(sweep=sweep, db=db, lists=lists, checks=checks, what_ifs=what_ifs, page=page)


def test_the_misled_rows_and_their_example_are_the_databases(noisy):
    example, worst = tables(noisy.page, "misled")
    counts = noisy.checks.groupby("row_id").misled.sum()
    assert f"No: they mislead {noisy.checks.misled.mean():.0%} of rows." in noisy.page
    assert f"{(counts > 0).sum()} of the 24 rows" in noisy.page
    row_ids = [int(name.removeprefix("Row ")) for name in worst]
    assert [line["Misled in"] for line in worst.values()] == [f"{n} of 6 runs" for n in counts[row_ids]]
    assert counts[row_ids].tolist() == counts.nlargest(6).tolist()

    row_id, seed = row_ids[0], int(re.search(r"run with seed (\d+)", noisy.page)[1])
    [check] = noisy.checks.query(f"row_id == {row_id} and seed == {seed}").itertuples()
    why = worst[f"Row {row_id}"]["Why"]
    assert ("wrong way" in why, "left out" in why) == (check.wrong_way, check.missed_cause) != (0, 0)
    weights = (
        noisy.lists.query(f"row_id == {row_id} and seed == {seed} and rank <= 2").set_index("feature").weight
    )
    assert len(example) == 5
    for name, line in example.items():
        feature, _, value = name.split()[-3:]
        assert float(value) == pytest.approx(TRAIN[feature][row_id])
        assert float(line["What-if"]) == pytest.approx(noisy.what_ifs[row_id, feature], rel=6e-3, abs=1e-9)
        assert line["Weight"] == (f"{weights[feature]:+#.3g}" if feature in weights else "–")


def test_the_reasons_of_each_group_are_the_databases(noisy):
    tops = noisy.lists.query("rank <= 2")
    [overall], [_, by_group] = tables(noisy.page, "features"), tables(noisy.page, "groups")
    for feature, row_ids in tops.groupby("feature").row_id:
        n_left = (row_ids % 3 == 0).sum()
        assert overall[feature]["In use"] == percent(len(row_ids) / 144)
        expected = {"left (8)": percent(n_left / 48), "right (16)": percent((len(row_ids) - n_left) / 96)}
        assert by_group[feature] == expected


def test_a_feature_that_only_some_seeds_list_gets_no_mean(noisy):
    worst, shown, _ = tables(noisy.page, "rows")
    row_id = int(next(iter(worst)).removeprefix("Row "))
    stored = noisy.lists[noisy.lists.row_id == row_id].groupby("condition").weight.agg(list)
    [axes] = noisy.sweep.plot(row_id, 2, "num_samples = 40").axes
    dots = [sorted(line.get_xdata()) for line in axes.lines if line.get_marker() == "o"]
    assert dots
    for (condition, line), bar in zip(shown.items(), axes.patches, strict=True):
        weights = sorted(stored[condition])
        if len(weights) == 6:
            assert bar.get_width() == pytest.approx(np.mean(weights))
            assert line["Weight"] == f"{np.mean(weights):+#.3g}"
        else:
            assert np.isnan(bar.get_width()) and dots.pop(0) == pytest.approx(weights)
            assert line["Weight"] == " to ".join(dict.fromkeys(f"{weights[n]:+#.3g}" for n in (0, -1)))


def test_a_comparison_says_how_few_seeds_gave_a_list_and_which_count_to_believe(noisy, tmp_path):
    other = run_noisy(lambda frame: frame.a * frame.b + 0.5 * frame.d, tmp_path / "other.db")
    changed = noisy.sweep.compare(other, 2, rows=True, html=tmp_path / "comparison.html")
    page = (tmp_path / "comparison.html").read_text()
    assert page.index("Believe this count") < page.index("The setting in use is too noisy")
    with limesweep.connect(noisy.db) as results:
        stored = results.sql("SELECT * FROM rankings WHERE rank <= 2")
    tops = stored.groupby(["num_samples", "row_id", "seed"]).feature.agg(frozenset).to_dict()
    for row in changed.itertuples():
        lists = [tops.get((row.num_samples, row.row_id, seed)) for seed in range(1, 7)]
        assert row.list_share_a == max(map(lists.count, lists)) / 6
    assert f"in only {percent(changed.list_share_a.min())} of runs" in page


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
