"""The schema of a response's goal under `optimize`."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from reportgen.config.values import ConfigModel

_SPELLINGS = {"maximise": "maximize", "minimise": "minimize"}
Direction = Annotated[
    Literal["maximize", "minimize"],
    BeforeValidator(lambda value: _SPELLINGS.get(str(value), value)),
]


class GoalConfig(ConfigModel):
    """What is desirable of one response. The limits default to its observed range."""

    goal: Direction | None = None
    target: FiniteFloat | None = Field(default=None, description="The ideal value")
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    formula: str | None = Field(default=None, description="Its model, if that is not the report's")

    @model_validator(mode="after")
    def _validate_goal(self) -> Self:
        if (self.goal is None) == (self.target is None):
            raise ValueError("give one of goal (maximize or minimize) and target")
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError(f"min ({self.min:g}) must be below max ({self.max:g})")
        return self


def _expand_direction(value: object) -> object:
    return {"goal": value} if isinstance(value, str) else value


GoalSetting = Annotated[
    GoalConfig, BeforeValidator(_expand_direction, json_schema_input_type=Direction | GoalConfig)
]
