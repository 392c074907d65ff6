"""What each plain guide says of its results, checked in the folder where its samples ran."""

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
    assert "Both findings fail." in printed and "a memory of 1 row in lwage, only" in printed


def clinic(page, printed):
    fit = ie.load_fit("fit")
    table = estimates("fit")
    rates = ie.rates(fit, at={"smokes": 0}).set_index(["from", "to"])
    stays = ie.sojourn(fit, at={"smokes": 0}).set_index("state")
    later = ie.transition_probabilities(fit, at={"smokes": 1}, horizon=5).set_index(["from", "to"])
    for said, truth, row in [
        ("| 2 |", np.log(2), table.loc["beta[well->ill,smokes]"]),
        ("| 0.1 |", 0.1, table.loc["p[grade=high,well]"]),
        ("| 0.3 a year |", 0.3, rates.loc["ill", "dead"]),
        ("| 3.3 years |", 1 / 0.3, stays.loc["ill"]),
        ("= 0.12$ |", np.exp(-5 * 0.43), later.loc["well", "well"]),
    ]:
        assert said in page and row["estimate"] == approx(truth, abs=3 * row["se"])

    assert "they have no interval and are not counted" in page
    assert np.isnan(table["ci_lower"]["p[grade=high,dead]"]) and fit.n_parameters == 4 + 2


def believing(page, printed):
    found = toml("fit/specification.toml")

    assert "`time` and `candidates` object too, but not once peers are allowed for" in page
    assert found["flagged"] == ["peers", "curvature", "time", "candidates"]
    assert found["remaining"] == ["peers", "curvature"]

    assert "move over half as many households again" in page
    left = pd.read_csv("earlier/sensitivity.csv").query("label == 'left'").set_index("model")
    assert 1.5 < left["difference"]["flagged"] / left["difference"]["fitted"] < 1.7
    assert f"Report the mended value, {left['difference']['flagged']:.3f}" in printed


def command_line(page, printed):
    assert "find that men differ in lasting ways, and give the lines" in page
    assert toml("fit/specification.toml")["remaining"][0] == "heterogeneity"
    assert '[random] outputs = ["lwage"]' in printed

    assert "This prints two tests" in page
    assert "likelihood ratio: chi-square" in printed and "Wald, with the larger fit's" in printed

    assert "no union member in the data has as little, or as much, schooling" in page
    wages = pd.read_csv("wages.csv")
    members = wages.query("union == 1")["educ"]
    assert wages["educ"].min() < members.min() and members.max() < wages["educ"].max()
    assert "'union' meets values of 'educ'" in toml("everyone-joins/whatif.toml")["warnings"][0]

    assert "no verdict under 30 replications" in page and "No verdict" in printed
    assert "passed" not in toml("study/study.toml")


CLAIMS = {"how-to": how_to, "clinic": clinic, "believing": believing, "command-line": command_line}
