"""The methods of measuring importance. Each is a class, listed in `registry`."""
