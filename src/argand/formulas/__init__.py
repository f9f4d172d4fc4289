"""Formulas: from text to a graph with shared subexpressions, and its derivatives and values. Text is never run."""
