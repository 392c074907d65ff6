"""A fit of a Parquet folder on a cluster is the fit of the same folder in memory."""

import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from _cluster import workers
from _panels import EVERYTHING, SURVEY, SWITCH, drawn, everything, survey, switching
from pandas.testing import assert_frame_equal

import iohmm_evac as ie
from iohmm_evac.parallel.dask import Workers
from iohmm_evac.workflows.cluster import ShardedPanel
from studies.feature_models import CASES


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with workers(2, tmp_path_factory.mktemp("workers")) as (address, _):
        yield address


def write(table, folder, by="id", files=3):
    """Files whose ids interleave, each with its rows shuffled."""
    (folder := Path(folder)).mkdir()
    number = table.groupby(by).ngroup() % files
    for name, rows in table.sample(frac=1, random_state=0).groupby(number):
        rows.to_parquet(folder / f"{name}.parquet", index=False)
    return folder


def assert_same(ours, theirs):
    assert ours.log_likelihood == pytest.approx(theirs.log_likelihood, abs=1e-6)
    assert_frame_equal(ours.summary(), theirs.summary(), rtol=0, atol=1e-6)
    assert_frame_equal(ours.posterior_states, theirs.posterior_states, rtol=0, atol=1e-6)
    assert ours.parameters.coding == theirs.parameters.coding
    assert ours.data_summary == theirs.data_summary
    assert (ours.warnings, ours.n_parameters) == (
        theirs.warnings,
        pytest.approx(theirs.n_parameters),
    )


def both(folder, model, scheduler, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ie.FitWarning)
        fits = [ie.fit(folder, model, scheduler=own, **options) for own in (scheduler, None)]
    assert_same(*fits)
    return fits[0]


@pytest.fixture(scope="module")
def storm(tmp_path_factory):
    simulation, folder = ie.simulate(households=1_000, feedback=0), tmp_path_factory.mktemp("storm")
    simulation.data.to_parquet(folder, partition_cols=["county"])
    return folder, simulation.parameters


@pytest.mark.parametrize("name", CASES)
def test_every_feature_from_the_same_start(name, scheduler, tmp_path):
    case = CASES[name](np.random.default_rng(1))
    ids = list(np.atleast_1d(case.model.id))
    folder = write(case.table, tmp_path / "panel", ids)
    fit = both(folder, case.model, scheduler, start_from=case.truth)
    assert_frame_equal(ie.score(fit, folder, scheduler=scheduler), ie.score(fit, folder))


@pytest.mark.parametrize("options", [{}, {"se": "sandwich"}, {"cluster": "age_group"}])
def test_a_blind_fit_searches_as_in_memory_and_fetches_only_its_sample(
    options, scheduler, tmp_path, monkeypatch
):
    table, fetched, fetch = switching(6_000, gap=3), [], ShardedPanel.at_hand
    monkeypatch.setattr(ShardedPanel, "at_hand", lambda d: fetched.append(d.n_rows) or fetch(d))
    table["age_group"] = table["id"] // 7 % 40  # each lies in every file
    both(write(table, tmp_path / "panel"), SWITCH, scheduler, **options)
    assert max(fetched) < 16_000


def test_a_wild_input_in_one_file_gets_the_same_warning_and_the_trimmed_start(scheduler, tmp_path):
    table = switching(6_000, gap=3)
    table.loc[1_003, "x"] = 5_000
    fit = both(write(table, tmp_path / "panel"), SWITCH, scheduler)
    row = pd.read_parquet(tmp_path / "panel")["x"].argmax() + 1
    assert "trimmed" in fit.starts["kind"].tolist() and f"row {row}: 5000" in "".join(fit.warnings)


def test_weights_text_and_gaps_with_a_file_of_zero_weights_and_an_empty_one(scheduler, tmp_path):
    table = everything(300)
    table["weight"] *= table["id"] % 3 > 0
    table.iloc[:0].to_parquet((folder := write(table, tmp_path / "panel")) / "empty.parquet")
    both(folder, EVERYTHING, scheduler, starts=2)


def test_levels_knots_and_the_step_are_those_of_the_whole_data(scheduler, tmp_path):
    table = switching(300, steps=12, gap=3).assign(file=lambda own: own["id"] % 3)
    table["x"] += table["file"]
    table["zone"] = np.array(list("abc"))[table["file"]]
    table.loc[(table["t"] == 0) & (table["file"] > 0), "zone"] = "start"
    table["t"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(table["t"], unit="h")
    table = table[(table["file"] > 0) | (table["t"].dt.hour % 2 == 0)]
    model = SWITCH.replace(transitions={"inputs": ["spline(x, 3)", "zone"]}, gaps="fill")
    coding = both(write(table, tmp_path / "panel"), model, scheduler, starts=2).parameters.coding
    assert coding.levels == {"zone": ("a", "b", "c", "start")} and coding.step == (3_600, "seconds")
    assert coding.unseen == {"transitions": {"zone": ("start",)}}
    assert coding.knots["spline(x, 3)"] == tuple(np.quantile(table["x"], np.linspace(0, 1, 4)))


def test_one_long_sequence_in_one_file(scheduler, tmp_path):
    model = ie.Model(2, emissions={"y": "gaussian"})
    values = {"alpha[S1->S2]": -3, "alpha[S2->S1]": -3, "mu[y,S2]": 3}
    drawn(model, values, pd.DataFrame({"y": np.zeros(70_000)})).to_parquet(tmp_path / "a.parquet")
    both(tmp_path / "a.parquet", model, scheduler, effort="low")


@pytest.mark.parametrize(("when", "se"), [(3, "information"), (6, "sandwich")])
@pytest.mark.full
def test_a_worker_is_killed_midway(when, se, storm, tmp_path, monkeypatch):
    (folder, truth), passes, plain = storm, [], Workers.sum

    def killing(self, task):
        passes.append(task)
        if len(passes) == when:
            processes[0].kill()
        return plain(self, task)

    monkeypatch.setattr(Workers, "sum", killing)
    with workers(2, tmp_path) as (address, processes):
        fit = both(folder, truth.model, address, start_from=truth, se=se)
        assert len(passes) > when and processes[0].poll() is not None
    with pytest.warns(ie.FitWarning, match="decoding_here: cannot reach"):
        ie.save_fit(fit, tmp_path / "fit")
    assert_frame_equal(ie.load_fit(tmp_path / "fit").posterior_states, fit.posterior_states)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    table = survey(60).assign(note="=1+1", id=lambda own: "p" + own["id"].astype(str))
    folder = write(table, tmp_path_factory.mktemp("small") / "panel")
    return folder, ie.fit(folder, SURVEY)


@pytest.mark.parametrize("join", [False, True])
@pytest.mark.parametrize("method", ["viterbi", "mode", "smoothed", "filtered", "sample"])
def test_decoding(method, join, small, scheduler, tmp_path):
    (folder, fit), options = small, {"join": join, "draws": 1 + 2 * (method == "sample"), "seed": 4}
    plain = ie.decode(fit, folder, method, **options)
    assert_frame_equal(ie.decode(fit, folder, method, scheduler=scheduler, **options), plain)
    files = ie.decode(fit, folder, method, scheduler=scheduler, output=tmp_path / "p", **options)
    assert files["rows"].tolist() == [len(pd.read_parquet(name)) for name in files["file"]]
    keys = [name for name in ("draw", "id", "wave") if name in plain]
    written = pd.read_parquet(tmp_path / "p")
    assert_frame_equal(*(t.sort_values(keys, ignore_index=True) for t in (written, plain)))


def test_the_commands_and_a_bundle_whose_paths_are_a_folder(storm, scheduler, run):
    (folder, truth), paths = storm, Path("fit/posterior_states.parquet")
    ie.save_fit(plain := ie.fit(folder, truth.model), "fit")
    shutil.copy("fit/model.toml", "model.toml")
    given = f"--input {folder} --scheduler {scheduler}"
    assert run(f"fit {given} --model model.toml --output fit")[0] == 0
    assert len(os.listdir(paths)) == len(os.listdir(folder))
    for name in ("fit", "copy"):  # saved over itself, and elsewhere
        ie.save_fit(ie.load_fit("fit"), name)
        assert_same(ie.load_fit(name), plain)
    assert "121,000 rows are in states" in run(f"decode --fit fit {given} --output states")[1]
    assert_frame_equal(pd.read_parquet("states"), pd.read_parquet(paths))
    assert f"{plain.log_likelihood:.3f} in all" in run(f"score --fit fit {given}")[1]

    loaded = ie.load_fit("fit")
    (paths / "states-00001.parquet").unlink()
    for damaged, message in (
        (lambda: ie.load_fit("fit"), "checksum"),
        (lambda: loaded.posterior_states, "changed"),
    ):
        with pytest.raises(ie.InputError, match=message):
            damaged()
    ie.save_fit(plain, "fit")
    assert paths.is_file()


def test_a_warning_about_many_files_is_heard_once(scheduler, tmp_path):
    table = survey(60).assign(region=lambda own: own["region"].replace("coast", "NA"))
    model = SURVEY.replace(
        emissions={"net_pay": {"family": "gaussian", "inputs": ["lag(calls)"]}, "calls": "poisson"}
    )
    table["calls"] = table["calls"].mask(table["wave"] % 2 == 0)
    with pytest.warns(ie.FitWarning) as caught:
        ie.fit(write(table, tmp_path / "panel"), model, scheduler=scheduler, starts=1)
    names = [str(own.message).split(":")[0] for own in caught]
    assert names.count("missing_lags") == names.count("missing_or_level") == 1


def test_refusals(small, scheduler, tmp_path):
    (folder, fit), table = small, survey()

    def refused(message, call, *arguments, **options):
        with pytest.raises(ie.InputError, match=message):
            call(*arguments, scheduler=scheduler, **options)

    split = write(table, tmp_path / "split", by="wave")
    for call, arguments in (
        (ie.fit, (split, SURVEY)),
        (ie.decode, (fit, split)),
        (ie.score, (fit, split)),
    ):
        refused(r"id = 1 is split between .*0\.parquet and .*1\.parquet", call, *arguments)
    refused(
        "has no id, and its one sequence is split",
        ie.fit,
        split,
        SURVEY.replace(id=None, time=None),
    )
    bad = write(table.assign(calls=np.where(table["id"] == 2, -1, 1)), tmp_path / "bad")
    refused(r"1\.parquet, column 'calls', row \d+: -1 is negative", ie.fit, bad, SURVEY)
    zero = write(table.assign(w=0), tmp_path / "zero")
    refused("every weight is 0", ie.fit, zero, SURVEY.replace(weights="w"))
    halves = write(table.assign(wave=table["wave"] + (table["id"] % 3 == 0) / 2), tmp_path / "grid")
    refused("round to different grids", ie.fit, halves, SURVEY.replace(step=1))
    refused("must be the path of a Parquet folder", ie.fit, table, SURVEY)
    refused("no such file", ie.fit, tmp_path / "nowhere", SURVEY)
    refused("holds 0.parquet", ie.decode, fit, folder, output=split)
    refused("inside the input", ie.decode, fit, folder, output=folder / "states")
    refused("is a folder of Parquet files", ie.decode, fit, folder, output=tmp_path / "a.csv")
    with pytest.raises(ie.InputError, match="Give the scheduler too"):
        ie.decode(fit, folder, output=tmp_path / "states")


def test_paths_are_not_made_from_a_file_that_has_changed(scheduler, tmp_path):
    fit = ie.fit(folder := write(survey(), tmp_path / "panel"), SURVEY, scheduler=scheduler)
    survey(seed=1).to_parquet(folder / "1.parquet")
    with pytest.raises(ie.InputError, match=r"1\.parquet has changed"):
        ie.save_fit(fit, tmp_path / "fit")


def test_types_that_differ_by_file_come_out_as_one(scheduler, tmp_path):
    table = switching(60, gap=3)
    first = table["id"] % 3 == 0  # its ids look like numbers, its times are whole, its flags empty
    table["flag"] = pd.Series(True, table.index, object).mask(first, None)
    table = table.assign(t=table["t"] / 2, id=table["id"].astype(str), file=table["id"] % 3)
    table["id"] = table["id"].where(first, table["id"].str.zfill(3)).astype("category")
    folder = write(table[~first | (table["t"] % 1 == 0)], tmp_path / "panel", by="file")
    fit = both(folder, SWITCH.replace(gaps="fill"), scheduler, starts=1)
    assert fit.posterior_states["t"][:3].tolist() == [0, 0.5, 1]
    assert_frame_equal(ie.score(fit, folder, scheduler=scheduler), ie.score(fit, folder))
    for join, name in (False, "t"), (True, "flag"):
        ie.decode(fit, folder, join=join, scheduler=scheduler, output=tmp_path / "p")
        written, plain = pd.read_parquet(tmp_path / "p"), ie.decode(fit, folder, join=join)
        assert written[name].sum() == plain[name].sum() and {*written["id"]} == {*plain["id"]}


def test_an_order_of_categories_is_kept_only_if_the_files_agree_on_it(scheduler, tmp_path):
    table, order = switching(60, gap=3), ("low", "mid", "high")
    table["grade"] = pd.cut(table["x"], [-99, 0, 2, 99], labels=order)
    model = SWITCH.replace(transitions={}, emissions={"y": "gaussian", "grade": "ordinal"})
    fit = both(folder := write(table, tmp_path / "panel"), model, scheduler, starts=1)
    assert fit.parameters.coding.categories == {"grade": order}
    some = pd.read_parquet(folder / "0.parquet")
    some["grade"] = some["grade"].cat.remove_categories("mid")
    some.to_parquet(folder / "0.parquet")
    for where in (scheduler, None):
        with pytest.raises(ie.InputError, match="the order of high, low, mid is unknown"):
            ie.fit(folder, model, scheduler=where)


def test_a_folder_whose_key_is_in_the_files_too(scheduler, tmp_path):
    table = switching(60, gap=3).assign(county=lambda own: own["id"] % 30)
    pl.from_pandas(table).write_parquet(tmp_path / "panel", partition_by="county")
    fit = both(tmp_path / "panel", SWITCH, scheduler, starts=1, cluster="county")
    assert_same(fit, ie.fit(table, SWITCH, starts=1, cluster="county"))


def test_smooths_and_random_effects_whose_levels_span_the_files(scheduler, tmp_path):
    table = switching(300, gap=3).assign(town=lambda rows: "t" + (rows["id"] % 20).astype(str))
    table["y"] += np.random.default_rng(0).normal(0, 0.5, 20)[table["id"] % 20]
    y = {"family": "gaussian", "inputs": ["random(town)"], "shared": ["random(town)"]}
    model = SWITCH.replace(transitions={"inputs": ["smooth(x)"]}, emissions={"y": y})
    fit = both(write(table, tmp_path / "panel"), model, scheduler)
    assert 0.3 < fit.parameters.to_dict()["sd[y,S1,random(town)]"] < 0.7
