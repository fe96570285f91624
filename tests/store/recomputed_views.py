"""Each view, worked out in plain Python from a made-up sweep's raw lists."""

from collections import Counter
from itertools import combinations, product
from statistics import fmean, variance

import pytest

from limesweep.methods import ADDED_KEYS, setting_to_columns
from limesweep.records import DIAGNOSTICS
from store.made_up_sweeps import BINS, cell_columns, failure_columns

MEASURES = (
    "jaccard",
    "top1",
    "feature_agreement",
    "rank_agreement",
    "sign_agreement",
    "signed_rank_agreement",
    "weight_distance",
    "pairwise_rank_agreement",
)


def assert_same_rows(found, expected):
    """In any order, with floats nearly equal and of that type."""

    def keys(row):
        names = [
            "setting_id",
            "setting_a",
            "setting_b",
            "k",
            "seed",
            "seed_a",
            "seed_b",
            "row_id",
            "rank",
            "feature",
            "attribute",
        ]
        return [row[name] for name in names if name in row]

    found, expected = sorted(found, key=keys), sorted(expected, key=keys)
    assert [keys(row) for row in found] == [keys(row) for row in expected]
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.keys() == theirs.keys()
        for name, value in theirs.items():
            assert isinstance(ours[name], float) == isinstance(value, float), (name, ours)
            if ours[name] != value:
                assert ours[name] == pytest.approx(value, rel=1e-12, abs=1e-15), (name, ours)


def _sign(weight):
    return (weight > 0) - (weight < 0)


def _mean(values):
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def _least(values):
    return min((value for value in values if value is not None), default=None)


def _setting(sweep, setting_id):
    setting = sweep.settings[setting_id]
    added = {key: setting.get(key) for key in ADDED_KEYS}
    return {"sweep": sweep.name, "setting_id": setting_id, **setting_to_columns(setting), **added}


def _job(sweep, setting_id, seed, position):
    return _setting(sweep, setting_id) | {"seed": seed, "row_id": sweep.rows[position]["row_id"]}


def _depths(sweep):
    for setting_id, k in product(sweep.grid, range(1, sweep.longest + 1)):
        yield setting_id, k, _setting(sweep, setting_id) | {"k": k}


def _compare(sweep, series_a, series_b, position, k):
    """None unless both jobs are done."""
    results = [sweep.results.get((*series, position)) for series in (series_a, series_b)]
    if None in results:
        return None
    if any(result["quality"] == "empty" for result in results) or not any(
        result["list"] for result in results
    ):
        return dict.fromkeys(MEASURES)
    a, b = (dict(result["list"][:k]) for result in results)
    both, either = a.keys() & b.keys(), a.keys() | b.keys()
    same_rank = {one for one, other in zip(a, b, strict=False) if one == other}
    same_sign = {name for name in both if _sign(a[name]) == _sign(b[name])}
    distance = sum(abs(a.get(name, 0) - b.get(name, 0)) for name in either)
    return {
        "jaccard": len(both) / len(either),
        "top1": float(list(a)[:1] == list(b)[:1]),
        "feature_agreement": len(both) / k,
        "rank_agreement": len(same_rank) / k,
        "sign_agreement": len(same_sign) / k,
        "signed_rank_agreement": len(same_rank & same_sign) / k,
        "weight_distance": distance / sum(map(abs, [*a.values(), *b.values()])),
        "pairwise_rank_agreement": _pairs_in_one_order(list(a), list(b)),
    }


def _pairs_in_one_order(a, b):
    if a == b:
        return 1.0
    if not a or not b:
        return 0.0
    in_a, in_b = ({name: top.index(name) if name in top else len(top) for name in a + b} for top in (a, b))
    return fmean(_sign(in_a[f] - in_a[g]) == _sign(in_b[f] - in_b[g]) for f, g in combinations(in_a, 2))


def references_of(sweep, setting_id):
    """The current reference, if its lists are of the setting's direction."""
    direction = sweep.settings[setting_id].direction
    return [series for series in sweep.references[-1:] if sweep.settings[series[0]].direction == direction]


def _scored(comparisons):
    return [found for found in comparisons if found and found["jaccard"] is not None]


def series_means(sweep, series_a, series_b, k, positions=None):
    positions = range(len(sweep.rows)) if positions is None else positions
    scored = _scored(_compare(sweep, series_a, series_b, position, k) for position in positions)
    return {"n_rows": len(scored), **{name: _mean(row[name] for row in scored) for name in MEASURES}}


def jobs(sweep):
    for job, result in sweep.results.items():
        yield _job(sweep, *job) | {"state": "done", "attempts": result["attempts"], "error": None}
    for job, (state, worker) in sweep.open_jobs.items():
        shown = "pending" if worker in ("late", "gone") else state
        yield _job(sweep, *job) | {"state": shown, **failure_columns(state)}


def explanations(sweep):
    for job, result in sweep.results.items():
        of_row = {name: sweep.rows[job[2]][name] for name in ("label", "prediction")}
        yield (
            _job(sweep, *job)
            | of_row
            | {name: result[name] for name in (*DIAGNOSTICS, "quality", "engine", "samples_used")}
        )


def _condition(sweep, setting_id, position, name):
    cell = sweep.cells[name][position]
    if sweep.is_categorical(name):
        return f"{name}={cell or 'missing'}"
    if sweep.settings[setting_id].get("discretizer") in ("none", None):
        return name
    if cell is None:
        return f"{name} is missing"
    return next(text for _, high, text in BINS if high is None or cell <= high).format(name)


def rankings(sweep):
    for job, result in sweep.results.items():
        for rank, (name, weight) in enumerate(result["list"], 1):
            condition = _condition(sweep, job[0], job[2], name)
            yield _job(sweep, *job) | {
                "rank": rank,
                "feature": name,
                "weight": weight,
                "condition": condition,
                "std_error": result["std_errors"] and result["std_errors"][rank - 1],
                "settled": result["settled"] and result["settled"][rank - 1],
            }


def explained_rows(sweep):
    for row in sweep.rows:
        yield {"sweep": sweep.name, **{name: value for name, value in row.items() if name != "label"}}


def row_values(sweep):
    for name, cells in sweep.cells.items():
        for row, cell in zip(sweep.rows, cells, strict=True):
            keys = {"sweep": sweep.name, "row_id": row["row_id"], "feature": name}
            yield keys | cell_columns(cell) | {"listed_as": name}


def row_attributes(sweep):
    for name, cells in sweep.attributes.items():
        for row, cell in zip(sweep.rows, cells, strict=False):
            yield {"sweep": sweep.name, "row_id": row["row_id"], "attribute": name, **cell_columns(cell)}


def faithfulness(sweep):
    for (setting_id, k, position), (effect, random_effect) in sweep.effects.items():
        keys = {"k": k, "row_id": sweep.rows[position]["row_id"]}
        yield _setting(sweep, setting_id) | keys | {"effect": effect, "random_effect": random_effect}


def row_agreement(sweep):
    for (setting_id, k, keys), (a, b) in product(_depths(sweep), sweep.pairs):
        for position, row in enumerate(sweep.rows):
            if measures := _compare(sweep, (setting_id, a), (setting_id, b), position, k):
                yield keys | {"seed_a": a, "seed_b": b, "row_id": row["row_id"], **measures}


def pair_agreement(sweep):
    for (setting_id, k, keys), (a, b) in product(_depths(sweep), sweep.pairs):
        yield keys | {"seed_a": a, "seed_b": b, **series_means(sweep, (setting_id, a), (setting_id, b), k)}


def setting_agreement(sweep):
    seeds = list(zip(sweep.seeds, [*sweep.seeds[1:], sweep.seeds[0]], strict=True))
    for (a, b), k in product(combinations(sweep.grid, 2), range(1, sweep.longest + 1)):
        keys = {"sweep": sweep.name, "setting_a": a, "setting_b": b, "k": k}
        keys |= {"method_a": sweep.settings[a].method, "method_b": sweep.settings[b].method}
        for position, row in enumerate(sweep.rows):
            scored = _scored(_compare(sweep, (a, one), (b, other), position, k) for one, other in seeds)
            means = {f"{name}_mean": _mean(each[name] for each in scored) for name in MEASURES}
            yield keys | {"row_id": row["row_id"], "n_pairs": len(scored), **means}


def reference_agreement(sweep):
    for setting_id, k, keys in _depths(sweep):
        for seed, reference in product(sweep.against, references_of(sweep, setting_id)):
            means = series_means(sweep, (setting_id, seed), reference, k)
            yield keys | {"seed": seed} | {name: means[name] for name in ("n_rows", "jaccard", "top1")}


def setting_stability(sweep, positions=None, only_k=None):
    for setting_id, k, keys in _depths(sweep):
        if only_k not in (None, k):
            continue
        pairs = [series_means(sweep, (setting_id, a), (setting_id, b), k, positions) for a, b in sweep.pairs]
        against = [
            series_means(sweep, (setting_id, seed), reference, k, positions)
            for seed, reference in product(sweep.against, references_of(sweep, setting_id))
        ]
        own = [(setting_id, seed) for seed in sweep.seeds]
        fits = [
            result
            for job, result in sweep.results.items()
            if job[:2] in own and (positions is None or job[2] in positions)
        ]
        yield keys | {
            "n_pairs": sum(pair["n_rows"] > 0 for pair in pairs),
            "n_rows_min": _least(pair["n_rows"] for pair in pairs),
            "jaccard_mean": _mean(pair["jaccard"] for pair in pairs),
            "jaccard_min": _least(pair["jaccard"] for pair in pairs),
            "top1_mean": _mean(pair["top1"] for pair in pairs),
            "top1_min": _least(pair["top1"] for pair in pairs),
            "reference_jaccard": _mean(seed["jaccard"] for seed in against),
            "reference_top1": _mean(seed["top1"] for seed in against),
            "r2_mean": _mean(fit["r2"] for fit in fits),
            "neighbour_mass_mean": _mean(fit["neighbour_mass"] for fit in fits),
            "starved_share": _mean(fit["quality"] == "starved" for fit in fits),
            "empty_share": _mean(fit["quality"] == "empty" for fit in fits),
            "complete": not any(job[:2] in own + references_of(sweep, setting_id) for job in sweep.open_jobs),
        }


def row_stability(sweep):
    for (setting_id, k, keys), (position, row) in product(_depths(sweep), enumerate(sweep.rows)):
        pairs = _scored(
            _compare(sweep, (setting_id, a), (setting_id, b), position, k) for a, b in sweep.pairs
        )
        yield keys | {
            "row_id": row["row_id"],
            "jaccard_mean": _mean(pair["jaccard"] for pair in pairs),
            "jaccard_min": _least(pair["jaccard"] for pair in pairs),
            "top1_mean": _mean(pair["top1"] for pair in pairs),
            "n_pairs": len(pairs),
        }


def feature_stability(sweep):
    for (setting_id, k, keys), (position, row) in product(_depths(sweep), enumerate(sweep.rows)):
        results = [sweep.results.get((setting_id, seed, position)) for seed in sweep.seeds]
        lists = [dict(result["list"]) for result in results if result and result["quality"] != "empty"]
        for name, count in Counter(name for ranked in lists for name in list(ranked)[:k]).items():
            weights = [ranked[name] for ranked in lists if name in ranked]
            yield keys | {
                "row_id": row["row_id"],
                "feature": name,
                "inclusion_rate": count / len(lists),
                "weight_mean": fmean(weights),
                "weight_variance": variance(weights) if len(weights) > 1 else None,
                "sign_agreement": max(Counter(map(_sign, weights)).values()) / len(weights),
            }


def what_ifs(sweep):
    for position, (_, effects) in sweep.what_ifs.items():
        for name, effect in effects.items():
            yield {
                "sweep": sweep.name,
                "row_id": sweep.rows[position]["row_id"],
                "feature": name,
                "effect": effect,
            }


def reason_checks(sweep):
    for (setting_id, k, keys), seed, position in product(_depths(sweep), sweep.seeds, sweep.what_ifs):
        if (setting_id, seed, position) not in sweep.results:
            continue
        setting, (floor, effects) = sweep.settings[setting_id], sweep.what_ifs[position]
        top = dict(sweep.results[setting_id, seed, position]["list"][:k])
        has_slopes = setting.get("discretizer") == "none" and setting.direction == "any"
        wrong_way = any(
            weight * effects[name] < 0
            and abs(effects[name]) > max(floor, max(map(abs, effects.values())) / 4)
            for name, weight in top.items()
            if sweep.is_categorical(name) or not has_slopes
        )
        size = {"any": abs, "positive": lambda x: max(x, 0), "negative": lambda x: max(-x, 0)}[
            setting.direction
        ]
        listed = max((size(effects[name]) for name in top), default=0)
        missed = any(size(effects[name]) > max(floor, 1.5 * listed) for name in effects.keys() - top.keys())
        found = {"wrong_way": wrong_way, "missed_cause": missed, "misled": wrong_way or missed}
        yield keys | _job(sweep, setting_id, seed, position) | found
