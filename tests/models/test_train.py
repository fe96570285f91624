import lightgbm
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from commands import invoke, query
from limesweep.errors import InputError
from limesweep.folders import examples
from limesweep.models.model import StoredModelError, load_model
from specs import request_from_spec


def test_the_example_trains_what_plain_lightgbm_does(tmp_path, capfd):
    (tmp_path / "s.toml").write_text(examples()["kernel-width"].read_text())
    study = request_from_spec(tmp_path / "s.toml")
    model = study.build_model()
    assert capfd.readouterr() == ("", "")
    random = np.random.default_rng(0)
    x = random.standard_normal((5000, 10))
    logit = x[:, :4] @ [1.6, 1.1, -0.9, 0.6] + 0.8 * x[:, 0] * x[:, 1]
    x_train, x_test, y_train, _ = train_test_split(
        x, random.binomial(1, 1 / (1 + np.exp(-logit))), test_size=0.3, random_state=0
    )
    plain = lightgbm.LGBMClassifier(n_estimators=300, learning_rate=0.05, random_state=0, n_jobs=1)
    assert np.array_equal(
        model.predict(study.dataset.rows), plain.fit(x_train, y_train).predict_proba(x_test[:40])
    )


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        ("", "lightgbm"),
        ('estimator = "xgboost.XGBClassifier"\nparams = { n_estimators = 10 }', "xgboost"),
        ('estimator = "catboost.CatBoostClassifier"\nparams = { iterations = 20 }', "catboost"),
        ('estimator = "sklearn.ensemble.RandomForestClassifier"\nparams = { n_estimators = 10 }', "pickle"),
        ('estimator = "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"', "pickle"),
    ],
)
def test_estimators_learn_repeatably_from_text_gaps_and_odd_names(study, loans, model, kind):
    found = study(loans.rename(columns={"age": 'a{"g":[e]},<'}), f"[model]\n{model}")
    first, dataset = found.build_model(), found.dataset
    outputs = first.predict(dataset.rows)
    assert roc_auc_score(dataset.targets, outputs[:, first.label_index("yes")]) > 0.7
    assert first.stored().kind == kind
    assert np.array_equal(
        load_model(found.build_model().stored(), dataset.columns).predict(dataset.rows), outputs
    )


def test_the_default_model_treats_text_as_lightgbm_treats_categories(study, loans):
    table = loans.dropna(subset="city").reset_index(drop=True).drop(columns="owner")
    found = study(table, '[repeat]\nrows = "all"')
    train, test = train_test_split(table.astype({"city": "category"}), test_size=0.3, random_state=0)
    plain = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(train.drop(columns="y"), train.y)
    expected = plain.predict_proba(test.drop(columns="y"))
    np.testing.assert_allclose(found.build_model().predict(found.dataset.rows), expected, rtol=1e-9)


@pytest.mark.parametrize(("builtin", "classes", "label"), [("diabetes", 0, 0), ("wine", 3, None)])
def test_the_task_follows_the_target(tmp_path, builtin, classes, label):
    (tmp_path / "s.toml").write_text(f'[data]\nbuiltin = "{builtin}"')
    model = request_from_spec(tmp_path / "s.toml").build_model()
    assert (len(model.classes), model.label_index(None)) == (classes, label)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ('estimator = "sklearn.svm.LinearSVC"', "labels instead of probabilities"),
        ('estimator = "sklearn.linear_model.Ridge"', "should hold numbers"),
        ('estimator = "sklearn.ensemble.Forest"', "model.estimator"),
        ('estimator = "sklearn.tree.DecisionTreeClassifier"\nparams = { maxdepth = 2 }', "mean 'max_depth'"),
        ('estimator = "sklearn.tree.DecisionTreeClassifier"\nparams = { max_depth = -2 }', "max_depth"),
        ('estimator = "lightgbm.LGBMClassifier"\ntask = "regression"', "model.task"),
        ('label = "maybe"', "'maybe' is not a class. The model has 'no', 'yes'"),
    ],
)
def test_a_model_that_cannot_be_trained_is_refused(study, loans, model, message):
    with pytest.raises(InputError, match=message):
        study(loans, f"[model]\n{model}").build_model()


def test_a_target_that_cannot_be_learnt_is_refused(study, loans):
    with pytest.raises(InputError, match="single class"):
        study(loans.assign(y="yes"))
    with pytest.raises(InputError, match="first at row_id 5"):
        study(loans.assign(y=loans.y.mask(loans.index == 5)))
    with pytest.raises(InputError, match=r"data\.target is needed"):
        study(loans, data="")


@pytest.mark.parametrize("classes", [("1", "2"), ("-1", "1"), ("2", "10"), ("False", "True"), ("no", "yes")])
def test_classes_keep_their_names_as_labels_and_in_class_weight(study, loans, classes):
    first, second = classes
    table = loans.assign(y=loans.y.map({"no": first, "yes": second}))
    keys = f'[model]\nparams = {{ n_estimators = 2, class_weight = {{ "{first.lower()}" = 1000 }} }}'
    made = study(table, keys)
    model = made.build_model()
    assert (model.classes, model.label_index(first)) == (classes, 0)
    assert model.predict(made.dataset.rows)[:, 0].min() > 0.9


@pytest.mark.parametrize(
    ("estimator", "misspelt", "meant", "alias"),
    [
        ("lightgbm.LGBMClassifier", "learning_rat", "learning_rate", "feature_fraction = 0.9"),
        ("xgboost.XGBClassifier", "max_dept", "max_depth", "eta = 0.2, lambda = 2, seed = 1"),
        ("catboost.CatBoostClassifier", "dept", "depth", "eta = 0.2"),
    ],
)
def test_a_misspelt_parameter_is_refused_and_an_alias_is_not(study, loans, estimator, misspelt, meant, alias):
    spec = f'[model]\nestimator = "{estimator}"\nparams = {{ n_estimators = 2, %s }}'
    with pytest.raises(InputError, match=f"no parameter '{misspelt}'. Did you mean '{meant}'"):
        study(loans, spec % f"{misspelt} = 3").build_model()
    assert study(loans, spec % alias).build_model().classes == ("no", "yes")


def test_training_catboost_prints_nothing_and_leaves_no_files(study, loans, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    request = study(loans, '[model]\nestimator = "catboost.CatBoostClassifier"\nparams = { iterations = 5 }')
    before = set(tmp_path.iterdir())
    assert request.build_model().source.get_cat_feature_indices() == [2, 4]
    assert set(tmp_path.iterdir()) == before
    assert capfd.readouterr() == ("", "")


def test_a_rerun_trains_again_what_cannot_be_loaded_and_names_a_column_that_became_categories(
    study, loans, tmp_path, monkeypatch
):
    def enqueue(seeds, data="", status=0):
        more = f"[model]\nparams = {{ n_estimators = 3 }}\n[repeat]\nrows = 2\nseeds = {seeds}"
        study(loans, more, data=f'target = "y"\n{data}')
        return invoke("enqueue", tmp_path / "spec.toml", "--db", tmp_path / "results.db", status=status)

    def unloadable(*_):
        raise StoredModelError("The stored model cannot be loaded.")

    enqueue(2)
    monkeypatch.setattr("limesweep.running.resume.load_stored_model", unloadable)
    enqueue(3)
    assert len(query(tmp_path / "results.db", "SELECT DISTINCT seed FROM jobs")) == 3
    assert (
        "'zip' held numbers there, and holds categories here" in enqueue(3, 'categorical = "zip"', 2).stderr
    )
