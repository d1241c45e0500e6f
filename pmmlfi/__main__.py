"""`python -m pmmlfi`."""

from importlib import import_module

if __name__ == "__main__":
    # By name, because `cli/` stands beside the package in the source tree and inside it once installed.
    import_module("pmmlfi.cli.main").main(prog_name="pmmlfi")
