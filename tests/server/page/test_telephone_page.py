import asyncio
from datetime import UTC, datetime, timedelta

from browser import MARKUP, assert_usable, at_both_sizes, button, tab_to
from fake_carrier import NUMBER, THEY_HUNG_UP, ask_owner, phone_server, picked_up
from playwright.async_api import expect

from antiphon.errands.errand import KeysSent

ORDER = {"to": NUMBER, "goal": "Move my appointment"}


async def test_a_call_is_placed_steered_answered_and_found_whole_among_past_calls(new_page, carrier):
    async with phone_server() as server:
        page = await new_page()
        await page.goto(f"{server.url}/page/phone.html")
        await page.get_by_label("Things to find out").fill("day")
        for number, goal, shown in (
            (NUMBER, " ", "Goal: it cannot be empty."),
            ("911", "Ask", "emergency"),
            (NUMBER, ORDER["goal"], "Ringing"),
        ):
            await page.get_by_label("Goal").fill(goal)
            await page.get_by_label("Number or sip").fill(number)
            await page.keyboard.press("Enter")
            await expect(page.get_by_text(shown).first).to_be_in_viewport()
        live = await picked_up(server)
        live.line.say("Hello?")
        await expect(page.locator("#captions .agent")).to_contain_text("AI")
        live.call.publish(KeysSent(live.call.clock(), "2"))
        await page.locator("#steer input").press_sequentially("Mornings are be")
        code = ask_owner(live, "What is the <b>code</b>?")
        await expect(page.locator("#question")).to_be_visible()
        await page.keyboard.type("st\n")
        await expect(page.locator("#captions")).to_contain_text("You told the agent: Mornings are best")
        await assert_usable(page)
        await page.reload()
        await page.get_by_label("What is the <b>code</b>?").fill("482913")
        await button(page, "Answer").click()
        assert (await asyncio.wait_for(code, 30)).text == "482913"
        live.line.finish(THEY_HUNG_UP)
        await expect(page.locator("#result")).to_contain_text("moved to Friday")
        await expect(page.locator("#captions .caller")).to_have_text("ThemHello?")

        await page.goto(f"{server.url}/page/calls.html#call={live.call.id}")
        for part in ORDER["goal"], "Completed", "day: Friday", "pressed 2", "Mornings are best", "ThemHello?":
            await expect(page.locator("#record")).to_contain_text(part)


@at_both_sizes
async def test_a_scheduled_call_is_seen_cancelled_and_deleted(new_page, carrier, size):
    async with phone_server() as server:
        order = ORDER | {"goal": MARKUP, "at": (datetime.now(UTC) + timedelta(1)).isoformat()}
        await server.http.post("/v1/calls", json=order)
        page = await new_page(size=size)
        page.on("dialog", lambda dialog: dialog.accept())
        await page.goto(f"{server.url}/page/phone.html")
        await expect(row := page.locator("#unfinished a")).to_contain_text(MARKUP)
        await tab_to(page, row)
        await expect(row).to_be_in_viewport(ratio=0.9)
        await assert_usable(page)
        await page.keyboard.press("Enter")
        await expect(button(page, "Cancel")).to_be_in_viewport()
        await page.go_back()
        await expect(button(page, "Cancel")).to_be_hidden()
        await page.go_forward()
        await button(page, "Cancel").press("Enter")
        await expect(page.locator("#state")).to_have_text("Cancelled")
        await expect(page.locator("#result")).not_to_contain_text("oal")

        await page.goto(f"{server.url}/page/calls.html#outcome=cancelled")
        await page.locator("#calls a").click()
        await button(page, "Delete").click()
        await expect(page.get_by_text("No call matches.")).to_be_visible()


async def test_a_question_is_raised_on_another_page_and_a_failed_model_is_no_verdict(new_page, carrier):
    async with phone_server() as server:
        page = await new_page()
        await page.goto(f"{server.url}/page/calls.html")
        await page.evaluate("""document.hasFocus = () => false;
            setInterval = setTimeout = () => {};
            Notification = class { static permission = "granted";
                constructor(text) { window.told = text; } }; 0""")
        await server.http.post("/v1/calls", json=ORDER)
        live = await picked_up(server)
        live.line.say("Hello?")
        ask_owner(live)
        await expect(page).to_have_title("(1) A question for you")
        assert NUMBER in await page.evaluate("told")
        await page.get_by_role("link", name="has a question for you").click()
        await expect(page.get_by_label("What is the code?")).to_be_focused()
        await expect(page.locator("#captions .agent")).to_contain_text("AI")
        server.switchboard.preparer.served.models.talker.respond = lambda _: [RuntimeError("down")]
        live.line.finish(THEY_HUNG_UP)
        await expect(page.locator("#result")).to_contain_text("could not judge")
        await expect(page).to_have_title("Telephone · Antiphon")


async def test_the_view_outlasts_the_server_and_catches_up(new_page, carrier, tmp_path):
    page = await new_page()
    async with phone_server(data_dir=tmp_path) as server:
        call_id = (await server.http.post("/v1/calls", json=ORDER)).json()["id"]
        await page.goto(f"{server.url}/page/phone.html#call={call_id}")
        (await picked_up(server)).line.say("Hello?")
        await expect(page.locator("#captions .agent")).to_contain_text("AI")
        await page.route("**/v1/**", lambda route: route.abort())
        await page.evaluate("stop()")  # as if the stream had broken
        await expect(page.locator("#notice")).to_contain_text("what was last known")
    await expect(page.locator("#captions .caller")).to_have_text("ThemHello?")
    async with phone_server(data_dir=tmp_path, port=int(server.url.rpartition(":")[2])):
        await page.unroute("**/v1/**")
        await expect(page.locator("#result")).to_contain_text("The server was stopped")
        await expect(page.locator("#notice")).to_be_empty()
        await expect(page.locator("#captions .caller")).to_have_text("ThemHello?")
