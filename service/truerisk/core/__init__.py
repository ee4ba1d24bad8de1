"""The statistics: populations, estimators and analyses."""
