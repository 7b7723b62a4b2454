from fitindex_extras.mae import mae

from fitindex.testing import check_index


def test_mae_conforms():
    check_index(mae)
