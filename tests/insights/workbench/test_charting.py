import json

import plotly.graph_objects
import pytest
from django.http import QueryDict
from django.utils import timezone

from insights.charts.choices import Choice, Columns
from insights.charts.of_result import chart_of
from insights.queries.results import Column, Result
from tests.insights.test_charts import with_real_colours

DAYS = ["2026-03-01T00:00:00+00:00", "2026-03-02T00:00:00+00:00"]


def draw(heading, rows, asked="view=bar"):
    """`heading` is such as "name:text count:number". Plotly must know every setting in the figure."""
    columns = [Column(name, kind, kind) for name, kind in (one.split(":") for one in heading.split())]
    chart = chart_of(Columns(Result(columns, rows, False, set(), 1)), Choice.read(QueryDict(asked)))
    plotly.graph_objects.Figure(json.loads(json.dumps(chart.figure, allow_nan=False), object_hook=with_real_colours))
    return chart


@pytest.mark.parametrize(
    ("heading", "rows", "axes"),
    [
        ("step:text steps:number mean_ms:number p95_ms:number", [["a", "1", "2", "3"]], "step mean_ms p95_ms -"),
        ("runs:number app:text", [["1", "a"]], "app runs -"),
        ("hour:number runs:number", [["1", "2"]], "hour runs -"),
        ("runs:number", [["1"]], "runs runs -"),
        ("day:time app:text n:number", [[day, app, "1"] for day in DAYS for app in "ab"], "day n app"),
        ("day:time id:text n:number", [[DAYS[0], one, "1"] for one in "ab"], "day n -"),
        ("a:text n:number n:number", [["a", "1", "2"]], "a n -"),
    ],
)
def test_the_default_axes(heading, rows, axes):
    choice = draw(heading, rows).choice
    assert " ".join([choice.label, *choice.values, choice.split]) == axes


def test_a_choice_holds_as_far_as_the_result_has_its_columns():
    chart = draw("a:text n:number n:number", [["x", "1", "2"]], "view=line&label=gone&value=n (2)&value=a")
    assert (chart.choice.label, chart.figure["data"][0]["y"]) == ("a", [2])


def test_every_row_has_its_own_bar_and_labels_stay_text():
    rows = [["<a href>%{x}", "1"], ["007", "2"], ["007", "NaN"], [None, "9007199254740993"], ["", None]]
    figure = draw("name:text n:number", rows).figure
    [bars] = figure["data"]
    assert (bars["y"], bars["x"]) == ([0, 1, 2, 3, 4], [1, 2, None, 2**53, None])
    assert figure["layout"]["yaxis"]["ticktext"] == ["&lt;a href&gt;&#37;{x}", "007", "007", "NULL", '""']
    assert bars["hovertext"][3] == "NULL<br>n: 9007199254740993"
    assert draw("day:time n:number", [[DAYS[0], "1"]] * 2).figure["data"][0]["y"] == [0, 1]


def test_a_line_runs_in_the_order_of_the_users_own_clock():
    with timezone.override("Asia/Tokyo"):
        chart = draw("day:time n:number", [[DAYS[1], "2"], ["infinity", "3"], [DAYS[0], "1"]], "view=line")
    [line] = chart.figure["data"]
    assert (line["x"], line["y"]) == (["2026-03-01 09:00:00", "2026-03-02 09:00:00"], [1, 2])
    assert chart.notes == ["Left out: 1 row with no finite day."]


def test_whatever_is_left_out_is_stated():
    chart = draw("name:text n:number", [[str(n), "1"] for n in range(150)])
    assert (len(chart.figure["data"][0]["x"]), chart.notes) == (100, ["The bars are the first 100 of 150 rows."])
    chart = draw("day:time app:text n:number", [[day, str(n), str(n)] for day in DAYS for n in range(9)])
    assert [name for name, _ in chart.legend] == list("876543")
    assert chart.notes == ["These are the 6 largest of 9 series."]


def test_bars_that_share_few_labels_are_named_by_both_columns():
    rows = [["a", "x", "1"], ["a", "y", "2"], ["b", "z", "3"], ["c", "x", "4"]]
    figure = draw("step:text app:text n:number", rows).figure
    assert figure["layout"]["yaxis"]["ticktext"] == ["a<br>x", "a<br>y", "b<br>z", "c<br>x"]
    assert [bars["x"] for bars in figure["data"]] == [[1, 2, 3, 4]]
