"""The overview, the functions list and a function's page, over runs of the real SDK."""

import re
import time
from urllib.parse import urlencode

import inngest
import pytest
from playwright.sync_api import expect

from tests.support.sdk import SdkApp
from tests.support.waiting import wait_for

MARKUP = "<b>%{y}</b><a href='x'>&lt;"


@pytest.fixture
def shop(server):
    """Five runs that completed and three that failed, within one quarter of an hour, under names that are markup."""
    with SdkApp(server, name=MARKUP) as app:

        @app.function(name=f"Pay {MARKUP}", retries=0)
        def pay(ctx):
            def charge():
                if ctx.event.data["declined"]:
                    raise ValueError("The card was declined")

            ctx.step.run(f"charge {MARKUP}", charge)

        app.function(name="Report", trigger=inngest.TriggerCron(cron="0 6 1 1 *"), fn_id="report")(lambda ctx: None)
        app.sync()
        wait_for(lambda: time.time() % 900 < 890)
        events = [app.send({"declined": number < 3}) for number in range(8)]
        for number, event_id in enumerate(events):
            server.run_of(event_id, "failed" if number < 3 else "completed")
        yield app


def point_at(page, mark, share=0.5):
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    # In one move: Plotly throttles hovering, and a click would take a period that the pointer had only crossed.
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] * share)
    expect(page.locator(".hoverlayer text").first).to_be_visible()


def click_on(page, mark, share=0.5):
    point_at(page, mark, share)
    page.mouse.down()
    page.mouse.up()


def drawn_bars(page, chart):
    return page.locator(f"#chart-{chart} .point path:not([d='M0,0Z'])").filter(visible=True)


def test_from_the_overview_to_the_runs_behind_each_figure(page, check_looks, server, shop):
    rows = page.locator("#rows > tr")
    page.goto(server.url)
    page.get_by_role("combobox", name="App").select_option(shop.id)
    expect(page.locator(".chip")).to_contain_text(shop.id)
    expect(page.locator("#headline")).to_contain_text("37.5%")
    expect(page.locator("#chart-status .slice")).to_have_count(2)
    expect(page.locator("#chart-failing")).to_contain_text(f"Pay {MARKUP}")
    expect(page.locator("#chart-step_durations")).to_contain_text(f"charge {MARKUP}")
    point_at(page, drawn_bars(page, "started"))
    expect(page.locator("#chart-started .hoverlayer")).to_contain_text(f"{shop.id} : 8")
    expect(page.locator("#chart-started .hoverlayer")).to_contain_text(re.compile("CES?T to"))
    check_looks()

    page.reload()  # so that no redrawing for the last width moves the bar from under the pointer
    click_on(page, drawn_bars(page, "started"))
    expect(rows).to_have_count(8)
    page.go_back()
    click_on(page, drawn_bars(page, "failing"))
    expect(rows).to_contain_text(["The card was declined"] * 3)
    page.go_back()
    page.locator("#chart-status").get_by_role("link", name="Completed").click()
    expect(rows).to_have_count(5)
    page.go_back()

    page.locator("#chart-steps").get_by_text("Table").click()
    expect(page.locator("#chart-steps tbody a")).to_have_text(["8"])
    light = page.locator("#chart-started .xtick text").first.evaluate("text => text.style.fill")
    page.get_by_role("button", name="light and dark").click()
    expect(page.locator("#chart-started .xtick text").first).not_to_have_css("fill", light)
    shop.send({"declined": False})
    expect(page.locator("#chart-status .annotation-text").first).to_have_text("9")

    box = page.locator("#chart-started .nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + 50, steps=5)
    page.mouse.up()
    expect(page).to_have_url(re.compile("app=.*since=.*until="))
    expect(page.get_by_text("No runs started in this range")).to_be_visible()


def test_from_the_functions_list_through_one_function(page, check_looks, server, shop):
    page.goto(f"{server.url}/functions/")
    page.get_by_role("combobox", name="App").select_option(shop.id)
    page.get_by_role("radio", name="7d").check()
    expect(page).to_have_url(re.compile("7d"))
    expect(page.locator("#rows > tr")).to_contain_text(["37.5%", re.compile("January 1.*1 Jan", re.S)])
    check_looks()

    page.get_by_role("link", name=f"Pay {MARKUP}").click()
    expect(page.get_by_role("radio", name="7d")).to_be_checked()
    expect(page.locator("#chart-failing")).to_contain_text(f"charge {MARKUP}")
    expect(drawn_bars(page, "started")).to_have_count(2)
    for part, count in ((0, 3), (1, 5)):
        click_on(page, drawn_bars(page, "started").nth(part), share=0.9)
        expect(page.locator("#rows > tr")).to_have_count(count)
        page.go_back()
    expect(drawn_bars(page, "started")).to_have_count(2)
    check_looks()

    tabs = page.get_by_role("navigation", name="This function")
    tabs.get_by_role("link", name="Runs").click()
    expect(page.locator("#rows > tr")).to_have_count(8)
    page.get_by_text("Add filter").click()
    field = page.get_by_label("Lasted at least")
    field.fill("5")
    expect(field).to_have_accessible_description(re.compile("with its unit"))
    expect(page.locator(".dropdown .problem")).to_be_visible()
    expect(page.locator("#rows")).to_have_count(0)
    field.fill("0ms")
    page.get_by_label("Error contains").fill("declined")
    expect(page.locator("#rows > tr")).to_have_count(3)
    expect(page.locator(".problem")).to_have_count(0)
    check_looks()

    tabs.get_by_role("link", name="Configuration").click()
    expect(page.get_by_text("0 for each step")).to_be_visible()
    check_looks()
    page.get_by_role("link", name="Invoke").click()
    page.get_by_label("Payload").fill('{"declined": false}')
    page.get_by_role("button", name="Invoke").click()
    expect(page.locator("#run-status")).to_have_text("Completed")


def test_live_updates_reach_an_open_table_and_a_figure_that_has_the_focus(page, server, shop):
    page.clock.install()
    page.goto(f"{server.url}/env/dev/?{urlencode({'app': shop.id})}")
    page.locator("#chart-steps").get_by_text("Table").click()
    expect(page.locator("#chart-steps tbody a")).to_have_text(["8"])
    volume = page.locator("#headline a").first
    volume.focus()
    server.run_of(shop.send({"declined": False}), "completed")
    page.clock.fast_forward(10_000)
    expect(volume).to_have_text("9")
    expect(volume).to_be_focused()
    figures = page.locator("#chart-steps tbody a")
    wait_for(lambda: sum(map(int, figures.all_inner_texts())) == 9)


def test_a_filter_without_a_field_outlasts_a_change_to_another(page, server, shop):
    page.goto(f"{server.url}/env/dev/runs/?except_app=a&except_app=b")
    page.get_by_role("radio", name="7d").check()
    expect(page).to_have_url(re.compile(r"last=7d&except_app=a&except_app=b$"))


def test_charts_that_cannot_be_loaded_say_so_and_are_drawn_when_they_can(page, server, shop):
    page.route("**/plotly-*.js", lambda route: route.abort(), times=1)
    page.goto(server.url)
    expect(page.get_by_role("alert")).to_contain_text("The charts could not be loaded.")
    expect(page.locator("#chart-status .slice").first).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_link_keeps_the_focus_when_its_page_is_refreshed(page, server, shop):
    page.goto(f"{server.url}/apps/")
    link = page.locator(".syncs a").first
    link.focus()
    page.wait_for_function("link => !link.isConnected", arg=link.element_handle())
    expect(link).to_be_focused()


def test_a_slow_list_rests_between_live_updates(page, server, shop):
    held = []
    page.clock.install(time=0)
    page.clock.pause_at(1)
    page.goto(f"{server.url}/env/dev/functions/")
    page.route("**/functions/", lambda route: held.append(route))
    page.evaluate("window.asked = 0; addEventListener('htmx:beforeRequest', () => asked++)")
    page.clock.run_for(7000)
    wait_for(lambda: page.evaluate("asked") and held)
    held[0].continue_()
    expect(page.locator(".htmx-request")).to_have_count(0)
    page.clock.run_for(12_000)
    assert page.evaluate("asked") == 1
    page.clock.run_for(6000)
    assert page.evaluate("asked") == 2
