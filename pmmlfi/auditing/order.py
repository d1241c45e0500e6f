"""The rules for whether the stated importances say what drives the model. Each file gets one of them."""

from pmmlfi.auditing.audited import AuditedModel
from pmmlfi.auditing.findings import Finding, declare

REVERSED = declare(
    "W009",
    "reversed-order",
    "warning",
    "With `--data`, the stated order runs against the measured one.",
    "Sorted values were written beside names that were sorted the other way.",
    needs_data=True,
)
DIFFERENT = declare(
    "W010",
    "different-order",
    "warning",
    "With `--data`, the stated order has little to do with the measured one, or misstates what leads.",
    "Split counts, which favour a field with many values over the one that decides.",
    needs_data=True,
)
AGREES = declare(
    "N005",
    "order",
    "note",
    "With `--data`, the stated order agrees with the measured one, or the rows give no clear order.",
    "An agreement of 0.96, where only two minor fields change places.",
    needs_data=True,
)
CODES = {REVERSED.code, DIFFERENT.code, AGREES.code}

# Scores of `Agreement`. An order drawn at random scores 0 on average.
_REVERSED, _LOW = -0.5, 0.25
# A field that has this much of one total, and under a third of that in the other, is misstated.
_MAJORITY = 0.5


def compare_orders(audited: AuditedModel) -> list[Finding]:
    from pmmlfi.auditing.agreement import agreement_of

    agreement = agreement_of(audited)
    if agreement is None:
        return []
    if agreement.score is None:
        message = "These rows put no two fields in a clear order, so the stated order is not checked."
        return [AGREES.finding(audited, message)]
    score = f"agreement {agreement.score:.2f}, on a scale from -1 to 1"
    # The field that is stated to lead, and the one that does when measured.
    leaders = dict.fromkeys([max(agreement.shares, key=lambda each: each.stated), agreement.shares[0]])
    shares = " ".join(
        f"{each.name!r} states {each.stated:.1%} and measures {each.measured:.1%}." for each in leaders
    )
    if agreement.score < 0:
        relation = "is the reverse of" if agreement.score <= _REVERSED else "runs against"
        message = f"The stated order {relation} the measured one: {score}. {shares}"
        return [REVERSED.finding(audited, message)]
    if agreement.score < _LOW:
        message = f"The stated order disagrees with the measured one: {score}. {shares}"
        return [DIFFERENT.finding(audited, message)]
    for each in leaders:
        least, most = sorted([each.stated, each.measured])
        if most > _MAJORITY and least < most / 3:
            message = f"The stated shares disagree with the measured ones on what leads. {shares}"
            return [DIFFERENT.finding(audited, f"{message} Order: {score}.", each.name)]
    return [AGREES.finding(audited, f"The stated order agrees with the measured one: {score}.")]
