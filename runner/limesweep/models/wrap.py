"""Taking on a fitted model: how to call it, what it predicts, and whether that can be explained."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from limesweep.data.dataset import Dataset, text_of
from limesweep.data.encode import Target, refuse_unstorable
from limesweep.errors import InputError, describe, missing_extra
from limesweep.models import boosters, matching
from limesweep.models.decode import Decoder, InputForm
from limesweep.models.estimators import check_estimator_task, is_estimator, use_one_thread
from limesweep.models.model import Model, ProbeScreen, raw_outputs
from limesweep.models.probes import probe_outputs, probe_samples
from limesweep.models.user_code import Folder, SpecFunction
from limesweep.records import Floats
from limesweep.settings import Task

_NATIVE_FILES = {".txt": "lightgbm", ".json": "xgboost", ".ubj": "xgboost"}
_PICKLES = (".joblib", ".pkl", ".pickle")
_STEADY_LIBRARIES = ("lightgbm", "sklearn", "xgboost")  # whose models raise, and don't crash
_ROUNDING = 1e-6
_FLOAT64_ROUNDING = 1e-12
_PROBES_TRIED_ALONE = 8
_GIVES_LABELS = (
    "The model gives labels instead of probabilities. Give one with predict_proba, or a function that "
    'returns a column for each class. If these are quantities, set task = "regression".'
)


def read_model_file(path: Path, folder: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix not in (*_NATIVE_FILES, *_PICKLES):
        raise InputError(f"model.path: {path.name} should end in {', '.join([*_PICKLES, *_NATIVE_FILES])}.")
    if not path.is_file():
        raise InputError(f"model.path: there is no file at {path}.")
    try:
        if suffix in _NATIVE_FILES:
            return boosters.from_native(_NATIVE_FILES[suffix], path.read_bytes(), as_estimator_saved=True)
        import joblib

        with Folder(folder).importable():
            return joblib.load(path)
    except InputError:
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "xgboost":
            raise missing_extra("An XGBoost model", "xgboost") from None
        raise InputError(f"model.path: cannot load {path}. {describe(error).splitlines()[0]}") from error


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
    if is_estimator(source):
        _check_fitted(source)
        forms = matching.input_forms(source, dataset.columns, labels)
        source = _on_one_thread(source)
    elif callable(source):
        forms = [matching.own_form(dataset.columns, labels)]
    else:
        raise InputError(
            f"The model should be a fitted estimator or a function, not a {type(given).__name__}."
        )
    probes = probe_samples(dataset)
    if screen and type(source).__module__.partition(".")[0] not in _STEADY_LIBRARIES:
        for form in forms:
            probes = screen(
                Model(_name(source), "regression", (), False, source, form, dataset.columns), probes
            )
    return examine(source, forms, dataset, probes, target, task)


def examine(
    source: Any,
    forms: list[InputForm],
    dataset: Dataset,
    probes: Floats,
    target: Target | None,
    task: Task | None,
) -> Model:
    """Calls the model on probes only: a real row might crash the process."""
    form, outputs = _first_answer(source, forms, dataset, probes)
    float32 = outputs.dtype == np.float32
    outputs = _as_numbers(outputs)
    task = _task(source, outputs, target, task)
    classes = _classes(source, outputs, target) if task == "classification" else ()
    if task == "regression" and outputs.shape[1] != 1:
        raise InputError(
            f"A regression should give one value for a row, and the model gives {outputs.shape[1]}."
        )
    model = Model(_name(source), task, classes, float32, source, form, dataset.columns, probes)
    return replace(model, float32=True) if not float32 and _rounds_like_float32(model, probes) else model


def _rounds_like_float32(model: Model, probes: Floats) -> bool:
    """A network may return float64 and compute in float32. Its rounding then depends on a row's batch."""
    together = probe_outputs(model.predict, probes)
    alone = [probe_outputs(model.predict, probes[i : i + 1]) for i in range(_PROBES_TRIED_ALONE)]
    gaps = np.concatenate([np.abs(one[0] - row) for one, row in zip(alone, together, strict=False)])
    scale = np.abs(together[np.isfinite(together)]).max(initial=0)
    return bool(_FLOAT64_ROUNDING * scale < gaps[np.isfinite(gaps)].max(initial=0) <= _ROUNDING * scale)


def _owner_of(given: Any) -> Any:
    """lime's users pass `model.predict_proba`, and the model itself says more about its columns."""
    owner = getattr(given, "__self__", None)
    if not hasattr(owner, "get_params") and not boosters.is_booster(owner):
        return given
    if given.__name__ == "predict" and hasattr(owner, "predict_proba"):
        raise InputError("The model's predict gives labels instead of probabilities. Pass the model itself.")
    return owner if given.__name__ in ("predict", "predict_proba") else given


def _on_one_thread(estimator: Any) -> Any:
    """A copy, so that the user's own object keeps its threads."""
    if boosters.library_of(estimator) == "lightgbm" and boosters.is_booster(estimator):
        return estimator  # it is told at each call, and a copy would forget best_iteration
    try:
        estimator = copy.deepcopy(estimator)
    except Exception as error:
        raise InputError(f"The model cannot be copied, which workers need. {describe(error)}") from error
    use_one_thread(estimator)
    return estimator


def _check_fitted(estimator: Any) -> None:
    if isinstance(estimator, type):
        raise InputError(f"The model should be a fitted {estimator.__name__}, not the class itself.")
    if boosters.library_of(estimator) and not getattr(estimator, "__sklearn_is_fitted__", lambda: True)():
        raise InputError(f"This {type(estimator).__name__} is not fitted yet.")


def _first_answer(
    source: Any, forms: list[InputForm], dataset: Dataset, probes: Any
) -> tuple[InputForm, Any]:
    """The first form in which the model answers any probe, and its answers."""
    errors: list[BaseException] = []
    for form in forms:
        decode = Decoder(form, dataset.columns)
        for batches in ([probes], np.split(probes, len(probes))):
            answers = []
            for batch in batches:
                try:
                    answer = raw_outputs(source, decode(batch))
                except (Exception, SystemExit) as error:
                    errors.append(error)
                    continue
                if answer.ndim not in (1, 2) or len(answer) != len(batch) or answer.size == 0:
                    raise InputError(
                        f"The model returned shape {answer.shape} for {len(batch)} rows. "
                        "It should return a value, or a row of probabilities, for each."
                    )
                answers.append(answer.reshape(len(batch), -1))
            if answers:
                return form, np.vstack(answers)
    absent = matching.absent_columns(source, forms[0])
    cause = matching.mismatch(absent, []) if absent else "The model failed on every trial sample."
    raise InputError(f"{cause} {describe(errors[0])}") from errors[0]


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


def _task(source: Any, outputs: Any, target: Target | None, asked: Task | None) -> Task:
    if boosters.is_booster(source):
        return asked or boosters.booster_task(source)
    if known := (check_estimator_task(source, asked) if is_estimator(source) else asked):
        return known
    if outputs.shape[1] > 1:
        return "classification"
    if target is None:
        return "classification" if _are_probabilities(outputs) else "regression"
    # A score on a scale of 1 to 10 looks like classes, but a model that gives 5.3 is a regression.
    between_classes = target.is_numeric and len(target.values) > 2 and (outputs % 1 != 0).any()
    return "regression" if between_classes else target.likely_task


def _classes(source: Any, outputs: Any, target: Target | None) -> tuple[str, ...]:
    own = tuple(map(text_of, getattr(source, "classes_", ())))
    if len(own) == 1:
        raise InputError(f"The model knows a single class, {own[0]!r}, so there is nothing to explain.")
    if outputs.shape[1] == 1 and (outputs % 1 == 0).all():
        raise InputError(_GIVES_LABELS)
    if not _are_probabilities(outputs):
        raise InputError(
            f"The model's outputs run from {outputs.min():.4g} to {outputs.max():.4g}, so they are not "
            'probabilities. To explain one score for each row, set task = "regression".'
        )
    count = max(2, outputs.shape[1])
    numbered = tuple(map(str, range(count)))
    if target is not None and len(target.values) > count == 2 and outputs.shape[1] == 1:
        raise InputError(
            f"The model gives one value for a row, and {target.name!r} has {len(target.values)} classes. "
            'Return a column for each class, or set task = "regression".'
        )
    # XGBoost, boosters and functions know classes only by number, which stand for the target's sorted values.
    by_number = not own or boosters.library_of(source) == "xgboost"
    if by_number and target is not None and len(target.values) == count:
        return target.classes
    refuse_unstorable(own, "A class of the model")
    return own if len(own) == count else numbered


def _name(source: Any) -> str:
    if isinstance(source, SpecFunction):
        return source.reference
    if is_estimator(source):
        return f"{type(source).__module__.partition('.')[0]}.{type(source).__name__}"
    return getattr(source, "__name__", type(source).__name__)
