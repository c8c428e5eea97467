"""Code that only the notebooks need."""
