"""What a study ranks: its PMML model, the user's Keras network, or a network that is trained on its table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from pmmlfi.document.pmml import PmmlFile
from pmmlfi.document.provenance import Fit
from pmmlfi.errors import collected_notes
from pmmlfi.importance.losses.fit import fit_of
from pmmlfi.importance.shuffling.program_engine import ShuffledProgram
from pmmlfi.importance.shuffling.protocol import Shuffleable
from pmmlfi.importance.study import Study
from pmmlfi.lineage.scope import Scope
from pmmlfi.networks.export.checking import named_bytes
from pmmlfi.rankers.formulas import Rankable
from pmmlfi.rankers.on_pmml import RankableProgram
from pmmlfi.rankers.on_tables import train_on_table
from pmmlfi.tables.reading import read_table

Model = TypeVar("Model", bound=Shuffleable, covariant=True)


@dataclass(frozen=True)
class StudiedModel(Generic[Model]):
    model: Model
    details: Mapping[str, object]  # for the provenance
    fit: Fit | None = None  # where the model is not the study's own


def shuffleable(study: Study, features: bool, seed: int) -> StudiedModel[Shuffleable]:
    """For a study that has a network, or no model."""
    if study.network:
        return _of_network(study, features, needs_target=True)
    trained, details, fit = _trained(study, seed)
    return StudiedModel(ShuffledProgram(trained.sample, features), details, fit)


def rankable(study: Study, seed: int, *, needs_target: bool) -> StudiedModel[Rankable]:
    """The paper's rankers always rank features."""
    if study.network:
        return _of_network(study, True, needs_target)
    if study.source is None:
        trained, details, fit = _trained(study, seed)
        return StudiedModel(RankableProgram(trained, trained.sample, seed), details, fit)
    if not needs_target:
        sample = None if study.data is None else study.unlabelled
        return StudiedModel(RankableProgram(study, sample, seed), study.details(sample) if sample else {})
    details = {**study.details(study.sample), "assumed": study.without_target()}
    return StudiedModel(RankableProgram(study, study.sample, seed), details)


def _of_network(study: Study, features: bool, needs_target: bool) -> StudiedModel[Rankable]:
    from pmmlfi.rankers.on_keras import feed_network

    fed = feed_network(study, needs_target=needs_target)
    sample = replace(fed.sample, features=features)
    return StudiedModel(sample, fed.details, fit_of(fed.sample.scored))


def _trained(study: Study, seed: int) -> tuple[Study, Mapping[str, object], Fit | None]:
    found = train_on_table(study, seed)
    assert study.data is not None
    file = PmmlFile(named_bytes(found.content, "The trained network"))
    trained = Study(Scope(file.model), read_table(study.data), found.target, study.weights, pace=study.pace)
    with collected_notes():  # the same rows were left out of the training, with a note
        details, fit = trained.details(trained.sample), trained.fit
    if fit and not found.has_skill:
        fit = fit._replace(has_skill=False)
    return trained, {**details, "fidelity": found.fidelity, "assumed": found.remark}, fit
