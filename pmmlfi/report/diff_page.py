"""The page of what changed between two versions of a model."""

from collections.abc import Iterator, Sequence

from pmmlfi.auditing.behaviour import Behaviour
from pmmlfi.auditing.comparison import ModelDiff
from pmmlfi.auditing.shares import ShareChange
from pmmlfi.document.provenance import Fit, in_words
from pmmlfi.errors import counted
from pmmlfi.plots.figures import shortened
from pmmlfi.report.bars import Bar, BarChart, BarRow, bars_of
from pmmlfi.report.conclusions import Concern
from pmmlfi.report.identity import Identity, quoted, some_names
from pmmlfi.report.rendering import capitalised, in_a_sentence, number, percent, render_page
from pmmlfi.report.shares import is_noise
from pmmlfi.studies import ModelLike
from pmmlfi.tables.source import Data

_LEADING_BARS, _NAMED_CHANGES = 6, 3
# The part of the old version's lead over a constant that must be lost, for a warning.
_MUCH_WORSE = 0.1


def page_of_diff(found: ModelDiff, old: ModelLike, new: ModelLike, data: Data | None) -> str:
    """`found` is what `compare_models` gave for these two Documents or Scorers, and this data."""
    before, after = Identity.of(old), Identity.of(new)
    noisy = [name for name, each in (("old", found.old), ("new", found.new)) if each and is_noise(each)]
    chart = None if noisy else _chart(found)
    is_alike = before.sentence == after.sentence
    models = {"Both": before.sentence} if is_alike else {"Old": before.sentence, "New": after.sentence}
    return render_page(
        "diff_page.html",
        data,
        [before.path, after.path],
        old=before,
        new=after,
        found=found,
        answers={
            **models,
            "Predictions": _predictions_sentence(found.behaviour),
            "Fit": _fit_sentence(found.behaviour),
            "Drivers": _noise_sentence(noisy) if noisy else _drivers_sentence(found),
        },
        chart=chart,
        leading_chart=chart and _leading(chart),
        concerns=list(_concerns(found)),
    )


def _chart(found: ModelDiff) -> BarChart:
    before, after = (bars_of(each) if each else {} for each in (found.old, found.new))
    rows = []
    for each in found.changes:
        pair = [before.get(each.field, Bar(each.old)), after.get(each.field, Bar(each.new))]
        change = f"{100 * each.change:+.1f}".replace("-", "−") if abs(each.change) >= 0.0005 else "0.0"
        rows.append(BarRow(each.field, [bar._replace(is_clear=True) for bar in pair], [change, each.verdict]))
    return BarChart("Field", ["Old", "New"], rows, {"Points": "number", "Verdict": "name"})


def _leading(chart: BarChart) -> BarChart:
    rows = [BarRow(shortened(row.name), [bar and Bar(bar.share) for bar in row.bars]) for row in chart.rows]
    return BarChart(chart.subject, chart.series, rows[:_LEADING_BARS])


def _predictions_sentence(behaviour: Behaviour | None) -> str:
    if behaviour is None:
        return "Not compared, as no rows were given."
    sentences = []
    if behaviour.flipped is not None:
        rows = counted(behaviour.rows, "row")
        sentences.append(f"The predicted class differs in {percent(behaviour.flipped)} of {rows}.")
    if flips := behaviour.at_cutoff:
        sentences.append(f"At {flips.cutoff_in_words()}, {percent(flips.share)} of decisions flip.")
    if behaviour.shift:
        sentences.append(capitalised(behaviour.shift.describe()))
    return " ".join(sentences) or "Not compared. The notes say why."


def _fit_sentence(behaviour: Behaviour | None) -> str:
    if behaviour is None:
        return "Not compared, as no rows were given."
    old, new = behaviour.old_fit, behaviour.new_fit
    if old is None or new is None:
        return "Not compared, as there is no target to hold both to."
    if changes := list(_fit_changes(old, new)):
        return f"On these rows, {in_a_sentence(changes)}."
    return "The two have no figure in common. Each one's own are below."


def _fit_changes(old: Fit, new: Fit) -> Iterator[str]:
    for name, was, now in (("the AUC", old.auc, new.auc), ("R²", old.r2, new.r2)):
        if was is not None and now is not None:
            yield f"{name} goes from {was:.3f} to {now:.3f}"
    if old.metric == new.metric:
        yield f"the {in_words(old.metric)} goes from {number(old.loss)} to {number(new.loss)}"


def _fits_worse(old: Fit | None, new: Fit | None) -> bool:
    if old is None or new is None or old.metric != new.metric or not old.has_skill:
        return False
    return new.loss - old.loss > _MUCH_WORSE * abs(old.constant_loss - old.loss)


def _noise_sentence(versions: Sequence[str]) -> str:
    which = "both versions" if len(versions) > 1 else f"the {versions[0]} version"
    return f"Not compared. On these rows, the shares of {which} would be noise."


def _drivers_sentence(found: ModelDiff) -> str:
    has_intervals = bool(found.new and found.new.share_influences())
    beyond = " beyond noise" if has_intervals else ""
    basis = f"By {found.new.method}" if found.new else "As the files state them"
    reversed_fields = found.behaviour.reversed_fields if found.behaviour else []
    moved = [each for each in found.changes if each.verdict.startswith(("up", "down", "added", "dropped"))]
    moved = sorted((each for each in moved if each.change), key=lambda each: -abs(each.change))
    if moved:
        largest = in_a_sentence(map(_movement, moved[:_NAMED_CHANGES]))
        text = f"{basis}, {len(moved):,} of {counted(len(found.changes), 'share')} moved{beyond}: "
        text += f"{'most of all ' if len(moved) > _NAMED_CHANGES else ''}{largest}."
    else:
        text = f"{basis}, no share moved{beyond}."
    return f"{text} The effect of {some_names(reversed_fields)} is reversed." if reversed_fields else text


def _movement(change: ShareChange) -> str:
    return f"{quoted(change.field)} from {percent(change.old)} to {percent(change.new)}"


def _concerns(found: ModelDiff) -> Iterator[Concern]:
    """Warnings, then notes."""
    if behaviour := found.behaviour:
        if behaviour.reversed_fields:
            names = some_names(behaviour.reversed_fields)
            yield Concern("warning", f"The effect of {names} now runs the other way.", "effects")
        for version, fit in (("Old", behaviour.old_fit), ("New", behaviour.new_fit)):
            if fit and (fit.is_reversed or not fit.has_skill):
                yield Concern("warning", f"{version} version: {fit.remark}", "fit")
        if _fits_worse(behaviour.old_fit, behaviour.new_fit):
            yield Concern("warning", f"The new version fits worse. {_fit_sentence(behaviour)}", "fit")
        for version, count in (("old", behaviour.only_old), ("new", behaviour.only_new)):
            if count:
                message = f"Only the {version} version scores {counted(count, 'row')}."
                yield Concern("warning", f"{message} The comparison omits them.")
    for verdict in ("added", "dropped"):
        if fields := [each.field for each in found.changes if each.verdict.startswith(verdict)]:
            yield Concern("note", f"The new version has {verdict} {some_names(fields)}.", "shares")
    yield from (Concern("note", each) for each in found.notes)
