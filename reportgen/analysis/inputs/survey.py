"""Resolution of the `survey` key to columns."""

from reportgen.config.settings import SurveyConfig
from reportgen.errors import attach_config_key
from reportgen.formula.names import NameResolver
from reportgen.formula.survey_design import SurveyColumns


def resolve_survey_columns(setting: SurveyConfig, names: NameResolver) -> SurveyColumns:
    """Return the headers in `names` that `setting` refers to."""
    resolved = {}
    for key, name in setting:
        with attach_config_key("survey", key):
            resolved[key] = name and names.resolve_setting(name)
    return SurveyColumns(**resolved)
