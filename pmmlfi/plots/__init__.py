"""Figures. They are built without pyplot, so they touch no global state and need no display."""
