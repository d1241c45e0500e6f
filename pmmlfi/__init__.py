"""Annotate, audit and query the feature importances of PMML files.

The public names load on first use, so that reading a file waits for neither pandas, numba nor TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pmmlfi.version import __version__ as __version__

if TYPE_CHECKING:
    from pmmlfi.api import Document as Document
    from pmmlfi.api import read as read
    from pmmlfi.auditing.audit import audit as audit
    from pmmlfi.auditing.audit import audit_files as audit_files
    from pmmlfi.auditing.comparison import ModelDiff as ModelDiff
    from pmmlfi.auditing.comparison import compare_models as compare_models
    from pmmlfi.auditing.comparison import diff as diff
    from pmmlfi.comparing import compare as compare
    from pmmlfi.document.provenance import Fit as Fit
    from pmmlfi.errors import PmmlfiError as PmmlfiError
    from pmmlfi.explaining import contributions as contributions
    from pmmlfi.explaining import explain as explain
    from pmmlfi.exporting import from_keras as from_keras
    from pmmlfi.exporting import from_table as from_table
    from pmmlfi.field_effects import effects as effects
    from pmmlfi.field_effects import interactions as interactions
    from pmmlfi.fleet import query_files as query_files
    from pmmlfi.fleet import validate_files as validate_files
    from pmmlfi.importance.contributions.explanation import Explanation as Explanation
    from pmmlfi.importance.ranking import Ranking as Ranking
    from pmmlfi.importance.side_by_side import SideBySide as SideBySide
    from pmmlfi.measuring import measure as measure
    from pmmlfi.measuring import permutation_importance as permutation_importance
    from pmmlfi.measuring import rank as rank
    from pmmlfi.report.page import diff_page as diff_page
    from pmmlfi.report.page import report_page as report_page
    from pmmlfi.scoring.scorer import Scorer as Scorer
    from pmmlfi.tables.source import DataSource as DataSource


_HOMES = {
    "Document": "api",
    "read": "api",
    "PmmlfiError": "errors",
    "query_files": "fleet",
    "validate_files": "fleet",
    "audit": "auditing.audit",
    "audit_files": "auditing.audit",
    "diff": "auditing.comparison",
    "compare_models": "auditing.comparison",
    "ModelDiff": "auditing.comparison",
    "contributions": "explaining",
    "explain": "explaining",
    "measure": "measuring",
    "compare": "comparing",
    "Ranking": "importance.ranking",
    "DataSource": "tables.source",
    "permutation_importance": "measuring",
    "rank": "measuring",
    "from_keras": "exporting",
    "from_table": "exporting",
    "Explanation": "importance.contributions.explanation",
    "SideBySide": "importance.side_by_side",
    "Fit": "document.provenance",
    "effects": "field_effects",
    "interactions": "field_effects",
    "diff_page": "report.page",
    "report_page": "report.page",
    "Scorer": "scoring.scorer",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "rankers":
        return import_module("pmmlfi.rankers")
    if name not in _HOMES:
        raise AttributeError(f"module 'pmmlfi' has no attribute {name!r}")
    return getattr(import_module(f"pmmlfi.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "rankers", "__version__"]
