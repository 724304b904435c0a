"""Out-of-sample prediction error, by cross-validation, a holdout or a test file."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.validation.base import Validation
from reportgen.analysis.validation.folds import Fold, split_rows
from reportgen.analysis.validation.means import MeanValidation
from reportgen.errors import ReportError
from reportgen.formatting import format_count, format_list
from reportgen.inference.base import Inference


def validate_model(
    inference: Inference, inputs: Inputs, fit: Callable[[Inputs], Inference]
) -> Validation:
    """Validate `inference` as the `validate` setting of `inputs` specifies.

    `fit` repeats on a fold's training data the procedure that produced `inference`, including
    selection.
    """
    model = inference.model
    split = split_rows(inputs, model.design.sample)
    fits = (
        (fold, inference if fold.training is None else _fit_training_rows(inputs, fold, fit))
        for fold in split.folds
    )
    validation_class = model.family.response_type.resolve_extension("validation", MeanValidation)
    validation = validation_class.from_folds(model, split, fits, inputs.resolved.roles)
    if not len(validation.observed) and inputs.group is None:
        reasons = format_list(
            f"in {format_count(len(rows), 'row')} {reason}"
            for reason, rows in validation.excluded_rows.by_reason.items()
        )
        fix = "Choose test rows whose levels the other rows have too."
        if split.kind == "random" and split.source:
            fix = (
                f"Each cluster of {split.source} stays in one fold, so take `folds` from a column "
                "that varies within clusters, or use `holdout`."
            )
        raise ReportError(f"no test row can be predicted: {reasons}. {fix}")
    return validation


def _fit_training_rows(inputs: Inputs, fold: Fold, fit: Callable[[Inputs], Inference]) -> Inference:
    assert fold.training is not None
    training = replace(inputs, dataset=replace(inputs.dataset, groupings={}).take(fold.training))
    for attempt in _iter_fit_attempts(training):
        try:
            return fit(attempt)
        except ReportError as error:
            problem = error.message
    raise ReportError(f"the model cannot be fitted without {fold.name}: {problem}")


def _iter_fit_attempts(inputs: Inputs) -> Iterator[Inputs]:
    """Yield `inputs` without any bootstrap, then a fallback from HC2 or HC3 to HC1.

    A fold can leave a level with one row, for which HC2 and HC3 are undefined.
    """
    yield replace(inputs, config=inputs.config.model_copy(update={"bootstrap": None}))
    if inputs.config.standard_errors in ("HC2", "HC3"):
        yield replace(inputs, config=inputs.config.model_copy(update={"standard_errors": "HC1"}))
