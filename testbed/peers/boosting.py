"""The same boosted stumps from LightGBM and scikit-learn."""

import lightgbm
from sklearn.ensemble import GradientBoostingRegressor

from tailcast.analyses.risk_return.spec import Boosting
from tailcast.numerics.arrays import Floats


def fit_lightgbm(
    columns: Floats, target: Floats, boosting: Boosting, seed: int = 0
) -> lightgbm.Booster:
    """Its native interface on one thread, without the default round trip through a model string."""
    parameters = {
        "objective": "l1" if boosting.loss == "absolute" else "l2",
        "num_leaves": 2,
        "learning_rate": boosting.learning_rate,
        "bagging_fraction": boosting.subsample,
        "bagging_freq": 1,
        "min_data_in_leaf": boosting.min_leaf,
        "num_threads": 1,
        "verbose": -1,
        "seed": seed,
    }
    data = lightgbm.Dataset(columns, target)
    return lightgbm.train(parameters, data, boosting.trees, keep_training_booster=True)


def fit_scikit_learn(
    columns: Floats, target: Floats, boosting: Boosting
) -> GradientBoostingRegressor:
    return GradientBoostingRegressor(
        loss=f"{boosting.loss}_error",
        n_estimators=boosting.trees,
        learning_rate=boosting.learning_rate,
        subsample=boosting.subsample,
        min_samples_leaf=boosting.min_leaf,
        max_depth=1,
        random_state=0,
    ).fit(columns, target)
