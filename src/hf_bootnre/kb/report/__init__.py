"""report.html: one self-contained page for reading and reviewing a result."""

from hf_bootnre.kb.report.page import render_report

__all__ = ["render_report"]
