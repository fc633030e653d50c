"""scikit-learn estimators on the dense engine. docs/sklearn.md is the guide."""

from lyapopt.sklearn.estimators import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
