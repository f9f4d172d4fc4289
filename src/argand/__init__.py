"""The complex Langevin method for actions with a sign problem."""

from argand.analysis.estimates import Estimate
from argand.analysis.verdict import Check
from argand.errors import InputError
from argand.job.api import convert, dry_run, evolve, exact, measure, pole, report, resume, reweight, run, scan, spectrum
from argand.job.configurations import Measurement
from argand.job.criteria import Criterion
from argand.job.exact import Exact
from argand.job.forecast import Forecast
from argand.job.laboratory.findings import Findings
from argand.job.result import Result
from argand.job.reweight import Reweighting
from argand.job.scan_result import Scan
from argand.models import BoseGas, Chain, Field, Formula, HeavyDense, Ikkt, RandomMatrix, Staggered, Vector, YangMills
from argand.models.custom import OwnModel
from argand.version import __version__

__all__ = [
    "BoseGas",
    "Chain",
    "Check",
    "Criterion",
    "Estimate",
    "Exact",
    "Field",
    "Findings",
    "Forecast",
    "Formula",
    "HeavyDense",
    "Ikkt",
    "InputError",
    "Measurement",
    "OwnModel",
    "RandomMatrix",
    "Result",
    "Reweighting",
    "Scan",
    "Staggered",
    "Vector",
    "YangMills",
    "__version__",
    "convert",
    "dry_run",
    "evolve",
    "exact",
    "measure",
    "pole",
    "report",
    "resume",
    "reweight",
    "run",
    "scan",
    "spectrum",
]
