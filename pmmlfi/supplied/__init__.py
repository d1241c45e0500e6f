"""Importances that users supply: reading them, and matching their names to a model's features."""
