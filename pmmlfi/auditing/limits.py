"""The policies on how a model behaves: its shares, its directions, and what its inputs give away."""

from collections.abc import Iterator
from dataclasses import replace

from pmmlfi.auditing.audited import AuditedModel
from pmmlfi.auditing.findings import Finding, declare
from pmmlfi.auditing.policy import UNCHECKED, Direction
from pmmlfi.document.stated import named_shares
from pmmlfi.errors import InvalidMarkupError, PmmlfiError, listing, note
from pmmlfi.importance.study import Study
from pmmlfi.lineage.queries import by_source

SHARE_TOO_LARGE = declare(
    "P002",
    "share-too-large",
    "error",
    "A field's stated or measured share is above `--max-share`, or there is no share to hold to it.",
    "`--max-share 0.5`, and `Income` has 62%.",
)
NOT_MONOTONE = declare(
    "P004",
    "not-monotone",
    "error",
    "In some row, the prediction moves against the direction that `--monotone` requires of a field.",
    "`--monotone income=down`, and the risk rises from an income of 31,000 to 32,000.",
    needs_data=True,
)
PROXY = declare(
    "P005",
    "proxy",
    "error",
    "The model's inputs explain more of a `--proxy` column than `--max-proxy` allows.",
    "`--proxy Gender`, and `Title` explains 96% of it.",
    needs_data=True,
)
WEAK_PROXY = declare(
    "N007",
    "weak-proxy",
    "note",
    "How much of a `--proxy` column the model's inputs explain, where that is within `--max-proxy`.",
    "`--proxy Gender`, and all inputs together explain 12% of it.",
    needs_data=True,
)

_MOST_PROXIES_NAMED, _WORTH_NAMING = 5, 0.01


def check_shares(audited: AuditedModel, limit: float) -> Iterator[Finding]:
    evidence = audited.evidence
    unchecked = f"the limit of {limit:.1%} cannot be checked"
    try:
        stated = _stated_shares(audited)
    except InvalidMarkupError:
        stated = {}
        yield UNCHECKED.finding(audited, f"A stated importance is not a number, so {unchecked}.")
    else:
        if not (stated or evidence.has_data):
            message = f"The model states no importances, so {unchecked}. Measure them, with `data=`."
            yield SHARE_TOO_LARGE.finding(audited, message)
    measured = {} if evidence.obstacle else evidence.shares
    if evidence.has_data and not any(measured.values()):
        why = evidence.obstacle or (evidence.fit and evidence.fit.remark) or "No field has any importance."
        yield UNCHECKED.finding(audited, f"No shares can be measured, so {unchecked}. {why}")
    for field in dict.fromkeys([*stated, *measured]):
        sides = {"stated": stated.get(field, 0.0), "measured": measured.get(field, 0.0)}
        if above := [f"{share:.1%} as {side}" for side, share in sides.items() if share > limit + 1e-12]:
            message = f"Its share is above the limit of {limit:.1%}: {', and '.join(above)}."
            yield SHARE_TOO_LARGE.finding(audited, message, field)


def check_direction(audited: AuditedModel, field: str, direction: Direction) -> Iterator[Finding]:
    from pmmlfi.importance.effects.monotone import find_break

    study = audited.evidence.study
    try:
        broken = find_break(_of_the_prediction(study), _input_named(study, field), direction)
    except PmmlfiError as error:
        yield UNCHECKED.finding(audited, f"Its direction cannot be checked. {error}", field)
        return
    if broken:
        yield NOT_MONOTONE.finding(audited, broken.describe(), field)


def _of_the_prediction(study: Study) -> Study:
    """Directions are checked on the margin, unless the prediction runs against it."""
    from pmmlfi.importance.prediction import affirms
    from pmmlfi.importance.quantity import falls_with_margin

    study, prediction = study.but(pace=study.pace.silent()), study.prediction
    classes = prediction.class_names
    if len(classes) == 2 and not affirms(positive := classes[prediction.positive]):
        note(
            f"{study.label}: directions are those of the class {positive!r}. For the other class, name its "
            "probability with `output=`."
        )
    if prediction.chosen_output is None and falls_with_margin(study.model, prediction):
        return replace(study, output=prediction.target, origin=None)
    return study


def _input_named(study: Study, name: str) -> str:
    """A user may know an input by its column, as with `names=`."""
    if name in study.fields:
        return name
    column = study.dataset.table.find(name)
    return next((field for field, at in study.dataset.positions.items() if at == column), name)


def check_proxy(audited: AuditedModel, column: str, limit: float) -> Finding:
    from pmmlfi.auditing.proxies import find_proxies

    unused = audited.dependence.unused_inputs
    try:
        found = find_proxies(audited.evidence.study.unlabelled, column, leaving_out=unused)
    except PmmlfiError as error:
        return UNCHECKED.finding(audited, f"Its proxies cannot be looked for. {error}", column)
    if found is None:
        return PROXY.finding(audited, "The model reads this column itself, and needs no proxy.", column)
    message = f"The inputs together explain {found.together:.0%} of it"
    if found.main_inputs and found.together >= _WORTH_NAMING:
        message += f", mostly through {listing(found.main_inputs, _MOST_PROXIES_NAMED)}"
    if found.together > limit:
        message += f", which is above the limit of {limit:.0%}"
    singles = [f"{name!r} {part:.0%}" for name, part in found.singly.items() if part >= _WORTH_NAMING]
    singly = ", ".join(singles[:_MOST_PROXIES_NAMED]) or "none explains any of it"
    message += f". Singly: {singly}. Measured on {found.rows:,} rows, each held out from the fit."
    return (PROXY if found.together > limit else WEAK_PROXY).finding(audited, message, column)


def _stated_shares(audited: AuditedModel) -> dict[str, float]:
    """Of source fields. A negative value may be a signed coefficient, so its size counts too."""
    evidence = audited.evidence
    scope = evidence.leading if evidence.leading and evidence.leading_is_whole else audited.scope
    values = {name: value for name, value in by_source(scope).items() if name not in audited.model.targets}
    if not any(values.values()):
        return {}
    sizes = dict(named_shares((name, abs(value)) for name, value in values.items()))
    return {name: max(share, sizes[name]) for name, share in named_shares(values.items())}
