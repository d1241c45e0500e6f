"""Keras networks: reading their layers, running them on changed rows, and writing them as PMML."""
