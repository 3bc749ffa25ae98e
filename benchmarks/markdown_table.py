"""Print benchmark results as Markdown tables, one row at a time."""


def print_header(*column_names):
    """Start a table with `column_names`. All columns but the first are right-aligned."""
    print()
    print_row(*column_names)
    print_row("---", *["--:"] * (len(column_names) - 1))


def print_row(*cells):
    """Print the strings `cells` as a table row, and flush so that progress is visible."""
    print(f"| {' | '.join(cells)} |", flush=True)
