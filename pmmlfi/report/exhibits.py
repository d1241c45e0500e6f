"""The sections of a model's page that explain its ranking. One that cannot be computed says why."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pmmlfi.errors import PmmlfiError, UnsupportedError, collected_notes, counted, note
from pmmlfi.importance.contributions.explainer import ExplainerSettings, background_study
from pmmlfi.importance.contributions.explanation import Explanation
from pmmlfi.importance.effects.curves import Effects, EffectSettings
from pmmlfi.importance.effects.pairs import Interactions, PairSettings
from pmmlfi.importance.quantity import choose_quantity
from pmmlfi.importance.ranking import Ranking
from pmmlfi.importance.related.fields import NEARLY_DETERMINED, RelatedField, nearly_determined
from pmmlfi.importance.sample import Sample
from pmmlfi.methods.permutation import Conditional, Permutation
from pmmlfi.report import members
from pmmlfi.report.effect_plots import effects_figure, interactions_figure
from pmmlfi.report.identity import estimators, some_names
from pmmlfi.report.rendering import alike, inline_svg, percent
from pmmlfi.report.shares import Importances

# These keep each section to about a second, and its figure to a page.
_EFFECT_FIELDS, _EFFECT_ROWS = 9, 2000
_PAIRED_FIELDS, _LISTED_PAIRS, _PAIR_EFFORT = 12, 10, 0.3
_EXPLAINED_ROWS, _SAMPLES = 300, 64
_CONDITIONAL_ROWS = 10_000


@dataclass(frozen=True)
class Exhibit:
    """Some paragraphs, then a figure or a table or both."""

    paragraphs: Sequence[str]
    svg: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)  # the kind of each, by its header
    rows: Sequence[Sequence[str]] = ()


class Exhibits:
    """They all rest on the `sample`: the rows that the ranking was measured on."""

    def __init__(self, importances: Importances, sample: Sample | None, settings: ExplainerSettings) -> None:
        self.importances, self.settings = importances, settings
        self.related: Sequence[RelatedField] = ()
        # To sort the fields by. Noise would give them no order.
        ranking = None if importances.is_noise else importances.ranking
        self._values = {each.name: each.value for each in ranking.by_field()} if ranking else {}
        study = importances.evidence.measurable
        self._study, self._background = study.but(pace=study.pace.silent()), sample
        if sample:
            self._study = self._study.among(sample.rows.selected)
            with collected_notes():  # it would count the rows that are left out as if none needed a target
                _ = self._study.unlabelled
            # A mistake in these options is an error, and no reason to leave a section out.
            if settings.background is not None:
                self._background = background_study(self._study, settings.background, None).unlabelled
            if settings.class_ is not None or settings.scale is not None:
                choose_quantity(sample.model, sample.prediction, settings.class_, settings.scale)
        self.by_section = {
            "effects": self._attempt("Effects", self._effects, sample),
            "interactions": self._attempt("Interactions", self._interactions, sample),
            "related": self._attempt("Related fields", self._related_fields, sample),
            "contributions": self._attempt("Contributions", self._contributions, sample),
            "members": self._members(),
        }

    def _attempt(self, subject: str, build: Callable[[Sample], Exhibit], sample: Sample | None) -> Exhibit:
        if sample is None:
            return Exhibit([f"Not computed. {self.importances.obstacle or 'That needs rows.'}"])
        try:
            return build(sample)
        except PmmlfiError as error:
            note(f"{subject} are not computed. {error}")
            return Exhibit([f"Not computed. {error}"])

    def _chosen_fields(self, sample: Sample, most: int) -> tuple[list[str], str]:
        """The fields to draw, and a sentence on how they were chosen. A free text has no values to draw."""
        texts = {each.name for each in sample.model.inputs if each.is_text}
        left_out = texts.union(sample.prediction.fixed_fields)
        fields = [name for name in sample.model.fields if name not in left_out]
        fields.sort(key=lambda name: -self._values.get(name, 0.0))
        which = f"{most} most important" if self._values else f"first {most}"
        remarks = [f"Shown are the {which} of {len(fields):,} fields."] if len(fields) > most else []
        if texts:
            remarks.append(f"Free text is left out: {some_names(sorted(texts))}.")
        return fields[:most], " ".join(remarks)

    def _effects(self, sample: Sample) -> Exhibit:
        (fields, choice), settings = self._chosen_fields(sample, _EFFECT_FIELDS), self.settings
        if not fields:
            return Exhibit([f"The model reads no number or category to draw an effect over. {choice}"])
        is_scorecard = sample.model.declarations.kind == "Scorecard"  # its table is shown whole
        computed = self._chosen_fields(sample, len(sample.model.fields))[0] if is_scorecard else fields
        effects = Effects.of(
            self._study,
            EffectSettings(
                computed,
                class_=settings.class_,
                scale=settings.scale,
                sample=_EFFECT_ROWS,
                seed=settings.seed,
            ),
        )
        meaning = "Which way each field pushes: the mean prediction when every row is given one value of it."
        if self.importances.is_noise:
            meaning += " This is what the model does, and no evidence of what drives the target."
        # The figure shows no outcomes, so the description need not say what they are of.
        drawn = replace(
            effects, curves={name: effects.curves[name] for name in fields}, outcome=effects.quantity
        )
        paragraphs, svg = [meaning, f"{drawn.describe()} {choice}"], inline_svg(effects_figure(drawn))
        if not is_scorecard:
            return Exhibit(paragraphs, svg)
        columns = {"Field": "name", "Bin or value": "text", "Rows": "number", "Points": "number"}
        return Exhibit(paragraphs, svg, columns, _points(effects))

    def _interactions(self, sample: Sample) -> Exhibit:
        (fields, choice), settings = self._chosen_fields(sample, _PAIRED_FIELDS), self.settings
        if len(fields) < 2:
            return Exhibit([f"An interaction needs two fields that are numbers or categories. {choice}"])
        found = Interactions.of(
            self._study,
            PairSettings(fields, settings.class_, settings.scale, seed=settings.seed, effort=_PAIR_EFFORT),
        )
        how, frame = f"{choice} {found.describe()}", found.frame()
        strongest = frame[frame["strength"] > 0].head(_LISTED_PAIRS)
        if strongest.empty:
            return Exhibit(["No pair was found to interact.", how])
        spell = alike(strongest["strength"])
        cells = {"Class": strongest["class"].map(str)} if "class" in strongest else {}
        cells |= {"Field": strongest["field"], "With": strongest["other"]}
        figures = {"Strength": strongest["strength"].map(spell), "H²": strongest["h2"].map(percent)}
        return Exhibit(
            [
                "Whether a field acts alone. A pair's strength is how far the two move the prediction beyond "
                "the sum of their own effects. H² is its share of the variance of their joint effect.",
                how,
            ],
            inline_svg(interactions_figure(found)),
            dict.fromkeys(cells, "text") | dict.fromkeys(figures, "number"),
            list(zip(*cells.values(), *figures.values(), strict=True)),
        )

    def _related_fields(self, sample: Sample) -> Exhibit:
        ranking = self.importances.ranking
        if len(sample.model.fields) < 2:
            return Exhibit(["The model reads no two fields that could be related."])
        if ranking is None:
            return Exhibit([f"Not computed. {self.importances.obstacle}"])
        self.related = nearly_determined(sample, ranking.measurement)
        related = sorted(self.related, key=lambda each: -self._values.get(each.field, 0.0))
        threshold = f"{NEARLY_DETERMINED:.0%} or more"
        if not related:
            return Exhibit([f"No field was found of which the others explain {threshold}."])
        paragraphs = [
            f"The other fields explain {threshold} of each of these. Such a field can take the credit of "
            "another, or lose its own. `groups='auto'` measures them together."
        ]
        columns = {"Field": "name", "Explained": "number", "Mostly by": "text"}
        rows = [[each.field, f"{each.strength:.0%}", some_names(each.given, 3)] for each in related]
        if kept := self._parts_kept(sample, ranking):
            paragraphs.append(
                "The last column is how much of a field's importance is left once the others are allowed "
                "for, by `method='conditional'`. It is empty where the importance cannot be told from zero."
            )
            columns["Its own"] = "number"
            rows = [[*row, f"{kept[row[0]]:.0%}" if row[0] in kept else ""] for row in rows]
        return Exhibit(paragraphs, columns=columns, rows=rows)

    def _parts_kept(self, sample: Sample, ranking: Ranking) -> dict[str, float]:
        """Conditional importance over the plain one. Empty where the ranking is in other units."""
        seed = self.settings.seed
        if self.importances.is_noise or self.importances.evidence.method != Permutation(seed=seed):
            return {}
        plain = {row.name: row.importance for row in ranking.ranked() if row.low is not None and row.low > 0}
        study = self._study.among(sample.thinned(_CONDITIONAL_ROWS).rows.selected)
        with suppress(UnsupportedError):
            measures = Conditional(seed=seed).measure(study).measures
            return {name: max(value, 0.0) / plain[name] for name, value, *_ in measures if name in plain}
        return {}

    def _contributions(self, sample: Sample) -> Exhibit:
        settings = self.settings._replace(samples=self.settings.samples or _SAMPLES)
        shown, explanation = sample.thinned(_EXPLAINED_ROWS), None
        if self.importances.is_led_by_features:
            with suppress(UnsupportedError):  # only a sum is explained by feature
                by_feature = settings._replace(features=True)
                explanation = Explanation.of(self._study, shown, by_feature, self._background)
        explanation = explanation or Explanation.of(self._study, shown, settings, self._background)
        rows = counted(len(shown), "row")
        if len(shown) < len(sample):
            rows += f", evenly spaced among the {len(sample):,}"
        if not explanation.top(1)["contribution"].any():
            return Exhibit([f"No input moves the prediction in any of {rows}."])
        return Exhibit(
            [f"How far each input moves the prediction, in each of {rows}.", explanation.describe()],
            inline_svg(explanation.plot()),
        )

    def _members(self) -> Exhibit:
        if len(estimators(self._study.scope.model)) < 2:
            return Exhibit(["The model is no ensemble, so it has no members."])
        try:
            found = members.member_shares(self._study)
        except PmmlfiError as error:
            return Exhibit([f"Not computed. {error}"])
        text = (
            f"How much each of {counted(len(found.members), 'member')} relies on each field, "
            f"by its share of that member's {found.basis}."
        )
        if len(found.fields) > members.MOST_FIELDS:
            text += f" These are the top {members.MOST_FIELDS} of {len(found.fields):,} fields."
        return Exhibit([text], inline_svg(members.heat_map(found)))


def _points(effects: Effects) -> list[list[str]]:
    """A scorecard's table."""
    rows = []
    for name, curve in effects.curves.items():
        for value, text, count, points in zip(
            curve.values, curve.bins, curve.rows, curve.points[0], strict=True
        ):
            label = "missing" if value is None else text or str(value)
            spelled = "" if math.isnan(points) else f"{points:z.6g}".replace("-", "−")
            rows.append([name, label, f"{count:,}", spelled])
    return rows
