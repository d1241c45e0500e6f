"""Time the commands that read and rewrite a file, as whole processes, beside xmllint and lxml.

python benchmarks/reading.py [--workload NAME] [--repeats N]
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import workloads
from timing import Comparison, print_table, time_process

import pmmlfi

PMMLFI = Path(sys.executable).with_name("pmmlfi")
SMALL = Path(__file__).parent.parent / "fixtures" / "forest.pmml"
XPATH = "//{}[@name = 'x7']/@importance"
REWRITE = """
import sys
from lxml import etree
etree.parse(sys.argv[1], etree.XMLParser(huge_tree=True)).write(sys.argv[2], encoding="UTF-8")
"""


def comparisons(large, scratch, repeats):
    timed = partial(time_process, repeats=repeats)
    size = f"{large.stat().st_size / 1e6:.0f} MB"

    peer = (
        "`xmllint --xpath`",
        timed("xmllint", "--xpath", XPATH.format("*[local-name() = 'MiningField']"), large),
    )
    yield Comparison(f"`query --field`, {size}", timed(PMMLFI, "query", large, "--field", "x7"), *peer)
    ours = timed(PMMLFI, "query", large, "--xpath", XPATH.format("MiningField"))
    yield Comparison(f"`query --xpath`, {size}", ours, *peer)

    peer = "lxml parse and write", timed(sys.executable, "-c", REWRITE, large, scratch / "peer.pmml")
    stated = pmmlfi.read(large).query()
    for label, rows in {"the root": stated[stated.segment == "/"], "every member": stated}.items():
        rows.to_csv(scratch / "table.csv", index=False)
        ours = timed(PMMLFI, "annotate", large, "--from", scratch / "table.csv", "-o", scratch / "out.pmml")
        yield Comparison(f"`annotate --from`, {label}, {size}", ours, *peer)

    peer = "`xmllint --noout`", timed("xmllint", "--noout", large)
    for command in ("show", "lineage", "validate"):
        yield Comparison(f"`{command}`, {size}", timed(PMMLFI, command, large), *peer)

    timed = partial(time_process, repeats=10 * repeats)
    peer = "`import lxml.etree, click`", timed(sys.executable, "-c", "import lxml.etree, click")
    for command in ("show", "query", "lineage", "validate"):
        yield Comparison(
            f"`{command}`, {SMALL.stat().st_size / 1e3:.0f} kB", timed(PMMLFI, command, SMALL), *peer
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=["forest", "large-forest"], default="large-forest")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(comparisons(workloads.load(options.workload).pmml, Path(scratch), options.repeats))


if __name__ == "__main__":
    main()
