"""Damaged models and cells give a result or one of our errors, never a traceback."""

import random
from contextlib import suppress
from copy import deepcopy

import pytest
from lxml import etree
from support import FIXTURE_NAMES, FIXTURES

import pmmlfi

ODD_VALUES = [
    "",
    "x",
    "-1",
    "0",
    "NaN",
    "INF",
    "1e308",
    "string",
    "date",
    "classification",
    "regression",
    "1,5",
]


def damage(root, chance):
    by_tag = {}
    for element in root.iterdescendants("*"):
        by_tag.setdefault(element.tag, []).append(element)
    element, how = chance.choice(by_tag[chance.choice(sorted(by_tag))]), chance.randrange(5)
    if how == 0:
        element.getparent().remove(element)
    elif how == 1:
        element.addnext(deepcopy(element))
    elif element.attrib:
        name = chance.choice(sorted(element.attrib))
        element.attrib.pop(name) if how == 2 else element.set(name, chance.choice(ODD_VALUES))


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_damage_is_survived(name, loans):
    chance, measured = random.Random(name), 0
    for _ in range(25):
        root, rows = etree.parse(FIXTURES / f"{name}.pmml").getroot(), loans[:20].astype(object)
        damage(root, chance)
        rows.iloc[chance.randrange(20), chance.randrange(7)] = chance.choice(ODD_VALUES)
        for method in ("permutation", "gain", "shap"):
            with suppress(pmmlfi.PmmlfiError):
                options = {"samples": 4} if method == "shap" else {}
                found = pmmlfi.rank(pmmlfi.read(etree.tostring(root)), rows, method, **options)
                assert found.share.between(0, 1).all()
                measured += 1
    assert measured > 10
