import pandas as pd

from jaxgen.population.roster import Roster
from jaxgen.population.totals.controls import read_controls
from jaxgen.population.totals.plausibility import plausible


def test_only_what_chance_cannot_explain_is_ruled_out():
    def roster(rows):
        return Roster.of_rows(pd.DataFrame(rows, columns=["age", "job"]))

    texts = [
        "(age < 16) & (job == 'clerk')",
        "(age > 60) & (job == 'pilot')",
        "age < 16",
        "job == 'cook'",
    ]
    table = pd.DataFrame(
        {"target": texts, "geography": "zone", "seed_table": "households", "expression": texts}
    )
    seed = roster([(5, "none"), (30, "clerk"), (70, "cook")] * 30 + [(30, "pilot")])
    drawn = roster([(5, "clerk"), (70, "pilot"), (5, "cook"), (30, "cook")])
    assert plausible(drawn, seed, read_controls(table, ["zone"])).tolist() == [1, 3]


def test_no_household_has_more_workers_than_members():
    def roster(rows):
        return Roster.of_rows(pd.DataFrame(rows, columns=["members", "workers", "cars"]))

    seed = roster([(1, 1, 2), (2, 2, 0), (3, 0, 1)] * 20)
    assert plausible(roster([(1, 2, 0), (1, 0, 2), (2, 2, 2)]), seed, []).tolist() == [1, 2]
