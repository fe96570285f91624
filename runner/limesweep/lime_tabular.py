"""In place of `lime.lime_tabular`: the same calls, with the weights that lime tends to as samples grow."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from lime import lime_tabular as stock
from lime.lime_tabular import TableDomainMapper
from scipy.sparse import issparse

from limesweep.api.drop_in.explanation import Explanation
from limesweep.api.drop_in.known_models import KnownModels
from limesweep.api.drop_in.row_explainer import RowExplainer
from limesweep.errors import LimesweepError, warn
from limesweep.forking import Lock
from limesweep.methods.collect import INTERCEPT, LOCAL_PREDICTION, R2
from limesweep.records import Explanations, Floats
from limesweep.spec.limits import MAX_SEED

__all__ = ["LimeTabularExplainer", "RecurrentTabularExplainer", "TableDomainMapper"]


class LimeTabularExplainer(stock.LimeTabularExplainer):
    """Lime's explainer, with the weights of the method `converged`.

    What that method cannot compute goes to stock lime, with one warning.

    Args:
        training_data: The training rows, as an array of numbers. It is copied.
        mode: "classification" or "regression".
        training_labels: Their classes, for the entropy discretizer.
        feature_names: The columns' names.
        categorical_features: The positions of the columns that hold codes.
        categorical_names: For such a position, the name of each code.
        kernel_width: The kernel's width. By default it is 0.75 times the root of the number of columns.
        kernel: Your own kernel, which needs stock lime.
        verbose: Whether to print each local model's intercept and prediction.
        class_names: The classes' names, in the model's order.
        feature_selection: How a list's features are chosen.
        discretize_continuous: Whether numbers are cut into bins.
        discretizer: "quartile", "decile" or "entropy". An object needs stock lime.
        sample_around_instance: Whether numbers without bins are drawn around the row.
        random_state: The seed, or a RandomState that gives it. By default it is 1.
        training_data_stats: Statistics in place of the training data, which need stock lime.
        max_samples: The most samples that an explanation may rest on. Lime has no such argument.
    """

    class_names: Any

    def __init__(
        self,
        training_data: Any,
        mode: str = "classification",
        training_labels: Any = None,
        feature_names: Iterable[str] | None = None,
        categorical_features: Iterable[int] | None = None,
        categorical_names: Mapping[int, Any] | None = None,
        kernel_width: float | None = None,
        kernel: Callable[..., Any] | None = None,
        verbose: bool = False,
        class_names: Iterable[Any] | None = None,
        feature_selection: str = "auto",
        discretize_continuous: bool = True,
        discretizer: Any = "quartile",
        sample_around_instance: bool = False,
        random_state: int | np.random.RandomState | None = None,
        training_data_stats: Mapping[str, Any] | None = None,
        *,
        max_samples: int = 2**16,
    ) -> None:
        seed = _seed(random_state)
        categorical = [] if categorical_features is None else list(categorical_features)
        super().__init__(
            training_data,
            mode,
            training_labels,
            feature_names,
            categorical,
            categorical_names,
            kernel_width,
            kernel,
            verbose,
            class_names,
            feature_selection,
            discretize_continuous,
            discretizer,
            sample_around_instance,
            random_state,
            training_data_stats,
        )
        self._usual_kernel = self.base.kernel_fn if kernel is None else None
        self._train = None if issparse(training_data) else np.array(training_data, float)
        self._options = {
            "seed": seed,
            "categorical": categorical,
            "kernel_width": self.base.kernel_fn.keywords["kernel_width"],
            "discretizer": "none" if self.discretizer is None else discretizer,
            "max_samples": max_samples,
        }
        if self._options["discretizer"] == "entropy" and not training_data_stats:
            self._options["y_train"] = np.unique(training_labels, return_inverse=True)[1]
        self._models, self._lock = KnownModels(LimeTabularExplainer), Lock()
        self._has_warned = False

    def explain_instance(
        self,
        data_row: Any,
        predict_fn: Callable[[Any], Any],
        labels: Iterable[int] = (1,),
        top_labels: int | None = None,
        num_features: int = 10,
        num_samples: int = 5000,
        distance_metric: Any = "euclidean",
        model_regressor: Any = None,
    ) -> Explanation:
        """Explain a row. The samples that the model has scored serve later rows too, while it is unchanged.

        Args:
            data_row: The row's numbers.
            predict_fn: Gives probabilities or values for an array of rows.
            labels: The positions of the classes to explain.
            top_labels: A number of the row's likeliest classes, to explain in place of `labels`.
            num_features: The most entries in a list.
            num_samples: Only stock lime uses it.
            distance_metric: Any but "euclidean" needs stock lime.
            model_regressor: Your own local model, which needs stock lime.
        """
        labels = [] if top_labels or self.mode != "classification" else list(labels)
        obstacle = self._obstacle(data_row, num_features, distance_metric, model_regressor)
        if obstacle is None:
            try:
                return self._explain(np.array(data_row, float), predict_fn, labels, top_labels, num_features)
            except LimesweepError as error:
                obstacle = str(error)
        explanation = super().explain_instance(
            data_row,
            predict_fn,
            labels,
            top_labels,
            num_features,
            num_samples,
            distance_metric,
            model_regressor,
        )
        if not self._has_warned:
            self._has_warned = True
            warn(
                f"Stock lime computes this explanation, so it is slower and varies between calls. {obstacle}"
            )
        return Explanation.of(explanation)

    def _obstacle(self, row: Any, num_features: int, metric: Any, regressor: Any) -> str | None:
        """Why stock lime is needed, as far as the arguments show."""
        causes = {
            "sparse data": self._train is None or issparse(row),
            "your own kernel": self.base.kernel_fn is not self._usual_kernel,
            "a discretizer object": not isinstance(self._options["discretizer"], str),
            "training_data_stats": self.training_data_stats,
            "your own model_regressor": regressor is not None,
            f"distance_metric={metric!r}": metric not in ("euclidean", "l2"),
            f"num_features={num_features!r}": not isinstance(num_features, Integral) or num_features < 1,
            "a row that is not one-dimensional": np.ndim(row) != 1,
        }
        return next((f"Only it takes {cause}." for cause, applies in causes.items() if applies), None)

    def _explain(
        self, row: Floats, predict: Any, labels: list[int], top_labels: int | None, num_features: int
    ) -> Explanation:
        # Lime reads these in every call, so a program may have changed them.
        options = {
            "task": self.mode,
            "feature_selection": self.feature_selection,
            "sample_around_instance": bool(self.sample_around_instance),
        }

        def build(model: Any) -> RowExplainer:
            return RowExplainer(model, self._train, method="converged", **self._options, **options)

        with self._lock:
            explainer, outputs = self._models.find(predict, row, tuple(options.values()), build)
            if self.mode == "regression":
                labels = [0]
            elif top_labels:
                labels = np.argsort(outputs)[-top_labels:].tolist()
            lists = explainer.lists(row, outputs, labels, int(num_features))

        explanation = Explanation(self._domain_mapper(row, explainer), self.mode)
        self._add_lists(explanation, lists, labels, outputs)
        if self.mode == "regression":
            _complete_regression(explanation, outputs[0], explainer.probe_outputs)
        else:
            names = map(str, range(len(outputs))) if self.class_names is None else self.class_names
            explanation.class_names = self.class_names = list(names)
            explanation.predict_proba = outputs.copy()
            explanation.top_labels = labels[::-1] if top_labels else None
        return explanation

    def _domain_mapper(self, row: Floats, explainer: RowExplainer) -> TableDomainMapper:
        """The row's names, values and conditions, in lime's words wherever the bins are lime's."""
        names, values = list(self.feature_names), self.convert_and_round(row)
        for feature in self._options["categorical"]:
            category = "missing" if np.isnan(row[feature]) else int(row[feature])
            if feature in self.categorical_names and category != "missing":
                category = self.categorical_names[feature][category]
            names[feature], values[feature] = f"{names[feature]}={category}", "True"
        scaled = (row - self.scaler.mean_) / self.scaler.scale_
        scaled[self.categorical_features] = 1
        conditions = None
        if self.discretizer is not None:
            conditions, bins = list(names), self.discretizer.discretize(row)
            for feature, texts in self.discretizer.names.items():
                conditions[feature] = texts[int(bins[feature])]
            for feature, condition in explainer.own_conditions(row, names).items():
                conditions[feature] = condition
        return TableDomainMapper(names, values, scaled, self.categorical_features, conditions)

    def _add_lists(
        self, explanation: Explanation, lists: Explanations, labels: Sequence[int], outputs: Floats
    ) -> None:
        """As in lime, `score` and `local_pred` are those of the last label."""
        for place, label in enumerate(labels):
            entries = zip(lists.features[place].tolist(), lists.weights[place].tolist(), strict=True)
            explanation.local_exp[label] = list(entries)[: lists.lengths[place]]
            explanation.intercept[label] = lists.diagnostics[place, INTERCEPT]
            explanation.score = float(lists.diagnostics[place, R2])
            explanation.local_pred = lists.diagnostics[place, [LOCAL_PREDICTION]]
            if self.base.verbose:
                print(f"Intercept {explanation.intercept[label]}")
                print(f"Prediction_local {explanation.local_pred}\nRight: {outputs[label]}")


class RecurrentTabularExplainer(stock.RecurrentTabularExplainer, LimeTabularExplainer):
    """Lime's explainer for sequences, which flattens them for `LimeTabularExplainer`."""


def _seed(random_state: int | np.random.RandomState | None) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(copy.deepcopy(random_state).randint(MAX_SEED))  # stock lime may still need its numbers
    return int(random_state) if isinstance(random_state, Integral) else 1


def _complete_regression(explanation: Explanation, value: float, usual_values: Floats) -> None:
    """Lime keeps a regression's list under label 1, and its negation under 0."""
    explanation.predicted_value = value
    explanation.min_value = min(value, usual_values.min())
    explanation.max_value = max(value, usual_values.max())
    explanation.intercept[1], explanation.local_exp[1] = explanation.intercept[0], explanation.local_exp[0]
    explanation.local_exp[0] = [(feature, -weight) for feature, weight in explanation.local_exp[1]]
