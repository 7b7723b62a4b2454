import io
import re

import pandas as pd
import pytest
import statsmodels.formula.api as smf

from fitindex.cli.demo import DEMO
from support import flat


def values(ran):
    assert ran.code == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out)).set_index(["index", "model"])["value"]


def test_it_names_a_winner_and_ends_in_few_notes(command):
    printed = command("demo").out
    assert printed.startswith('Best fit: "interaction" has the lowest AIC')
    assert "fits significantly better than every other model" in flat(printed)
    ending = printed.strip().split("\n\n")[-1]
    notes = re.sub(r"(?m)^(Checked for:|Not checked:|For more,).*(\n  .*)*\n?", "", ending)
    assert len(notes.splitlines()) <= 4


def test_its_models_share_their_rows(command, titanic):
    found = values(command("demo", "--format", "csv"))
    for name, formula in DEMO.items():
        fit = smf.logit(formula, titanic).fit(disp=0)
        assert found["n", name] == fit.nobs == 1046
        assert found["aic", name] == pytest.approx(fit.aic)


def test_paper_gives_table_2_of_the_entropy_paper(command):
    found = values(command("demo", "--paper", "--format", "csv"))
    assert list(found["auc"]) == pytest.approx([0.696, 0.825, 0.971], abs=5e-4)
    assert list(found["nagelkerke"]) == pytest.approx([0.124, 0.402, 0.908], abs=5e-4)
    assert list(found["entropy"][:2]) == pytest.approx([0.09, 0.28], abs=5e-3)


def test_a_rule_can_name_an_index_that_it_leaves_out(command):
    assert command("demo", "--require", "pearson>0").code == 0
