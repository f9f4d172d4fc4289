"""What people read: the progress of a run, and its result."""
