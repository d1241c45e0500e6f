"""PMML compiled to steps that score whole columns."""
