"""The demo command."""

from pathlib import Path

import click

import fitindex as fi
from fitindex.cli import options
from fitindex.cli.help import HeadedCommand, Heading

DEMO = {
    "sex": "survived ~ age + sex",
    "class": "survived ~ age + sex + C(pclass)",
    "interaction": "survived ~ age + sex * C(pclass)",
}
NOT_IN_DEMO = ("pearson", "deviance_gof", "se", "calibration", "delong")
"""These need grouped data, new rows or models that are not nested. Here they only add notes."""

ENTROPY_PAPER = {
    "base": "survived ~ fare + age + sibsp + parch",
    "with sex": "survived ~ fare + age + sibsp + parch + sex",
    "lifeboat": "survived ~ lifeboat",
}


@click.command(cls=HeadedCommand)
@options.output
@options.option(
    Heading.COMMON, "--save-data", "PATH", "Also write the Titanic data to a new CSV file."
)
@options.option(
    Heading.COMMON,
    "--paper",
    None,
    "Compare the models in Table 2 of Weiss and Dardick (2016), PMC5965607.",
    is_flag=True,
)
def demo(save_data: str | None, paper: bool, **arguments: object) -> None:
    """Compare three models of survival on the Titanic."""
    from fitindex.cli.output import ReportOutput

    output = ReportOutput(arguments)
    data = fi.titanic()
    if save_data is not None:
        path = Path(save_data)
        if path.exists() or path.suffix != ".csv" or output.path == path:
            raise fi.InputError("--save-data takes the name of a new file that ends in .csv.")
        data.to_csv(path, index=False)
    indices = output.with_required(None)
    if paper:
        output.emit(fi.compare(ENTROPY_PAPER, data, rows="each", indices=indices))
    else:  # A rule may need what the demo leaves out.
        exclude = None if output.rules else NOT_IN_DEMO
        output.emit(fi.compare(DEMO, data, indices=indices, exclude=exclude))
