import gzip
import json
import re
from datetime import UTC, datetime, timedelta

import plotly.graph_objects
import pytest
from django.http import QueryDict
from django.urls import reverse
from django.utils import timezone

from insights.charts.time_axis import TimeAxis
from runs.filters import RunFilter
from runs.models import Sync
from runs.rollups.backlog import record_backlog
from tests.insights.test_right_numbers import listed
from tests.support.history import RandomHistory, add_function, add_run, add_step
from ui.periods import MINUTE, Window


def cards(client, url="/env/dev/", **query):
    return {name: (chart, figure) for name, chart, figure in client.get(url, query).context["cards"]}


@pytest.mark.parametrize("url", ["/env/dev/", "/env/dev/functions/{id}/"])
def test_there_are_seven_charts_and_plotly_knows_every_setting_in_them(client, environment, url):
    history = RandomHistory(environment, seed=3)
    history.play(80)
    pay = history.functions[0]
    add_run(pay, "failed")
    Sync.objects.create(environment=environment, app=pay.app, url="http://shop", added=["pay"])
    record_backlog(environment, [(timezone.now(), {pay.id: 3})])
    figures = [figure for _, figure in cards(client, url.format(id=pay.id), last="30d").values()]
    assert len(figures) == 7
    for figure in figures:
        coloured = json.loads(json.dumps(figure), object_hook=with_real_colours)
        assert plotly.graph_objects.Figure(coloured).data


def with_real_colours(members):
    real = {"colors": ["red"], "color": "red", "gridcolor": "red"}
    return {key: real.get(key, value) for key, value in members.items()}


@pytest.mark.parametrize(("last", "minutes"), [("1h", 1), ("24h", 15), ("7d", 120), ("30d", 360), ("365d", 5760)])
def test_each_range_has_about_a_hundred_periods(client, environment, last, minutes):
    add_run(add_function(environment))
    window = client.get("/env/dev/", {"last": last}).context["axis"].window
    assert window.width == minutes * MINUTE
    assert 60 <= window.count <= 121


@pytest.mark.parametrize(
    "query",
    [
        {"since": "1900-01-02"},
        {"until": "1900-01-03"},
        {"since": "8999-01-01"},
        {"since": "1900-01-02", "until": "8999-12-31"},
        {"until": "8999-12-31"},
        {"last": "99999d"},
        {"last": "0m"},
    ],
)
def test_any_range_that_is_accepted_can_be_drawn(client, environment, query):
    add_step(add_run(add_function(environment)), "charge")
    client.cookies["stepwell_zone"] = "Pacific/Kiritimati"
    for page in ("", "functions/", "charts/started/"):
        assert client.get(f"/env/dev/{page}", query).status_code == 200
    headline = client.get("/env/dev/", query).context["headline"]
    assert len(client.get(headline.links["volume"]).context["page"].items) == headline.volume


def test_an_hour_that_the_clocks_repeat_is_two_sets_of_periods():
    night = datetime(2026, 10, 24, 23, tzinfo=UTC)
    with timezone.override("Europe/Berlin"):
        axis = TimeAxis(Window(night, night + timedelta(hours=4), 30 * MINUTE, 8))
    assert axis.labels[2:6] == [
        "25 Oct 02:00 CEST to 02:30",
        "25 Oct 02:30 CEST to 02:00",
        "25 Oct 02:00 CET to 02:30",
        "25 Oct 02:30 CET to 03:00",
    ]
    assert axis.ticks == {-0.5: "01:00", 1.5: "02:00", 5.5: "03:00"}


def test_ticks_fall_on_local_midnight_even_between_periods():
    monday = datetime(2026, 6, 1, tzinfo=UTC)
    with timezone.override("Asia/Kathmandu"):
        ticks = TimeAxis(Window(monday, None, 120 * MINUTE, 85)).ticks
    assert next(iter(ticks.items())) == (18.25 / 2 - 0.5, "2 Jun")


def test_syncs_of_the_chosen_apps_are_marked_but_not_failed_ones(client, environment):
    pay, pick = add_function(environment), add_function(environment, app="depot")
    add_run(pay)
    for app, error in ((pay.app, ""), (pay.app, "Refused"), (pick.app, "")):
        Sync.objects.create(environment=environment, app=app, url="http://app", added=["a", "b"], error=error)
    marks = cards(client, app="shop")["started"][1]["data"][-1]
    assert marks["hovertext"] == [f"shop at {Sync.objects.first().created_at:%H:%M}, 2 added"]


def test_only_the_six_most_failing_are_drawn_and_view_all_lists_the_rest(client, environment):
    for number in range(8):
        function = add_function(environment, f"f{number}")
        for _ in range(number):
            add_run(function, "failed")
    chart, _ = cards(client)["failing"]
    assert [rank.name for rank in chart.ranks] == ["f7", "f6", "f5", "f4", "f3", "f2"]
    assert [row.figures.failed for row in client.get(chart.view_all).context["rows"]] == [7, 6, 5, 4, 3, 2, 1]


def test_a_table_view_gives_each_figure_as_a_link(client, environment):
    function = add_function(environment)
    add_step(add_run(function, ago=timedelta(hours=3)), "charge", 1500)
    ((label, cells),) = client.get("/env/dev/charts/durations/").context["rows"]
    assert " UTC to " in label
    assert [text for text, _ in cells] == ["1.5s"] * 3
    assert len(client.get(cells[0][1]).context["page"].items) == 1
    assert client.get("/env/dev/charts/headline/").status_code == 404
    assert "not a span" in client.get("/env/dev/charts/steps/?last=soon").text


def test_a_function_page_cannot_be_pointed_at_another_function(client, environment):
    pay, _ = add_function(environment, "pay"), add_function(environment, "mail")
    for tab in ("", "runs/"):
        response = client.get(f"/env/dev/functions/{pay.id}/{tab}?function=mail")
        assert (response.status_code, "only once" in response.text) == (400, True)


@pytest.mark.parametrize("name", [" pay ", " ", "-", "--", "a,b", "a/b?c=d&e#f", "100%", "a+b", "*", "é" * 300])
def test_a_figure_links_to_its_own_runs_whatever_the_name(client, environment, name):
    for own in (name, "pay"):
        function = add_function(environment, own, own)
        for step in (name, "pay", None):
            add_step(add_run(function, "failed", failed_step=step), step or "other")
    function = environment.apps.get(name=name).functions.get()
    for url, charts in (("/env/dev/", 2), (f"/env/dev/functions/{function.id}/", 1)):
        found = {key: chart for key, (chart, _) in cards(client, url).items()}
        figures = [*found["started"].legend, *(rank.bars[0] for rank in found["failing"].ranks)]
        figures += [rank.extra for rank in found["step_durations"].ranks]
        assert len(found["started"].legend) == charts
        assert [len(listed(environment, one.href)) for one in figures] == [one.value for one in figures]


def test_apps_beyond_the_colours_are_drawn_as_one(client, environment):
    for number in range(1, 9):
        function = add_function(environment, app=f"app-{number}")
        for _ in range(number):
            add_step(add_run(function), "charge")
    for name in ("started", "steps"):
        legend = cards(client)[name][0].legend
        assert [(one.name, one.value) for one in legend] == [*((f"app-{n}", n) for n in range(4, 9)), ("Other apps", 6)]
        assert len({one.colour for one in legend}) == 6
        assert [len(listed(environment, one.href)) for one in legend] == [one.value for one in legend]


def test_the_page_and_plotly_are_compressed_and_plotly_is_kept(client, environment):
    page = client.get("/env/dev/", headers={"Accept-Encoding": "gzip"})
    url = re.search('data-plotly="(.*?)"', gzip.decompress(page.content).decode())[1]
    script = client.get(url, headers={"Accept-Encoding": "gzip"})
    assert plotly.__version__ in url
    assert "immutable" in script["Cache-Control"]
    assert b"plotly.js" in gzip.decompress(script.content)[:100]


def test_the_scope_of_a_bulk_action_keeps_a_name_that_is_only_a_space(environment):
    assert RunFilter(QueryDict("app=+&function="), environment).scope_query == "app=+"


@pytest.mark.parametrize("page", ["home", "attention"])
def test_the_overview_looks_again_sooner_until_there_is_a_run(client, environment, page):
    def interval():
        return re.search(r'hx-trigger="every (\d+)s"', client.get(reverse(page, args=["dev"])).text)[1]

    assert interval() == "2"
    add_run(add_function(environment), "completed")
    assert interval() == "10"
