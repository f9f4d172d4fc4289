"""The Fokker–Planck laboratory: the commands `evolve`, `spectrum` and `pole`."""
