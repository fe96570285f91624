"""The answer of `agreement`: how far each two settings give the same reasons."""

from collections.abc import Iterator, Sequence
from typing import Any

from limesweep.analysis.agreement import SettingPair, SweepAgreement
from limesweep.analysis.grid import gap_from_defaults
from limesweep.analysis.question import is_trivial, triviality
from limesweep.report.answer import Answer, Excerpt, Part
from limesweep.report.answer_table import tabulate
from limesweep.report.judging.cautions import partial_notice
from limesweep.report.phrases import counted, percent
from limesweep.report.verdict import Finding, Verdict
from limesweep.settings import Setting
from limesweep.store.measures import MEASURES
from limesweep.store.queue.status import Counts

_SETTINGS = ("setting_a", "setting_b", "method_a", "method_b")
_MEANS = [f"{name}_mean" for name in MEASURES]
_COLUMNS = ("sweep", *_SETTINGS, "k", "n_rows", *_MEANS, "complete", "description_a", "description_b")
_MOST_LINES = 100  # in a terminal

_Line = tuple[SweepAgreement, SettingPair]


def agreement_answer(sweeps: Sequence[SweepAgreement]) -> Answer:
    """A row for each two settings of each of `sweeps`."""
    records = [record for sweep in sweeps for record in _records(sweep)]
    table = tabulate(_COLUMNS, records)
    verdict = _verdict(sweeps)
    shown = [*(["sweep"] if len(sweeps) > 1 else []), *_SETTINGS, *_MEANS]
    usual = _between_usual_settings(sweeps, records) if len(records) > _MOST_LINES else []
    excerpt = tabulate(_COLUMNS, (usual or records)[:_MOST_LINES])
    first = {name.removesuffix("_mean"): cells for name, cells in excerpt.pick(shown).items()}
    spare = list(reversed(MEASURES))[:-2]
    layout: list[Part] = [verdict, Excerpt(first, spare=spare, number_format=".3f")]
    if len(sweeps) == 1:
        listed = {*first["setting_a"], *first["setting_b"]}
        layout.append([f"{key}: {setting}" for key, setting in sweeps[0].settings.items() if key in listed])
    notes = ["--format csv has every measure, and describes the settings."]
    if len(records) > _MOST_LINES:
        which = "are between the methods' most usual settings" if usual else "are the first"
        notes.append(f"It also has all {len(records):,} pairs, of which these {which}.")
    layout.append(notes)
    return Answer(table=table, shown=shown, verdict=verdict, layout=layout)


def _records(sweep: SweepAgreement) -> Iterator[dict[str, Any]]:
    descriptions = {key: str(setting) for key, setting in sweep.settings.items()}
    for pair in sweep.pairs:
        yield {
            "sweep": sweep.summary.sweep.name,
            **vars(pair),
            "method_a": sweep.settings[pair.setting_a].method,
            "method_b": sweep.settings[pair.setting_b].method,
            "k": sweep.k,
            **{f"{name}_mean": mean for name, mean in pair.means.items()},
            "complete": sweep.summary.unfinished.isdisjoint((pair.setting_a, pair.setting_b)),
            "description_a": descriptions[pair.setting_a],
            "description_b": descriptions[pair.setting_b],
        }


def _between_usual_settings(
    sweeps: Sequence[SweepAgreement], records: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """The records in which each setting is the nearest of its method to the defaults."""
    usual: dict[tuple[str, str], int] = {}
    for sweep in sweeps:
        for key, setting in sorted(sweep.settings.items(), key=lambda each: _unusualness(each[1])):
            usual.setdefault((sweep.summary.sweep.name, setting.method), key)
    return [
        record
        for record in records
        if all(usual[record["sweep"], record[f"method_{side}"]] == record[f"setting_{side}"] for side in "ab")
    ]


def _unusualness(setting: Setting) -> tuple[float, ...]:
    n_changed = sum(setting.get(key) != setting.default(key) for key in setting.grid_keys())
    return n_changed, *gap_from_defaults(setting)


def _verdict(sweeps: Sequence[SweepAgreement]) -> Verdict:
    lines = [(sweep, pair) for sweep in sweeps for pair in sweep.pairs]
    cautions = [triviality(sweep.k) + "." for sweep in sweeps if is_trivial(sweep.summary.sweep, sweep.k)]
    if any(len(sweep.summary.seeds) == 1 and _have_same((sweep, pair), "method") for sweep, pair in lines):
        cautions.append(
            "With one seed, two settings of one method are not scored, since they share their random "
            "numbers. Raise `seeds`."
        )
    if not all(_have_same(line, "direction") for line in lines):
        cautions.append("Settings of different directions answer different questions, and are not judged.")
    judged = [line for line in lines if line[1].n_rows and _have_same(line, "direction")]
    counts = sum((sweep.summary.counts for sweep in sweeps), Counts())
    return Verdict(
        [_finding(judged, name_sweeps=len(sweeps) > 1)],
        partial=partial_notice(counts),
        cautions=list(dict.fromkeys(cautions)),
    )


def _have_same(line: _Line, key: str) -> bool:
    """Whether the two settings have the same value of a grid key."""
    sweep, pair = line
    return bool(sweep.settings[pair.setting_a].get(key) == sweep.settings[pair.setting_b].get(key))


def _finding(lines: list[_Line], *, name_sweeps: bool) -> Finding:
    def jaccard(line: _Line) -> float:
        return line[1].means["jaccard"] or 0

    def described(line: _Line) -> str:
        sweep, pair = line
        place = f" in {sweep.summary.sweep.name}" if name_sweeps else ""
        return (
            f"({sweep.settings[pair.setting_a]}) and ({sweep.settings[pair.setting_b]}){place}, "
            f"whose first reasons are the same in {percent(pair.means['top1'] or 0)} of comparisons."
        )

    if not lines:
        return Finding("No two settings can be judged.")
    least, most = min(lines, key=jaccard), max(lines, key=jaccard)
    top = f"top {least[0].k}" if len({sweep.k for sweep, _ in lines}) == 1 else "top k"
    if len(lines) == 1:
        return Finding(
            f"The {top} agree at a mean Jaccard of {jaccard(least):.2f} between {described(least)}"
        )
    if least is most:
        return Finding(
            f"In every pair of settings, the {top} agree at a mean Jaccard of {jaccard(least):.2f}."
        )
    return Finding(
        f"In {counted(len(lines), 'pair')} of settings, the {top} agree at a mean Jaccard "
        f"of {jaccard(least):.2f} to {jaccard(most):.2f}.",
        facts={"Least alike": described(least), "Most alike": described(most)},
    )
