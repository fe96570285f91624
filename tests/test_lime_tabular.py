"""The explainer that stands in for lime's."""

import contextlib
import copy
import inspect
import json
import types
import unittest
import warnings
from functools import partial

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from lime import explanation as stock_explanation
from lime import lime_tabular as stock
from lime.submodular_pick import SubmodularPick
from lime.tests import test_lime_tabular as lime_s_tests
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from xgboost import XGBClassifier

import limesweep
from limesweep.api.drop_in import lightgbm_edits
from limesweep.api.drop_in.row_explainer import RowExplainer
from limesweep.lime_tabular import LimeTabularExplainer, RecurrentTabularExplainer
from limesweep.trees.scorer import TreeScorer

pytestmark = pytest.mark.filterwarnings("error:Stock lime computes")

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.normal(size=(400, 3)) * [1, 2, 3] + 1, RNG.choice([0, 2, 11], 400)])
EFFECTS = np.array([[1, -1, 0], [0, 0.3, -0.2], [0.05, 0, -0.05], [0.1, 0, 0]])
Y = (X @ EFFECTS + RNG.gumbel(size=(400, 3))).argmax(axis=1)
NAMED = {
    "feature_names": ["a", "b", "c", "kind"],
    "categorical_features": [3],
    "categorical_names": {3: list("ABCDEFGHIJKL")},
}
SETTINGS = types.ModuleType("settings")


def probabilities(x):
    return softmax(x @ EFFECTS, axis=1)


def value(x):
    return 3 * x[:, 0] + x[:, 1] * x[:, 2] / 4 + (x[:, 3] == 2)


def fresh(predict, row=X[0]):
    return LimeTabularExplainer(X).explain_instance(row, predict).as_list()


@pytest.mark.parametrize("name", unittest.TestLoader().getTestCaseNames(lime_s_tests.TestLimeTabular))
def test_lime_s_own_tests_pass(name, monkeypatch):
    def small_forest(n_estimators, random_state=0):
        return RandomForestClassifier(n_estimators // 25, random_state=random_state)

    monkeypatch.setattr(lime_s_tests, "LimeTabularExplainer", LimeTabularExplainer)
    monkeypatch.setattr(lime_s_tests, "RandomForestClassifier", small_forest)
    np.random.seed(0)  # they split their data with it
    with warnings.catch_warnings(action="ignore"):
        lime_s_tests.TestLimeTabular(name).debug()


@pytest.mark.parametrize("method", ["__init__", "explain_instance"])
def test_it_takes_lime_s_arguments(method):
    def arguments(kind):
        parameters = inspect.signature(getattr(kind, method)).parameters.values()
        return [(each.name, each.default) for each in parameters if each.kind != each.KEYWORD_ONLY]

    assert arguments(LimeTabularExplainer) == arguments(stock.LimeTabularExplainer)


@pytest.mark.parametrize(
    ("options", "call"),
    [
        ({}, {"top_labels": 2}),
        (
            {"discretizer": "decile", "feature_selection": "highest_weights"},
            {"labels": (2, 0), "num_samples": 400_000},  # a narrow bin gets fewer of them
        ),
        ({"discretizer": "entropy", "training_labels": np.array(list("xyz"))[Y]}, {"num_features": 2}),
        ({"discretize_continuous": False, "feature_selection": "none", "kernel_width": 3}, {}),
        ({"discretize_continuous": False, "sample_around_instance": True}, {"labels": [-1]}),
        ({"mode": "regression", "feature_selection": "lasso_path"}, {"num_features": 2}),
    ],
)
def test_it_is_the_limit_of_stock_lime(options, call):
    predict, call = value if "mode" in options else probabilities, {"num_samples": 80_000, **call}
    ours, theirs = (
        kind(X, random_state=0, **NAMED, **options).explain_instance(X[0], predict, **call)
        for kind in (LimeTabularExplainer, stock.LimeTabularExplainer)
    )

    assert isinstance(ours, stock_explanation.Explanation)
    assert list(ours.as_map()) == list(theirs.as_map())
    for label, entries in theirs.as_map().items():
        close = partial(pytest.approx, abs=max(0.03 * abs(entries[0][1]), 0.003))  # lime's own noise
        assert dict(ours.as_map()[label]) == close(dict(entries))
        assert dict(ours.as_list(label)) == close(dict(theirs.as_list(label)))
        assert ours.intercept[label] == close(theirs.intercept[label])
    assert ours.local_pred == close(theirs.local_pred)
    assert ours.score == pytest.approx(theirs.score, abs=0.02)
    assert vars(ours).keys() == vars(theirs).keys()
    for name in ("predict_proba", "predicted_value", "top_labels", "class_names"):
        assert getattr(ours, name, None) == pytest.approx(getattr(theirs, name, None))
    for name, theirs_own in vars(theirs.domain_mapper).items():
        assert np.array_equal(getattr(ours.domain_mapper, name), theirs_own), name


@pytest.mark.parametrize("wrap", [lambda model: model.predict_proba, lambda m: lambda x: m.predict_proba(x)])
def test_a_model_s_method_reaches_the_tree_kernel_and_gives_converged_s_weights(wrap, monkeypatch):
    model = LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(X, Y)
    expected = limesweep.Explainer(model, X, method="converged", max_samples=2**16, label=2, seed=7)
    weights = expected.explain(X[5]).weight.tolist()
    scored, score = [], TreeScorer.__call__
    monkeypatch.setattr(TreeScorer, "__call__", lambda self, x: scored.append(len(x)) or score(self, x))

    explanation = LimeTabularExplainer(X, random_state=7).explain_instance(X[5], wrap(model), (0, 2))

    assert [weight for _, weight in explanation.as_list(2)] == weights
    assert sum(scored) > 2**14


def edit_lightgbm_leaf(model):
    model.booster_.set_leaf_output(1, 0, model.booster_.get_leaf_output(1, 0) + 1e-7)


def load_edited_lightgbm(model):
    other = copy.deepcopy(model).booster_.model_to_string().replace("leaf_value=-1.", "leaf_value=-2.", 1)
    model.booster_.model_from_string(other)


def edit_xgboost_leaf(model):
    saved = json.loads(model.get_booster().save_raw("json"))
    saved["learner"]["gradient_booster"]["model"]["trees"][1]["split_conditions"][-1] += 1e-4
    model.get_booster().load_model(bytearray(json.dumps(saved).encode()))


def rescale_catboost(model):
    model.set_scale_and_bias(1 + 1e-7, model.get_scale_and_bias()[1])


def edit_one_leaf(forest):
    tree = forest.estimators_[0].tree_
    leaf = tree.apply(X[:1].astype(np.float32))[0]
    tree.value[leaf] = np.roll(tree.value[leaf], 1)


@pytest.mark.parametrize("wrap", [lambda model: model.predict_proba, lambda m: lambda x: m.predict_proba(+x)])
@pytest.mark.parametrize(
    ("model", "change"),
    [
        (LogisticRegression(), lambda model: model.fit(X[1:], Y[1:])),
        (LogisticRegression(), lambda model: model.coef_.__imul__(1.001)),
        (RandomForestClassifier(3, max_depth=5, random_state=0), edit_one_leaf),
        (LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1), lambda model: model.fit(X[9:], Y[9:])),
        (LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1), edit_lightgbm_leaf),
        (LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1), load_edited_lightgbm),
        (XGBClassifier(n_estimators=2, n_jobs=1), edit_xgboost_leaf),
        (CatBoostClassifier(2, thread_count=1, verbose=0, allow_writing_files=False), rescale_catboost),
    ],
)
def test_a_model_that_changed_in_place_is_explained_as_it_is_now(model, change, wrap):
    model, explainer = copy.deepcopy(model).fit(X, Y), LimeTabularExplainer(X)
    before = explainer.explain_instance(X[0], wrap(model)).as_list()
    change(model)
    assert before != explainer.explain_instance(X[0], wrap(model)).as_list() == fresh(wrap(model))


def test_an_edited_booster_is_noticed_though_lightgbm_renames_its_functions(monkeypatch):
    monkeypatch.setattr(lightgbm_edits, "_EDITS", ("Renamed",))
    model = LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(X, Y)
    before = lightgbm_edits.lightgbm_state(model.booster_)
    assert lightgbm_edits.lightgbm_state(model.booster_) == before
    edit_lightgbm_leaf(model)
    assert lightgbm_edits.lightgbm_state(model.booster_) != before


@pytest.mark.parametrize("place", ["closure", "module", "file"])
def test_a_function_whose_state_changed_is_explained_as_it_is_now(place, tmp_path):
    state, path = {}, tmp_path / "cut"
    read = {"closure": lambda: state["cut"], "module": lambda: SETTINGS.cut, "file": lambda: path.read_text()}
    read = read[place]

    def predict(x):
        return probabilities(x * (x[:, :1] < float(read())))

    explainer, lists = LimeTabularExplainer(X), []
    for cut in (100, 1 if place == "file" else np.quantile(X[:, 0], 0.995)):
        state["cut"] = SETTINGS.cut = cut
        path.write_text(str(cut))
        lists.append(explainer.explain_instance(X[0], predict).as_list())
    assert lists[0] != lists[1] == fresh(predict)


def test_a_change_that_only_an_unseen_category_meets_is_noticed():
    explainer, row = LimeTabularExplainer(X, categorical_features=[3], mode="regression"), [1, 1, 1, 7]
    for bonus in (10, 20):
        explanation = explainer.explain_instance(row, lambda x, bonus=bonus: x[:, 0] + bonus * (x[:, 3] == 7))
        assert explanation.as_list()[0] == ("3=7", pytest.approx(bonus))


HIDING_PLACES = """
import numpy as np
cut, table, large, buffer, keyed = 0, {"cut": 0}, np.zeros(2**20), bytearray(1), {"": None}
class Base:
    cut = 0
class Model(Base):
    def __call__(self, x):
        shift = cut + self.cut + table["cut"] + large[-1] + buffer[0] + len(*keyed) + self.more()
        return x[:, 0] * (1 + shift * 1e-12)
    def more(self):
        return 0
"""


@pytest.mark.parametrize(
    "change",
    [
        "cut = 1",
        "Base.cut = 1",
        "table['cut'] = 1",
        "large[-1] = 1",
        "buffer[0] = 1",
        "keyed['k'] = keyed.pop('')",
        "Model.more.__code__ = (lambda self: 1).__code__",
    ],
)
def test_a_change_that_no_probe_shows_is_noticed(change):
    module = types.ModuleType("elsewhere")
    exec(HIDING_PLACES, vars(module))
    model, explainer = module.Model(), LimeTabularExplainer(X, "regression", max_samples=4096)
    before = explainer.explain_instance(X[0], model).as_list()
    exec(change, vars(module))
    expected = LimeTabularExplainer(X, "regression", max_samples=4096).explain_instance(X[0], model)
    assert before != explainer.explain_instance(X[0], model).as_list() == expected.as_list()


def test_a_function_that_reloads_its_model_is_explained_as_it_is_now(tmp_path):
    path, loaded, explainer = tmp_path / "factor", {}, LimeTabularExplainer(X)

    def predict(x):
        loaded["factor"] = float(path.read_text())
        return probabilities(x * loaded["factor"])

    for factor in ("1", "1.0000000001"):
        path.write_text(factor)
        assert explainer.explain_instance(X[0], predict).as_list() == fresh(predict)


@pytest.fixture
def built(monkeypatch):
    """Gains an entry whenever a model's samples are scored anew."""
    entries, prepare = [], RowExplainer._prepare
    monkeypatch.setattr(RowExplainer, "_prepare", lambda *given: entries.append(1) or prepare(*given))
    return entries


def test_new_lambdas_reuse_the_samples_of_their_own_model(built):
    explainer, table = LimeTabularExplainer(X), pd.DataFrame(X, columns=list("abcd"))

    def explain(factor):
        names = list(table.iloc[0].index)

        def predict(x):
            return probabilities(pd.DataFrame(x, columns=table.columns)[names].to_numpy() * factor)

        return explainer.explain_instance(X[0], predict).as_list()

    first = [explain(1), explain(2)]
    assert [explain(1), explain(2)] == first
    assert len(built) == 2
    assert first[0] != first[1]


def test_two_boosters_that_take_turns_keep_their_samples(built):
    models = [LGBMClassifier(n_estimators=n, verbose=-1, n_jobs=1).fit(X, Y) for n in (1, 2)]
    explainer = LimeTabularExplainer(X, max_samples=4096)
    for model in models * 2:
        explainer.explain_instance(X[0], model.predict_proba)
    assert len(built) == 2


def test_a_function_that_changes_in_every_call_is_named_as_slow():
    calls, explainer = [], LimeTabularExplainer(X, max_samples=4096)
    with pytest.warns(limesweep.LimesweepWarning, match="differs in every call"):
        [explainer.explain_instance(row, lambda x: calls.append(1) or probabilities(x)) for row in X[:8]]


def test_later_changes_to_the_training_data_and_earlier_calls_play_no_part():
    train = X.copy()
    explainer = LimeTabularExplainer(train)
    train *= 5
    assert len(explainer.explain_instance(X[1], probabilities, num_features=2).as_list()) == 2
    for each in (explainer, cloudpickle.loads(cloudpickle.dumps(explainer))):
        assert each.explain_instance(X[0], probabilities).as_list() == fresh(probabilities)


@pytest.mark.parametrize(
    ("options", "call", "cause"),
    [
        ({"kernel": lambda d, kernel_width: 1 / (1 + d)}, {}, "own kernel"),
        ({}, {"model_regressor": LinearRegression()}, "model_regressor"),
        ({}, {"distance_metric": "manhattan"}, "manhattan"),
        ({}, {"predict_fn": lambda x: probabilities(x - x.mean(axis=0))}, "other rows in its batch"),
        ({}, {"predict_fn": lambda x: probabilities(x)[:, :1], "labels": [0]}, "column for each class"),
    ],
)
def test_what_converged_cannot_compute_is_stock_lime_s_with_one_warning(options, call, cause):
    def lists(kind):
        explainer = kind(X, random_state=np.random.RandomState(3), **options)
        arguments = {"predict_fn": probabilities, "num_samples": 200, **call}
        return [explainer.explain_instance(row, **arguments).as_map() for row in X[:2]]

    with warnings.catch_warnings(record=True, action="always") as caught:
        assert lists(LimeTabularExplainer) == lists(stock.LimeTabularExplainer)
    [warning] = [each for each in caught if each.category is limesweep.LimesweepWarning]
    assert cause in str(warning.message)


def test_bins_that_lime_lacks_have_true_conditions():
    train = np.column_stack([np.arange(400) >= 20, np.where(Y == 0, np.nan, X[:, 0])])
    explainer = LimeTabularExplainer(train, "regression", None, ["flag", "gappy"])

    def conditions(row):
        explanation = explainer.explain_instance(row, lambda x: 5 * x[:, 0] + np.isnan(x[:, 1]) / 2)
        return [condition for condition, _ in explanation.as_list()]

    assert conditions([0, np.nan]) == ["flag <= 0.00", "gappy is missing"]
    assert conditions([1, 99]) == ["0.00 < flag <= 1.00", f"gappy > {np.nanquantile(train[:, 1], 0.75):.2f}"]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_page_and_the_plot_show_the_list(metric, monkeypatch):
    from matplotlib import pyplot

    shown, name = [], "</script><b>"
    monkeypatch.setattr("IPython.display.display", shown.append)
    explainer = LimeTabularExplainer(X, feature_names=[name, *"bcd"], class_names=["x", name, "z"])
    with contextlib.nullcontext() if metric == "euclidean" else pytest.warns(limesweep.LimesweepWarning):
        explanation = explainer.explain_instance(X[0], probabilities, distance_metric=metric)

    with warnings.catch_warnings(action="ignore", category=ResourceWarning):  # lime leaves its script open
        explanation.show_in_notebook(show_all=True)
    page = shown[0].data
    assert name not in page
    listed, _ = json.JSONDecoder().raw_decode(page.rpartition("exp.show(")[2])
    assert list(map(tuple, listed)) == explanation.as_list()
    figure = explanation.as_pyplot_figure()
    assert [bar.get_width() for bar in figure.axes[0].patches] == [weight for _, weight in listed[::-1]]
    pyplot.close(figure)


def test_lime_s_submodular_pick_takes_it():
    pick = SubmodularPick(LimeTabularExplainer(X), X[:8], probabilities, "full", num_exps_desired=2)
    assert [each.predict_proba for each in pick.sp_explanations] == pytest.approx(probabilities(X[pick.V]))


def test_sequences_are_explained_as_their_flat_rows():
    sequences = X.reshape(-1, 2, 2).transpose(0, 2, 1)
    explainer = RecurrentTabularExplainer(sequences, feature_names=["u", "v"])
    explanation = explainer.explain_instance(
        sequences[0], lambda x: probabilities(x.transpose(0, 2, 1).reshape(-1, 4))
    )
    assert [weight for _, weight in explanation.as_list()] == [weight for _, weight in fresh(probabilities)]
