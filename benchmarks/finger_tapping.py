"""Our rater model, calibration, fusion and conformal sets, on neurologists' ratings of finger tapping.

python benchmarks/finger_tapping.py TRAIN.csv.gz [TEST.csv.gz]

With one table, it is cross-validated in 10 folds of subjects. Grade 4 is merged with 3 for the probabilities;
the absolute error is against the rating as given.
"""

import json
import sys

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer
from sklearn.svm import SVR

from aratlive.models.arrays import softmax
from aratlive.models.experts.uncertainty import agreement
from aratlive.models.experts.uncertainty.conformal import fit_threshold, plausible
from aratlive.models.experts.uncertainty.raters import fit_raters
from aratlive.models.processes import on_all_cores
from aratlive.training.pooling import fit_pool

LEVELS, COVERAGE = 4, 0.9
RATERS = ["expert_1", "expert_3", "expert_4", "nonexpert_2", "nonexpert_5"]


def features(table: pd.DataFrame) -> np.ndarray:
    return table.loc[:, "wrist_mvmnt_x_median":].to_numpy(float)


def reference(table: pd.DataFrame) -> np.ndarray:
    return np.eye(LEVELS)[table["rating"].clip(upper=LEVELS - 1)]


def scaled(train: pd.DataFrame, test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    scale = make_pipeline(
        SimpleImputer(strategy="median"), QuantileTransformer(n_quantiles=100, output_distribution="normal")
    )
    return scale.fit_transform(features(train)).clip(-3, 3), scale.transform(features(test)).clip(-3, 3)


def classified(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, np.ndarray]:
    """Three untuned classifiers of the reference rating. Their plain average is the baseline."""
    (seen, unseen), levels = scaled(train, test), reference(train).argmax(1)
    models = {
        "logistic": LogisticRegression(C=0.05, max_iter=500),
        "forest": RandomForestClassifier(200, min_samples_leaf=3, random_state=0),
        "extra_trees": ExtraTreesClassifier(200, min_samples_leaf=3, random_state=0),
    }
    return {
        name: 0.99 * model.fit(seen, levels).predict_proba(unseen) + 0.01 / LEVELS
        for name, model in models.items()
    }


def opinions(train: pd.DataFrame, labels: np.ndarray, test: pd.DataFrame) -> dict[str, np.ndarray]:
    """With three untuned regressors of the raters' consensus. Calibration fits the width of each bell."""
    (seen, unseen), levels = scaled(train, test), np.arange(LEVELS)
    models = {
        "ridge": RidgeCV(np.logspace(1, 4, 7)),
        "kernel": SVR(),
        "regression_trees": ExtraTreesRegressor(200, min_samples_leaf=3, max_features=0.33, random_state=0),
    }
    return classified(train, test) | {
        name: softmax(-((model.fit(seen, labels @ levels).predict(unseen)[:, None] - levels) ** 2))
        for name, model in models.items()
    }


def predict(tables: tuple[pd.DataFrame, pd.DataFrame]) -> dict[str, np.ndarray]:
    train, test = tables
    soft, hard = (
        fit_raters(train[RATERS].clip(upper=LEVELS - 1).to_numpy(float), LEVELS).posterior,
        reference(train),
    )
    folds = list(GroupKFold(5).split(train, groups=train["subject"]))
    parts = [opinions(train.iloc[seen], soft[seen], train.iloc[unseen]) for seen, unseen in folds]
    order = np.argsort(np.concatenate([unseen for _, unseen in folds]))
    held_out = {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
    pool = fit_pool(held_out, hard)
    fused = pool.fuse(opinions(train, soft, test))
    return {
        "ours": fused,
        "plain_average": np.mean(list(classified(train, test).values()), axis=0),
        "sets": plausible(fused, fit_threshold(pool.fuse(held_out), hard, COVERAGE)),
    }


def main(train_path: str, test_path: str | None = None) -> None:
    table = pd.read_csv(train_path)
    if test_path:
        splits = [(table, pd.read_csv(test_path))]
    else:
        splits = [
            (table.iloc[a], table.iloc[b]) for a, b in GroupKFold(10).split(table, groups=table["subject"])
        ]
    parts, test = on_all_cores(predict, splits), pd.concat([test for _, test in splits])
    found, targets = (
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
        reference(test),
    )
    sets = found.pop("sets")
    report = {
        name: {
            "mean_absolute_error": np.abs(agreement.posterior_median(probabilities) - test["rating"]).mean(),
            "log_loss": agreement.log_loss(probabilities, targets),
            "calibration_error": agreement.calibration_error(probabilities, targets),
            "quadratic_kappa": agreement.kappa(
                agreement.posterior_median(probabilities), targets, quadratic=True
            ),
        }
        for name, probabilities in found.items()
    }
    report["ours"] |= {"set_coverage": (sets * targets).sum(1).mean(), "set_size": sets.sum(1).mean()}
    rounded = {name: {key: round(float(v), 3) for key, v in row.items()} for name, row in report.items()}
    print(json.dumps({"videos": len(test), **rounded}, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
