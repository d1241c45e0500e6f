"""Bytes to models and back: segments, stated importances, XPath and schema checks."""
