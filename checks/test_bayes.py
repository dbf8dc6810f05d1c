"""The Bayesian experiments on public data."""

import json

import pytest
from conftest import SHARED

DATA = SHARED / "data"


@pytest.mark.parametrize("name", ["australian", "german", "heart"])
def test_dams_predicts_as_well_as_plain_logistic_regression(quickpaw, name):
    found = json.loads(quickpaw("bayes logistic --splits 4 --json --data", DATA / f"{name}.csv"))
    assert found["accuracy"] > max(0.7, found["plain_accuracy"] - 0.025)


def test_the_bayesian_cnn_adapts_to_new_digits(quickpaw):
    files = ["--images", DATA / "mnist5k-images.idx.gz", "--labels", DATA / "mnist5k-labels.idx.gz"]
    found = json.loads(quickpaw("bayes bnn --repeats 1 --iterations 100 --examples 400 --json", *files))
    assert found["results"][3]["quality"]["accuracy"]["mean"] > 0.92
