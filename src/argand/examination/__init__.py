"""What no history shows: a look at the configurations themselves, and at the places where the process has not been."""
