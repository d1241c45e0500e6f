"""What happens to values around a model: treatments, expressions, functions and predicates."""
