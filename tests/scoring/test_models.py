"""Small models of each type, scored by hand."""

from math import exp, pi, sqrt, tanh

import pytest
from markup import (
    call,
    ensemble,
    linear,
    neural_field,
    neuron,
    node,
    outputs,
    predict,
    ref,
    table,
    tree,
    when,
)
from support import model, tag

from pmmlfi.errors import UnsupportedError

CLASSES = {"a": "double", "b": "double", "y": ["p", "q", "r"]}
BINARY = {"a": "double", "b": "double", "y": ["p", "q"]}
CLASSIFIES = {"functionName": "classification"}


def logistic(z):
    return 1 / (1 + exp(-z))


def test_regression_terms():
    terms = (
        tag("NumericPredictor", name="a", exponent=2, coefficient=3),
        tag("CategoricalPredictor", name="c", value="x", coefficient=10),
        tag("PredictorTerm", ref("a"), ref("b"), coefficient=0.5),
    )
    markup = model(body=tag("RegressionTable", *terms, intercept=1), inputs="abc")
    fields = {"a": "double", "b": "double", "c": ["x", "z"], "y": "double"}
    assert predict(markup, fields, a=[2, 2, None], b=[4, 4, 4], c=["x", None, "x"])["y"] == [27, 17, None]


@pytest.mark.parametrize(
    ("method", "expected"),
    [("softmax", exp(0.2) / (exp(0.2) + exp(0.3) + exp(1))), ("simplemax", 0.2 / 1.5), ("none", 0.2)],
)
def test_regression_normalisations(method, expected):
    markup = model(
        body=table(0, "p", a=1) + table(0.3, "q") + table(1, "r"), normalizationMethod=method, **CLASSIFIES
    )
    assert predict(markup, CLASSES, a=[0.2])["probability(p)"] == pytest.approx([expected])


def test_targets_clip_rescale_round_and_stand_in():
    default = tag("TargetValue", defaultValue=2)
    targets = tag(
        "Targets",
        tag(
            "Target",
            default,
            field="y",
            min=0,
            max=4,
            rescaleFactor=2.5,
            rescaleConstant=1,
            castInteger="floor",
        ),
    )
    assert predict(linear(before=targets, a=1), a=[-3, 1, 9, None])["y"] == [1, 3, 11, 6]


def general(cells, body="", **attributes):
    names = tag(
        "ParameterList", tag("Parameter", name="one"), tag("Parameter", name="slope", referencePoint=1)
    )
    predictors = tag("CovariateList", tag("Predictor", name="a"))
    matrix = tag("PPMatrix", tag("PPCell", value=1, predictorName="a", parameterName="slope"))
    betas = (tag("PCell", parameterName=name, beta=beta, targetCategory=label) for name, beta, label in cells)
    return model(
        "GeneralRegressionModel",
        names + predictors + matrix + tag("ParamMatrix", *betas) + body,
        **attributes,
    )


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"linkFunction": "log", "offsetValue": 1}, exp(3)),
        ({"linkFunction": "logit", "trialsValue": 10}, 10 * logistic(2)),
        ({"linkFunction": "power", "linkParameter": -1}, 0.5),
        ({"linkFunction": "cloglog"}, 1 - exp(-exp(2))),
    ],
)
def test_generalised_linear_links(settings, expected):
    markup = general([("one", 1, None), ("slope", 0.5, None)], modelType="generalizedLinear", **settings)
    assert predict(markup, a=[2])["y"] == pytest.approx([expected])


def test_ordinal_classes_share_their_slope():
    cells = [("one", -1, "p"), ("one", 1, "q"), ("slope", 0.5, None)]
    found = predict(
        general(cells, modelType="ordinalMultinomial", cumulativeLink="logit", **CLASSIFIES), CLASSES, a=[2]
    )
    assert [found[f"probability({each})"][0] for each in "pqr"] == pytest.approx(
        [0.5, logistic(2) - 0.5, 1 - logistic(2)]
    )


def test_cox_regression_gives_the_cumulative_hazard():
    hazards = tag(
        "BaseCumHazardTables",
        tag("BaselineCell", time=1, cumHazard=0.1),
        tag("BaselineCell", time=3, cumHazard=0.4),
        maxTime=5,
    )
    markup = general([("slope", 0.5, None)], hazards, modelType="CoxRegression", endTimeVariable="b")
    assert predict(markup, a=[3] * 4, b=[0, 2, 3, 6])["y"] == pytest.approx(
        [0, 0.1 * exp(1), 0.4 * exp(1), None]
    )


def test_a_network_with_a_link_that_skips_a_layer():
    body = (
        tag("NeuralInputs", *(tag("NeuralInput", neural_field(name), id=name) for name in "ab"))
        + tag("NeuralLayer", neuron("h", 0.5, a=1, b=-1))
        + tag("NeuralLayer", neuron("o", 1, h=2, a=3), activationFunction="identity")
        + tag("NeuralOutputs", tag("NeuralOutput", neural_field("y"), outputNeuron="o"))
    )
    found = predict(model("NeuralNetwork", body, activationFunction="tanh"), a=[1, None], b=[2, 2])
    assert found["y"] == pytest.approx([1 + 2 * tanh(-0.5) + 3, None])


def test_a_scorecard_ranks_its_reasons():
    def characteristic(field, baseline, low, high):
        options = tag("Attribute", when(f"{field} < 1"), partialScore=low) + tag(
            "Attribute", when(f"{field} >= 1"), partialScore=high
        )
        return tag("Characteristic", options, name=field, reasonCode=field.upper(), baselineScore=baseline)

    reasons = outputs(
        **{f"reason{rank}": {"feature": "reasonCode", "rank": rank, "dataType": "string"} for rank in (1, 2)}
    )
    card = model(
        "Scorecard",
        reasons + tag("Characteristics", characteristic("a", 10, 5, 20), characteristic("b", 10, 1, 12)),
        initialScore=100,
    )
    assert predict(card, a=[0, 1, None], b=[0, 0, 0]) == {
        "y": [106, 121, None],
        "reason1": ["B", "B", None],
        "reason2": ["A", None, None],
    }


@pytest.mark.parametrize(
    ("criterion", "winner"), [("firstHit", "p"), ("weightedMax", "q"), ("weightedSum", "r")]
)
def test_rule_selection(criterion, winner):
    rules = [
        tag("SimpleRule", when("a > 0"), score=label, weight=weight)
        for label, weight in zip("pqrr", (1, 5, 3, 3), strict=True)
    ]
    rule_set = tag(
        "RuleSet",
        tag("RuleSelectionMethod", criterion=criterion),
        rules[0],
        tag("CompoundRule", when("b > 0"), *rules[1:]),
        defaultScore="q",
    )
    assert predict(model("RuleSetModel", rule_set, **CLASSIFIES), CLASSES, a=[1, 1, 0], b=[1, 0, 1])["y"] == [
        winner,
        "p",
        "q",
    ]


@pytest.mark.parametrize(
    ("kernel", "first", "second"),
    [
        (tag("LinearKernelType"), 1, 4),
        (tag("PolynomialKernelType", gamma=2, coef0=1, degree=2), 9, 81),
        (tag("RadialBasisKernelType", gamma=0.5), exp(-2), exp(-0.5)),
        (tag("SigmoidKernelType", gamma=0.5, coef0=0), tanh(0.5), tanh(2)),
    ],
)
def test_support_vector_kernels(kernel, first, second):
    sparse = tag("REAL-SparseArray", tag("Indices", "2"), tag("REAL-Entries", "2"), n=2)
    vectors = tag("VectorInstance", tag("Array", "1 0", type="real"), id="u") + tag(
        "VectorInstance", sparse, id="v"
    )
    machine = tag("SupportVectors", *(tag("SupportVector", vectorId=each) for each in "uv"))
    machine += tag(
        "Coefficients", tag("Coefficient", value=2), tag("Coefficient", value=-1), absoluteValue=0.5
    )
    body = (
        kernel
        + tag("VectorDictionary", tag("VectorFields", ref("a"), ref("b")), vectors)
        + tag("SupportVectorMachine", machine)
    )
    assert predict(model("SupportVectorMachineModel", body), a=[1], b=[2])["y"] == pytest.approx(
        [2 * first - second + 0.5]
    )


def test_naive_bayes_skips_what_is_missing():
    def counts(p, q):
        return tag(
            "TargetValueCounts",
            tag("TargetValueCount", value="p", count=p),
            tag("TargetValueCount", value="q", count=q),
        )

    stats = (
        tag("TargetValueStat", tag("GaussianDistribution", mean=mean, variance=1), value=label)
        for label, mean in (("p", 0), ("q", 1))
    )
    inputs = tag("BayesInput", tag("TargetValueStats", *stats), fieldName="a")
    inputs += tag(
        "BayesInput",
        tag("PairCounts", counts(3, 0), value=0),
        tag("PairCounts", counts(1, 6), value=1),
        fieldName="b",
    )
    markup = model(
        "NaiveBayesModel",
        tag("BayesInputs", inputs) + tag("BayesOutput", counts(4, 6), fieldName="y"),
        threshold=0.01,
        **CLASSIFIES,
    )
    p, q = 4 * 0.75 / sqrt(2 * pi), 6 * 0.01 * exp(-0.5) / sqrt(2 * pi)
    assert predict(markup, BINARY, a=[0, None], b=[0, None])["probability(p)"] == pytest.approx(
        [p / (p + q), 0.4]
    )


@pytest.mark.parametrize(
    ("method", "expected"),
    [("average", 30), ("median", 20), ("weightedAverage", (10 + 20 + 60 / 3) / (2 + 1 / 3))],
)
def test_nearest_neighbours(method, expected):
    rows = "".join(f"<row><a>{a}</a><y>{y}</y></row>" for a, y in ((0, 10), (2, 20), (4, 60), (9, 900)))
    fields = tag("InstanceFields", *(tag("InstanceField", field=name, column=name) for name in "ay"))
    body = tag("TrainingInstances", fields, tag("InlineTable", rows)) + tag(
        "ComparisonMeasure", tag("cityBlock"), kind="distance"
    )
    settings = {"numberOfNeighbors": 3, "continuousScoringMethod": method, "threshold": 0}
    markup = model(
        "NearestNeighborModel", body + tag("KNNInputs", tag("KNNInput", field="a")), inputs="a", **settings
    )
    assert predict(markup, a=[1])["y"] == pytest.approx([expected])


def test_clustering_adjusts_for_missing_fields():
    clusters = (
        tag("Cluster", tag("Array", centre, type="real"), id=name)
        for name, centre in (("near", "0 0"), ("far", "10 10"))
    )
    body = outputs(distance={"feature": "affinity", "dataType": "double"}) + tag(
        "ComparisonMeasure", tag("euclidean"), kind="distance"
    )
    body += "".join([*(tag("ClusteringField", field=name) for name in "ab"), *clusters])
    markup = model(
        "ClusteringModel",
        body,
        target=None,
        functionName="clustering",
        modelClass="centerBased",
        numberOfClusters=2,
    )
    found = predict(markup, a=[3, 9], b=[4, None])
    assert (found["_target"], found["distance"]) == (["near", "far"], pytest.approx([5, sqrt(2)]))


def stump(score, field="a", **attributes):
    """A member with no prediction where its field is missing."""
    return tree(node(f"{field} < 100", score), missingValueStrategy="nullPrediction", **attributes)


@pytest.mark.parametrize(
    "member", [stump, lambda score, field: linear(score, **{field: 0})], ids=["trees", "others"]
)
@pytest.mark.parametrize(
    ("method", "settings", "expected"),
    [
        ("sum", {}, [13, None]),
        ("weightedSum", {}, [45, None]),
        ("average", {"treatment": "skipSegment"}, [13 / 3, 5.5]),
        ("average", {"treatment": "skipSegment", "threshold": 0.3}, [13 / 3, None]),
        ("weightedAverage", {"treatment": "skipSegment"}, [45 / 7, 41 / 5]),
        ("median", {"treatment": "skipSegment"}, [2, 5.5]),
        ("weightedMedian", {}, [10, None]),
        ("selectFirst", {}, [1, 1]),
    ],
)
def test_combining_numbers(member, method, settings, expected):
    members = [
        (member(score, field), "True", weight)
        for score, field, weight in ((1, "a", 1), (2, "b", 2), (10, "a", 4))
    ]
    assert predict(ensemble(method, *members, **settings), a=[0, 0], b=[0, None])["y"] == pytest.approx(
        expected
    )


def voter(counts, field="a"):
    root = node("True", None, node(f"{field} < 100", max(counts, key=counts.get), counts=counts))
    return tree(root=root, missingValueStrategy="nullPrediction", **CLASSIFIES)


@pytest.mark.parametrize(
    ("method", "winner", "share_of_p"),
    [
        ("majorityVote", "p", 2 / 3),
        ("weightedMajorityVote", "q", 3 / 7),
        ("average", "q", 1.4 / 3),
        ("weightedAverage", "q", 2.4 / 7),
        ("median", "p", 0.6),
        ("max", "q", 0.1),
    ],
)
def test_combining_classes(method, winner, share_of_p):
    members = [(voter({"p": p, "q": 10 - p}), "True", weight) for p, weight in ((6, 1), (7, 2), (1, 4))]
    found = predict(ensemble(method, *members, **CLASSIFIES), BINARY, a=[0])
    assert (found["y"], found["probability(p)"]) == ([winner], pytest.approx([share_of_p]))


def test_a_tied_vote_goes_to_the_class_voted_first_and_missing_votes_count():
    members = voter({"p": 0, "q": 1}), voter({"p": 1, "q": 0}, "b")
    assert predict(
        ensemble("majorityVote", *members, **CLASSIFIES), BINARY, a=[0, None, None], b=[0, 0, None]
    )["y"] == ["q", "p", None]


def test_segments_apply_only_where_their_predicates_hold():
    members = (linear(1, a=0), "a < 5"), (linear(3, a=0), "a > 2")
    assert predict(ensemble("average", *members), a=[0, 3, 9, None])["y"] == [1, 2, 3, None]
    assert predict(ensemble("selectAll", *members), a=[0, 3])["y"] == [[1], [1, 3]]


def test_a_chain_hands_on_outputs():
    squared = tag(
        "OutputField",
        call("*", "first", "first"),
        name="squared",
        feature="transformedValue",
        dataType="double",
        optype="continuous",
    )
    handed_on = tag(
        "Output", tag("OutputField", name="first", dataType="double", optype="continuous"), squared
    )
    markup = ensemble("modelChain", linear(1, handed_on, None, a=1), linear(squared=1, b=10))
    assert predict(markup, a=[2], b=[1]) == {"y": [19]}


@pytest.mark.parametrize(
    ("markup", "words"),
    [
        (model("TimeSeriesModel"), "TimeSeriesModel"),
        (model(body=table(), isScorable="false"), "isScorable"),
        (model(body=table(), normalizationMethod="x-magic"), "normalizationMethod='x-magic'"),
        (model(body=outputs(error="standardError") + table()), "feature='standardError'"),
        (
            tree(node("a < 1", 1, tag("Regression", table(), functionName="regression"))),
            "Regression inside a Node",
        ),
        (tree(node("a ~ 1", 1)), "operator='~'"),
    ],
)
def test_anything_else_is_refused_with_its_line(markup, words):
    with pytest.raises(UnsupportedError, match=rf"<bytes>, line \d+: pmmlfi cannot score .*{words}"):
        predict(markup, a=[0])


def test_a_factor_is_coded_by_its_contrast_matrix():
    levels = tag("Categories", *(tag("Category", value=each) for each in "xyz"))
    contrasts = tag("Matrix", *(tag("Array", row, type="real") for row in ("1 0", "0 1", "-1 -1")))
    body = (
        tag("ParameterList", *(tag("Parameter", name=each) for each in "xy"))
        + tag("FactorList", tag("Predictor", levels, contrasts, name="a"))
        + tag(
            "PPMatrix", *(tag("PPCell", value=each, predictorName="a", parameterName=each) for each in "xy")
        )
        + tag("ParamMatrix", tag("PCell", parameterName="x", beta=2), tag("PCell", parameterName="y", beta=5))
    )
    markup = model("GeneralRegressionModel", body, "a", modelType="generalLinear")
    assert predict(markup, {"a": list("xyz"), "y": "double"}, a=list("xyz"))["y"] == [2, 5, -7]


def test_a_segment_can_be_weighted_by_a_field():
    markup = ensemble("weightedAverage", linear(0, a=0), linear(10, a=0))
    markup = markup.replace("</RegressionModel>", "</RegressionModel>" + tag("VariableWeight", field="b"), 1)
    assert predict(markup, a=[0, 0], b=[1, 4])["y"] == [5, 2]


def test_priors_stand_in_for_a_missing_class_and_display_values_name_it():
    priors = [
        tag("TargetValue", value=label, displayValue=label.upper(), priorProbability=share)
        for label, share in (("p", 0.3), ("q", 0.7))
    ]
    before = outputs(shown="predictedDisplayValue") + tag("Targets", tag("Target", *priors, field="y"))
    found = predict(voter({"p": 9, "q": 1}).replace("<Node", before + "<Node", 1), BINARY, a=[0, None])
    assert (found["shown"], found["probability(p)"]) == (["P", "Q"], [0.9, 0.3])


def test_an_output_can_be_a_segments_or_a_leafs_confidence():
    markup = ensemble(
        "average",
        linear(1, a=0),
        linear(3, a=0),
        before=outputs(second={"segmentId": 2, "dataType": "double"}),
    )
    assert predict(markup, a=[0]) == {"y": [2], "second": [3]}
    shares = (
        tag("ScoreDistribution", value=label, recordCount=1, confidence=each)
        for label, each in (("p", 0.8), ("q", 0.1))
    )
    sure = outputs(sure={"feature": "confidence", "value": "p", "dataType": "double"})
    assert predict(model("TreeModel", sure + node("True", "p", *shares), **CLASSIFIES), BINARY, a=[0])[
        "sure"
    ] == [0.8]


def test_each_stratum_has_its_own_baseline_hazard():
    strata = (
        tag("BaselineStratum", tag("BaselineCell", time=1, cumHazard=hazard), value=value, maxTime=5)
        for value, hazard in ((2, 0.1), (4, 0.3))
    )
    settings = {"modelType": "CoxRegression", "endTimeVariable": "b", "baselineStrataVariable": "a"}
    markup = general([("slope", 0.5, None)], tag("BaseCumHazardTables", *strata), **settings)
    found = predict(markup, a=[2, 4, 6, 2], b=[2, 2, 2, None])
    assert found["y"] == pytest.approx([0.1 * exp(0.5), 0.3 * exp(1.5), None, None])


def test_naive_bayes_with_poisson_counts():
    stats = (
        tag("TargetValueStat", tag("PoissonDistribution", mean=mean), value=label)
        for label, mean in (("p", 1), ("q", 3))
    )
    inputs = tag("BayesInputs", tag("BayesInput", tag("TargetValueStats", *stats), fieldName="a"))
    priors = tag("TargetValueCounts", *(tag("TargetValueCount", value=label, count=1) for label in "pq"))
    body = inputs + tag("BayesOutput", priors, fieldName="y")
    markup = model("NaiveBayesModel", body, "a", threshold=0.001, **CLASSIFIES)
    p, q = exp(-1) / 2, 9 * exp(-3) / 2
    assert predict(markup, BINARY, a=[2])["probability(p)"] == pytest.approx([p / (p + q)])
