"""The outputs of a report: Markdown, HTML, plots and the manifest."""
