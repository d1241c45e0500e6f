"""The names that users have, and arrays that have none."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from support import FIXTURES, answers, derived, document, local, model, segmentation, tag

import pmmlfi
from pmmlfi import PmmlfiError

NUMBERS, CATEGORIES = ["age", "income", "debt", "children", "tenure"], ["purpose", "housing"]
# x2 and x5 were pruned.
NUMBERED = document(model(inputs=["x4", "x1", "x3"]), ["x1", "x3", "x4", "y"])


def written_names(source, names):
    file = pmmlfi.read(source)
    file.annotate(np.ones(len(names)), names=names)
    return [name for name, _ in file.model.stated_features()]


def stated(content, importances, segment="/", **options):
    file = pmmlfi.read(content)
    file.annotate(importances, segment, **options)
    return file.model.segment(segment).stated_fields()


def test_column_transformer_names_become_jpmmls(loans):
    steps = [("num", StandardScaler(), NUMBERS), ("cat", OneHotEncoder(), CATEGORIES)]
    names = ColumnTransformer(steps).fit(loans).get_feature_names_out()
    assert written_names(FIXTURES / "network.pmml", names) == answers("network")["features"]


def test_get_dummies_names_become_jpmmls(loans):
    names = pd.get_dummies(loans[NUMBERS + CATEGORIES]).columns
    assert written_names(FIXTURES / "forest.pmml", names) == [
        name for name in answers("forest")["features"] if name != "debt_ratio"
    ]


def test_polynomial_and_indicator_names(loans):
    powers = PolynomialFeatures().fit(loans[["age", "debt"]]).get_feature_names_out()
    indicators = SimpleImputer(add_indicator=True).fit(loans[["tenure"]]).get_feature_names_out()
    assert written_names(FIXTURES / "tree.pmml", [*powers, *indicators]) == [
        *("constant(1.0)", "age", "debt", "age^2", "age:debt", "debt^2", "tenure", "isMissing(tenure)")
    ]


def test_a_category_squared_or_in_backticks_is_that_category():
    names = ["cat__housing_own^2", "`purposehome`"]
    assert written_names(FIXTURES / "tree.pmml", names) == ["housing=own", "purpose=home"]


def test_products_of_prefixed_names_keep_every_factor():
    content = document(
        model(inputs=["a", "net worth", "m"]), {"a": "double", "net worth": "double", "m": ["x y"]}
    )
    names = ["cat__m_x y num__a", "poly__a net worth^2", "my step__net worth"]
    assert written_names(content, names) == ["m=x y:a", "a:net worth^2", "net worth"]
    with pytest.raises(PmmlfiError, match="no feature"):
        written_names(content, ["num__unknown num__a"])


def test_bins_and_components():
    binned = derived("discretize(a)", "a").replace("continuous", "categorical")
    content = document(model(body=local(binned, derived("pca(a, b)[0]", "a", "b"))))
    assert written_names(content, ["bins__a_2.0", "pca__pca0"]) == ["discretize(a)=2", "pca(a, b)[0]"]


@pytest.mark.parametrize(
    ("name", "feature"),
    [
        ("purposehome", "purpose=home"),
        ("as.factor(purpose)car", "purpose=car"),
        ("age:housingrent", "age:housing=rent"),
        ("I(age^2)", "age^2"),
        ("`age`", "age"),
        ("(Intercept)", "constant(1.0)"),
        ("purposeIndex", "purpose"),
        ("purposeIndexVec_home", "purpose=home"),
        ("purposeVec___unknown", "purpose=__unknown"),
        ("income_imputed", "income"),
        ("housing.own", "housing=own"),
        ("debt & housing", "debt:housing"),
    ],
)
def test_the_names_of_r_spark_h2o_and_ebm(name, feature):
    assert written_names(FIXTURES / "tree.pmml", [name]) == [feature]


def test_xgboosts_casts_are_left_out_of_names():
    assert written_names(FIXTURES / "xgboost.pmml", ["num__age", "ratio__debt_ratio"]) == [
        "age",
        "debt_ratio",
    ]


@pytest.mark.parametrize(
    ("name", "feature"),
    [
        (" AGE ", "age"),
        ("Housing_RENT", "housing=rent"),
        ("outer__inner__housing_own", "housing=own"),
        ("housing_nan", "housing=nan"),
        ("cat__housing_infrequent_sklearn", "housing=infrequent_sklearn"),
    ],
)
def test_other_spellings(name, feature):
    assert written_names(FIXTURES / "tree.pmml", [name]) == [feature]


@pytest.mark.parametrize("prefix", ["f", "Column_", "x", "num__x"])
def test_column_numbers_count_from_zero(prefix):
    values = {f"{prefix}{column}": value for column, value in enumerate([1, 0, 3, 4, 0])}
    assert stated(NUMBERED, values) == {"x1": 1, "x3": 3, "x4": 4}


def test_names_count_from_zero_even_where_the_pipeline_dropped_x0():
    content = document(model(inputs=["x2", "x3"]), ["x2", "x3", "y"])
    assert stated(content, [1, 2], names=["x1", "x2"]) == {"x2": 1, "x3": 2}
    assert stated(content, [1, 2], names=["x2", "x3"]) == {"x2": 1, "x3": 2}


def test_a_tables_real_headers_are_mapped_onto_numbered_fields():
    content = document(model(inputs=["x2", "x3"]), {"x2": "double", "x3": ["own", "rent"]})
    values = {"cat__home_rent": 1, "rent__rent": 2, "home_own": 4, "id": 0}
    assert stated(content, values, names=["id", "rent", "home"]) == {"x2": 2, "x3": 5}


def test_one_x0_renumbers_every_segment_of_a_table(write):
    inputs = ["x1", "x2"]
    file = pmmlfi.read(
        document(model("MiningModel", segmentation(model(inputs=inputs)), inputs), [*inputs, "y"])
    )
    file.annotate_from(write("t.csv", "segment,name,importance\n/,x0,1\n/,x1,2\n/1,x1,3\n"))
    assert file.query().importance.tolist() == [1, 2, 0, 3]


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_a_nameless_array_fits_numbered_fields(container):
    assert stated(NUMBERED, container([1, 0, 3, 4, 0])) == {"x1": 1, "x3": 3, "x4": 4}


def regression(*names):
    return tag("RegressionTable", *(tag("NumericPredictor", name=name, coefficient=1) for name in names))


X = ["x1", "x2"]
BEHIND_A_TRANSFORMER = {
    "derives 'scaled": document(model(body=local(derived("scaled(x2)", "x2")), inputs=X), X),
    "out of order": document(model(inputs=X), X[::-1]),
    "fields out of order": document(model(body=regression("x2", "x1"), inputs=X), X),
    "x1 has categories": document(model(inputs=X), {"x1": ["a", "b"], "x2": "double"}),
    "imputes x1": document(model(inputs=X), X).replace(b'"x1"/>', b'"x1" missingValueReplacement="0"/>'),
}


@pytest.mark.parametrize("sign", BEHIND_A_TRANSFORMER)
@pytest.mark.parametrize("values", [[3, 1], {"f0": 3, "f1": 1}, {"Column_0": 3}])
def test_numbered_values_need_names_behind_a_transformer(sign, values):
    with pytest.raises(PmmlfiError, match=f"{sign}.*moved or mixed"):
        stated(BEHIND_A_TRANSFORMER[sign], values)
    assert stated(BEHIND_A_TRANSFORMER[sign], values, names=["x1", "x0"])["x2"] == 3


def test_an_array_for_raw_columns_takes_the_datas_own_headers():
    assert stated(document(model(inputs=X), X), [3, 1], names=["size", "price"]) == {"x1": 3, "x2": 1}
    for content in BEHIND_A_TRANSFORMER.values():
        with pytest.raises(PmmlfiError, match="no feature 'size'"):
            stated(content, [3, 1], names=["size", "price"])


def test_a_cast_is_no_transformer():
    content = document(model(body=local(derived("float(x2)", "x2")), inputs=X), X)
    assert stated(content, [3, 1]) == {"x1": 3, "x2": 1}


@pytest.mark.parametrize(
    ("source", "values"),
    [
        ("tree", {"housing=own": 1, "housing=rent": -0.3, "age": 0.8}),
        ("tree", {"housing=own": 0.008, "housing=rent": -0.007, "age": 0.002}),
        ("logistic", None),
    ],
)
def test_signed_values_are_refused_unless_their_sizes_are_asked_for(source, values):
    path = FIXTURES / f"{source}.pmml"
    if source == "logistic":  # a negative that is small, but is the file's own coefficient
        own = pmmlfi.read(path).xpath("number(//CategoricalPredictor[@value = 'home']/@coefficient)")
        values = {"age": 1000, "cat__purpose_home": own}
    with pytest.raises(PmmlfiError, match=r"have signs.*`abs=True`"):
        stated(path, values)
    assert sum(stated(path, values, abs=True).values()) == pytest.approx(sum(map(abs, values.values())))


def test_a_large_negative_that_cancels_nothing_is_written_with_a_note():
    with pytest.warns(pmmlfi.errors.Note, match="`abs=True`"):
        assert stated(FIXTURES / "tree.pmml", {"age": -0.9, "debt": 1})["age"] == -0.9


def test_permutations_small_negatives_pass():
    values = {"age": 0.25, "housing=own": 0.0625, "housing=rent": -0.015625, "tenure": -0.03125}
    found = stated(FIXTURES / "tree.pmml", values)
    assert (found["housing"], found["tenure"]) == (0.046875, -0.03125)


@pytest.mark.parametrize("values", [{"f2": 5, "f0": 1}, pd.Series([1, 0, 5]).sort_values(ascending=False)])
def test_numbered_values_take_names_by_number_and_not_in_order(values):
    assert stated(document(model()), values, names=["b", "pruned", "a"]) == {"a": 5, "b": 1}


def test_a_linear_models_row_of_coefficients_is_an_array():
    assert stated(NUMBERED, np.array([[1, 0, 3, 4]])) == {"x1": 1, "x3": 3, "x4": 4}


def test_a_members_wrapped_input_takes_its_fields_name():
    ensemble = model(
        "MiningModel", local(derived("float(a)", "a")) + segmentation(model(inputs=["float(a)"]))
    )
    assert stated(document(ensemble), {"a": 2}, "/1") == {"float(a)": 2}


def test_a_pruned_feature_with_zero_importance_is_kept_as_a_row():
    file = pmmlfi.read(FIXTURES / "tree.pmml")
    file.annotate(pd.Series({"age": 1.0, "children ": 0.0}))
    assert file.model.feature_importances.to_dict() == {"age": 1, "children": 0}


def test_values_are_written_as_given_unless_normalized():
    content = document(model())
    assert stated(content, {"a": 6, "b": -2}) == {"a": 6, "b": -2}
    assert stated(content, {"a": 6, "b": 2}, normalize=True) == {"a": 0.75, "b": 0.25}


@pytest.mark.parametrize(
    ("source", "importances", "options", "message"),
    [
        (FIXTURES / "tree.pmml", {"incme": 1}, {}, "no feature 'incme'. Did you mean 'income'"),
        (FIXTURES / "tree.pmml", {"housing=rant": 1}, {}, "Did you mean 'housing=rent'"),
        (FIXTURES / "tree.pmml", {"age": 1}, {"names": ["debt"]}, "already has the name 'age'"),
        (FIXTURES / "tree.pmml", {"f1": 1}, {"names": ["debt"]}, "too few for 'f1'"),
        (FIXTURES / "tree.pmml", {"income_ratio": 1}, {}, "no feature 'income_ratio'"),
        (FIXTURES / "tree.pmml", {"purposeboat": 1}, {}, "no feature 'purposeboat'"),
        (FIXTURES / "tree.pmml", pd.Series({"age": 1}, name="rank"), {}, "holds ranks"),
        (FIXTURES / "tree.pmml", {"f0": 1}, {}, "no feature 'f0'"),
        (FIXTURES / "tree.pmml", {"default": 1}, {}, "not an input"),
        (FIXTURES / "tree.pmml", np.ones(6), {}, "no names.*`names=`"),
        (FIXTURES / "tree.pmml", np.ones(2), {"names": ["age"]}, "1 names for 2"),
        (FIXTURES / "tree.pmml", {"age": np.nan}, {}, "'age' is nan"),
        (FIXTURES / "tree.pmml", {"age": np.inf}, {}, "'age' is inf"),
        (FIXTURES / "tree.pmml", {"age": 10**400}, {}, "not a"),
        (FIXTURES / "tree.pmml", {"age": "high"}, {}, "'high' is not a number"),
        (FIXTURES / "tree.pmml", {"age": 0}, {"normalize": True}, "sum to 0"),
        (FIXTURES / "tree.pmml", {}, {}, "no importances"),
        (FIXTURES / "tree.pmml", None, {}, "a mapping"),
        (FIXTURES / "tree.pmml", "importances.csv", {}, "annotate_from"),
        (NUMBERED, [1, 0, 3], {}, "x4, but there are only 3"),
        (NUMBERED, [1, 2, 3, 4], {}, "no feature 'x2'"),
        (NUMBERED, np.ones((2, 4)), {}, r"shape \(2, 4\)"),
        (document(model(inputs=["a", "a_b"]), {"a": ["b_c"], "a_b": ["c"]}), {"a_b_c": 1}, {}, "could be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_matched_is_refused(source, importances, options, message):
    with pytest.raises(PmmlfiError, match=message):
        stated(source, importances, **options)


PIECES = [
    "age",
    "housing",
    "debt_ratio",
    "rent",
    "x0",
    "f1",
    "1",
    "^2",
    "float(",
    "isMissing(",
    *"=:_ ()^\n<&²٣\0",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), st.sampled_from(["/", "/1/1"]))
def test_any_name_is_refused_or_its_importance_is_kept_whole(name, segment):
    file = pmmlfi.read(FIXTURES / "boosted.pmml")
    try:
        file.annotate({name: 1}, segment)
    except PmmlfiError as error:
        assert repr(name) in str(error) or "cannot store" in str(error)
        return
    written = pmmlfi.read(file.to_bytes()).model.segment(segment)
    ((feature, _),) = written.stated_features()
    is_constant = set(feature.split(":")) == {"constant(1.0)"}
    assert sum(written.stated_fields().values()) == pytest.approx(0 if is_constant else 1)
