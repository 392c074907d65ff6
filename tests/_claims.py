"""What each page says of its results, checked in the folder where its samples ran."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from pytest import approx

import iohmm_evac as ie


def toml(path):
    return tomllib.loads(Path(path).read_text("utf-8"))


def estimates(folder):
    return ie.load_fit(folder).summary().set_index("name")


def how_to(page, printed):
    assert f"has {pd.read_csv('wages.csv')['nr'].nunique()} men's" in page
    plain, robust = estimates("fit"), estimates("robust")

    assert "name them from the lowest up" in page
    assert plain["estimate"]["mu[lwage,low]"] < plain["estimate"]["mu[lwage,high]"]

    assert "The estimates do not change" in page
    assert robust["estimate"].tolist() == approx(plain["estimate"].tolist())
    assert robust["se"]["mu[lwage,low]"] > plain["se"]["mu[lwage,low]"]

    assert "Here both slopes fail. Once a wage may remember the year before" in page
    assert (
        "Both findings fail." in printed and "a memory of 1 row in lwage and its other" in printed
    )

    assert "The fit still keeps it in `fit.warnings`" in page
    assert [doubt.name for doubt in ie.load_fit("few").warnings] == ["few_clusters"]


def clinic(page, printed):
    table = estimates("fit")
    slope = table.loc["beta[well->ill,smokes]"]
    assert slope["estimate"] == approx(np.log(2), abs=3 * slope["se"])

    assert "they have no interval and are not counted" in page
    assert np.isnan(table["ci_lower"]["p[grade=high,dead]"])
    assert ie.load_fit("fit").n_parameters == 4 + 2


def claims(page, printed):
    found = toml("fit/specification.toml")

    assert "`time` and `candidates` object too, but not once peers are allowed for" in page
    assert found["flagged"] == ["peers", "curvature", "time", "candidates"]
    assert found["remaining"] == ["peers", "curvature"]

    assert "move over half as many households again" in page
    left = pd.read_csv("earlier/sensitivity.csv").query("label == 'left'").set_index("model")
    assert 1.5 < left["difference"]["flagged"] / left["difference"]["fitted"] < 1.7
    assert f"Report the mended value, {left['difference']['flagged']:.3f}" in printed


CLAIMS = {"how-to": how_to, "clinic": clinic, "claims": claims}
