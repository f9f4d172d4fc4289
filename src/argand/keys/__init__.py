"""Named settings that check themselves, whether they come from a run file or from Python."""
