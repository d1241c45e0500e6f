"""Which file a page is about, and what its model is, in words."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from pmmlfi.api import Document
from pmmlfi.document.model import Model
from pmmlfi.document.producer import UNKNOWN_LEARNER, Producer
from pmmlfi.document.xml import to_utf8
from pmmlfi.errors import InvalidMarkupError, counted
from pmmlfi.plots.figures import shortened
from pmmlfi.report.rendering import in_a_sentence
from pmmlfi.studies import ModelLike, study_of

_KINDS = {
    "AnomalyDetectionModel": "anomaly detector",
    "AssociationModel": "association model",
    "ClusteringModel": "clustering",
    "DecisionTree": "decision tree",
    "GeneralRegressionModel": "generalised regression",
    "NaiveBayesModel": "naive Bayes model",
    "NearestNeighborModel": "nearest-neighbour model",
    "NeuralNetwork": "neural network",
    "Regression": "regression",
    "RegressionModel": "regression",
    "RuleSetModel": "rule set",
    "Scorecard": "scorecard",
    "SupportVectorMachineModel": "support vector machine",
    "TimeSeriesModel": "time series model",
    "TreeModel": "decision tree",
}
_MOST_NAMED = 6


class Identity(NamedTuple):
    """One file, and the model in it."""

    path: str
    sentence: str
    version: str  # of PMML
    digest: str  # empty if the file's bytes are not known
    exporter: str
    model_name: str

    @staticmethod
    def of(source: ModelLike) -> "Identity":
        """Of a Document or a Scorer."""
        model = study_of(source, None).scope.model
        root = model.outline.root
        exporter = " ".join(root.xpath(f"string(Header/Application/@{each})") for each in ("name", "version"))
        content = source.to_bytes() if isinstance(source, Document) else _bytes_as_read(model)
        digest = sha256(content).hexdigest() if content else ""
        sentence = _sentence(model) if model.element is not root else "Transformations, with no model."
        return Identity(
            model.outline.name, sentence, root.get("version", ""), digest, exporter.strip(), model.name or ""
        )


def estimators(model: Model) -> list[Model]:
    """The models that were fitted. A file can wrap even a single one in a chain."""
    return [each for each in model.walk() if not each.segments and not _is_link(each)]


def quoted(name: str) -> str:
    """A user's name inside a sentence. One that runs from the right is isolated, to keep its place."""
    if any(unicodedata.bidirectional(each) in ("R", "AL") for each in name):
        return f"'\u2068{shortened(name)}\u2069'"
    return f"'{shortened(name)}'"


def some_names(names: Iterable[str], most: int = _MOST_NAMED) -> str:
    every = list(map(quoted, names))
    return in_a_sentence(every if len(every) <= most else [*every[:most], f"{len(every) - most:,} more"])


def _bytes_as_read(model: Model) -> bytes | None:
    """A model keeps its file's text as UTF-8, without what `annotate` has changed since."""
    outline = model.outline
    with suppress(InvalidMarkupError):
        is_unedited = all(each.stated_in is each.schema for each in model.walk())
        if is_unedited and to_utf8(outline.content, outline.name)[1] == "utf-8":
            return outline.content
    return None


def _sentence(model: Model) -> str:
    fields = some_names(model.inputs) if len(model.inputs) == 1 else counted(len(model.inputs), "field")
    task = f"predicts {some_names(model.targets)}{_classes(model)} from" if model.targets else "reads"
    learner = Producer.of(model).learner
    origin = "" if learner is UNKNOWN_LEARNER else f" It was trained by {learner.name}."
    return f"{_kind(model)} that {task} {fields}.{origin}"


def _kind(model: Model) -> str:
    leaves = estimators(model)
    kinds = Counter(map(_noun, leaves))
    if len(leaves) == 1:
        (kind,) = kinds
        return f"{'An' if kind[0].lower() in 'aeiou' else 'A'} {kind}"
    parts = in_a_sentence(counted(count, kind) for kind, count in kinds.most_common())
    return f"{'An anomaly detector' if model.kind == 'AnomalyDetectionModel' else 'An ensemble'} of {parts}"


def _noun(model: Model) -> str:
    link = model.element.get("normalizationMethod") or model.element.get("linkFunction")
    is_logistic = link in ("logit", "softmax") or model.element.get("modelType") == "multinomialLogistic"
    if is_logistic and model.kind.endswith("RegressionModel"):
        return "logistic regression"
    return _KINDS.get(model.kind, model.kind)


def _is_link(model: Model) -> bool:
    """Exporters end a chain with a regression that only turns each score into a probability."""
    if model.parent is None or model.position == 1 or model.kind != "RegressionModel":
        return False
    is_chain = model.parent.element.find("Segmentation[@multipleModelMethod='modelChain']") is not None
    has_more = model.element.xpath("RegressionTable[count(NumericPredictor | CategoricalPredictor) > 1]")
    return is_chain and model is model.parent.segments[-1] and not has_more


def _classes(model: Model) -> str:
    if model.element.get("functionName") != "classification" or len(model.targets) > 1:
        return ""
    path = "DataDictionary/DataField[@name = $name]/Value[not(@property) or @property = 'valid']/@value"
    classes = [shortened(str(each)) for each in model.outline.root.xpath(path, name=model.targets[0])]
    if len(classes) > _MOST_NAMED:
        return f" (one of {len(classes):,} classes)"
    return f" ({', '.join(classes[:-1])} or {classes[-1]})" if len(classes) > 1 else ""
