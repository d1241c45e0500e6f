"""Importances that are measured by shuffling inputs among the rows."""
