"""The run directory. No file in it is ever changed in place: each is written aside, synced, and renamed."""
