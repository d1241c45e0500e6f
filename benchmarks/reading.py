"""The commands that read and rewrite a file, as whole processes, beside xmllint and lxml."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import workloads
from lxml import etree
from timing import PMMLFI, Comparison, time_call, time_process

import pmmlfi

SMALL = Path(__file__).parent.parent / "fixtures" / "forest.pmml"
XPATH = "//{}[@name = 'x7']/@importance"
REWRITE = """
import sys
from lxml import etree
etree.parse(sys.argv[1], etree.XMLParser(huge_tree=True)).write(sys.argv[2], encoding="UTF-8")
"""


def comparisons(repeats=3):
    with tempfile.TemporaryDirectory() as scratch:
        yield from _comparisons(workloads.load("large-forest").pmml, Path(scratch), repeats)


def _comparisons(large, scratch, repeats):
    timed = partial(time_process, repeats=repeats)
    size = f"{large.stat().st_size / 1e6:.0f} MB"

    peer = (
        "`xmllint --xpath`",
        timed("xmllint", "--xpath", XPATH.format("*[local-name() = 'MiningField']"), large),
    )
    yield Comparison(f"`query --field`, {size}", timed(PMMLFI, "query", large, "--field", "x7"), *peer)
    ours = timed(PMMLFI, "query", large, "--xpath", XPATH.format("MiningField"))
    yield Comparison(f"`query --xpath`, {size}", ours, *peer)

    yield Comparison(f"`audit`, {size}", timed(PMMLFI, "audit", large), *peer)
    ours = time_call(lambda: pmmlfi.read(large).query("x7"))
    yield Comparison(
        f"`read` and `query` in Python, {size}",
        ours,
        "`lxml.etree.parse`",
        time_call(lambda: etree.parse(large)),
    )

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
    for command in ("show", "query", "lineage", "validate", "audit"):
        yield Comparison(
            f"`{command}`, {SMALL.stat().st_size / 1e3:.0f} kB", timed(PMMLFI, command, SMALL), *peer
        )
