"""The two estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_array, column_or_1d

from lyapopt.sklearn.base import BaseMLP, densified


class MLPRegressor(RegressorMixin, BaseMLP):
    __doc__ = f"scikit-learn's multi-layer perceptron regressor, with no learning rate.\n{BaseMLP.__doc__}"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """With `return_std`, also the standard deviation over the starts. That is no calibrated error bar."""
        mean, spread = (part[:, 0] if self.n_outputs_ == 1 else part for part in self._mean_and_spread(X))
        return (mean, spread) if return_std else mean

    def _encode(self, y: NDArray[Any], resuming: bool) -> tuple[NDArray[Any], str]:
        targets = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        return targets.reshape(len(targets), -1), "squared"


class MLPClassifier(ClassifierMixin, BaseMLP):
    __doc__ = f"scikit-learn's multi-layer perceptron classifier, with no learning rate.\n{BaseMLP.__doc__}"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def predict_proba(self, X: ArrayLike, return_std: bool = False) -> Any:
        """With `return_std`, also the standard deviation over the starts."""
        mean, spread = self._mean_and_spread(X)
        if self.n_outputs_ == 1:
            mean, spread = np.hstack([1 - mean, mean]), np.hstack([spread, spread])
        return (mean, spread) if return_std else mean

    def predict_log_proba(self, X: ArrayLike) -> NDArray[Any]:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        probabilities = self._mean_and_spread(X)[0]
        if self._multilabel:
            return (probabilities > 0.5).astype(int)
        return self.classes_[probabilities.argmax(1) if self.n_outputs_ > 1 else 1 * (probabilities[:, 0] > 0.5)]

    def _encode(self, y: Any, resuming: bool) -> tuple[NDArray[Any], str]:
        """LabelBinarizer would check the labels four more times, at the cost of a small fit."""
        y = densified(y)
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        if y.ndim == 2 and not is_multilabel(y):
            raise ValueError("y must be one column of classes, or a column of 0 and 1 for each label")
        classes = np.arange(y.shape[1]) if y.ndim == 2 else np.unique(y)
        if not resuming:
            self.classes_, self._multilabel = classes, y.ndim == 2
        elif self._multilabel != (y.ndim == 2):
            raise ValueError("with warm_start, y must have as many columns as in the first fit")
        elif unknown := set(classes.tolist()) - set(self.classes_.tolist()):
            raise ValueError(f"with warm_start, y may hold only the classes of the first fit; {unknown} are new")
        if len(self.classes_) < 2:
            raise ValueError("y has only one class")
        if self._multilabel:
            return 1.0 * (y > 0), "binary"
        one_hot = 1.0 * (y[:, None] == self.classes_)
        return (one_hot, "softmax") if len(self.classes_) > 2 else (one_hot[:, 1:], "binary")
