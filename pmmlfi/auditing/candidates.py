"""The measures that a file's unexplained importances are held against, the cheapest first."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from pmmlfi.auditing.evidence import Evidence
from pmmlfi.errors import PmmlfiError, collected_notes
from pmmlfi.importance.measurement import Measurement
from pmmlfi.importance.study import Study
from pmmlfi.methods.base import Method
from pmmlfi.methods.permutation import Permutation
from pmmlfi.methods.shap import Shap
from pmmlfi.methods.structure import Coefficients, Gain, Splits

# These are estimates in any case, and more rows would only take longer.
_SHAP_ROWS, _SHUFFLED_ROWS = 500, 5000


class Candidate(NamedTuple):
    """A measure that may be the stated one."""

    name: str  # as a verdict names it
    kind: str  # as `Learner.measures` has it. Candidates of one kind are no rivals
    measure: Callable[[], Measurement]
    # Whether, if it says that it is exact, the producer can have found no other values by it.
    is_unique: bool = False
    # Whether it is a less usual setting of its method. Only an exact match can show that.
    is_variant: bool = False


def candidates(evidence: Evidence, study: Study) -> Iterator[Candidate]:
    """All are measured on one study, so the rows are read and scored once."""
    from pmmlfi.importance.structure.coefficients import absolute_coefficients

    yield Candidate("splits (split counts)", "splits", partial(Splits().measure, study), is_unique=True)
    yield from _gains(study)
    absolute = partial(absolute_coefficients, study)
    yield Candidate("coefficients (absolute)", "absolute coefficients", absolute, is_unique=True)
    for name, features in (("scale-aware", True), ("scale-aware, per field", False)):
        spreads = partial(Coefficients(features=features).measure, study)
        yield Candidate(f"coefficients ({name})", "coefficients", spreads)
    yield Candidate("permutation", "permutation", partial(_usual_permutation, evidence, study))
    yield Candidate("shap", "shap", partial(_on_some_rows, Shap(samples=16), study, _SHAP_ROWS))
    for name, method in (
        ("by accuracy", Permutation(metric="accuracy")),
        ("of features", Permutation(features=True)),
    ):
        shuffled = partial(_on_some_rows, method, study, _SHUFFLED_ROWS)
        yield Candidate(f"permutation ({name})", "permutation", shuffled, is_variant=True)


def _gains(study: Study) -> Iterator[Candidate]:
    """First by the criterion that gain finds for itself, and then by each that the trees allow."""
    for criterion in (None, *_criteria(study)):
        measure = "cover" if criterion == "cover" else "gain"
        by = f", by {criterion}" if criterion and measure == "gain" else ""
        for average in (False, True):
            name = f"{measure} ({'average per split' if average else 'total'}{by})"
            kind = f"average {measure}" if average else measure
            gain = partial(Gain(criterion=criterion, average=average).measure, study)
            yield Candidate(name, kind, gain, is_unique=True, is_variant=bool(by))


def _criteria(study: Study) -> Sequence[str]:
    from pmmlfi.importance.structure.gain import criterion_choices

    try:
        with collected_notes():
            return criterion_choices(study)
    except PmmlfiError:  # there are no trees, or there is no target
        return ()


def _usual_permutation(evidence: Evidence, study: Study) -> Measurement:
    is_measured = evidence.method == Permutation() and study.scope is evidence.study.scope
    if is_measured and evidence.measured:
        return evidence.measured.measurement
    return _on_some_rows(Permutation(), study, _SHUFFLED_ROWS)


def _on_some_rows(method: Method, study: Study, most: int) -> Measurement:
    sample = study.sample
    return method.measure(study if len(sample) <= most else study.among(sample.thinned(most).rows.selected))
