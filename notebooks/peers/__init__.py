"""The estimators that 10_benchmarks compares with mixdc.

The notebook imports only `launch`. The other modules run in one subprocess for each job, and do not
import mixdc.
"""
