"""What the laboratory and its reports both know of the JSON."""

from collections.abc import Mapping
from typing import Any

type Data = Mapping[str, Any]
FLUXES = {  # the keys of each one's value and error
    "drift": ("drift_flux", "error"),
    "diffusive": ("diffusive_flux", "diffusive_error"),
    "sum": ("total_flux", "total_error"),
}
