"""Small sweeps with awkward results, as plain Python data and as rows of the base tables."""

import json
import random
import time
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, groupby, product

import numpy as np
import sqlalchemy as sa

from limesweep.data.dataset import Column, Dataset
from limesweep.methods import setting_to_columns
from limesweep.methods.converged.setting import ConvergedSetting
from limesweep.methods.function import FunctionSetting
from limesweep.methods.lime.setting import LimeSetting
from limesweep.records import DIAGNOSTICS
from limesweep.store import tables
from limesweep.store.db.migrate import open_database
from limesweep.store.queue.enqueue import write_blobs

QUALITIES = ["ok", "starved", "empty"]
BINS = [(None, 25.0, "{} <= 25.00"), (25.0, 40.0, "25.00 < {} <= 40.00"), (40.0, None, "{} > 40.00")]
ODD_NAME = 'it\'s <= "5%" :x'
# A job's stored state, and the run that holds it.
OPEN_STATES = [("pending", None), ("failed", None), *(("running", who) for who in ("live", "late", "gone"))]


@dataclass
class Sweep:
    name: str
    cells: dict  # by feature, a value for each row
    settings: dict  # by setting_id
    seeds: list
    pairs: list
    against: list = field(default_factory=list)
    references: list = field(default_factory=list)  # (setting_id, seed); the last is the current one
    off_grid: tuple = ()
    attributes: dict = field(default_factory=dict)  # by name, a value for each of the first rows
    effects: dict = field(default_factory=dict)  # by (setting_id, k, position)
    task: str = "classification"
    rows: list = field(default_factory=list)
    results: dict = field(default_factory=dict)  # by (setting_id, seed, position)
    open_jobs: dict = field(default_factory=dict)  # likewise

    @property
    def grid(self):
        return [setting_id for setting_id in self.settings if setting_id not in self.off_grid]

    @property
    def series(self):
        return [*product(self.grid, self.seeds), *self.references]

    @property
    def longest(self):
        return max((len(result["list"]) for result in self.results.values()), default=0)

    def is_categorical(self, feature):
        return any(isinstance(cell, str) for cell in self.cells[feature])

    @cached_property
    def what_ifs(self):
        """By position, a floor and each feature's effect. The second row has none, and the third failed."""
        rng = random.Random(self.name)
        positions = range(len(self.rows)) if len(self.cells) < 100 else []
        return {
            at: (rng.choice([0.0, 0.5, 1.0]), {name: round(rng.gauss(0, 1) ** 3, 1) for name in self.cells})
            for at in positions
            if at not in (1, 2)
        }

    def invent(self, listed, lengths, is_done=lambda _setting_id, _seed, _position: True):
        rng = random.Random(self.name)
        for position in range(len(next(iter(self.cells.values())))):
            number = position * 2.5 if self.task == "regression" else None
            self.rows.append(
                {
                    "row_id": 100 - 7 * position,
                    "row_key": f"key {position}",
                    "target": rng.choice(["yes", "no"]) if number is None else str(number),
                    "target_number": number,
                    "label": "yes",
                    "prediction": rng.random(),
                    "predicted_class": ["yes", "no"][position % 2],
                    "margin": position / 20,
                }
            )
            truth = {feature: rng.gauss(0, 1) for feature in listed}
            for setting_id, seed in self.series:
                job = setting_id, seed, position
                if is_done(*job):
                    self.results[job] = _result(rng, truth, rng.choice(lengths), self.settings[setting_id])
                else:
                    self.open_jobs[job] = OPEN_STATES[(seed + position // 2) % len(OPEN_STATES)]
        return self


def _result(rng, truth, length, setting):
    # Rounding makes ties, and weights of exactly zero.
    digits = rng.choice([0, 1, 17])
    weights = [(feature, round(weight + rng.gauss(0, 0.3), digits)) for feature, weight in truth.items()]
    ranked = sorted(weights, key=lambda entry: -abs(entry[1]))[:length]
    quality = rng.choices(QUALITIES, [7, 2, 1])[0] if any(weight for _, weight in ranked) else "empty"
    facts = {"quality": quality, "attempts": rng.choice([1, 2]), "engine": rng.choice(["fast", "lime"])}
    facts |= {name: rng.random() for name in DIAGNOSTICS} | dict.fromkeys(
        ["std_errors", "settled", "samples_used"]
    )
    if setting.direction == "positive":
        ranked = [entry for entry in ranked if entry[1] > 0]
    if setting.method == "converged":
        facts |= {
            "std_errors": [rng.random() for _ in ranked],
            "settled": [rng.random() < 0.5 for _ in ranked],
        }
        facts |= {"samples_used": rng.choice([8192, 2**20]), "neighbour_mass": None, "engine": None}
    elif setting.method != "lime":
        facts |= dict.fromkeys([*DIAGNOSTICS, "engine"])
    return {"list": ranked, **facts}


def _setting(multiplier, **options):
    return LimeSetting(kernel_multiplier=multiplier, kernel_width=multiplier * 2, **options)


def _bank():
    cells = {
        "age": [19.0, 25.0, 28.0, 29.0, 30.0, 40.0, 41.0, 55.0, 63.0, None, 22.0, 35.0],
        "job": [
            "admin",
            "cook",
            "admin",
            None,
            "cook",
            "a=b",
            "admin",
            "missing",
            "cook",
            "cook",
            "cook",
            "Z",
        ],
        "zip": ["9", "10", "200"] * 4,
        "margin": [0.0] * 11 + [1.0],
        ODD_NAME: [float(number) for number in range(12)],
        "it's": ["x'; DROP TABLE ls_rows; --", "y"] * 6,
        "größe": [0.0] * 8 + [1.0, 2.0, 3.0, 4.0],
    }
    settings = {
        1: _setting(1.0),
        2: _setting(0.5, num_samples=500),
        3: _setting(0.5),
        4: _setting(0.25, discretizer="none", sample_around_instance=True),
        5: _setting(1.0, num_samples=20000),
    }
    seeds = [1, 2, 3, 2**32 - 1]
    sweep = Sweep("bank", cells, settings, seeds, list(combinations(seeds, 2)), [1, 3], off_grid=(5,))
    sweep.references = [(1, 999), (5, 1000)]
    sweep.attributes, sweep.effects = {"sex": ["f", "m"] * 6}, {(1, 3, 4): (0.1, 0.2)}
    sweep.invent(list(cells), lengths=[0, 1, 2, 4, 5, 6, 7, 7, 7, 7])
    for (setting_id, seed, _), result in sweep.results.items():
        if (setting_id, seed) == (4, 2):  # so that some pairs have nothing to score
            result["quality"] = "empty"
    return sweep


def _half_done():
    """Setting 11 is done, 12 partly, and 13 not at all."""
    cells = {name: [float(number) for number in range(6)] for name in ("x", "age", "z")}
    settings = {11: _setting(1.0), 12: _setting(2.0), 13: _setting(4.0)}
    sweep = Sweep("half", cells, settings, [1, 2, 3, 4], [(1, 2), (3, 4)], [1, 2], task="regression")
    return sweep.invent(cells, [3], lambda setting, seed, at: setting == 11 or (setting == 12 and at > seed))


def _wide():
    """Features whose characters take one, two and three bytes. Only its reference is unfinished."""
    cells = {f"f{number}": [1.0, 50.0] for number in range(2100)}
    listed = [f"f{number}" for number in [*range(40, 48), *range(76, 150), *range(2090, 2100)]]
    sweep = Sweep("wide", cells, {21: _setting(1.0)}, [1, 2], [(1, 2)], [1], [(21, 9)])
    sweep.invent(listed, [85, 90], lambda _setting, seed, position: (seed, position) != (9, 1))
    for result in sweep.results.values():
        result["quality"] = "ok"
    return sweep


def _methods():
    """Lists with no entries, columns that only some methods have, and columns named like a setting's."""
    cells = {
        "flag": ["True", "False"] * 4,
        "method": ["cash", "card and cash"] * 4,
        "rate": [float(np.float32(number / 10)) for number in range(8)],
        "size": ["1", "2", "3", "4+"] * 2,
        "state": ["missing", "known"] * 4,
    }
    settings = {
        51: FunctionSetting(method="my:weights", options='{"n": 100}', direction="positive"),
        52: FunctionSetting(method="my:weights", options='{"n": 20}'),
        53: ConvergedSetting(kernel_width=2.0, direction="positive"),
        54: _setting(1 / 3),
    }
    sweep = Sweep("methods", cells, settings, [1, 2, 3], [(1, 2), (1, 3), (2, 3)], [1, 2], [(53, 9)])
    sweep.attributes = {
        "sex": ["f", "m", "m", None, "f", "f"],
        "years": [20.0, 30.0] * 4,
        "margin": [1.0] * 8,
    }
    sweep.effects = {(53, 2, 0): (0.5, 0.25), (53, 2, 5): (-0.1, 0.0), (54, 3, 0): (1.0, 2.0)}
    return sweep.invent(cells, [1, 1, 2, 5])


def _others():
    lone = Sweep("one seed", {"x": [1.0], "y": [2.0]}, {31: _setting(1.0)}, [1], [])
    fresh = Sweep("fresh", {"x": [1.0, 2.0]}, {41: _setting(1.0)}, [1, 2], [(1, 2)])
    return lone.invent(["x", "y"], [2]), fresh.invent(["x"], [1], lambda *_job: False)


SWEEPS = {sweep.name: sweep for sweep in (_bank(), _half_done(), _wide(), _methods(), *_others())}


def filled_database(address):
    database = open_database(address, create=True)
    database.write(_insert, tables.ranks, [{"rank": rank} for rank in range(1, 101)])
    for sweep_id, sweep in enumerate(SWEEPS.values(), 1):
        database.write(_store_inputs, sweep_id, sweep)
        database.write(_store_jobs, sweep_id, sweep)
    return database


def _insert(connection, table, rows, **shared):
    """Columns that the views do not read are left blank."""
    blank = {
        column.name: ""
        if isinstance(column.type, sa.Text)
        else False
        if column.type.python_type is bool
        else 0
        for column in table.c
        if not column.nullable and column.name != "id"
    }
    if rows:
        connection.execute(table.insert(), [blank | shared | row for row in rows])


def _series_id(setting_id, seed):
    return setting_id * 10**10 + seed


def _store_inputs(connection, sweep_id, sweep):
    reference = _series_id(*sweep.references[-1]) if sweep.references else None
    facts = {"name": sweep.name, "task": sweep.task, "longest_list": sweep.longest}
    facts |= {"n_rows": len(sweep.rows), "n_features": len(sweep.cells)}
    facts["model_description"] = json.dumps({"classes": ["no", "yes", "maybe"]})
    _insert(connection, tables.sweeps, [facts], id=sweep_id, reference_series_id=reference)
    names = list(enumerate(sweep.cells))
    contents = {
        tables.features: [
            {"feature": feature, "name": name, "categorical": sweep.is_categorical(name)}
            for feature, name in names
        ],
        tables.columns: [{"number": number, "name": name, "feature": number} for number, name in names],
        tables.bins: [
            {"discretizer": kind, "feature": feature, "bin": place, "low": low, "high": high}
            | {"condition": condition.format(name) if kind == "quartile" else "another discretizer's"}
            for kind, (feature, name) in product(["decile", "quartile"], names[:150] + names[2090:])
            for place, (low, high, condition) in enumerate([*BINS, (None, None, "{} is missing")])
        ],
        tables.rows: [{"position": position, **row} for position, row in enumerate(sweep.rows)],
        tables.cells: [
            {"position": position, "feature": feature, **cell_columns(cell)}
            for feature, name in names
            for position, cell in enumerate(sweep.cells[name])
        ],
        tables.attributes: [
            {"position": position, "attribute": name, **cell_columns(cell)}
            for name, cells in sweep.attributes.items()
            for position, cell in enumerate(cells)
        ],
        tables.faithfulness: [
            dict(zip(["setting_id", "k", "position", "effect", "random_effect"], key + effects, strict=True))
            for key, effects in sweep.effects.items()
        ],
        tables.what_if_rows: [
            {"position": 2, "effect_floor": None},
            *({"position": at, "effect_floor": floor} for at, (floor, _) in sweep.what_ifs.items()),
        ],
        tables.what_ifs: [
            {"position": at, "feature": feature, "effect": effects[name]}
            for at, (_, effects) in sweep.what_ifs.items()
            for feature, name in names
        ],
        tables.settings: [
            {"id": key, "in_grid": key in sweep.grid, **setting_to_columns(setting)}
            for key, setting in sweep.settings.items()
        ],
        tables.seeds: [{"seed": seed, "against_reference": seed in sweep.against} for seed in sweep.seeds],
        tables.pairs: [{"seed_a": seed_a, "seed_b": seed_b} for seed_a, seed_b in sweep.pairs],
        tables.series: [
            {"id": _series_id(key, seed), "setting_id": key, "seed": seed, "n_rows": len(sweep.rows)}
            for key, seed in sweep.series
        ],
    }
    for table, rows in contents.items():
        _insert(connection, table, rows, sweep_id=sweep_id)
    nothing = {"row_ids": (), "row_keys": [], "targets": [], "target_numbers": [], "train_classes": None}
    no_rows, columns = np.empty((0, len(names))), tuple(map(Column, sweep.cells))
    dataset = Dataset(columns=columns, train=no_rows, rows=no_rows, target_digest="", **nothing)
    write_blobs(connection, sweep_id, {"rows": dataset.to_blobs()["rows"]})


def cell_columns(cell):
    is_text = isinstance(cell, str)
    return {"value_text": cell if is_text else None, "value_number": None if is_text else cell}


def _store_jobs(connection, sweep_id, sweep):
    characters = {name: chr(48 + feature) for feature, name in enumerate(sweep.cells)}
    pack = json.dumps if connection.dialect.name == "sqlite" else list
    results = [
        {name: result[name] for name in ("attempts", "samples_used", *DIAGNOSTICS)}
        | {
            "series_id": _series_id(setting_id, seed),
            "position": position,
            "quality": QUALITIES.index(result["quality"]),
            "by_stock_lime": result["engine"] == "lime",
            "features": "".join(characters[name] for name, _ in result["list"]),
            "weights": pack([weight for _, weight in result["list"]]),
            "std_errors": None if result["std_errors"] is None else pack(result["std_errors"]),
            "settled": None
            if result["settled"] is None
            else "".join(f"{flag:d}" for flag in result["settled"]),
        }
        for (setting_id, seed, position), result in sweep.results.items()
    ]
    _insert(connection, tables.results, results)
    run_ids = {who: sweep_id * 10 + number for number, who in enumerate(["live", "late", "gone"])}
    leases = [("live", time.time() + 1e5), ("late", time.time() - 60)]
    runs = [{"id": run_ids[who], "expires_at": until} for who, until in leases]
    _insert(connection, tables.runs, runs, sweep_id=sweep_id)
    ranges = []
    stretches = groupby(sorted(sweep.open_jobs), lambda job: (job[:2], sweep.open_jobs[job]))
    for (series, (state, who)), jobs in stretches:
        positions = [job[2] for job in jobs]
        ranges.append(
            {"series_id": _series_id(*series), "start": positions[0], "stop": positions[-1] + 1}
            | {"state": state, "run_id": run_ids.get(who), **failure_columns(state)}
        )
    _insert(connection, tables.queue, ranges, sweep_id=sweep_id)


def failure_columns(state):
    return {"attempts": 3, "error": "ValueError: no"} if state == "failed" else {"attempts": 0, "error": None}
