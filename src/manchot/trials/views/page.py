"""The page of a trial's report."""

from typing import Any

from manchot.reports.layout import Page, Section, paragraphs
from manchot.reports.reproduction import Call, steps
from manchot.trials.design import Design
from manchot.trials.views.design_words import design_in_words
from manchot.trials.views.tables import boundary_grid

NOT_VALIDATED = "manchot plans and analyses trials. It is not a validated randomisation system."


def design_sections(design: Design, title: str = "The design") -> list[Section]:
    bounds = [Section("Boundaries", grid=boundary_grid(design))] if design.stopping.spending else []
    return [*paragraphs(title, design_in_words(design)), *bounds]


def trial_page(
    title: str,
    subtitle: str,
    sections: list[Section],
    spec: dict[str, Any],
    answer: str,
    call: Call,
) -> Page:
    return Page(
        title, subtitle, [*sections, Section(text=NOT_VALIDATED)], spec, answer, steps(call)
    )
