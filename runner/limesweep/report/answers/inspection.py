"""The answer of `inspect`: one row's features across seeds, and why they move."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from limesweep.analysis.grid import shown_options
from limesweep.analysis.inspection import Inspection, RowVerdict
from limesweep.analysis.question import triviality
from limesweep.report.answer import Answer, Excerpt, Part
from limesweep.report.answer_table import setting_record, tabulate
from limesweep.report.judging.diagnosis import reason
from limesweep.report.phrases import (
    clipped,
    counted,
    joined,
    option_text,
    prediction_text,
    row_text,
    scale_text,
    terminal_width,
)
from limesweep.report.verdict import Verdict
from limesweep.settings import LEADING_KEYS, TRAILING_KEYS
from limesweep.text import formatted

_FEATURE_COLUMNS = (
    *("feature", "inclusion_rate", "weight_mean", "weight_sd", "weight_variance"),
    *("sign_agreement", "tied"),
)
_COLUMNS = (
    *("sweep", "setting_id", *LEADING_KEYS, "k", "row_id", "row_key", "n_seeds", "complete"),
    *("jaccard_mean", "jaccard_min", "top1_mean", "verdict", "reason", "samples_needed"),
    *_FEATURE_COLUMNS,
    *TRAILING_KEYS,
    *("what_if", "listed_rate"),
)
_SHOWN = ("verdict", "feature", "inclusion_rate", "listed_rate", "weight_mean", "weight_sd", "what_if")
_MOST_FEATURE_TABLES = 3
_MOST_VERDICTS = 60
_MOST_WHAT_IFS = 5
_FIGURES_WIDTH = 54  # beside a feature's name


def inspection_answer(inspection: Inspection) -> Answer:
    """A row for each setting and feature of `inspection`. A setting with no features still has one."""
    cautions = []
    if inspection.is_trivial:
        cautions.append(f"{triviality(inspection.k)}.")
    if not all(line.complete for line in inspection.verdicts):
        cautions.append("Partial results: some of this row's jobs are not done.")
    verdict = Verdict(cautions=cautions)
    records = [record for line in inspection.verdicts for record in _records(inspection, line)]
    scale = ["scale"] if any(line.setting.get("scale") for line in inspection.verdicts) else []
    return Answer(
        table=tabulate(_COLUMNS, records),
        shown=list(dict.fromkeys([*shown_options(inspection.verdicts), *scale, *_SHOWN])),
        verdict=verdict,
        layout=[*_layout(inspection), verdict],
    )


def _records(inspection: Inspection, line: RowVerdict) -> Iterator[dict[str, Any]]:
    diagnosis = line.diagnosis
    of_setting = {
        "sweep": inspection.sweep,
        "setting_id": line.setting_id,
        **setting_record(line.setting),
        "k": inspection.k,
        "row_id": inspection.row.row_id,
        "row_key": inspection.row.row_key,
        "n_seeds": len(line.evidence.qualities),
        "complete": line.complete,
        **line.stability._asdict(),
        "verdict": diagnosis.verdict,
        "reason": reason(line),
        "samples_needed": diagnosis.samples_needed,
    }
    if not line.evidence.features:
        yield {**of_setting, **dict.fromkeys(_FEATURE_COLUMNS), "what_if": None, "listed_rate": None}
    for feature in line.evidence.features:
        yield {
            **of_setting,
            **feature._asdict(),
            "weight_sd": feature.weight_sd,
            "what_if": inspection.what_ifs.get(feature.feature),
            "listed_rate": line.listed_rates.get(feature.feature),
            "tied": diagnosis.verdict == "tied" and feature.feature in diagnosis.features,
        }


def _layout(inspection: Inspection) -> Iterator[Part]:
    """The features under each of a few settings or, of many, under one with a line for each of the rest."""
    lines, row = inspection.verdicts, inspection.row
    yield [f"{row_text(row)}, top {inspection.k}: {prediction_text(row)}.", _what_ifs(inspection)]
    if len(lines) <= _MOST_FEATURE_TABLES:
        for line in sorted(lines, key=lambda each: each.setting_id != inspection.in_use_setting_id):
            yield _features(inspection, line)
    else:
        yield _features(inspection, inspection.usual)
        yield _verdicts(lines)
        yield ["For another setting's features add --where, or --format csv for all."]


def _what_ifs(inspection: Inspection) -> str:
    """The largest are named, since the cause that a list misses is in no table of its weights."""
    if not inspection.what_ifs:
        command = f'limesweep faithfulness --where "row_id = {inspection.row.row_id}"'
        return f"Its what-ifs are not known: `{command}` measures them."
    ranked = sorted(inspection.what_ifs.items(), key=lambda entry: -abs(entry[1]))[:_MOST_WHAT_IFS]
    largest = [f"{name} {formatted(effect, '+.3g')}" for name, effect in ranked if effect]
    if not largest:
        return "No feature alone changes that."
    return (
        "A what-if is how much a feature's value adds to that, against the values of other rows. "
        f"The largest: {joined(largest)}."
    )


def _features(inspection: Inspection, line: RowVerdict) -> Part:
    in_use = "the setting in use, " if line.setting_id == inspection.in_use_setting_id else ""
    caption = f"At {in_use}{line.setting}, it is {line.diagnosis.verdict}: {reason(line)}."
    features = line.evidence.features
    if not features:
        return [caption]
    # A list drops a feature when its weight comes out small, so the other lists overstate it.
    known = [each if line.listed_rates.get(each.feature) == 1 else None for each in features]
    if None in known:
        caption += " A feature that some seeds' lists lack has no known weight."
    if scale := line.setting.get("scale"):
        caption += f" The weights are {scale_text(scale)}."
    name_width = max(terminal_width() - _FIGURES_WIDTH, 12)
    columns: dict[str, list[Any]] = {
        "feature": [clipped(each.feature, name_width) for each in features],
        "inclusion_rate": [each.inclusion_rate for each in features],
        "weight_mean": [each.weight_mean if each else None for each in known],
        "weight_sd": [each.weight_sd if each else None for each in known],
        "sign_agreement": [each.sign_agreement for each in features],
    }
    if inspection.what_ifs:
        columns["what_if"] = [inspection.what_ifs[each.feature] for each in features]
    return Excerpt(columns, caption=caption, number_format="#.3g")


def _verdicts(lines: list[RowVerdict]) -> Part:
    tally = Counter(line.diagnosis.verdict for line in lines)
    counts = ", ".join(f"{count:,} {word}" for word, count in tally.most_common())
    caption = f"Of {counted(len(lines), 'setting')}: {counts}."
    if len(lines) > _MOST_VERDICTS:
        return [caption]
    columns = {key: [line.setting.get(key) for line in lines] for key in shown_options(lines)}
    columns["jaccard_mean"] = [line.stability.jaccard_mean for line in lines]
    columns["verdict"] = [line.diagnosis.verdict for line in lines]
    columns["samples_needed"] = [option_text(line.diagnosis.samples_needed) for line in lines]
    return Excerpt(columns, caption=caption)
