"""Annotate, audit and query the feature importances of PMML files."""

__version__ = "0.1.0"
