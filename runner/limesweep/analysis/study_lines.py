"""The stability tables of many sweeps, read together so that a small sweep costs no queries of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from limesweep.analysis.fair_rows import FairSamples
from limesweep.analysis.intervals import MOST_INDEPENDENT_ROWS
from limesweep.analysis.misled import judge_lists
from limesweep.analysis.question import at_most
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import LineResults, Stability, as_exact, exact_among, measure_line
from limesweep.store.measures import MEASURES
from limesweep.store.queries.lists import Fits, Lists, read_lists
from limesweep.store.validation import WhatIfs, read_all_what_ifs

_MOST_SWEEPS = 50  # whose what-ifs and references are in memory at once


def measure_sweeps(reports: Sequence[StabilityReport]) -> Iterator[list[Stability]]:
    """For each of `reports`, which differ only in their sweeps, its `settings` without their fits."""
    for _, group in groupby(reports, lambda report: (report.k, report.sweep.n_rows, report.positions)):
        alike = list(group)
        for start in range(0, len(alike), _MOST_SWEEPS):
            yield from _measure_alike(alike[start : start + _MOST_SWEEPS])


def _measure_alike(reports: list[StabilityReport]) -> Iterator[list[Stability]]:
    """The sweeps have one k and the same positions."""
    first = reports[0]
    database, k = first.database, first.k
    all_what_ifs = _fair_what_ifs(reports)
    sample = at_most(first.positions, MOST_INDEPENDENT_ROWS)
    weighed = np.unique(np.concatenate([sample, *(each.positions for each in all_what_ifs)]))
    if MEASURES[first.measure].needs_weights or 2 * len(weighed) > len(first.positions):
        weighed = np.asarray(first.positions)  # which saves reading most rows twice
    sampled = np.searchsorted(weighed, sample)

    series = [report.summary.series[key] for report in reports for key in report.slice.settings]
    with_weights = read_lists(database, series, weighed.tolist(), k + 1, weights=True)
    without = (
        read_lists(database, series, first.positions, k) if len(weighed) < len(first.positions) else None
    )
    exact = exact_among(
        database, {key: each for report in reports for key, each in report.slice.settings.items()}
    )

    for report, what_ifs, reference in zip(reports, all_what_ifs, _references(reports), strict=True):
        lines, judged = [], np.searchsorted(weighed, what_ifs.positions)
        for key, setting in report.slice.settings.items():
            deep = next(with_weights)
            top = deep.top(k)
            results = LineResults(
                next(without) if without else top, reference, Fits(None, None), deep.part(rows=sampled)
            )
            line = measure_line(report.summary, key, results, report.measure)
            if len(judged):
                [misled] = judge_lists(top.part(rows=judged), setting, report.summary.features, what_ifs)
                line = replace(line, misled=misled)
            lines.append(as_exact(line) if key in exact else line)
        yield lines


def _fair_what_ifs(reports: list[StabilityReport]) -> list[WhatIfs]:
    first = reports[0]
    samples = FairSamples(first.sweep.n_rows, first.slice.positions)
    tried = first.database.read(read_all_what_ifs, [report.sweep for report in reports])
    return [each.part(each.known & np.isin(each.positions, samples.among(each.positions))) for each in tried]


def _references(reports: list[StabilityReport]) -> list[Lists | None]:
    first, references = reports[0], [report.summary.reference for report in reports]
    found = read_lists(
        first.database, [[each.series_id] for each in references if each], first.positions, first.k
    )
    return [next(found) if each else None for each in references]
