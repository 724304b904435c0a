"""The nouns that sentences use for a table's rows, and for its groups."""

import re

from reportgen.formatting import format_count
from reportgen.immutable import immutable

# Each is a pattern for the end of an English plural, and its replacement. The first match applies.
_SINGULAR_ENDINGS = (
    (r"\bpeople", "person"),
    (r"children", "child"),
    (r"\b(wo)?men", r"\1man"),
    (r"\bmice", "mouse"),
    (r"\bteeth", "tooth"),
    (r"\b(species|series|fish|sheep|deer)", r"\1"),
    (r"\b(movie|calorie|cookie)s", r"\1"),
    (r"([^aeiou])ies", r"\1y"),
    (r"\b(lea|loa)ves", r"\1f"),
    (r"\b(cal|hal|shel|wol)ves", r"\1f"),
    (r"(wi|\bli|kni)ves", r"\1fe"),
    (r"(analy|diagno|the)ses", r"\1sis"),
    (r"(ss|sh|ch|x|\bbus|virus|campus|fetus|census|ato)es", r"\1"),
    (r"([^s])s", r"\1"),
)
_VOWEL_SOUND = re.compile(r"(?!u[nst][aeiou]|eu|ew)[aeiou]|hour", re.IGNORECASE)


@immutable
class Noun:
    """The two forms of a count noun."""

    singular: str
    plural: str

    @classmethod
    def from_plural(cls, plural: str) -> "Noun | None":
        """Return the noun whose plural is `plural`; None if that is no English plural."""
        for ending, replacement in _SINGULAR_ENDINGS:
            singular, match_count = re.subn(f"{ending}$", replacement, plural, flags=re.IGNORECASE)
            if match_count:
                return cls(singular, plural)
        return None

    @property
    def indefinite(self) -> str:
        """The singular with its indefinite article, as in "a patient"."""
        return f"{'an' if _VOWEL_SOUND.match(self.singular) else 'a'} {self.singular}"

    def format_count(self, count: int) -> str:
        """Format `count` with the form that it takes, as in "72 patients"."""
        return format_count(count, self.singular, self.plural)


ROW = Noun("row", "rows")
OBSERVATION = Noun("observation", "observations")


# A heading may be an abbreviation or in any language, so only a known noun is made plural.
_GROUP_PLURALS = """
animals batches blocks branches children cities classes classrooms clinics clusters cohorts
communities companies counties countries cows days departments districts doctors employees families
farms fields firms herds hospitals households individuals items judges laboratories litters lots
machines mice mothers neighbourhoods participants patients people persons plants plates plots
practices provinces pupils raters rats regions respondents rooms schools sites states stores
students studies subjects teachers teams trees trials villages wards workers years
"""


def find_group_noun(heading: str) -> Noun | None:
    """Return the noun in the `heading` of an id column, such as "school_id"; None if unknown."""
    if heading.casefold() == "id":
        return Noun("ID", "IDs")
    word = strip_id_suffix(heading)
    nouns = filter(None, map(Noun.from_plural, _GROUP_PLURALS.split()))
    return next((noun for noun in nouns if word in (noun.singular, noun.plural)), None)


def strip_id_suffix(heading: str) -> str:
    """Return `heading` in lower case, without an ending such as "_id" or " number"."""
    return re.sub(r"[\W_]*(id|number|no)$", "", heading.casefold())
