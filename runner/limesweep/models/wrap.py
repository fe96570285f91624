"""Taking on a fitted model: how to call it, what it predicts, and whether that can be explained."""

import logging
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from limesweep.data.dataset import Dataset, input_columns, text_of
from limesweep.data.encode import Target
from limesweep.data.series import refuse_unstorable
from limesweep.errors import InputError, describe
from limesweep.models import matching
from limesweep.models.decode import InputForm
from limesweep.models.libraries import FUNCTION, LIBRARIES, import_problem, library_of, package_of, parts_of
from limesweep.models.libraries.function import Library
from limesweep.models.libraries.scikit_learn import ONE_OUTPUT
from limesweep.models.model import Model, ProbeScreen
from limesweep.models.muting import muted
from limesweep.models.probes import N_FIRST, probe_samples
from limesweep.models.trials.batches import independent_of_batches
from limesweep.models.trials.codes import columns_taken_as_codes
from limesweep.models.trials.precision import check_precision
from limesweep.models.trials.spelling import with_learnt_spellings
from limesweep.models.trials.units import check_units
from limesweep.models.user_code import Folder, SpecFunction
from limesweep.settings import Task

_log = logging.getLogger(__name__)
_PICKLES = (".joblib", ".pkl", ".pickle")
_ROUNDING = 1e-6
_MOST_LABELS = 20
_GIVES_LABELS = (
    "The model gives labels instead of probabilities. Give one with predict_proba, or a function that "
    'returns a column for each class. If these are quantities, set task = "regression".'
)


def read_model_file(path: Path, folder: Path) -> Any:
    own_formats = {suffix: library for library in LIBRARIES.values() for suffix in library.suffixes}
    suffix = path.suffix.lower()
    if suffix not in (*own_formats, *_PICKLES):
        raise InputError(f"model.path: {path.name} should end in {', '.join([*_PICKLES, *own_formats])}.")
    if not path.is_file():
        raise InputError(f"model.path: there is no file at {path}.")
    try:
        if suffix in own_formats:
            return own_formats[suffix].from_file(path.read_bytes())
        import joblib

        with Folder(folder).importable():
            return joblib.load(path)
    except Exception as error:
        raise import_problem(error) or InputError(
            f"model.path: cannot load {path}. {describe(error).splitlines()[0]}"
        ) from error


def wrap_model(
    given: Any,
    dataset: Dataset,
    target: Target | None,
    task: Task | None,
    labels: list[Any] | None,
    screen: ProbeScreen | None,
) -> Model:
    """`labels` are the data's column labels, or None if it came as an array."""
    source = _owner_of(given)
    library = library_of(source)
    if isinstance(source, type):
        raise InputError(f"The model should be a fitted {source.__name__}, not the class itself.")
    if library is FUNCTION and not callable(source):
        raise InputError(
            f"The model should be a fitted estimator or a function, not a {type(given).__name__}."
        )
    if not library.is_fitted(source):
        raise InputError(f"This {type(source).__name__} is not fitted yet.")
    task = library.task(source, task)
    forms = matching.input_forms(source, library.schema(source), input_columns(dataset.columns), labels)
    model = examine(library.copy(source), forms, dataset, target, task, screen)
    check_precision(model, dataset.train)
    return model


def examine(
    source: Any,
    forms: Iterable[InputForm],
    dataset: Dataset,
    target: Target | None,
    task: Task | None,
    screen: ProbeScreen | None = None,
) -> Model:
    """Calls the model on probes only: a real row might crash the process."""
    for part in parts_of(source):
        library_of(part).restrain(part)
    with muted():
        model, outputs = _first_answer(source, forms, dataset, screen)
        float32 = outputs.dtype == np.float32
        outputs = _as_numbers(outputs)
        task = task or _likely_task(outputs, target)
        classes = _classes(model, outputs, target) if task == "classification" else ()
        if task == "regression" and outputs.shape[1] != 1:
            raise InputError(
                f"A regression should give one value for a row, and the model gives {outputs.shape[1]}. "
                + ONE_OUTPUT.format("predict(x)[:, 0]")
            )
        model = independent_of_batches(replace(model, task=task, classes=classes, float32=float32))
        check_units(model)
    _log.info("%s is called as %s, on its input as %s", model.name, model.library.title, model.form.container)
    return model


def _owner_of(given: Any) -> Any:
    """lime's users pass `model.predict_proba`, and the model itself says more about its columns."""
    owner = getattr(given, "__self__", None)
    if not hasattr(owner, "get_params") and package_of(owner) not in LIBRARIES:
        return given
    if given.__name__ == "predict" and hasattr(owner, "predict_proba"):
        raise InputError("The model's predict gives labels instead of probabilities. Pass the model itself.")
    return owner if given.__name__ in ("predict", "predict_proba") else given


def _first_answer(
    source: Any, forms: Iterable[InputForm], dataset: Dataset, screen: ProbeScreen | None
) -> tuple[Model, Any]:
    """The model in the first form in which it answers any probe, and its answers."""
    library, probes, problem = library_of(source), probe_samples(dataset), None
    name, versions = _name(source, library), _versions(source)
    for form in forms:
        model = Model(name, "regression", (), False, source, library, form, dataset.columns, versions, probes)
        if screen and model.may_crash:
            model = replace(model, probes=screen(model, probes))
        if form.container != "codes":
            coded = columns_taken_as_codes(model, dataset, screen)
            matching.require_categorical([dataset.columns[j] for j in coded])
        answers, error = _answers(model)
        if answers:
            return with_learnt_spellings(model, screen), np.vstack(answers)
        absent = [label for label in library.schema(source).names or () if label not in form.labels]
        cause = matching.mismatch(absent, []) if absent else "The model failed on every trial sample."
        problem = problem or (cause, error)
    assert problem is not None
    raise InputError(f"{problem[0]} {describe(problem[1])}") from problem[1]


def _answers(model: Model) -> tuple[list[Any], Any]:
    """For the first probes together, or else one by one. Also the first error."""
    assert model.probes is not None
    probes, answers, errors = model.probes[:N_FIRST], [], []
    for batches in ([probes], np.split(probes, len(probes))):
        for batch in batches:
            try:
                answer = model.call(model.model_input(batch))
            except Exception as error:
                errors.append(error)
                continue
            if answer.ndim not in (1, 2) or len(answer) != len(batch) or answer.size == 0:
                raise InputError(
                    f"The model returned shape {answer.shape} for {len(batch)} rows. It should return a "
                    "value, or a row of probabilities, for each. Of several outputs, return one."
                )
            answers.append(answer.reshape(len(batch), -1))
        if answers:
            break
    return answers, next(iter(errors), None)


def _as_numbers(outputs: Any) -> Any:
    """The rows that are finite."""
    if outputs.dtype.kind in "US" or any(isinstance(value, str) for value in outputs.flat):
        raise InputError(_GIVES_LABELS)
    try:
        numbers = outputs.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"The model should return numbers, not {outputs.flat[0]!r:.60}.") from None
    if not (finite := np.isfinite(numbers).all(axis=1)).any():
        raise InputError("The model returned NaN or infinity for every trial sample.")
    return numbers[finite]


def _are_probabilities(outputs: Any) -> bool:
    return bool(outputs.min() >= -_ROUNDING and outputs.max() <= 1 + _ROUNDING)


def _likely_task(outputs: Any, target: Target | None) -> Task:
    if outputs.shape[1] > 1:
        return "classification"
    fractions = (outputs % 1 != 0).any()
    if target is None:
        if not fractions and len(np.unique(outputs)) <= _MOST_LABELS:  # as from a clusterer
            raise InputError(_GIVES_LABELS)
        return "classification" if _are_probabilities(outputs) else "regression"
    # A score on a scale of 1 to 10 looks like classes, but a model that gives 5.3 is a regression.
    return "regression" if target.is_numeric and len(target.values) > 2 and fractions else target.likely_task


def _classes(model: Model, outputs: Any, target: Target | None) -> tuple[str, ...]:
    own = tuple(map(text_of, model.library.classes(model.source)))
    if len(own) == 1:
        raise InputError(f"The model knows a single class, {own[0]!r}, so there is nothing to explain.")
    if outputs.shape[1] == 1 and (outputs % 1 == 0).all():
        raise InputError(_GIVES_LABELS)
    if not _are_probabilities(outputs):
        advice = "Return one of its columns" if outputs.shape[1] > 1 else "Keep that score"
        raise InputError(
            f"The model's outputs run from {outputs.min():.4g} to {outputs.max():.4g}, so they are not "
            f'probabilities. {advice} and set task = "regression" to explain it as a quantity.'
        )
    count = max(2, outputs.shape[1])
    if target is not None and len(target.values) > count == 2 and outputs.shape[1] == 1:
        raise InputError(
            f"The model gives one value for a row, and {target.name!r} has {len(target.values)} classes. "
            'Return a column for each class, or set task = "regression".'
        )
    if not own and target is not None and len(target.values) == count:
        return target.classes  # its numbers stand for the target's sorted values
    refuse_unstorable(own, "A class of the model")
    return own if len(own) == count else tuple(map(str, range(count)))


def _name(source: Any, library: Library) -> str:
    if isinstance(source, SpecFunction):
        return source.reference
    if library is FUNCTION:
        return getattr(source, "__name__", type(source).__name__)
    return f"{package_of(source)}.{type(source).__name__}"


def _versions(source: Any) -> dict[str, str]:
    packages = dict.fromkeys(map(package_of, parts_of(source)))
    versions = {package: getattr(sys.modules.get(package), "__version__", None) for package in packages}
    return {package: version for package, version in versions.items() if isinstance(version, str)}
