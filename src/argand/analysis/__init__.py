"""From histories to numbers with errors, and a verdict on them. Arrays go in and values come out."""
