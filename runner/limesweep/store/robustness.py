"""What `robustness` stores: the lists of each draw, from which it resumes, and the figures that follow."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import sqlalchemy as sa

from limesweep.records import Floats
from limesweep.store import tables as t
from limesweep.store.db.bulk import among, insert_many, insert_records
from limesweep.store.queries.lists import NO_FEATURE, NOT_DONE, Lists
from limesweep.store.sweeps import StoredSweep, hold_sweep

SOURCES = SEED, NUDGE, BACKGROUND, REFIT = "seed", "nudge", "background", "refit"

_lists = t.robustness_lists.c


class Draw(NamedTuple):
    """One random change.

    Attributes:
        source: What is changed.
        nudge: The size of the nudge, or 0 under another source.
        number: Which of the source's draws it is, from 1.
    """

    source: str
    nudge: float
    number: int

    @classmethod
    def of(cls, source: str, nudge: float, number: int) -> Self:
        """The draw with this `number` of a `source`, in a measurement whose nudges have the size `nudge`."""
        return cls(source, float(nudge) if source == NUDGE else 0.0, number)


class DrawnList(NamedTuple):
    """A row's reasons under one setting and draw.

    Attributes:
        setting_id: The setting's id.
        position: The row's position.
        quality: The list's Quality.
        features: Its features' numbers, by rank.
        output_change: How far the draw moves the model's output for the row.
    """

    setting_id: int
    position: int
    quality: int
    features: list[int]
    output_change: float


class Figures(NamedTuple):
    """How far one source moves one setting's reasons.

    Attributes:
        setting_id: The setting's id.
        source: What differs between the two lists that are compared.
        k: How many features of each are compared.
        nudge: The size of the nudge, or None under another source.
        n_rows: How many rows were scored.
        n_draws: In how many draws.
        jaccard_mean: The mean Jaccard.
        jaccard_low: The lower end of its 95% interval. There is none if only one draw was scored.
        jaccard_high: The upper end.
        output_change: The mean absolute change of the model's output.
        n_failed: How many lists could not be computed.
        note: What a reader should know about the source.
    """

    setting_id: int
    source: str
    k: int
    nudge: float | None
    n_rows: int
    n_draws: int
    jaccard_mean: float
    jaccard_low: float | None
    jaccard_high: float | None
    output_change: float
    n_failed: int
    note: str | None = None


def write_drawn_lists(
    connection: sa.Connection, sweep: StoredSweep, draw: Draw, lists: Sequence[DrawnList]
) -> None:
    """Store those `lists` of a `draw` that `sweep` lacks. Another command may have stored some meanwhile."""
    hold_sweep(connection, sweep)
    of_settings = among(_lists.setting_id, {each.setting_id for each in lists})
    query = sa.select(_lists.setting_id, _lists.position).where(
        _lists.sweep_id == sweep.id, of_settings, _of_source(draw), _lists.draw == draw.number
    )
    stored = set(map(tuple, connection.execute(query)))
    rows = (
        (sweep.id, key, *draw, position, quality, _text(features), change)
        for key, position, quality, features, change in lists
        if (key, position) not in stored
    )
    insert_many(connection, t.robustness_lists, list(_lists.keys()), rows)


def count_drawn_lists(
    connection: sa.Connection, sweep_id: int, positions: Sequence[int]
) -> Counter[tuple[int, Draw]]:
    """How many of the rows at `positions` have a list, by setting id and draw, in the sweep `sweep_id`."""
    keys = _lists["setting_id", "source", "nudge", "draw"]
    query = sa.select(*keys, sa.func.count()).where(
        _lists.sweep_id == sweep_id, among(_lists.position, positions)
    )
    counts = connection.execute(query.group_by(*keys))
    return Counter({(key, Draw(*draw)): count for key, *draw, count in counts})


def read_drawn_lists(
    connection: sa.Connection, sweep_id: int, setting_id: int, last: Draw, positions: Sequence[int], k: int
) -> tuple[Lists, Floats]:
    """One source's lists with a series for each draw, and the changes of output as (draws, rows).

    Args:
        sweep_id: The sweep's id.
        setting_id: The setting's id.
        last: The source's last draw.
        positions: The rows' positions.
        k: How many entries of each list to read.
    """
    shape = last.number, len(positions)
    lists = Lists(np.full((k, *shape), NO_FEATURE, np.int16), np.full(shape, NOT_DONE, np.int8))
    changes, places = np.full(shape, np.nan), {position: place for place, position in enumerate(positions)}
    query = sa.select(*_lists["draw", "position", "quality", "features", "output_change"]).where(
        _lists.sweep_id == sweep_id, _lists.setting_id == setting_id, _of_source(last)
    )
    found = connection.execute(query.where(among(_lists.position, positions)))
    for number, position, quality, text, change in found:
        draw, row, top = number - 1, places[position], text[:k]
        lists.features[: len(top), draw, row] = [ord(each) - t.FIRST_FEATURE_CHARACTER for each in top]
        lists.quality[draw, row], changes[draw, row] = quality, change
    return lists, changes


def write_robustness(
    connection: sa.Connection,
    sweep: StoredSweep,
    k: int,
    chosen: Sequence[int],
    setting_ids: Iterable[int],
    figures: Sequence[Figures],
) -> None:
    """Store figures in place of those for the same settings, k and chosen rows.

    Args:
        sweep: The sweep that was measured.
        k: The depth at which its lists were compared.
        chosen: The positions of all the rows for which the figures speak.
        setting_ids: The settings that were measured.
        figures: What was found.
    """
    hold_sweep(connection, sweep)
    stored, keys = t.robustness.c, {"sweep_id": sweep.id, "chosen_digest": _digest(chosen)}
    same = [stored[name] == value for name, value in keys.items()]
    connection.execute(
        t.robustness.delete().where(*same, stored.k == k, among(stored.setting_id, setting_ids))
    )
    insert_records(connection, t.robustness, figures, **keys, n_chosen=len(chosen))


def read_robustness(connection: sa.Connection, sweep_id: int, chosen: Sequence[int]) -> list[Figures]:
    """The figures of the sweep with `sweep_id` that were measured for exactly the `chosen` positions."""
    stored = t.robustness.c
    query = sa.select(stored.chosen_digest, *stored[Figures._fields])
    rows = connection.execute(query.where(stored.sweep_id == sweep_id, stored.n_chosen == len(chosen))).all()
    digest = _digest(chosen) if rows else None
    return [Figures(*row[1:]) for row in rows if row.chosen_digest == digest]


def _of_source(draw: Draw) -> sa.ColumnElement[bool]:
    return sa.and_(_lists.source == draw.source, _lists.nudge == draw.nudge)


def _text(features: list[int]) -> str:
    return "".join(chr(t.FIRST_FEATURE_CHARACTER + feature) for feature in features)


def _digest(positions: Sequence[int]) -> str:
    return hashlib.sha256(np.array(positions, "<i8").tobytes()).hexdigest()
