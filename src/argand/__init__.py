"""The complex Langevin method for actions with a sign problem."""

from argand.analysis.estimates import Estimate
from argand.errors import InputError
from argand.job.api import report, resume, run
from argand.job.result import Result
from argand.models import Chain, HeavyDense, YangMills
from argand.version import __version__

__all__ = [
    "Chain",
    "Estimate",
    "HeavyDense",
    "InputError",
    "Result",
    "YangMills",
    "__version__",
    "report",
    "resume",
    "run",
]
