"""What is said of the held-out scores of trained models."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from limesweep.membership import Membership
from limesweep.store.sweeps import StoredSweep


def score_lines(sweeps: Iterable[StoredSweep]) -> list[str]:
    """The held-out scores of `sweeps` beside a constant guess's. The seeds of a model share a line."""
    by_model = defaultdict(list)
    for sweep in sweeps:
        if sweep.score is not None:
            membership = Membership.of(sweep.name)
            by_model[membership.without_seed if membership else sweep.name].append(sweep)
    return [line for name, seeds in by_model.items() for line in _lines(name, seeds)]


def is_no_better_than_constant(sweep: StoredSweep) -> bool:
    """Whether the model of `sweep` was scored, and did no better than a constant guess."""
    return (
        sweep.score is not None and sweep.baseline_score is not None and sweep.score <= sweep.baseline_score
    )


def score_note(seeds: Sequence[StoredSweep]) -> str:
    """A table's remark on a model that is no better than a constant under any of its `seeds`."""
    n_poor = sum(map(is_no_better_than_constant, seeds))
    if not n_poor:
        return ""
    return "no better than a constant" + (f" in {n_poor} of {len(seeds)}" if n_poor < len(seeds) else "")


def _lines(name: str, seeds: list[StoredSweep]) -> list[str]:
    first = seeds[0]
    scores = ", ".join(f"{sweep.score:z.3f}" for sweep in seeds)
    lines = [f"{name}: held-out {first.score_name} {scores} (a constant guess: {first.baseline_score:z.3f})"]
    if poor := [sweep for sweep in seeds if is_no_better_than_constant(sweep)]:
        which = "" if poor == seeds else f" with seed {', '.join(str(sweep.model_seed) for sweep in poor)}"
        lines.append(
            f"Warning: {name}{which} is no better than a constant guess, so its reasons mean little."
        )
    return lines
