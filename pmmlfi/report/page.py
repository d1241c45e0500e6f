"""One HTML page about a model, with everything in it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure

from pmmlfi.api import Document
from pmmlfi.auditing.evidence import Evidence
from pmmlfi.auditing.running import findings_of
from pmmlfi.document.stated import Ranked
from pmmlfi.errors import DataError, PmmlfiError, UnsupportedError
from pmmlfi.importance.study import Study
from pmmlfi.lineage.queries import derived_sources
from pmmlfi.methods.base import Method
from pmmlfi.methods.registry import choose_method
from pmmlfi.report import members
from pmmlfi.report.plots import render
from pmmlfi.studies import study_of
from pmmlfi.version import __version__

if TYPE_CHECKING:
    from pmmlfi.tables.source import Data

MOST_ROWS, MOST_EXPLAINED = 250, 300


class _Section(NamedTuple):
    title: str
    basis: str
    rows: Sequence[Ranked]


def report_page(
    document: Document, data: Data | None = None, method: str | None = None, **options: Any
) -> str:
    """The page's HTML. With `data`, it sets measured importances and contributions beside the stated ones."""
    how = {name: options.pop(name, None) for name in ("target", "weights", "output", "jobs", "progress")}
    study, model = study_of(document, data, **how), document.model
    findings = findings_of(Evidence(study))
    is_readable = not any(finding.code == "E001" for finding in findings)
    record = model.provenance if is_readable else None
    sections = []
    if is_readable:
        basis = record.describe() if record else "The file does not say how they were measured."
        sections += [
            _Section(f"Stated importance of {name}", basis, model.ranking(features=name == "features"))
            for name in ("fields", "features")
        ]
        if {row.name for row in sections[1].rows} <= set(model.inputs):  # the features are just the fields
            sections = sections[:1] if sections[0].rows else sections
    if data is not None or method is not None:
        sections += _measured(study, choose_method(method, study, **options))
    heat = members.member_shares(study) if is_readable else None
    lineage: dict[tuple[str, str], list[str]] = {}
    for each in derived_sources(document.scope):
        lineage.setdefault((each.segment, each.name), []).append(each.source)
    application = document.outline.root.find("Header/Application")

    template = files("pmmlfi.report").joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(template).render(
        name=document.name.replace("\\", "/").rpartition("/")[2],
        model=model,
        members=sum(not each.segments for each in model.walk()) if model.segments else 0,
        version=document.version,
        application=""
        if application is None
        else f"{application.get('name', '')} {application.get('version', '')}",
        digest=sha256(document.to_bytes()).hexdigest(),
        record=record,
        findings=findings,
        sections=[each for each in sections if each.rows],
        heat=heat,
        heat_map=heat and _inline(members.heat_map(heat)),
        most_heat_fields=members.MOST_FIELDS,
        impact=None if data is None else _impact(study, options),
        lineage=list(lineage.items()),
        most_rows=MOST_ROWS,
        own_version=__version__,
    )


def _measured(study: Study, method: Method) -> list[_Section]:
    by_field = method.rank(study)
    sections = [_Section("Measured importance of fields", by_field.provenance.describe(), by_field.ranked())]
    try:
        by_feature = replace(method, features=True).rank(study)
    except (UnsupportedError, DataError):
        return sections
    if {each.name for each in by_feature.measurement.measures} <= set(by_field.fields):
        return sections
    return [
        *sections,
        _Section("Measured importance of features", by_feature.provenance.describe(), by_feature.ranked()),
    ]


def _impact(study: Study, options: dict[str, Any]) -> tuple[str, Markup | None]:
    from pmmlfi.importance.contributions.explainer import ExplainerSettings
    from pmmlfi.importance.contributions.explanation import Explanation
    from pmmlfi.report.impact_plots import impact_figure

    own = ExplainerSettings(seed=options.get("seed", 0), samples=options.get("samples") or 64)
    try:
        sample = study.unlabelled
        explanation = Explanation.of(study, sample.thinned(MOST_EXPLAINED), own, background=sample)
    except PmmlfiError as error:
        return str(error), None
    return f"{min(len(sample), MOST_EXPLAINED):,} of {len(sample):,} rows. {explanation.describe()}", _inline(
        impact_figure(explanation)
    )


def _inline(figure: Figure) -> Markup:
    """matplotlib escapes the text in an SVG. Its prolog and namespaces are not needed inside HTML."""
    svg = render(figure, "svg").decode()
    opening, rest = svg[svg.index("<svg") :].split(">", 1)
    return Markup(
        re.sub(r' xmlns[:\w]*="[^"]*"', "", opening)
        + ">"
        + re.sub(r"<metadata>.*?</metadata>", "", rest, count=1, flags=re.S)
    )
