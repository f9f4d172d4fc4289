"""Each examination that applies to a model."""

import numpy as np

from argand.analysis.checks.doubts import Doubt, Examination
from argand.examination import centre, peaks, python, saddles, sectors, singularities, slow, topology, wells, windings
from argand.examination.side_run import SideRun
from argand.models import LinkModel, Vector, YangMills
from argand.models.custom import Custom
from argand.models.density import Density

_FELT = 1e-3  # the share of the weight at a jump or a change of sign


@np.errstate(all="ignore")
def examine(side: SideRun) -> Examination:
    model, real = side.model, side.run.real
    examined = {singularities.CHECK: "No pole, cut or jump lies between the real manifold and the process."}
    doubts, others, plain = list[Doubt](), list[sectors.Sector](), real and not model.hosted
    if isinstance(model, Density):
        found = singularities.Singularities(side, model)
        broken = any(one.outcome == "failed" and not one.observables and one.share > _FELT for one in found.doubts)
        doubts, plain = [*found.doubts, *peaks.doubts(side, model)], plain and found.smooth and not broken
        others += windings.sectors(side, model)
    examined[peaks.CHECK] = "No exponential was found to carry an observable where the process does not go."
    doubts += peaks.of_means(side)
    if not real:
        doubts += singularities.of_means(side)
    if not real and (model.functions or model.hosted):
        examined[python.HOLOMORPHY] = "The Python functions are holomorphic where the process goes."
        doubts += python.doubts(side)
    if isinstance(model, LinkModel):
        others += centre.sectors(side, model)
    if isinstance(model, Density | Custom | Vector) and not real and model.size <= saddles.MOST_VARIABLES:
        examined[saddles.CHECK] = "No saddle point was found that contributes, and that the process cannot weigh."
        doubts += saddles.doubts(side, model)
    if isinstance(model, Density | Custom):
        examined[slow.CHECK] = "No variable is too slow for the run, as far as the results depend on it."
        doubts += slow.doubts(side)
        others += (landscape := wells.Wells(side, model)).sectors()
        doubts += landscape.doubts()
    if isinstance(model, LinkModel) or slow.CHECK in examined:
        examined[sectors.CHECK] = "No other sector or well was found that has weight, lasts, and changes a result."
        doubts += sectors.doubts(side, others)
    if isinstance(model, YangMills):
        doubts += topology.doubts(side, model)
    return Examination(examined, doubts, plain)
