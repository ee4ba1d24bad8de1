"""truerisk: true risks of statistical learning methods, exact or with honest error bars."""

__version__ = "0.2.0"
