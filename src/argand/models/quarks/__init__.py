"""Staggered quarks: the Dirac operator, its solver, the force, and the smearing of the links that they see."""
