"""Time pmmlfi beside its peers, for the figures of docs/speed.md. Needs Java, xmllint and `peers`.

python benchmarks/run.py [PART]...
"""

import sys
import warnings
from importlib import import_module

from timing import print_table

PARTS = [
    *("reading", "scoring", "trees", "permutation", "conditional", "contributions", "effects", "text"),
    *("perturbation", "report", "streaming", "scale"),
]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or PARTS:
        print(f"\n## {part.capitalize()}\n")
        print_table(import_module(part).comparisons())
