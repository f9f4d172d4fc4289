"""The Langevin process: schemes, step control, cooling and stabilisation. It knows models by their protocol only."""
