"""The `pmmlfi` command."""
