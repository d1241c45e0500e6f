"""Importances and contributions, computed on a compiled model."""
