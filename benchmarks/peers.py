"""The other learners, each on its defaults and given the columns in the form that it expects."""

import numpy as np
import pandas as pd
from joblib import cpu_count
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC, SVR

TITLES = {
    "catboost": "CatBoost",
    "lightgbm": "LightGBM",
    "random_forest": "Random forest",
    "extra_trees": "Extra trees",
    "linear": "Tuned linear",
    "svm": "Tuned SVM",
    "label_spreading": "LabelSpreading",
}
# These are imported on use, so that the others run without them.
PACKAGES = ("catboost", "lightgbm")


def text_columns(X):
    return [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]


def gaps_as_text(X):
    return X.assign(
        **{name: X[name].astype("string").fillna("(gap)").astype(object) for name in text_columns(X)}
    )


def as_matrices(X, X_test):
    """Scaled numbers and one-hot categories, fitted on the whole pool."""
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text_columns(X)),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    return encoder.fit_transform(gaps_as_text(X)), encoder.transform(gaps_as_text(X_test))


def build(name, task):
    """The linear model and the SVM are tuned, and LightGBM's leaves may be small enough for few labels."""
    classify, folds = task.classify, KFold(5, shuffle=True, random_state=0)
    match name:
        case "catboost":
            import catboost

            kind = catboost.CatBoostClassifier if classify else catboost.CatBoostRegressor
            quiet = {"verbose": 0, "allow_writing_files": False}
            return kind(cat_features=text_columns(task.X), thread_count=cpu_count(), **quiet)
        case "lightgbm":
            import lightgbm

            kind = lightgbm.LGBMClassifier if classify else lightgbm.LGBMRegressor
            return kind(min_child_samples=5 if task.labels <= 200 else 20, verbose=-1)
        case "random_forest":
            return (RandomForestClassifier if classify else RandomForestRegressor)(300, random_state=0)
        case "extra_trees":
            return (ExtraTreesClassifier if classify else ExtraTreesRegressor)(300, random_state=0)
        case "linear" if classify:
            return GridSearchCV(LogisticRegression(max_iter=500), {"C": [0.03, 0.3, 3, 30]}, cv=folds)
        case "linear":
            return RidgeCV(np.logspace(-3, 3, 13))
        case "svm":
            grid = {"C": [0.3, 3, 30], "gamma": ["scale", 0.003, 0.03, 0.3]}
            return GridSearchCV(SVC() if classify else SVR(), grid, cv=folds)
    return LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.9, max_iter=100) if classify else None


def scores(name, task):
    """The peer's test error, and its Brier score if it gives probabilities. Empty if it does not apply."""
    if (model := build(name, task)) is None:
        return {}
    if name == "catboost":
        X, X_test = gaps_as_text(task.X[: task.labels]), gaps_as_text(task.X_test)
    else:
        X, X_test = as_matrices(task.X, task.X_test)
    given = task.truth[: task.labels].to_numpy()
    if not task.classify:
        model.fit(X[: task.labels], (given - given.mean()) / given.std())
        return {"error": task.error(given.mean() + given.std() * model.predict(X_test))}
    classes, codes = np.unique(given, return_inverse=True)
    if name == "label_spreading":
        codes = np.pad(codes, (0, len(X) - len(codes)), constant_values=-1)
    model.fit(X[: len(codes)], codes)
    if name == "svm":
        return {"error": task.error(classes[model.predict(X_test)])}
    return task.class_scores(np.nan_to_num(model.predict_proba(X_test), nan=1 / len(classes)), classes)
