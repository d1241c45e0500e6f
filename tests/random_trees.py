"""Random trees with every kind of predicate, and a plain reading of the specification to score them by."""

import operator

import numpy as np
import pandas as pd
from markup import compound, node, tree, when

FIELDS = {"a": "double", "b": "double", "c": list("pqrs"), "y": "double"}
_TESTS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def random_rows(random, count, missing=0.15):
    rows = pd.DataFrame({"a": random.integers(0, 5, count), "b": random.integers(0, 5, count) / 2})
    rows = rows.assign(c=random.choice(FIELDS["c"], count))
    return rows.mask(random.random(rows.shape) < missing).assign(y=random.normal(size=count))


class RandomTree:
    def __init__(self, random, strategy, ending, depth=3):
        self.random, self.strategy, self.ending, self.count = random, strategy, ending, 0
        self.root = self._node(("True", lambda row: True), depth)
        settings = {"missingValueStrategy": strategy, "noTrueChildStrategy": ending}
        self.markup = tree(root=self.root["markup"], inputs="abc", **settings)

    def score(self, row, at=None):
        at = at or self.root
        for child in at["below"]:
            truth = child["test"](row)
            if truth is None and self.strategy != "none":
                if self.strategy == "defaultChild":
                    return self.score(row, at["default"])
                return at["score"] if self.strategy == "lastPrediction" else None
            if truth:
                return self.score(row, child)
        return at["score"] if not at["below"] or self.ending == "returnLastPrediction" else None

    def _node(self, predicate, depth):
        random, self.count = self.random, self.count + 1
        name, score = self.count, round(random.normal(), 3)
        predicates = [self._predicate() for _ in range(random.integers(1, 4) if depth else 0)]
        if predicates and random.random() < 0.4:  # the two sides of a binary split
            field, bound = random.choice(["a", "b"]), random.integers(0, 4)
            predicates[-1:] = [_simple(field, "<=", bound), _simple(field, ">", bound)]
        elif predicates and random.random() < 0.4:
            predicates = self._as_r_writes()
        below = [self._node(each, random.integers(depth)) for each in predicates]
        default = below[random.integers(len(below))] if below else None
        markup = node(
            predicate[0],
            score,
            *(each["markup"] for each in below),
            id=name,
            defaultChild=default and default["id"],
        )
        return {
            "id": name,
            "score": score,
            "test": predicate[1],
            "below": below,
            "default": default,
            "markup": markup,
        }

    def _as_r_writes(self):
        """A binary split with surrogates, or with a third branch for missing values."""
        random = self.random
        fields = random.permutation(list("abc"))[: random.integers(1, 4)]
        sides = [list(side) for side in zip(*(_opposites(random, field) for field in fields), strict=True)]
        if_missing = when(f"{fields[0]} isMissing"), lambda row: pd.isna(row[fields[0]])
        if random.random() < 0.5:
            predicates = [side[0] for side in sides]
            predicates.insert(random.integers(3), if_missing)
            return predicates
        endings = [[], [], [if_missing], [("True", lambda row: True)], [("False", lambda row: False)]]
        return [_compound("surrogate", side + endings[random.integers(5)]) for side in sides]

    def _predicate(self, may_nest=True):
        random = self.random
        kind, field = random.integers(10 if may_nest else 8), random.choice(["a", "b"])
        if kind < 4:
            return _simple(field, random.choice(list(_TESTS)), random.integers(0, 4))
        if kind == 4:
            return _simple("c", random.choice(["==", "!="]), random.choice(FIELDS["c"]))
        if kind == 5:
            return _among(list(random.choice(FIELDS["c"], 2)), random.random() < 0.5)
        if kind == 6:
            is_missing = random.random() < 0.5
            return when(
                f"{field} {'isMissing' if is_missing else 'isNotMissing'}"
            ), lambda row: pd.isna(row[field]) == is_missing
        if kind == 7:
            truth = bool(random.random() < 0.7)
            return when(str(truth)), lambda row: truth
        connective = random.choice(["and", "or", "xor", "surrogate"])
        parts = [self._predicate(random.random() < 0.2) for _ in range(random.integers(2, 4))]
        return _compound(connective, parts)


def _compound(connective, parts):
    markup = compound(connective, *(text for text, _ in parts))
    return markup, lambda row: _joined(connective, [test(row) for _, test in parts])


def _among(members, is_in=True):
    markup = when(f"c {'in' if is_in else 'not-in'} {' '.join(members)}")
    return markup, lambda row: None if pd.isna(row["c"]) else (row["c"] in members) == is_in


def _opposites(random, field):
    if field == "c":
        members = list(random.permutation(FIELDS["c"]))
        return _among(members[:2]), _among(members[2:])
    bound = random.integers(1, 3)
    return _simple(field, "<", bound), _simple(field, ">=", bound)


def _simple(field, sign, value):
    return when(
        f"{field} {sign} {value}"
    ), lambda row: None if pd.isna(row[field]) else bool(_TESTS[sign](row[field], value))


def _joined(connective, truths):
    if connective == "surrogate":
        return next((each for each in truths if each is not None), None)
    if connective == "xor":
        return None if None in truths else bool(np.sum(truths) % 2)
    decisive = connective == "or"
    return decisive if decisive in truths else None if None in truths else not decisive
