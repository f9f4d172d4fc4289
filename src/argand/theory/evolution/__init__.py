"""The evolution equations of one complex variable: of observables, of the complex weight, and of the probability."""
