from datetime import UTC, datetime, timedelta

from app_server import KEY, app_server
from browser import MARKUP, assert_usable, at_both_sizes, button, tab_to
from fake_worker import parts
from playwright.async_api import expect
from record_support import gap, keep_call, opened, record_of, typist

MONDAY = datetime(2030, 1, 7, 12, tzinfo=UTC)


def fill(folder):
    """120 calls over six days, one of them about a refund."""
    with opened(data_dir=folder) as records:
        for number in range(120):
            words = f"I want a refund {MARKUP}" if number == 25 else "A table, please."
            ending = "ended", {"reason": "error" if number % 40 == 0 else "caller_left"}
            started = MONDAY + timedelta(number // 20, number)
            keep_call(records, f"call_{number}", started, words, gap(600 + 9 * number), ending)


@at_both_sizes
async def test_a_call_is_found_by_keyboard_and_the_address_holds_the_search(new_page, size, tmp_path):
    fill(tmp_path)
    async with app_server(data_dir=tmp_path) as server:
        page = await new_page(size=size, timezone_id="UTC")
        await page.goto(f"{server.url}/page/calls.html")
        rows = page.locator("#calls a")
        await expect(page.locator("#figures")).to_contain_text("120 Calls")
        await assert_usable(page)
        await tab_to(page, page.get_by_label("Words"))
        await page.keyboard.type("refund\n")
        await expect(rows.locator(".excerpt")).to_have_text([f"I want a refund {MARKUP}"])
        await tab_to(page, rows)
        await page.keyboard.press("Enter")
        for _ in range(2):
            await expect(page.locator("#transcript .bubble")).to_have_text([f"I want a refund {MARKUP}"])
            await expect(page.locator("#title")).to_be_in_viewport()
            await expect(page.get_by_label("Words")).to_have_value("refund")
            await assert_usable(page)
            await page.reload()
        await page.go_back()
        await expect(page.locator("#figures")).to_contain_text("1 Calls")
        await page.go_back()
        await expect(rows).to_have_count(50)

        await page.locator("#days").get_by_label("Jan 9: 20 calls, median 1,046 ms").click()
        await expect(rows).to_have_count(20)
        await page.locator("#outcomes").get_by_text("Something went wrong").click()
        await expect(rows).to_have_count(1)
        await expect(rows).to_be_in_viewport()


async def test_earlier_calls_are_listed_once_and_deleting_keeps_the_place(new_page, tmp_path):
    fill(tmp_path)
    async with app_server(data_dir=tmp_path) as server:
        page = await new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        await page.goto(f"{server.url}/page/calls.html")
        rows = page.locator("#calls a")
        await button(page, "Earlier calls").dblclick()
        await rows.nth(79).click()
        await expect(page.locator("#facts")).to_have_text("call_40")
        await button(page, "Delete").click()
        await expect(page.locator("#facts")).to_have_text("call_39")
        await expect(rows.nth(79)).to_be_focused()
        await expect(rows.nth(79)).to_be_in_viewport()
        assert (
            len({await row.get_attribute("data-id") for row in await rows.all()}) == await rows.count() == 99
        )


async def test_the_key_can_be_given_after_escape_and_a_line_plays_from_its_time(new_page):
    async with app_server(*parts(), api_key=KEY, keep="audio") as server:
        async with typist(server.url) as caller:
            await caller.ask("Hello", "Sure.")
            await caller.ask("Check Tuesday.", "Tuesday is free.")
        record = await record_of(server.http, caller.id, lambda record: record["ended_as"])
        page = await new_page()
        await page.goto(f"{server.url}/page/calls.html#call={caller.id}")
        await page.locator("#key").press("Escape")
        await button(page, "Enter the key").click()
        await page.locator("#key").fill(KEY)
        await page.keyboard.press("Enter")
        await expect(page.locator("#turns .turn")).to_have_count(2)
        await expect(page.locator("#notice")).to_be_empty()
        await expect(page.locator("#transcript .note")).to_contain_text("request: Check Tuesday.")
        await page.locator("#transcript .agent .bubble").last.click()
        await page.wait_for_function("() => document.getElementById('player').played.length")
        began = [event["data"]["began"] for event in record["events"] if event["kind"] == "agent"][-1]
        assert began > 1 and abs(await page.evaluate("player.played.start(0)") - began) < 0.1
