from fitindex_extras import capture, certain, equation, loss, mae, sides, switches

import fitindex as fi
from fitindex import testing


def test_each_plugin_conforms():
    testing.check_index(mae.mae)
    testing.check_index(loss.loss_ratio)
    testing.check_pairwise_test(switches.switches)
    testing.check_table(sides.sides)
    testing.check_plot(capture.capture)
    testing.check_warning(certain.certain)
    model = equation.Equation(-0.8, {"fare": 0.01})
    testing.check_adapter(equation.equation, model, fi.titanic(), y="survived")


def test_the_reader_and_the_writer(tmp_path):
    fi.titanic().to_json(tmp_path / "ship.frame", orient="split")
    fi.compare("survived ~ sex", tmp_path / "ship.frame").save(tmp_path / "report.outline")
    assert "500 events in 1,309 rows" in (tmp_path / "report.outline").read_text()
