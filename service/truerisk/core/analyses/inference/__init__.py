"""What a fit says about the features: coefficients with their uncertainty, importance, effects and rules."""
