"""A fitted estimator's own importances, under the names of its export.

scikit-learn, XGBoost, LightGBM and CatBoost are optional, so nothing here imports them.
"""
