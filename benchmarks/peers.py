"""The rival rankers, as their documentation sets them up: 100 trees, given only the lists that have feedback."""

import lightgbm
import numpy as np
import polars as pl

TREES = 100


def encoder(table, features):
    """A function from a table to its features as float32, with text as the codes of `table`'s categories."""
    codes = [
        pl.col(name).cast(pl.Enum(table[name].drop_nulls().unique().sort()), strict=False).to_physical()
        for name in features
        if table.schema[name] == pl.String
    ]
    return lambda rows: rows.select(features).with_columns(codes).cast(pl.Float32).to_numpy()


def _lists_with_feedback(table, label):
    kept = table.filter(pl.col(label).max().over("list_id") > 0)
    if not kept["list_id"].is_sorted():
        kept = kept.sort("list_id", "position")
    return kept, kept["list_id"].rle().struct.field("len").to_numpy()


def lightgbm_ranker(table, features, label="click", position=False, trees=TREES, **parameters):
    """LightGBM's lambdarank. Returns a function from a table to scores."""
    kept, sizes = _lists_with_feedback(table, label)
    matrix = encoder(kept, features)
    data = lightgbm.Dataset(
        matrix(kept),
        kept[label].to_numpy().astype(np.float32),
        group=sizes,
        position=kept["position"].to_numpy().astype(np.int32) if position else None,
        categorical_feature=[index for index, name in enumerate(features) if table.schema[name] == pl.String],
    )
    booster = lightgbm.train({"objective": "lambdarank", "verbosity": -1, **parameters}, data, trees)
    return lambda candidates: booster.predict(matrix(candidates))


def xgboost_ranker(table, features, label="click", trees=TREES):
    """XGBoost's Unbiased LambdaMART, which takes a row's place in its list for its position."""
    import xgboost

    kept, sizes = _lists_with_feedback(table, label)
    matrix = encoder(kept, features)
    types = {"feature_types": ["c" if table.schema[name] == pl.String else "q" for name in features]}
    data = xgboost.QuantileDMatrix(matrix(kept), kept[label].to_numpy(), group=sizes, enable_categorical=True, **types)
    parameters = {"objective": "rank:ndcg", "lambdarank_unbiased": True, "eta": 0.1, "tree_method": "hist"}
    booster = xgboost.train(parameters, data, trees)
    return lambda rows: booster.predict(xgboost.DMatrix(matrix(rows), enable_categorical=True, **types))
