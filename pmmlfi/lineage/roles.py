"""What a member is to its ensemble: a whole prediction of the target, or a part of one."""

from pmmlfi.lineage.scope import Scope


def predicts_target(scope: Scope) -> bool:
    """True of a forest's tree or a stack's estimator, and false of a boosted tree."""
    while parent := scope.parent:
        method = "".join(parent.model.element.xpath("Segmentation/@multipleModelMethod"))
        is_part = method.removeprefix("x-") in ("sum", "weightedSum")
        is_handed_on = parent.is_chain and scope is not parent.members[-1] and not scope.model.targets
        is_rescaled = parent.model.element.find("Targets/Target[@rescaleConstant]") is not None
        kinds = {each.model.element.get("functionName") for each in (scope, parent)}
        if is_part or is_handed_on or is_rescaled or len(kinds) > 1:
            return False
        scope = parent
    return True
