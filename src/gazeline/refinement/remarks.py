"""Say what a refinement assumed, what it left out, and what would help where it did nothing."""

import numpy as np

from gazeline.refinement.job import RefinementJob
from gazeline.refinement.outcome import Outcome, Reason

_MAX_PEOPLE_NAMED = 20

_BY_EVIDENCE = {
    Reason.CALIBRATED: "Calibration rows were used, as if people looked at their targets.",
    Reason.SPILL: "Gaze that spilled off the screen was moved back onto it.",
    Reason.EYES: "Two eyes that disagreed were moved together, as if they looked at one point.",
    Reason.PROFILE: "Points that a profile has calibrated were left as they are.",
}
_WHAT_HELPS = """Where nothing showed that an offset is a bias, the values were left as they are. \
These would show it:
  calibration rows     a column `calibration`, true in a few rows that have true_… columns
  --fit-on             rows in which everyone looked at one place, such as a fixation cross
  --reference TABLE    other people's predictions and truth, from the same set-up
  more people          in one log, if their biases differ by more than habits do"""
_WHAT_HELPS_COHORT = "  --reference cohort   for several people who had the same camera and task"
_WHAT_HELPS_VIDEO = (
    "  gazeline calibrate   a profile of the person, for `gazeline predict --profile`"
)
_MODELS_OWN_SETUP = (
    "A model's reference shows where its cross-validated people looked, and nothing shows that "
    "these people had the same camera and task. So it was used only for the size of its errors."
)


def remarks_on(
    job: RefinementJob, outcome: Outcome, *, for_paper: bool, is_video: bool
) -> list[str]:
    """Return a sentence for each kind of correction that was really made, or held back."""
    has_point = np.isfinite(outcome.shifts[:, 0])
    codes = np.flatnonzero(np.bincount(outcome.hold[has_point])).tolist()
    reasons = {Reason(code) for code in codes}
    references = job.references
    doubts_model = references.of_model is not None and not (for_paper or references.is_models_setup)
    remarks = []
    if reasons & {Reason.NONE, Reason.ONE_AXIS, Reason.MOSTLY}:
        remarks.append(_assumption(job, for_paper, doubts_model))
    remarks += [text for reason, text in _BY_EVIDENCE.items() if reason in reasons]
    if reasons <= {Reason.CALIBRATED, Reason.PROFILE} and job.has_given_reference:
        remarks.append("--reference was not needed, since everyone is calibrated.")
    elif doubts_model:
        remarks.append(_MODELS_OWN_SETUP)
    if Reason.COHORT in reasons:
        remarks += [
            f"The cohort is unlike the reference: {why}." for why in references.cohort_mismatches
        ]
    if reasons & {Reason.NO_EVIDENCE, Reason.NO_REFERENCE}:
        lines = [_WHAT_HELPS]
        if Reason.NO_REFERENCE in reasons and not references.by_cohort:
            lines.append(_WHAT_HELPS_COHORT)
        if is_video:
            lines.append(_WHAT_HELPS_VIDEO)
        remarks.append("\n".join(lines))
    return remarks + _left_out(job, outcome)


def _assumption(job: RefinementJob, for_paper: bool, doubts_model: bool) -> str:
    references = job.references
    if references.by_cohort or doubts_model:
        where = "where their group did"
    elif references.of_model:
        where = "where the model's cross-validated people did"
    elif references.labelled is not job.log:
        where = "where the reference's people did"
    elif references.labelled_people and len(job.log.people) > 1:
        where = "where the table's other labelled people did"
    elif for_paper or job.fit_on:
        where = "at the centre of the screen"
    else:
        where = "at the centre of the screen or, if their group clearly did not, where it did"
    if job.fit_on:
        return f"Assumed: in the rows with {'='.join(job.fit_on)}, everyone looked {where}."
    return (
        f"Assumed: everyone looked, on average, {where}. That removes real differences in mean "
        "gaze too; to compare people, use --fit-on or calibration rows."
    )


def _left_out(job: RefinementJob, outcome: Outcome) -> list[str]:
    remarks = []
    for person, targets in list(job.missed_targets.items())[:_MAX_PEOPLE_NAMED]:
        places = ", ".join(f"({first:g}, {second:g})" for first, second in targets)
        remarks.append(f"{person} seems to have missed a target, which was left out: {places}.")
    if len(job.missed_targets) > _MAX_PEOPLE_NAMED:
        remarks.append(f"So did {len(job.missed_targets) - _MAX_PEOPLE_NAMED} more people.")

    marked = int((outcome.distrust == Reason.MARKED).sum())
    doubted = int((outcome.distrust > Reason.MARKED).sum())
    if marked or doubted:
        remarks.append(
            f"Invalid rows, which shaped no correction: {marked} marked so in the input, and "
            f"{doubted} that are far off or uncertain."
        )
    return remarks
