"""The stated limits on the size of tables, and the refusals past them."""

from collections.abc import Hashable

from jaxgen.errors import InputError

MAX_ROWS = 50_000_000
MAX_FILE_COLUMNS = 20_000
MAX_COLUMNS = 500
MAX_CATEGORIES = 20_000
MAX_OUTPUT_ROWS = 2_000_000_000
MAX_SHEET_ROWS = 1_048_575  # Excel's own limit, less the header


def check_rows(n: int, what: str = "The table") -> None:
    if n > MAX_ROWS:
        raise InputError(f"{what} has more than {MAX_ROWS:,} rows, the limit. Use a sample of it.")


def check_file_columns(n: int, what: str) -> None:
    if n > MAX_FILE_COLUMNS:
        raise InputError(
            f"{what} has {n:,} columns; the limit is {MAX_FILE_COLUMNS:,}. Save fewer of them."
        )


def check_columns(n: int) -> None:
    if n > MAX_COLUMNS:
        raise InputError(
            f"Cannot model {n:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Choose some with --columns or --ignore."
        )


def check_categories(name: Hashable, n: int) -> None:
    if n > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {n:,} categories; the limit is {MAX_CATEGORIES:,}. "
            "Group them, or leave the column out with --ignore."
        )


def check_output_rows(n: int) -> None:
    if n > MAX_OUTPUT_ROWS:
        raise InputError(
            f"Cannot make {n:,} rows; the limit is {MAX_OUTPUT_ROWS:,}. Ask for fewer."
        )


def check_sheet_rows(n: int) -> None:
    if n > MAX_SHEET_ROWS:
        raise InputError(
            f"A workbook holds at most {MAX_SHEET_ROWS:,} rows. Write a .csv or .parquet file."
        )
