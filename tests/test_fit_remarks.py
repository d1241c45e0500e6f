import pandas as pd
from support import FIXTURES, LOANS

import pmmlfi


def test_rows_of_one_class_do_not_show_that_a_model_has_no_skill():
    fit = pmmlfi.measure(FIXTURES / "forest.pmml", pd.read_csv(LOANS).query("default == 'no'")).fit
    assert not fit.has_skill
    assert fit.remark.startswith("All rows have the same target")
