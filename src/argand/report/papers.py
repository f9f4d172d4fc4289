"""The papers to cite for each method. Authors and titles are given only where they have been checked."""

from collections.abc import Collection

_DRIFT = "Nagata, Nishimura and Shimasaki, Phys. Rev. D 94, 114515 (2016), arXiv:1606.07627"

# By a method's key: what it is called, and its papers.
PAPERS = {
    "langevin": (
        "The complex Langevin method",
        ["Parisi, Phys. Lett. B 131, 393 (1983)", "Klauder, Phys. Rev. A 29, 2036 (1984)"],
    ),
    "adaptive": (
        "The adaptive step",
        [
            "Aarts, James, Seiler and Stamatescu, “Adaptive stepsize and instabilities in complex Langevin dynamics”, "
            "arXiv:0912.0617"
        ],
    ),
    "gauge cooling": (
        "Gauge cooling",
        ["Seiler, Sexty and Stamatescu, Phys. Lett. B 723, 213 (2013), arXiv:1211.3709"],
    ),
    "cooling": (
        "The justification of cooling",
        [
            "Nagata, Nishimura and Shimasaki, “Justification of the complex Langevin method with the gauge cooling "
            "procedure”, arXiv:1508.02377",
            _DRIFT,
        ],
    ),
    "stabilisation": ("Dynamical stabilisation", ["arXiv:1808.04400", "arXiv:2405.20709"]),
    "quarks": ("Full QCD at finite density", ["Sexty, Phys. Lett. B 729, 108 (2014), arXiv:1307.7748"]),
    "stout": ("Stout smearing", ["Morningstar and Peardon, Phys. Rev. D 69, 054501 (2004), arXiv:hep-lat/0311018"]),
    "matrix norms": ("Cooling of random matrices", ["arXiv:1604.07717"]),
    "ikkt fermions": ("The six-dimensional IKKT model", ["arXiv:1712.07562"]),
    "kernel": ("Kernels, and integration cycles", ["arXiv:2211.15625", "arXiv:2412.17137", "arXiv:2508.14512"]),
    "errors": (
        "Errors from the Γ method",
        ["Wolff, “Monte Carlo errors with less errors”, Comput. Phys. Commun. 156, 143 (2004), arXiv:hep-lat/0306017"],
    ),
    "tail": ("The drift's tail", [_DRIFT]),
    "boundary": ("Boundary terms at infinity", ["arXiv:1808.05187", "arXiv:1910.09427"]),
    "identities": ("Schwinger–Dyson identities", ["arXiv:2509.08287"]),
    "poles": ("Boundary terms at poles", ["Seiler, “Complex Langevin: Boundary terms at poles of the drift”"]),
}


def cited(methods: Collection[str]) -> dict[str, list[str]]:
    return dict(entry for method, entry in PAPERS.items() if method in methods)
