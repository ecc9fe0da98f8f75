"""Optuna's search for a method's constants, by validation MCC."""
