"""Exported networks give Keras's own predictions, in pmmlfi and in JPMML, and pass the DMG schema."""

import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from support import SHARED

import pmmlfi
from pmmlfi.errors import DataError, UnsupportedError
from pmmlfi.exporting import from_keras

ACTIVATIONS = [
    *("linear", "relu", "sigmoid", "tanh", "exponential", "softsign", "softmax", "celu", "elu", "gelu"),
    *("hard_shrink", "hard_sigmoid", "hard_swish", "hard_tanh", "leaky_relu", "log_sigmoid", "mish"),
    *("relu6", "selu", "swish", "soft_shrink", "softplus", "sparse_plus", "sparse_sigmoid", "tanh_shrink"),
]
COLOURS = ["red", "blue", "dark green", "<b>&", "7"]
TEXTS = [
    "Good phone, GOOD price!",
    "good good good phone",
    "“good” phone… isn't it; Élan élan ÉLAN",
    "a\tb\nc\x0bd\x0ce\u00a0f a|b |a| - ¿qué?",
    "好 电话 。 😀",
    "not a good one (at all)",
    "?!",
    "",
    "price",
    "words never seen before",
]


@pytest.fixture
def agree(tmp_path):
    """Hold a document to the expected columns, with each evaluator and schema that is at hand."""

    def check(document, rows, expected):
        expected, scorer = pd.DataFrame(expected), pmmlfi.Scorer(document)
        assert_allclose(scorer.predict(rows)[expected.columns], expected, 1e-5, 1e-5)
        assert not scorer.compiled.verification.mismatches
        if SHARED.is_dir():
            assert document.validate(SHARED / "xsd" / "pmml-4-4.xsd") == []
        if evaluator := jpmml(document, tmp_path):
            evaluator.verify()
            found, errors = evaluator.evaluateAll(rows.replace("", None), error_col=None)
            assert errors is None
            assert_allclose(found[expected.columns].astype(float), expected, 1e-5, 1e-5)

    return check


def jpmml(document, folder):
    try:
        from jpmml_evaluator import make_evaluator
    except ImportError:
        return None
    document.write(folder / "network.pmml")
    return make_evaluator(str(folder / "network.pmml")) if shutil.which("java") else None


def randomised(network):
    generator = np.random.default_rng(0)
    for weights in network.weights:
        if weights.name in ("bias", "beta", "gamma", "moving_mean", "moving_variance", "alpha", "embeddings"):
            weights.assign(generator.uniform(0.1, 0.9, weights.shape))
    return network


def called(keras, network, rows):
    """The outputs of a network that takes a dict with one input for each column."""
    fed = {
        name: keras.ops.convert_to_tensor(rows[name].tolist(), tensor.dtype)
        for name, tensor in network.input.items()
    }
    shaped = {name: keras.ops.reshape(fed[name], (-1, *network.input[name].shape[1:])) for name in fed}
    return np.asarray(network(shaped)).reshape(len(rows), -1)


def test_every_activation(keras, layers, agree):
    from pmmlfi.networks.backend import tf

    inputs = keras.Input((1,), name="x")
    others = [
        *(layers.Activation(each) for each in (tf.nn.relu, tf.nn.tanh, tf.nn.softmax, tf.nn.leaky_relu)),
        layers.ReLU(),
        layers.ReLU(max_value=2.5, negative_slope=0.1, threshold=0.7),
        layers.LeakyReLU(0.3),
        layers.PReLU(),
        layers.ELU(0.5),
        layers.Dense(1, layers.LeakyReLU(0.1)),
    ]
    outputs = [layers.Activation(name)(inputs) for name in ACTIVATIONS] + [layer(inputs) for layer in others]
    network = randomised(keras.Model(inputs, layers.concatenate(outputs)))
    x = np.concatenate([np.linspace(-9, 9, 61), [-1e4, -60, 0.51, 40]]).astype(np.float32)
    targets = [*ACTIVATIONS, *(f"layer {layer.name}" for layer in others)]
    document, rows = from_keras(network, target=targets), pd.DataFrame({"x": x.astype(float)})
    agree(document, rows, dict(zip(targets, network(x[:, None]).numpy().T, strict=True)))


def test_softplus_and_gelu_are_finer_than_float32(stack, layers):
    x = np.linspace(-12, 12, 2401)
    for name, exact in {"softplus": np.logaddexp(0, x), "gelu": x * special.ndtr(x)}.items():
        document = from_keras(stack(layers.Activation(name), shape=(1,), dtype="float64"))
        assert_allclose(pmmlfi.Scorer(document).predict(pd.DataFrame({"x1": x})).y, exact, rtol=0, atol=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_random_networks(seed, keras, layers, agree):
    generator = np.random.default_rng(seed)

    def pick(*options):
        return options[generator.integers(len(options))]

    def grown(values, depth):
        for _ in range(depth):
            width = values.shape[-1]
            values = pick(
                layers.Dense(int(generator.integers(2, 7)), pick(*ACTIVATIONS[:4], *ACTIVATIONS[5:])),
                layers.Dense(4, "relu", use_bias=False),
                layers.BatchNormalization(center=pick(True, False)),
                layers.Normalization(
                    mean=generator.normal(size=width), variance=generator.uniform(1, 4, width)
                ),
                layers.Rescaling(0.5, -1),
                layers.Dropout(0.5),
                lambda x, width=width: layers.average([x, x + layers.Dense(width, "tanh")(x)]),
            )(values)
        return values

    kinds = {"year": "float32", "size": "float32", "colour": "string", "code": "int64", "note": "string"}
    inputs = {name: keras.Input((1,), dtype=kind, name=name) for name, kind in kinds.items()}
    text = layers.TextVectorization(
        20, ngrams=pick(None, 2), output_mode=("count", "multi_hot", "tf_idf")[seed % 3]
    )
    text.adapt(TEXTS[:6])
    embedded = layers.Embedding(6, 2)(layers.StringLookup(vocabulary=COLOURS)(inputs["colour"]))
    parts = [
        layers.Normalization(mean=2000, variance=25)(inputs["year"]),
        inputs["size"],
        pick(
            layers.Flatten()(embedded),
            layers.StringLookup(vocabulary=COLOURS, output_mode="one_hot")(inputs["colour"]),
        ),
        layers.IntegerLookup(vocabulary=[10, 20], output_mode="one_hot")(inputs["code"]),
        layers.Flatten()(text(inputs["note"])),
    ]
    joined = layers.concatenate([grown(part, generator.integers(2)) for part in parts])
    units, activation = [(1, None), (1, "sigmoid"), (3, "softmax")][seed // 2]
    network = randomised(keras.Model(inputs, layers.Dense(units, activation)(grown(joined, 4))))

    rows = pd.DataFrame({"year": generator.normal(2000, 5, 30), "size": generator.normal(size=30)})
    rows = rows.assign(colour=[*COLOURS[:4], "pink", ""] * 5, code=[10, 20, 30] * 10, note=TEXTS * 3)
    names = [["y"], ["probability(1)"], [f"probability({label})" for label in range(3)]][seed // 2]
    agree(from_keras(network), rows, dict(zip(names, called(keras, network, rows).T, strict=True)))


@pytest.mark.parametrize(
    "settings",
    [
        {"output_mode": "count", "ngrams": 3},
        {"output_mode": "multi_hot", "ngrams": (2,), "standardize": "lower"},
        {"output_mode": "tf_idf", "ngrams": 2, "standardize": None},
        {
            "output_mode": "count",
            "standardize": "strip_punctuation",
            "max_tokens": 60,
            "pad_to_max_tokens": True,
        },
    ],
)
def test_text_is_cut_as_keras_cuts_it(settings, keras, layers, agree):
    vectoriser, inputs = layers.TextVectorization(**settings), {"note": keras.Input((), dtype="string")}
    vectoriser.adapt(TEXTS[:7])
    network = keras.Model(inputs, layers.Dense(1)(vectoriser(inputs["note"])))
    rows = pd.DataFrame({"note": [*TEXTS, "good ÉLAN “good phone” qué |a |a|| a"]})
    agree(from_keras(network), rows, {"y": called(keras, network, rows)[:, 0]})


LOOKUPS = {
    "mask": lambda k: [k.StringLookup(vocabulary=COLOURS, mask_token=""), k.Embedding(9, 3), k.Flatten()],
    "masked one-hot": lambda k: [
        k.StringLookup(vocabulary=COLOURS, mask_token="pink", output_mode="multi_hot")
    ],
    "blank level": lambda k: [k.StringLookup(vocabulary=["", *COLOURS], output_mode="one_hot")],
    "padded": lambda k: [k.StringLookup(9, vocabulary=COLOURS, output_mode="count", pad_to_max_tokens=True)],
    "encoded": lambda k: [k.StringLookup(vocabulary=COLOURS), k.CategoryEncoding(7, "one_hot")],
    "unflattened": lambda k: [k.StringLookup(vocabulary=COLOURS), k.Embedding(6, 2), k.Dense(2, "relu")],
    "spaces": lambda k: [k.StringLookup(vocabulary=[" red", "blue ", "pink"], output_mode="one_hot")],
    "spaces embedded": lambda k: [
        k.StringLookup(vocabulary=[" red", "blue "]),
        k.Embedding(3, 2),
        k.Flatten(),
    ],
}


@pytest.mark.parametrize("name", LOOKUPS)
def test_lookups(name, keras, layers, agree):
    inputs = {"colour": keras.Input((1,), dtype="string")}
    values = inputs["colour"]
    for layer in [*LOOKUPS[name](layers), layers.Dense(1)]:
        values = layer(values)
    network = randomised(keras.Model(inputs, values))
    rows = pd.DataFrame(
        {"colour": [" red", "blue ", "pink", ""] if "spaces" in name else [*COLOURS, "pink", ""]}
    )
    agree(from_keras(network), rows, {"y": called(keras, network, rows)[:, 0]})


def test_several_columns_of_codes_and_a_code_that_keras_rejects(stack, layers, agree):
    network = stack(
        layers.Embedding(3, 2), layers.Dense(2, "tanh"), layers.Flatten(), layers.Dense(1), shape=(2,)
    )
    rows = pd.DataFrame({"a": [0, 1, 2], "b": [2, 2, 0]})
    document = from_keras(network, ["a", "b"])
    agree(document, rows, {"y": network(rows.to_numpy()).numpy()[:, 0]})
    assert pmmlfi.Scorer(document).predict(rows.assign(a=[0, 3, 1])).y.isna().tolist() == [False, True, False]


def test_several_units_are_several_targets(mlp, agree, frame, x):
    network = mlp(2, "sigmoid")
    agree(
        from_keras(network, frame.columns), frame, dict(zip(["y1", "y2"], network(x).numpy().T, strict=True))
    )


def test_logits_and_estimates_become_probabilities(keras, mlp, agree, frame, x):
    one, three, estimate = mlp(1), mlp(3), mlp(1)
    one.compile(loss=keras.losses.BinaryCrossentropy(from_logits=True))
    agree(
        from_keras(one, ["a", "b", "c", "d"]), frame, {"probability(1)": special.expit(one(x).numpy()[:, 0])}
    )
    document = from_keras(three, frame.columns, "tree", ["oak", "ash", "elm"])
    agree(document, frame, {"probability(elm)": special.softmax(three(x), axis=1)[:, 2]})
    predicted = pmmlfi.Scorer(document).predict(frame).tree
    assert predicted.tolist() == np.array(["oak", "ash", "elm"])[np.argmax(three(x), axis=1)].tolist()
    estimate.compile(loss="mse")
    document = from_keras(estimate, frame.columns, classes=[False, True])
    agree(document, frame, {"probability(true)": estimate(x).numpy()[:, 0].clip(0, 1)})


def test_a_dicts_inputs_are_named_by_key_and_never_in_sorted_order(keras, layers, agree, frame, x):
    inputs = {"second": keras.Input((2,)), "first": keras.Input((2,))}
    inner = keras.Model(inputs, layers.concatenate(list(inputs.values())))
    outer = {key: keras.Input((2,)) for key in inputs}
    network = keras.Model(outer, layers.Dense(1)(inner(outer)))
    expected = {"y": network({"second": x[:, :2], "first": x[:, 2:]}).numpy()[:, 0]}
    agree(from_keras(network, {"second": ["a", "b"], "first": ["c", "d"]}), frame, expected)
    assert from_keras(network).model.inputs == ["first_1", "first_2", "second_1", "second_2"]
    with pytest.raises(DataError, match="takes a dict, whose inputs have no order"):
        from_keras(network, frame.columns)


def test_the_verification_rows_are_made_up_and_hold_the_networks_predictions(mlp):
    network = mlp()
    document = from_keras(network)
    cells = np.array(document.xpath("//ModelVerification//row/*/text()"), dtype=float).reshape(-1, 5)
    assert len(cells) == 10
    assert_allclose(cells[:, 4], network(cells[:, :4]).numpy()[:, 0], rtol=1e-5)
    assert from_keras(network).to_bytes() == document.to_bytes()


def test_a_file_that_differs_from_the_network_is_not_returned(stack, layers):
    dense = layers.Dense(1)
    network = stack(dense)
    dense.call = lambda rows, training=False: rows @ dense.kernel + 5
    with pytest.raises(UnsupportedError, match="differs from it"):
        from_keras(network)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda k: [k.Reshape((4, 1)), k.Conv1D(2, 2, name="odd"), k.Flatten()], r"\(Conv1D\)"),
        (lambda k: [k.LayerNormalization(name="odd")], r"\(LayerNormalization\)"),
        (lambda k: [k.Dense(2), k.Lambda(lambda rows: rows, name="odd")], r"\(Lambda\)"),
        (lambda k: [k.Dense(2, "squareplus", name="odd")], "activation 'squareplus'"),
        (lambda k: [k.Dense(2, lambda rows: rows * 2, name="odd")], "activation '<lambda>'"),
        (lambda k: [k.Dense(2, dtype="mixed_float16", name="odd")], "float16"),
        (lambda k: [k.IntegerLookup(vocabulary=[1], num_oov_indices=2, name="odd")], "hashes"),
    ],
)
def test_other_layers_are_refused_by_name(build, reason, stack, layers):
    with pytest.raises(UnsupportedError, match=f"layer 'odd' .*{reason}"):
        from_keras(stack(*build(layers), layers.Dense(1)))


def test_a_sequence_of_words_is_refused_by_name(stack, layers):
    words = layers.TextVectorization(vocabulary=["a"], output_sequence_length=3, name="words")
    network = stack(
        words, layers.Embedding(3, 2), layers.Flatten(), layers.Dense(1), shape=(1,), dtype="string"
    )
    with pytest.raises(UnsupportedError, match=r"layer 'words' .* output mode 'int'"):
        from_keras(network)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"names": ["a", "b"]}, "takes 4 columns"),
        ({"names": "abcd"}, "takes a list of names"),
        ({"names": ["a", "a", "b", "c"]}, "Several columns are named 'a'"),
        ({"names": ["a", "b", "c", "y"]}, "'y' would name two fields"),
        ({"names": {"numbers": ["a"]}}, "has no input 'numbers'"),
        ({"classes": ["a", "b"]}, "tells 3 classes apart"),
        ({"classes": ["a", "b", "a"]}, "a class twice"),
        ({"target": ["a", "b"]}, "has 1 targets"),
    ],
)
def test_wrong_arguments_are_named(arguments, message, mlp):
    with pytest.raises(DataError, match=message):
        from_keras(mlp(3, "softmax"), **arguments)
