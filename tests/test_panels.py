"""A column that names a panel's people clusters its rows, and an ordinary column does not."""

import numpy as np
import pandas as pd
import pytest

import interplay
from interplay._data.prepare import prepare


def panel(people=120, each=8, alike=1.0):
    rng, person = np.random.default_rng(0), np.arange(people).repeat(each)
    coins = {name: rng.choice(list("ht"), people)[person] for name in "abcde"}
    own, visit = alike * rng.normal(size=people)[person], np.tile(np.arange(each), people)
    frame = pd.DataFrame({"id": person, "visit": visit, **coins, "y": own + rng.normal(0, 0.5, len(person))})
    return frame.sample(frac=1, random_state=0)


def test_an_id_that_is_left_in_gives_the_findings_of_cluster_by():
    frame = panel()
    left, given = interplay.analyze(frame, "y"), interplay.analyze(frame, "y", cluster_by="id")
    pd.testing.assert_frame_equal(left.interactions, given.interactions)
    assert left.warnings["message"].str.startswith("'id' seems to name 120 people").any()
    assert (left.interactions["q"] > 0.05).all()
    assert (interplay.analyze(frame, "y", ignore="id").interactions["q"] <= 0.05).sum() >= 2


PANELS = {
    "text": lambda: panel().assign(id=lambda own: own["id"].map("p{}".format)),
    "scattered numbers": lambda: panel().assign(id=lambda own: own["id"] * 7919 % 100_003),
    "no visits": lambda: panel().drop(columns="visit"),
    "classes": lambda: panel().assign(y=lambda own: own["y"] + np.cos(np.arange(len(own))) > 0),
    "a steep course": lambda: panel().assign(y=lambda own: own["y"] + 3 * own["visit"]),
    "long, so that a sample tells": lambda: panel(5000, 4),
    "many visits": lambda: panel(40, 150),
}


@pytest.mark.parametrize("form", PANELS)
def test_people_are_found_though_their_target_varies(form):
    frame = PANELS[form]()
    response = prepare(frame, "y").response
    assert (response.people, response.cluster_count) == ("id", frame["id"].nunique())


def test_people_whose_targets_are_not_alike_are_not_clustered():
    assert prepare(panel(alike=0), "y").response.clusters is None


def test_a_category_with_a_region_and_a_number_with_bands_are_no_people():
    rng = np.random.default_rng(0)
    state, age = rng.integers(0, 40, (2, 1500))
    frame = pd.DataFrame({"state": state.astype(str) + "s", "region": state // 10, "coast": state % 2})
    frame = frame.assign(age=age, band=age // 10, squared=age**2)
    frame["y"] = rng.normal(size=40)[state] + age / 10 + (age > 25) + rng.normal(size=1500)
    assert prepare(frame, "y").response.clusters is None


def test_a_crossed_table_is_no_panel():
    frame = panel(40, 12).drop(columns=list("abcde")).assign(id=lambda own: own["id"].map("area {}".format))
    assert prepare(frame, "y").response.clusters is None


def test_a_measurement_with_its_functions_is_no_id():
    frame = panel().drop(columns=["visit", *"abcde"])
    wage = 5 + frame.pop("id") * 0.37
    assert prepare(frame.assign(wage=wage, log=np.log(wage), root=wage**0.5), "y").response.clusters is None
