"""The spectrum in the complex plane."""

from matplotlib.figure import Figure

from argand.report import style
from argand.report.laboratory.keys import Data


@style.styled
def spectrum(found: Data) -> Figure:
    figure, [[panel]] = style.panels(1, 1, 2.2)
    values, growing = found["eigenvalues"], found["growing"]
    panel.axvline(0, color=style.GREY, linewidth=0.6)
    panel.plot(values[growing:].real, values[growing:].imag, "o", color=style.BLUE, label="does not grow")
    if growing:
        panel.plot(values[:growing].real, values[:growing].imag, "D", color=style.RED, label="grows")
    reach = max(1.2 * abs(values.imag).max(), 0.1 * abs(values).max(), 1e-6)
    panel.set(xlabel="Re λ", ylabel="Im λ", ylim=(-reach, reach))
    panel.set_title(f"The eigenvalues of L_c on the line Im z = {found['height']:zg}")
    style.legend(figure)
    return figure
