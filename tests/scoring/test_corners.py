"""Corners of the specification that are easy to get wrong. The values are worked out by hand."""

from math import log

import numpy as np
import pandas as pd
import pytest
from markup import (
    call,
    constant,
    ensemble,
    linear,
    neural_field,
    neuron,
    node,
    outputs,
    predict,
    read,
    ref,
    table,
    tree,
    when,
)
from support import derived, model, tag

import pmmlfi
from pmmlfi.errors import InvalidMarkupError, Note, UnsupportedError
from pmmlfi.scoring.dataset import read_dataset

STRINGS = {"s": "string", "a": "double", "b": "double", "y": "double"}
CLASSIFIES = {"functionName": "classification"}


def evaluate(expression, data_type="double", dictionary="", **columns):
    field = tag("OutputField", expression, name="out", dataType=data_type, feature="transformedValue")
    markup = model(body=tag("Output", field) + table(0), inputs="sab")
    return predict(markup, STRINGS, dictionary, **columns)["out"]


def with_attributes(markup, field, attributes):
    """Add attributes to the last MiningField of a name."""
    before, opening, after = markup.rpartition(f'<MiningField name="{field}"')
    return f"{before}{opening} {attributes}{after}"


def test_arrays_are_split_at_xmls_white_space_only():
    members = tag("Array", 'São\u2003Paulo\n3\\" "a \\"b\\""', type="string")
    is_in = tag("SimpleSetPredicate", members, field="s", booleanOperator="isIn")
    markup = tree(node(is_in, 1), node("True", 0), inputs="s")
    assert predict(markup, STRINGS, s=["São\u2003Paulo", "Paulo", '3"', 'a "b"'])["y"] == [1, 0, 1, 1]


@pytest.mark.parametrize("text", ["1_000", "Nan", "inf", "٣", "  "])
def test_an_untyped_constant_is_a_number_only_as_xml_spells_one(text):
    assert evaluate(call("concat", constant("<"), constant(text), "s"), "string", s=["z"]) == [f"<{text}z"]


def test_an_empty_operand_is_named():
    with pytest.warns(Note, match=r"line \d+: the Constant is empty, so '\*'"):
        assert evaluate(call("*", "a", "<Constant/>"), a=[1]) == [None]


def test_an_empty_attribute_replaces_nothing_in_a_number():
    assert evaluate(call("+", "a", 1, mapMissingTo="", defaultValue=""), a=[1, None]) == [2, None]


def test_if_maps_a_missing_branch_but_not_one_that_is_left_out():
    expression = call("if", call("greaterThan", "a", 0), "b", mapMissingTo=-1, defaultValue=-2)
    assert evaluate(expression, a=[1, 1, 0, None], b=[5, None, 5, 5]) == [5, -1, -2, -1]


def test_a_list_can_hold_the_missing_value():
    expression = call("isNotIn", "a", 1, tag("Constant", missing="true"))
    assert evaluate(expression, "boolean", a=[1, 2, None]) == [False, True, False]


def test_two_dollars_are_one_in_a_replacement():
    expression = call("replace", "s", constant(r"(\d+) USD"), constant("$$$1"))
    assert evaluate(expression, "string", s=["5 USD"]) == ["$5"]


def test_sas_names_a_parameter_in_a_constant():
    parameters = tag("ParameterField", name="WIDTH", optype="continuous"), tag("ParameterField", name="text")
    function = tag("DefineFunction", *parameters, call("substring", "text", 1, constant("WIDTH")), name="cut")
    assert evaluate(call("cut", 2, "s"), "string", function, s=["abc"]) == ["ab"]


def test_integer_codes_past_a_floats_digits_stay_apart_or_are_refused():
    codes = [2**60, 2**60 + 1]
    term = tag("CategoricalPredictor", name="code", value=codes[1], coefficient=1)
    markup = model(body=tag("RegressionTable", term, intercept=0), inputs=["code"])
    listed = read(markup, {"code": list(map(str, codes)), "y": "double"}).to_bytes()
    scorer = pmmlfi.Scorer(pmmlfi.read(listed.replace(b'"string"', b'"integer"')))
    assert scorer.predict(pd.DataFrame({"code": codes})).y.tolist() == [0, 1]
    with pytest.raises(UnsupportedError, match=r"line \d+: .*past 2\^53"):
        predict(markup, {"code": "integer", "y": "double"}, code=codes)


def test_a_members_treatments_reach_the_dictionarys_fields():
    plain = model(body=table(0, twice=1), inputs="a")
    filled = with_attributes(plain, "a", 'outliers="asExtremeValues" lowValue="0" highValue="1"')
    markup = ensemble("sum", plain, filled, inputs="a")
    assert predict(markup, dictionary=derived("twice", "a", "a"), a=[0.5, 10])["y"] == [2, 22]


def test_a_member_is_measured_through_the_dictionarys_fields():
    markup = ensemble("sum", model(body=table(0, twice=1), inputs="a"), linear(b=1))
    document = read(markup, dictionary=derived("twice", "a", "a"))
    rows = pd.DataFrame({"a": range(20), "b": 0})
    assert pmmlfi.measure(document, rows, segment="/1").frame().importance.item() > 0


def test_a_mining_field_makes_an_input_ordinal():
    markup = with_attributes(tree(node("s > low", 1), node("True", 0), inputs="s"), "s", 'optype="ordinal"')
    assert predict(markup, {"s": ["low", "high"], "y": "double"}, s=["high", "low"])["y"] == [1, 0]


def test_a_mining_field_makes_the_target_ordinal():
    tables = table(0, "p") + table(log(3), "q") + table(0, "r")
    markup = model(body=tables, inputs="a", normalizationMethod="logit", **CLASSIFIES)
    found = predict(
        with_attributes(markup, "y", 'optype="ordinal"'), {"a": "double", "y": list("pqr")}, a=[0]
    )
    assert [found[f"probability({each})"][0] for each in "pqr"] == pytest.approx([0.5, 0.25, 0.25])


def test_a_chain_predicts_the_target_of_the_last_segment_that_applies():
    markup = ensemble("modelChain", linear(1, a=0), (linear(2, target="b", a=0), "a > 0"), inputs="a")
    markup = markup.replace(
        '<MiningField name="a"', '<MiningField name="b" usageType="target"/><MiningField name="a"', 1
    )
    assert predict(markup, a=[0, 1]) == {"y": [1, None], "b": [None, 2]}


def test_select_first_can_skip_a_segment_with_no_prediction():
    markup = ensemble(
        "selectFirst", linear(a=1), linear(b=1), treatment="skipSegment", before=outputs(id="entityId")
    )
    assert predict(markup, a=[1, None], b=[2, 2]) == {"y": [1, 2], "id": ["1", "2"]}


def test_reason_codes_come_from_the_selected_scorecard():
    def card(*codes):
        parts = (
            tag("Characteristic", tag("Attribute", when("True"), partialScore=at), reasonCode=code)
            for at, code in enumerate(codes)
        )
        return model("Scorecard", tag("Characteristics", *parts), baselineScore=9)

    reasons = outputs(first="reasonCode", second={"feature": "reasonCode", "rank": 2})
    found = predict(ensemble("selectFirst", (card("A"), "a < 0"), card("B", "C"), before=reasons), a=[-1, 1])
    assert (found["first"], found["second"]) == (["A", "B"], [None, "C"])


def test_a_classs_own_cells_replace_a_parameters_shared_ones():
    cells = [tag("PPCell", parameterName="x", predictorName="a", value=1)]
    cells += [tag("PPCell", parameterName="x", predictorName="b", value=1, targetCategory="q")]
    betas = [tag("PCell", parameterName="x", beta=1, targetCategory=each) for each in "pq"]
    body = tag("PPMatrix", *cells) + tag("ParamMatrix", *betas)
    markup = model("GeneralRegressionModel", body, modelType="multinomialLogistic", **CLASSIFIES)
    found = predict(markup, {"a": "double", "b": "double", "y": list("pqr")}, a=[log(2)], b=[log(5)])
    assert [found[f"probability({each})"][0] for each in "pqr"] == pytest.approx([2 / 8, 5 / 8, 1 / 8])


def test_a_networks_normalisation_is_that_of_every_layer():
    body = tag("NeuralInputs", tag("NeuralInput", neural_field("a"), id="i"))
    body += tag("NeuralLayer", neuron("h", i=1), neuron("g", i=3))
    body += tag("NeuralLayer", neuron("o", h=1), normalizationMethod="none")
    body += tag("NeuralOutputs", tag("NeuralOutput", neural_field("y"), outputNeuron="o"))
    markup = model("NeuralNetwork", body, "a", activationFunction="identity", normalizationMethod="simplemax")
    assert predict(markup, a=[7])["y"] == [0.25]


def neighbours(rows, count, **attributes):
    fields = tag("InstanceFields", *(tag("InstanceField", field=name, column=name) for name in "ay"))
    cells = "".join(f"<row><a>{a}</a><y>{y}</y></row>" for a, y in rows)
    body = tag("TrainingInstances", fields, tag("InlineTable", cells))
    body += (
        tag("ComparisonMeasure", "<cityBlock/>", kind="distance")
        + '<KNNInputs><KNNInput field="a"/></KNNInputs>'
    )
    return model("NearestNeighborModel", body, "a", numberOfNeighbors=count, **attributes)


def test_training_instances_are_treated_as_the_rows_are():
    markup = with_attributes(neighbours([(4, 1), ("", 2)], 1), "a", 'missingValueReplacement="50"')
    assert predict(markup, a=[5, 45])["y"] == [1, 2]


def test_a_tie_among_neighbours_goes_to_the_least_number():
    markup = with_attributes(neighbours([(0, 30), (1, 4)], 2, **CLASSIFIES), "y", 'optype="categorical"')
    assert predict(markup, {"a": "double", "y": "integer"}, a=[0])["y"] == [4]


def clusters(before=""):
    centres = [tag("Cluster", tag("Array", each, type="real")) for each in "19"]
    body = tag("ComparisonMeasure", "<euclidean/>", kind="distance") + tag("ClusteringField", field="a")
    return model(
        "ClusteringModel", body + before + "".join(centres), "a", target=None, modelClass="centerBased"
    )


def test_centre_fields_transform_the_rows():
    markup = clusters(tag("CenterFields", derived("tenth", expression=call("/", "a", 10))))
    assert predict(markup, a=[20, 80])["_target"] == ["1", "2"]


def test_a_lone_machine_needs_to_know_its_other_class():
    machine = tag(
        "SupportVectorMachine", tag("Coefficients", tag("Coefficient", value=1)), targetCategory="p"
    )
    body = "<LinearKernelType/>" + tag("VectorDictionary", tag("VectorFields", ref("a"))) + machine
    markup = model("SupportVectorMachineModel", body, "a", svmRepresentation="Coefficients", **CLASSIFIES)
    assert predict(markup, {"a": "double", "y": ["p", "q"]}, a=[-1, 1])["y"] == ["p", "q"]
    with pytest.raises(InvalidMarkupError, match="other class"):
        predict(markup, {"a": "double", "y": "string"}, a=[1])


def test_a_residual_reads_the_target_as_the_data_spells_it():
    spellings = tag("Targets", tag("Target", tag("TargetValue", value="P", rawDataValue="paid"), field="y"))
    root = outputs(miss="residual") + spellings + node("True", "P", counts={"P": 3, "Q": 1})
    found = predict(
        tree(root=root, inputs="a", **CLASSIFIES), {"a": "double", "y": "string"}, y=["paid", "p", "q"]
    )
    assert found["miss"] == [0.25, 0.25, -0.75]


def anomalies(algorithm, body, **attributes):
    return model("AnomalyDetectionModel", body, "a", target=None, algorithmType=algorithm, **attributes)


def test_anomaly_scores():
    lengths = ensemble(
        "average",
        *(tree(node("a < 0", 1), node("True", far), inputs="a", target=None) for far in (3, 5)),
        inputs="a",
        target=None,
    )
    usual = 2 * (log(9) + 0.57721566) - 1.8
    forest = predict(anomalies("iforest", lengths, sampleDataSize=10), a=[-1, 1])["_target"]
    assert forest == pytest.approx([2 ** (-1 / usual), 2 ** (-4 / usual)])
    assert predict(anomalies("ocsvm", linear(-1, target=None, a=2)), a=[3])["_target"] == [5]
    means = tag("MeanClusterDistances", tag("Array", "2 4", type="real"))
    assert predict(anomalies("clusterMeanDist", clusters() + means), a=[2, 11])["_target"] == [0.5, 0.5]


def test_a_file_with_no_model_gives_its_derived_fields():
    scorer = pmmlfi.Scorer(read("", "ab", dictionary=derived("total", "a", "b")))
    assert scorer.features(pd.DataFrame({"a": [1], "b": [2]})).to_dict("list") == {"total": [3]}


def margins(markup, fields, **columns):
    """The margin's scale, its classes and its values, and the scorer's predictions."""
    scorer = pmmlfi.Scorer(read(markup, fields))
    compiled, rows = scorer.compiled, pd.DataFrame(columns)
    margin, dataset = compiled.results["y"].margin, read_dataset(compiled, rows)
    values = compiled.program.run([each.slot for each in margin.columns], dataset.rows(dataset.records))
    classes = [compiled.symbols.spell(each, "string") for each in margin.classes]
    return margin.scale, classes, values[0], scorer.predict(rows, probabilities=True)


@pytest.mark.parametrize(
    "ending",
    [
        tag("NeuralLayer", neuron("p", h=1), neuron("q", 0.5, h=-2), normalizationMethod="softmax"),
        tag("NeuralLayer", neuron("s", 0.5, h=-3), activationFunction="logistic")
        + tag("NeuralLayer", neuron("q", s=1), neuron("p", 1, s=-1)),
    ],
)
def test_a_networks_margin_is_its_log_odds(ending):
    encodings = (tag("DerivedField", tag("NormDiscrete", field="y", value=each)) for each in "pq")
    body = tag("NeuralInputs", tag("NeuralInput", neural_field("a"), id="i"))
    body += tag("NeuralLayer", neuron("h", i=1), activationFunction="tanh") + ending
    body += tag(
        "NeuralOutputs",
        *(tag("NeuralOutput", each, outputNeuron=name) for name, each in zip("pq", encodings, strict=True)),
    )
    markup = model("NeuralNetwork", body, "a", activationFunction="identity", **CLASSIFIES)
    scale, classes, values, found = margins(markup, {"a": "double", "y": ["p", "q"]}, a=[-1, 0.3])
    assert (scale, classes) == ("log-odds", ["q"])
    assert values == pytest.approx(np.log(found["probability(q)"] / found["probability(p)"]).tolist())


def test_an_ordinal_models_margin_is_that_of_its_highest_class():
    tables = table(-1, "p", a=2) + table(1, "q", a=2) + table(0, "r")
    markup = with_attributes(
        model(body=tables, inputs="a", normalizationMethod="cloglog", **CLASSIFIES), "y", 'optype="ordinal"'
    )
    scale, classes, values, found = margins(markup, {"a": "double", "y": list("pqr")}, a=[-1, 0.3])
    assert (scale, classes) == ("log-log", ["r"])
    assert np.exp(-np.exp(-values)) == pytest.approx(found["probability(r)"].tolist())


def test_a_field_is_compared_in_the_order_of_the_ordinal_field_on_the_left():
    fields = {"s": ["p", "q"], "t": ["q", "p"], "u": "string", "y": "double"}
    comparisons = "".join(derived(f"{name}<u", expression=call("lessThan", name, "u")) for name in "st")
    markup = model(body=table(0, **{"s<u": 1, "t<u": 10}), inputs="stu")
    for name in "st":
        markup = with_attributes(markup, name, 'optype="ordinal"')
    assert predict(markup, fields, comparisons, s=["p", "p"], t=["q", "q"], u=["q", "p"])["y"] == [1, 10]


def test_neighbours_can_be_sought_by_a_field_that_the_table_lacks():
    markup = neighbours([(-3, 1), (5, 2)], 1).replace('<KNNInput field="a"', '<KNNInput field="square"')
    square = derived("square", expression=call("*", "a", "a"))
    assert predict(markup, dictionary=square, a=[3, -5])["y"] == [1, 2]


def test_an_output_can_be_the_second_class():
    ranks = outputs(
        second={"feature": "predictedValue", "rank": 2}, its={"feature": "probability", "rank": 2}
    )
    tables = table(1, "p") + table(5, "q") + table(2, "r")
    markup = model(body=ranks + tables, inputs="a", normalizationMethod="simplemax", **CLASSIFIES)
    found = predict(markup, {"a": "double", "y": list("pqr")}, a=[0])
    assert (found["y"], found["second"], found["its"]) == (["q"], ["r"], [0.25])


@pytest.mark.parametrize("measure", ["jaccard", "binarySimilarity"])
def test_binary_fields_are_compared_by_their_pairs(measure):
    weights = {"c11": 1, "c10": 0, "c01": 0, "c00": 0, "d11": 1, "d10": 1, "d01": 1, "d00": 0}
    parameters = {f"{pair}-parameter": each for pair, each in weights.items() if measure != "jaccard"}
    body = outputs(near="affinity") + tag("ComparisonMeasure", tag(measure, **parameters), kind="similarity")
    body += "".join(tag("ClusteringField", field=name) for name in "ab")
    body += "".join(tag("Cluster", tag("Array", each, type="real")) for each in ("0 1", "1 1"))
    found = predict(model("ClusteringModel", body, target=None, modelClass="centerBased"), a=[1, 0], b=[0, 1])
    assert (found["_target"], found["near"]) == (["2", "1"], [0.5, 1])
