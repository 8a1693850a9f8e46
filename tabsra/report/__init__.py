"""Render evidence as a PDF, through Jinja2 and WeasyPrint."""

from tabsra.report.look import Look
from tabsra.report.pdf import write_report, write_with_evidence

__all__ = ["Look", "write_report", "write_with_evidence"]
