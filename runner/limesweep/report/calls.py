"""Python to paste, which explains a row under one of a sweep's settings."""

import json
from collections.abc import Mapping
from typing import Any

from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Stability
from limesweep.data.dataset import Dataset, input_columns
from limesweep.methods import method_of, usual_setting
from limesweep.methods.kernel_setting import default_width
from limesweep.methods.snippets import SweepFacts, call, comments, keywords
from limesweep.settings import Setting
from limesweep.store.sweeps import ResultsOnlyError, read_blobs

_ALWAYS_GIVEN = ("kernel_multiplier", "kernel_width", "num_samples")  # also at their defaults


def calls(report: StabilityReport, line: Stability) -> dict[str, str | None]:
    """Write the code for the setting of `line`, with the model and data of the sweep in `report`.

    Returns:
        The `explainer_call`, and the `lime_call`, which is None if no oracle can give what was measured.
    """
    sweep = report.sweep
    try:
        blobs = report.database.read(read_blobs, sweep.id, "train", "rows")
    except ResultsOnlyError:
        note = comments(["This copy has results only. `recommend` gives the code where the model is."])
        return {"lime_call": None, "explainer_call": note}
    facts = SweepFacts(
        dataset=Dataset.from_blobs(blobs),
        task=sweep.task,
        classes=json.loads(sweep.model_description)["classes"],
        label=sweep.label,
        seeding=sweep.seeding,
        seed=report.summary.seeds[0],
    )
    oracle_call = method_of(line.setting).oracle_snippet(line.setting, facts)
    return {"lime_call": oracle_call, "explainer_call": _explainer_call(report, line, facts)}


def captioned(values: Mapping[str, Any]) -> dict[str, str]:
    """The calls that are among `values`, under their captions."""
    captions = {"explainer_call": "With limesweep", "lime_call": "With stock lime"}
    return {caption: values[key] for key, caption in captions.items() if values.get(key)}


def _explainer_call(report: StabilityReport, line: Stability, facts: SweepFacts) -> str:
    sweep, method = report.sweep, method_of(line.setting)
    from_sweep = f"explainer = sweep.explainer(where='setting_id = {line.setting_id}')\n"
    is_from_python = "data" not in json.loads(sweep.spec)
    if sweep.model_recipe and method.is_built_in and sweep.model_kind not in ("pickle", "function"):
        code = _connect(report) + from_sweep
    elif sweep.model_recipe or (is_from_python and not method.is_built_in):
        # The model or the function has no name to be imported by. The digest must come from the user.
        notes = [
            "sweep is what limesweep.run or run_spec returned. With one from connect,",
            "add trust=, with the digest that `limesweep enqueue` gave you.",
        ]
        code = comments(notes) + from_sweep
    else:
        code = _new_explainer(line.setting, facts)
    use = [f"reasons = explainer.explain(rows, k={report.k})"]
    if sweep.seeding == "sequential" and method.follows_seeding:
        use.append("It seeds each row anew, where this sweep took one explainer through all.")
    return code + comments(use)


def _connect(report: StabilityReport) -> str:
    address = report.database.address
    if address.path:
        db, note = str(address.path.absolute()), ""
    else:
        db, note = str(address), "# The address has no password: that comes from PGPASSWORD or ~/.pgpass.\n"
    return f"import limesweep\n\n{note}sweep = limesweep.connect({db!r}).sweep({report.sweep.name!r})\n"


def _new_explainer(setting: Setting, facts: SweepFacts) -> str:
    columns = facts.dataset.columns
    notes = ["model and X_train are the sweep's: its fitted model and its training features."]
    if not method_of(setting).is_built_in:
        notes.append("Run it in the spec's folder, from which the method is imported.")
    arguments = ["model", "X_train"]
    if setting.get("discretizer") == "entropy" and facts.dataset.train_classes is not None:
        arguments.append("y_train=y_train")
    if facts.dataset.background is not None and method_of(setting).weighs_own_value:
        notes.append("background is the sweep's too: the rows with which it compared each row.")
        arguments.append("background=background")
    one_hot = {each.name: [dummy.name for dummy in each.dummies] for each in columns if each.dummies}
    options = {
        "task": facts.task,
        "label": facts.label,
        "feature_names": [each.name for each in input_columns(columns)],
        "categorical": [each.name for each in columns if each.categories and not each.dummies] or None,
        "one_hot": one_hot or None,
        "groups": facts.dataset.groups or None,
        "method": setting.method,
        "options": json.loads(setting.get("options") or "null"),
        **_own_keys(setting, len(columns)),
        "seed": facts.seed,
    }
    explainer = call("explainer = limesweep.Explainer", [*arguments, *keywords(options)])
    return f"import limesweep\n\n{comments(notes)}{explainer}"


def _own_keys(setting: Setting, n_features: int) -> dict[str, Any]:
    """The keys that an Explainer must be given. The width is a multiplier only if that gives it exactly."""
    multiplied = (setting.get("kernel_multiplier") or 0) * default_width(n_features)
    spare_width = "kernel_width" if multiplied == setting.get("kernel_width") else "kernel_multiplier"
    usual = usual_setting()
    return {
        key: setting.get(key)
        for key in setting.grid_keys()
        if key not in ("method", "options", spare_width)
        and (key in _ALWAYS_GIVEN or setting.get(key) != usual.get(key))
    }
