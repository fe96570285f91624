"""One row under each setting: its features across seeds, and a verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from limesweep.analysis.diagnosis import Diagnosis, Evidence, diagnose
from limesweep.analysis.grid import SAMPLE_KEYS, families, gap_from_defaults
from limesweep.analysis.question import choose_k, is_trivial
from limesweep.analysis.rows import RowStability, row_stabilities
from limesweep.errors import InputError
from limesweep.methods import method_of
from limesweep.records import Quality
from limesweep.settings import Setting
from limesweep.store.db.connection import Database
from limesweep.store.queries.lists import NO_FEATURE, NOT_DONE, Lists, read_lists
from limesweep.store.queries.rows import Row, find_row, read_boundaries, read_feature_spreads
from limesweep.store.queries.slices import choose_slice
from limesweep.store.queries.summary import SweepSummary, read_summary
from limesweep.store.validation import read_what_ifs


@dataclass(frozen=True)
class RowVerdict:
    """One row under one setting.

    Attributes:
        setting_id: The setting's id.
        evidence: What the seeds gave for the row.
        stability: How far they agree.
        diagnosis: Why they do or don't.
        complete: Whether every seed has explained the row.
        listed_rates: For each feature that is listed, the share of the lists that have it at any rank.
    """

    setting_id: int
    evidence: Evidence
    stability: RowStability
    diagnosis: Diagnosis
    complete: bool
    listed_rates: dict[str, float]

    @property
    def setting(self) -> Setting:
        """The setting under which the row was explained."""
        return self.evidence.setting


@dataclass(frozen=True)
class Inspection:
    """One row under each of the chosen settings.

    Attributes:
        sweep: The sweep's name.
        row: The explained row.
        k: How many of its features are compared.
        is_trivial: Whether that takes in every feature.
        verdicts: One for each chosen setting.
        in_use_setting_id: The id of the sweep's setting in use, if it has one.
        what_ifs: The row's what-if for each feature's name. It is empty unless they were measured.
    """

    sweep: str
    row: Row
    k: int
    is_trivial: bool
    verdicts: list[RowVerdict]
    in_use_setting_id: int | None
    what_ifs: dict[str, float]

    @property
    def usual(self) -> RowVerdict:
        """The verdict under the setting in use, else under the one nearest lime's defaults."""
        return min(
            self.verdicts,
            key=lambda each: (each.setting_id != self.in_use_setting_id, gap_from_defaults(each.setting)),
        )


class _Numbered(NamedTuple):
    id: int
    setting: Setting


def inspect_row(
    database: Database, name: str | None, row_name: str, k: int | None, where: Sequence[str]
) -> Inspection:
    """Find a row of a sweep, and judge it under the settings that `where` leaves.

    Args:
        database: The sweep's database.
        name: The sweep's name, or None for the only one.
        row_name: The row's row_id or row_key.
        k: How many of its features are compared, or None for the default.
        where: Conditions on the settings.
    """
    summary = database.read(read_summary, name)
    sweep, k = summary.sweep, choose_k(summary, k)
    row = database.read(find_row, sweep, row_name)
    chosen = database.read(choose_slice, sweep, where)
    if chosen.positions is not None:
        raise InputError(
            "one row is inspected, so conditions can only be on settings, as in 'num_samples = 500'"
        )
    verdicts = judge_row(database, summary, row, k, list(chosen.settings))
    effects = database.read(read_what_ifs, sweep, [row.position]).effects.ravel().tolist()
    what_ifs = {summary.features[number].name: effect for number, effect in enumerate(effects)}
    return Inspection(sweep.name, row, k, is_trivial(sweep, k), verdicts, sweep.in_use_setting_id, what_ifs)


def judge_row(
    database: Database, summary: SweepSummary, row: Row, k: int, chosen: Sequence[int]
) -> list[RowVerdict]:
    """A row's verdict under some settings. Each draws on those with other sample counts, chosen or not.

    Args:
        database: The sweep's database.
        summary: The sweep's plan.
        row: The row to judge.
        k: How many of its features are compared.
        chosen: The ids of the settings.
    """
    grid = families((_Numbered(*entry) for entry in summary.settings.items()), *SAMPLE_KEYS)
    wanted = set(chosen)
    needed = [family for family in grid if any(each.id in wanted for each in family)]
    ids = [each.id for family in needed for each in family]
    spreads = database.read(read_feature_spreads, ids, row, k)
    series = [summary.series[key] for key in ids]
    lists = dict(zip(ids, read_lists(database, series, [row.position], k), strict=True))
    depth = max(summary.sweep.longest_list, k)
    whole_lists = dict(zip(ids, read_lists(database, series, [row.position], depth), strict=True))

    def evidence_of(key: int, setting: Setting) -> Evidence:
        qualities = [Quality(each) for each in lists[key].quality.ravel().tolist() if each != NOT_DONE]
        if not method_of(setting).has_std_errors:
            return Evidence(setting, qualities, spreads[key])
        boundaries = database.read(read_boundaries, summary.series[key], row, k)
        names = [each.name for each in summary.features]
        return Evidence(setting, qualities, spreads[key], boundaries, names)

    verdicts = {}
    for family in needed:
        evidences = [evidence_of(*each) for each in family]
        for (key, _), evidence, diagnosis in zip(family, evidences, diagnose(evidences, k), strict=True):
            if key in wanted:
                [stability] = row_stabilities(lists[key], summary.pairs, [row])
                complete = len(evidence.qualities) == len(summary.seeds)
                rates = _listed_rates(whole_lists[key], summary)
                verdicts[key] = RowVerdict(key, evidence, stability, diagnosis, complete, rates)
    return [verdicts[key] for key in chosen if key in verdicts]


def _listed_rates(lists: Lists, summary: SweepSummary) -> dict[str, float]:
    features = lists.features[:, lists.usable]
    counts = Counter(features[features != NO_FEATURE].tolist())
    return {summary.features[number].name: count / features.shape[1] for number, count in counts.items()}
