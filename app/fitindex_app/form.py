"""The choices, as the panel beside the report."""

from collections.abc import Sequence
from functools import lru_cache

from htmltools import HTML, Tag, TagChild, TagList, tags

from fitindex.reading import counted
from fitindex_app.call import has_event, is_categorical
from fitindex_app.catalogue import Catalogue
from fitindex_app.choices import (
    COMPARISONS,
    FAMILIES,
    FORMS,
    READING,
    ROLES,
    SCALES,
    VALIDATIONS,
    Choices,
    Condition,
    Predicted,
    Regression,
)
from fitindex_app.controls import button, cross, field, menu, picker, text, tick, tucked
from fitindex_app.datasets import Variable
from fitindex_app.edits import comparisons
from fitindex_app.guard import MOST_BYTES
from fitindex_app.workspace import State

Variables = Sequence[Variable]
_FEW_VARIABLES = 10
"""With more, the list of predictors scrolls, and gets a filter."""


def form(state: State, catalogue: Catalogue) -> TagList:
    """The whole panel. Until a file is open, it has only the section that opens one."""
    if state.dataset is None:
        return TagList(_data(state, catalogue))
    choices = state.choices
    variables = state.dataset.variables
    return TagList(
        _data(state, catalogue),
        _section("Outcome", *_outcome(choices, variables)),
        tags.section(*_models(choices, variables), aria_label="Models"),
        _section(
            "More choices",
            _cases(choices, variables),
            _design(choices, variables),
            _time(choices, variables),
            _testing(state, catalogue),
            _parts(choices, catalogue),
            _indices(choices, catalogue),
        ),
    )


def _section(title: str, *content: TagChild) -> Tag:
    return tags.section(tags.h2(title), *content, aria_label=title)


def _row(*content: TagChild) -> Tag:
    return tags.div(*content, class_="row")


def _names(variables: Variables) -> list[str]:
    return [
        f"{variable.name}: {variable.label}" if variable.label else variable.name
        for variable in variables
    ]


def _data(state: State, catalogue: Catalogue) -> Tag:
    """The section that opens a file, with the options for reading the last one tried."""
    about = tags.p(f"SPSS, Stata, SAS, R, Excel, CSV or Parquet, up to {MOST_BYTES // 10**6} MB.")
    dataset = state.dataset
    if dataset is not None:
        size = f"{counted(dataset.rows, 'row')}, {counted(len(dataset.variables), 'variable')}"
        about = tags.p(tags.b(dataset.file.name), " ", size)
    options = None
    if state.tried is not None:
        file, reading = state.tried
        failed = bool(state.error) and (dataset is None or dataset.file != file)
        if failed and dataset is not None:
            about = tags.p("Still open: ", *about.children)
        keys = [key for key in READING if key in catalogue.reading_options(file.name)]
        is_changed = any(reading.typed.values()) or reading.unweighted
        options = tucked(
            f"How to read {file.name}",
            [
                field(READING[key], text(["reading", key], reading.typed.get(key, "")))
                for key in keys
            ],
            tick("Ignore SPSS's WEIGHT BY", ["reading", "unweighted"], reading.unweighted),
            summary="changed" if is_changed else "",
            open=failed,
        )
    opening = picker("Open a file…", "data", class_=None if dataset else "primary")
    return _section("Data", _row(opening, button("Try the demo", ["demo"])), about, options)


def _outcome(choices: Choices, variables: Variables) -> list[TagChild]:
    """The menu of outcomes, and the controls that the chosen outcome needs."""
    controls: list[TagChild] = [
        field("Variable", menu(["outcome"], _names(variables), choices.outcome))
    ]
    if choices.outcome is None:
        return controls
    names = variables[choices.outcome].level_names
    if not names:
        return controls
    if len(names) > 2 and "time" not in choices.roles:
        controls.append(field("Its values are", menu(["family"], FAMILIES, choices.family)))
    if has_event(choices, variables[choices.outcome]):
        controls.append(field("Event", menu(["event"], names, choices.event)))
    elif choices.family == "multinomial":
        controls.append(field("Base", menu(["base"], names, choices.base, none="The first")))
    elif choices.family == "ordinal":
        steps = (
            tags.li(
                names[level],
                button(
                    "↑", ["lower", position], class_="quiet", aria_label=f"Move {names[level]} up"
                )
                if position
                else None,
            )
            for position, level in enumerate(choices.order)
        )
        controls.append(tags.div(tags.span("Lowest first"), tags.ol(*steps), class_="field"))
    return controls


def _models(choices: Choices, variables: Variables) -> list[TagChild]:
    """A tab for each model, and the controls of the model in view."""
    model = choices.models[choices.shown]
    edit = ["model", choices.shown]
    tabs = [
        button(
            tabbed.name,
            ["show", position],
            class_="tab",
            aria_pressed=str(position == choices.shown).lower(),
        )
        for position, tabbed in enumerate(choices.models)
    ]
    adding = [
        button("+ Copy", ["copy"], class_="quiet", title="Add a model that starts as this one"),
        button(
            "+ Predictions", ["predictions"], class_="quiet", title="Add a column of predictions"
        ),
    ]
    name = _row(field("Name", text([*edit, "name"], model.name)), cross("this model", ["remove"]))
    if isinstance(model, Predicted):
        content: list[TagChild] = [
            field("Column", menu([*edit, "column"], _names(variables), model.column)),
            field("It holds", menu([*edit, "scale"], SCALES, model.scale)),
        ]
    else:
        content = [*_predictors(model, choices, variables), _interactions(model, edit, variables)]
    return [
        tags.header(tags.h2("Models"), adding, class_="row"),
        _row(tabs),
        tags.div(name, content, class_="card"),
    ]


def _predictors(model: Regression, choices: Choices, variables: Variables) -> list[TagChild]:
    """The list of variables to tick as a model's predictors."""
    is_long = len(variables) > _FEW_VARIABLES
    search = _row(
        tags.input(
            type="search", id="filter", placeholder="Filter", aria_label="Filter predictors"
        ),
        tags.label(
            tags.input(type="checkbox", id="only-ticked"),
            tags.span(f"Only the {len(model.predictors)} ticked"),
            class_="tick",
        ),
    )
    rows = [
        _predictor(
            choices.shown,
            position,
            variable,
            model.predictors.get(position),
            choices.references.get(position),
        )
        if position != choices.outcome
        else "<li></li>"  # So that each other row keeps its element.
        for position, variable in enumerate(variables)
    ]
    return [
        tags.div(search if is_long else None),
        tags.a("Skip the predictors", href="#interactions", class_="skip"),
        tags.ul(
            HTML("".join(rows)),
            id="predictors",
            class_="long" if is_long else "",
            aria_label="Predictors",
        ),
    ]


@lru_cache(20_000)
def _predictor(
    model: int, position: int, variable: Variable, form: str | None, level: int | None
) -> str:
    """One row of the list of predictors, as HTML. `form` is None unless it is ticked."""
    name = variable.name
    controls = []
    if form and variable.kind == "number":
        controls.append(
            menu(["model", model, "form", position], FORMS, form, aria_label=f"Form of {name}")
        )
    if form and is_categorical(variable, form) and variable.levels:
        names = [f"Against {level_name}" for level_name in variable.level_names]
        title = f"Reference of {name}"
        controls.append(
            menu(["reference", position], names, level, none="Against the first", aria_label=title)
        )
    facts = counted(variable.distinct, "level") if variable.kind == "category" else variable.kind
    if variable.missing:
        facts += f", {variable.missing:,} missing"
    label = TagList(tags.b(name), " ", tags.i(variable.label), " ", tags.small(facts))
    box = tick(label, ["model", model, "predictor", position], form is not None)
    return str(tags.li(box, _row(controls), title=f"{name} {variable.label}"))


def _interactions(model: Regression, edit: Sequence[object], variables: Variables) -> Tag:
    names = {position: variables[position].name for position in model.predictors}
    rows = [
        _row(
            menu([*edit, "interaction", position, 0], names, first, aria_label="Interaction of"),
            "by",
            menu([*edit, "interaction", position, 1], names, second, aria_label="Interaction with"),
            cross("this interaction", [*edit, "interaction", position, "remove"]),
        )
        for position, (first, second) in enumerate(model.interactions)
    ]
    add = button(
        "+ Interaction", [*edit, "add interaction"], class_="quiet", disabled=len(names) < 2
    )
    return tags.div(rows, add, id="interactions", tabindex=-1)


def _cases(choices: Choices, variables: Variables) -> Tag:
    return tucked(
        "Select cases",
        [
            _condition(position, condition, variables)
            for position, condition in enumerate(choices.conditions)
        ],
        button("+ Condition", ["add condition"], class_="quiet"),
        summary=counted(len(choices.conditions), "condition") if choices.conditions else "",
    )


def _condition(position: int, condition: Condition, variables: Variables) -> Tag:
    """The controls of one condition that selects cases."""
    edit = ["condition", position]
    test = TagList()
    column = menu([*edit, "column"], _names(variables), condition.column, aria_label="Select by")
    if condition.column is not None:
        variable = variables[condition.column]
        signs = {key: COMPARISONS[key] for key in comparisons(variable)}
        test.append(
            menu([*edit, "comparison"], signs, condition.comparison, aria_label="Comparison")
        )
        if condition.comparison == "in":
            for level, name in enumerate(variable.level_names):
                test.append(tick(name, [*edit, "level", level], level in condition.levels))
        else:
            test.append(text([*edit, "value"], condition.value, aria_label="Value"))
    first = _row("and" if position else None, column, cross("this condition", [*edit, "remove"]))
    return tags.div(first, _row(test), class_="card")


def _role(key: str, choices: Choices, variables: Variables) -> Tag:
    return field(
        ROLES[key], menu(["role", key], _names(variables), choices.roles.get(key), none="None")
    )


def _design(choices: Choices, variables: Variables) -> Tag:
    keys = [key for key in ROLES if key != "time"]
    summary = ", ".join(variables[choices.roles[key]].name for key in keys if key in choices.roles)
    roles = [_role(key, choices, variables) for key in keys]
    return tucked("Weights, clusters and subgroups", roles, summary=summary)


def _time(choices: Choices, variables: Variables) -> Tag:
    names = () if choices.outcome is None else variables[choices.outcome].level_names
    time = choices.roles.get("time")
    more = []
    if time is not None:
        more = [
            field("Horizon", text(["horizon"], choices.horizon)),
            field("Means censored", menu(["censored"], names, choices.censored)),
        ]
    summary = "" if time is None else variables[time].name
    return tucked("Follow-up", _role("time", choices, variables), more, summary=summary)


def _testing(state: State, catalogue: Catalogue) -> Tag:
    """The section for validation, by resampling or on a second file."""
    choices = state.choices
    test = state.test
    about = []
    if test is not None:
        about = [_row(tags.b(test.name), cross("the test file", ["no test"]))]
        if "sheet" in catalogue.reading_options(test.name):
            about.append(field("Its sheet", text(["test_sheet"], choices.test_sheet)))
    return tucked(
        "Validate",
        field("By resampling", menu(["validation"], VALIDATIONS, choices.validation, none="No")),
        _row(picker("Test on a second file…", "test")),
        about,
        summary=test.name if test else VALIDATIONS.get(choices.validation or "", ""),
    )


def _parts(choices: Choices, catalogue: Catalogue) -> Tag:
    groups = [
        tags.fieldset(
            tags.legend(title),
            [tick(label, ["part", key], key in choices.parts) for key, label in parts.items()],
        )
        for title, parts in (("Tables", catalogue.tables), ("Plots", catalogue.plots))
    ]
    return tucked("Tables and plots", groups)


def _indices(choices: Choices, catalogue: Catalogue) -> Tag:
    indices = {"default": "The usual indices", **catalogue.indices}
    return tucked(
        "Indices and cutoff",
        field("Cutoff", text(["cutoff"], choices.cutoff, placeholder="0.5")),
        tags.fieldset(
            tags.legend("Indices"),
            [tick(label, ["index", key], key in choices.indices) for key, label in indices.items()],
        ),
        summary=f"cutoff {choices.cutoff}" if choices.cutoff else "",
    )
