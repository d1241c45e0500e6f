import pandas as pd
from support import FIXTURES, LOANS

import pmmlfi


def test_rows_of_one_class_do_not_show_that_a_model_has_no_skill():
    fit = pmmlfi.measure(FIXTURES / "forest.pmml", pd.read_csv(LOANS).query("default == 'no'")).fit
    assert not fit.has_skill
    assert fit.remark.startswith("All rows have the same target")


def test_a_few_rows_are_called_too_few_to_tell():
    fit = pmmlfi.measure(FIXTURES / "forest.pmml", pd.read_csv(LOANS).groupby("default").head(2)).fit
    assert not fit.has_skill
    assert fit.remark.endswith("too few to tell.")
