"""A module for each file format, and the steps from cells of text to a DataFrame."""

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
SURVEYS = (".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt")
