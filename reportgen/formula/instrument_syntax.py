"""The text of instrumental-variable formulas: fixest's form, and translations of ivreg's."""

from collections.abc import Sequence

from reportgen.errors import ReportError
from reportgen.formula.scanner import BAR_TOKEN
from reportgen.immutable import immutable

EXAMPLE = "y ~ x | d ~ z, where z is the instrument for d"


@immutable
class InstrumentCode:
    """The encoded text on each side of the second ~."""

    endogenous: str
    instruments: str


def split_instruments(code: str) -> tuple[str, InstrumentCode | None]:
    """Split `code`, the right side of a formula, from a last part such as | d ~ z."""
    before_tilde, tilde, instruments = code.rpartition("~")
    if not tilde:
        return code, None
    rest, bar, endogenous = before_tilde.rpartition(BAR_TOKEN)
    if not bar or "~" in before_tilde:
        raise ReportError(
            f"a formula has one ~, or a second after a |, as in {EXAMPLE}. Remove the others."
        )
    if BAR_TOKEN in instruments:
        raise ReportError(
            "the instruments come last, after any absorbed factors: y ~ x | firm | d ~ z."
        )
    if not (rest.strip() and endogenous.strip() and instruments.strip()):
        raise ReportError(
            f"a part of the formula is empty. Write {EXAMPLE}, or y ~ 1 | d ~ z if there is no "
            "other predictor."
        )
    return rest, InstrumentCode(endogenous, instruments)


def format_instrumented(
    response: str, exogenous: Sequence[str], endogenous: Sequence[str], instruments: Sequence[str]
) -> str:
    """Return the formula of `response` with these `exogenous`, `endogenous` and `instruments`."""
    exogenous_text = " + ".join(exogenous) or "1"
    return f"{response} ~ {exogenous_text} | {' + '.join(endogenous)} ~ {' + '.join(instruments)}"


def translate_ivreg(response: str, regressors: Sequence[str], instruments: Sequence[str]) -> str:
    """Return a sentence that translates ivreg's `response` ~ `regressors` | `instruments`.

    It gives the general form if no regressor is endogenous, or no instrument is excluded.
    """
    exogenous = [term for term in regressors if term in instruments]
    endogenous = [term for term in regressors if term not in instruments]
    excluded = [term for term in instruments if term not in regressors]
    if not (endogenous and excluded):
        return f"Instruments are written as in {EXAMPLE}."
    translation = format_instrumented(response, exogenous, endogenous, excluded)
    return f"For instruments, write {translation}."
