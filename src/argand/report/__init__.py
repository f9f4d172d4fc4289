"""What people read: the progress of a run, its result, its figures and its report."""
