"""The analysis behind notebooks/table_report.py, which `mixdc report` executes.

Findings come from tables simulated from the posterior, which cost far less than queries. Every
value that reaches the page passes through `columns.ReportColumn`, which applies the minimum cell
count.
"""
