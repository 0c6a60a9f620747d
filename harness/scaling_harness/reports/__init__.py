"""Terminal output, Markdown, HTML and figures. The arithmetic belongs to analysis."""
