"""Taking on a fitted model: describe it, find the table that it takes, and try it on probes."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from limesweep.data.dataset import Dataset, input_columns
from limesweep.data.encode import EncodedData, Target
from limesweep.data.tables import GivenRows
from limesweep.errors import InputError, describe
from limesweep.models import matching
from limesweep.models.configuration import current_configuration
from limesweep.models.decode import InputForm
from limesweep.models.description import ModelDescription
from limesweep.models.libraries import FUNCTION, LIBRARIES, import_problem, library_of
from limesweep.models.libraries.base import package_of
from limesweep.models.model import Model, ProbeScreen
from limesweep.models.muting import muted
from limesweep.models.outputs import task_and_classes
from limesweep.models.probes import N_FIRST, probe_samples
from limesweep.models.trials.batches import independent_of_batches
from limesweep.models.trials.classes import in_learnt_order
from limesweep.models.trials.codes import columns_taken_as_codes
from limesweep.models.trials.real_rows import difference_on, with_real_dtypes
from limesweep.models.trials.rows_to_explain import check_rows, doubt_about_rows
from limesweep.models.trials.spelling import with_learnt_spellings
from limesweep.models.trials.units import check_units
from limesweep.models.user_code import Folder
from limesweep.records import Floats
from limesweep.settings import Task

_log = logging.getLogger(__name__)
_PICKLES = (".joblib", ".pkl", ".pickle")


class FailingModelError(InputError):
    """A model raises on every probe, and nothing shows that it was given the wrong data."""


class _NoAnswerError(Exception):
    """The model raised on every probe. The cause is its first error."""


def read_model_file(path: Path, folder: Path) -> Any:
    """Load the estimator or booster that a spec's `model.path` names.

    Args:
        path: A pickle, or a file in a library's own format.
        folder: The spec's folder, whose modules a pickle may need.
    """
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
    given: Any, dataset: Dataset, data: EncodedData, task: Task | None, screen: ProbeScreen | None
) -> Model:
    """Make a Model of a user's ready model, or refuse one that cannot be explained.

    Args:
        given: A fitted estimator, its bound `predict_proba`, a booster or a function. It is not changed.
        dataset: The data that it is to be explained on.
        data: Has the target, and what the user's own table was like.
        task: The task that the user gave, if any.
        screen: Tries samples in a worker first, if the model may crash. None where there is no worker.
    """
    source = owner_of(given)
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
    description = ModelDescription(library.copy(source))
    kind = data.given.kind if data.given else None
    forms = matching.input_forms(description, input_columns(dataset.columns), data.labels, kind)
    model = examine(description, forms, dataset, data.target, task, screen, data.given)
    screen = screen if model.may_crash else None
    with muted():
        if data.target and not description.classes and model.classes == data.target.classes:
            model = in_learnt_order(model, dataset.train, data.target, screen)
        if doubt := doubt_about_rows(model, dataset):
            check_rows(model, dataset, doubt, screen)
    return model


def examine(
    description: ModelDescription,
    forms: Iterable[InputForm],
    dataset: Dataset,
    target: Target | None,
    task: Task | None,
    screen: ProbeScreen | None = None,
    given: GivenRows | None = None,
) -> Model:
    """Find out what only calling a model can show.

    Args:
        description: The fitted model, which is changed to predict on one thread.
        forms: The kinds of table that it may take, the likeliest first.
        dataset: The data from which the probes are made.
        target: The training data's target, if there is one.
        task: The task, if the model or the user has said.
        screen: Tries samples in a worker first, if the model may crash. None where there is no worker.
        given: Some training rows as the user gave them, if they came from Python.
    """
    for part in description.parts:
        library_of(part).restrain(part)
    if not description.runs_own_code:
        screen = None
    with muted():
        unexamined = Model(
            name=description.name,
            task=task or "classification",
            classes=(),
            float32=False,
            description=description,
            form=InputForm("codes", []),
            columns=dataset.columns,
            versions=description.versions,
            configuration=current_configuration(),
            objects={column.name: column.objects for column in dataset.columns if column.objects},
        )
        model, answers = _in_first_working_form(unexamined, forms, dataset, screen, given)
        model = with_learnt_spellings(model, screen)
        task, classes = task_and_classes(answers, task, description, target)
        float32 = answers.dtype == np.float32 or bool(model.form.real_dtypes)
        model = replace(model, task=task, classes=classes, float32=float32)
        model = independent_of_batches(model)
        check_units(model)
    title = description.library.title
    _log.info("%s is called as %s, on its input as %s", model.name, title, model.form.container)
    return model


def owner_of(given: Any) -> Any:
    """Return the `given` model. lime's users pass its `predict_proba`, which says nothing of its columns."""
    owner = getattr(given, "__self__", None)
    if not hasattr(owner, "get_params") and package_of(owner) not in LIBRARIES:
        return given
    if given.__name__ == "predict" and hasattr(owner, "predict_proba"):
        raise InputError("The model's predict gives labels instead of probabilities. Pass the model itself.")
    return owner if given.__name__ in ("predict", "predict_proba") else given


def _in_first_working_form(
    unexamined: Model,
    forms: Iterable[InputForm],
    dataset: Dataset,
    screen: ProbeScreen | None,
    given: GivenRows | None,
) -> tuple[Model, Any]:
    """The model in the first form that gets answers to probes, and the user's own outputs for real rows.

    Its task, classes and precision are not known yet. Its answers to the probes are returned too.
    """
    probes = probe_samples(dataset)
    failures, differences = [], []
    for form in forms:
        model = replace(unexamined, form=form)
        survived = screen.survivable(model, probes) if screen else probes
        model = replace(model, probes=survived)
        coded = columns_taken_as_codes(model, dataset, screen)
        matching.require_categorical([dataset.columns[j] for j in coded])
        try:
            answers = _answers(model, survived[:N_FIRST])
        except _NoAnswerError as failure:
            failures.append((form, failure))
            continue
        if form.container != "codes":
            model = with_real_dtypes(model)
        difference = difference_on(given, model, screen) if given else None
        if difference is None:
            return model, answers
        differences.append(difference)
    if differences:
        raise InputError(differences[0])
    likeliest, first_failure = failures[0]
    schema = unexamined.description.schema
    absent = [name for name in schema.names or () if name not in (*likeliest.labels, schema.constant)]
    if absent:
        raise InputError(f"{matching.mismatch(absent, [])} {first_failure}") from first_failure.__cause__
    raise FailingModelError(
        f"The model failed on every trial sample. {first_failure}"
    ) from first_failure.__cause__


def _answers(model: Model, probes: Floats) -> Any:
    """What the model returns for the probes together, or else for those that it answers one by one."""
    errors = []
    for batches in ([probes], np.split(probes, len(probes))):
        answers = []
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
            return np.vstack(answers)
    raise _NoAnswerError(describe(errors[0])) from errors[0]
