"""Knowledge bases: build, extract, review, report and export."""
