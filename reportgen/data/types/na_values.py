"""The strings that are read as missing values by default."""

DASHES = frozenset({"-", "--", "---", "–", "—", "−"})
NA_SYMBOLS = DASHES | {".", "..", "...", "…", "?", "*", "**", "***", "****", "*****"}
_SPREADSHEET_ERRORS = {
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
    # As German, French, Spanish, Italian, Portuguese and Dutch spreadsheets save them.
    *("#NV", "#N/D", "#N/B", "#¡DIV/0!", "#DEEL/0!", "#ZAHL!", "#NOMBRE!", "#BEZUG!", "#¡REF!"),
    *("#WERT!", "#VALEUR!", "#¡VALOR!", "#VALORE!", "#VALOR!", "#WAARDE!"),
}

# In a text column, case matters: Na is sodium, Nan a province and Null a genotype.
TEXT_NA_VALUES = frozenset(
    {"NA", "N/A", "n/a", "N/a", "n.a.", "N.A.", "NaN", "nan", "NULL", "null", "<NA>", "NaT", r"\N"}
    | _SPREADSHEET_ERRORS
    | NA_SYMBOLS
)
# In a numeric column, the lower-case, upper-case and capitalised variants match too.
NUMERIC_NA_VALUES = frozenset(
    variant
    for value in TEXT_NA_VALUES | {"missing", "(null)", "-nan", ":"}
    for variant in (value, value.lower(), value.upper(), value.capitalize())
)
