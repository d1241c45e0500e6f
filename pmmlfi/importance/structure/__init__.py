"""Importances that are read off a model's trees and terms: splits, gain and coefficients."""
