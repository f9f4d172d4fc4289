"""A job: from a run file, through the run directory, to a result."""
