"""What a launcher tells its processes before they have started MPI."""

from collections.abc import Mapping

_SIZES = "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"
_RANKS = "PMI_RANK", "PMI_ID", "PALS_RANKID", "PMIX_RANK"
_SIZES_ON_NODE = "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE"


def ranks_started(variables: Mapping[str, str]) -> tuple[int, bool]:
    """The fewest that there can be, and whether there are exactly so many. If not, only MPI can tell."""

    def numbers(*names: str) -> list[int]:
        return [int(variables[name]) for name in names if variables.get(name, "").isdecimal()]

    if sizes := numbers(*_SIZES):
        return sizes[0], True
    # Another launcher may run within a step of Slurm, and then that step's size is not ours.
    if (ranks := numbers(*_RANKS)) and not (
        len(ranks) == 1 and variables.get("PMIX_NAMESPACE", "").startswith("slurm")
    ):
        return max([max(ranks) + 1, *numbers(*_SIZES_ON_NODE)]), False
    return max([1, *numbers("SLURM_STEP_NUM_TASKS")]), True
