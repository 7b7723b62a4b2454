"""Help that lists a command's options under headings."""

from enum import Enum
from typing import Any

import click

_WIDEST_FLAG_COLUMN = 30


class Heading(Enum):
    """The headings of the help, in the order in which they are printed."""

    COMMON = "Common options"
    READING = "Reading the file"
    ROWS = "Rows and subgroups"
    FORMULAS = "Models to fit"
    PREDICTIONS = "Existing predictions and published models"
    DESIGN = "Weights and sampling design"
    FOLLOW_UP = "Follow-up time and censoring"
    MEASURES = "Indices and tests"
    RESAMPLING = "Resampling"
    OUTPUT = "Output"


class HeadedOption(click.Option):
    """An option that the help lists under a heading."""

    def __init__(self, *names: Any, heading: Heading, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.heading = heading


class HeadedCommand(click.Command):
    """A command whose help has a section for each heading that its options declare."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the options section by section. Click's own --help ends the first section."""
        sections: dict[Heading, list[tuple[str, str]]] = {heading: [] for heading in Heading}
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx)
            if record is None or not isinstance(parameter, click.Option):
                continue
            if isinstance(parameter, HeadedOption):
                sections[parameter.heading].append(record)
            else:
                next(filter(None, sections.values()), sections[Heading.COMMON]).append(record)
        sections = {heading: records for heading, records in sections.items() if records}

        # Click would size each section's first column by itself. Padding lines them all up.
        widest = max(len(flags) for records in sections.values() for flags, _ in records)
        width = min(widest, _WIDEST_FLAG_COLUMN)
        for heading, records in sections.items():
            with formatter.section(heading.value if len(sections) > 1 else "Options"):
                padded = [(flags.ljust(width), text) for flags, text in records]
                formatter.write_dl(padded, col_max=width)
