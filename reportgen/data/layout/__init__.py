"""Locate the table in a sheet or text file, among titles, notes and total rows."""
