"""The check that no subject dominates a repeated-measures model, by Cook's distance."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Status
from reportgen.immutable import immutable
from reportgen.models.repeated.base import HasRepeatedMeasures


@immutable
class SubjectInfluence:
    """The id, in `column`, of the subject whose removal moves the coefficients most."""

    column: str
    subject: str
    distance: float
    limit: float

    name: ClassVar[str] = "subject_influence"
    summary_module: ClassVar[str] = "grouped_checks"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Run the check, if the model of `diagnostics` has repeated measures."""
        if not isinstance(model := diagnostics.model, HasRepeatedMeasures):
            return None
        distances, schedule = model.compute_subject_distances(), model.schedule
        code = int(np.argmax(distances))
        limit = max(float(special.fdtri(model.parameters.rank, model.df_residual, 0.5)), 0.5)
        label = schedule.get_subject_label(code)
        return cls(schedule.setting.subject, label, float(distances[code]), limit)

    @property
    def status(self) -> Status:
        return "concern" if self.distance > self.limit else "ok"

    def serialize(self) -> dict[str, Any]:
        """Return the most influential subject, for the results JSON."""
        entry = {"group": self.column, "level": self.subject, "cooks_distance": self.distance}
        return {"influential_group": entry}


CHECK = SubjectInfluence
