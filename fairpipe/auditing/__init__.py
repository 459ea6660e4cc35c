"""Scoring any model's predictions by class and group. Imports neither torch nor scikit-learn."""

from fairpipe.auditing.api import audit, audit_file
from fairpipe.auditing.result import Audit

__all__ = ["Audit", "audit", "audit_file"]
