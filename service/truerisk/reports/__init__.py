"""A stored result as figures, CSV and a page. Nothing here fits a model."""
