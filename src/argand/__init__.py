"""The complex Langevin method for actions with a sign problem."""

from argand.analysis.estimates import Estimate
from argand.errors import InputError
from argand.job.api import convert, measure, report, resume, run, scan
from argand.job.configurations import Measurement
from argand.job.result import Result
from argand.job.scan_result import Scan
from argand.models import Chain, HeavyDense, YangMills
from argand.version import __version__

__all__ = [
    "Chain",
    "Estimate",
    "HeavyDense",
    "InputError",
    "Measurement",
    "Result",
    "Scan",
    "YangMills",
    "__version__",
    "convert",
    "measure",
    "report",
    "resume",
    "run",
    "scan",
]
