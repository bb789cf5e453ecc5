"""Whether a column of text holds dates or numbers."""

from jaxgen.tables.date_text import dates_in_text
from jaxgen.tables.number_text import numbers_in_text

__all__ = ["dates_in_text", "numbers_in_text"]
