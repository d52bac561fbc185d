"""The call page with a silent caller, a dead connection, and an open read-back."""

import asyncio

from app_server import app_server, until
from browser import assert_usable, at_both_sizes, button, start_call, tab_to, type_message
from fakes import Model, fake_models
from playwright.async_api import expect
from scripted import Diary, call, following, routing

from antiphon import Agent

# `kill()` silences the latest data channel both ways, and the browser goes on taking it for open.
MORTAL = """{
  const create = RTCPeerConnection.prototype.createDataChannel;
  RTCPeerConnection.prototype.createDataChannel = function (name) {
    const channel = create.call(this, name);
    channel.addEventListener("message", (event) => channel.dead && event.stopImmediatePropagation());
    window.kill = () => Object.assign(channel, { dead: true, send() {} });
    return channel;
  };
}"""


def diary_server(diary):
    reasoner = Model(following({"Friday": [call("book", day="Friday")]}))
    return app_server(fake_models(Model(routing("book")), reasoner=reasoner), Agent(tools=diary.tools))


@at_both_sizes
async def test_a_read_back_has_its_arguments_and_buttons_with_no_microphone(new_page, size):
    async with diary_server(diary := Diary()) as server:
        page = await new_page("--deny-permission-prompts", permissions=(), size=size)
        await page.goto(server.url)
        await button(page, "Call").dblclick()
        await expect(page.get_by_role("status")).to_have_text("In a call")
        await type_message(page, "Friday")
        await expect(page.locator("#tasks")).to_contain_text("day: Friday")
        await expect(page.locator("#captions")).to_contain_text("Shall I book Friday for you?")
        await expect(button(page, "Yes")).to_be_enabled()
        await assert_usable(page)
        await tab_to(page, button(page, "Yes"))
        await page.keyboard.press("Enter")
        await expect(page.locator("#captions")).to_contain_text("You have Friday.")
        await expect(page.get_by_label("Message")).to_be_focused()
        assert diary.booked == ["Friday"]


async def test_a_dead_connection_is_shown_and_its_message_and_booking_survive(new_page):
    async with diary_server(diary := Diary()) as server:
        page = await new_page()
        await page.add_init_script(MORTAL)
        await page.goto(server.url)
        await type_message(page, "Friday")
        await expect(page.locator("#captions")).to_contain_text("Shall I book Friday for you?")
        await page.evaluate("kill()")
        await type_message(page, "Is there parking?")
        await expect(page.get_by_role("status")).to_have_text("Connection lost")
        await expect(page.locator("#captions .unsent")).to_have_count(1)
        await expect(page.locator("#captions")).to_contain_text("Parking is free.")
        await expect(page.get_by_text("Shall I book Friday for you?", exact=True).nth(1)).to_be_visible()
        await button(page, "Yes").click()
        await until(lambda: diary.booked == ["Friday"])

        await page.evaluate("kill()")
        await type_message(page, "Thanks")
        await button(page, "Hang up").click()
        await expect(page.get_by_label("Message")).to_have_value("Thanks")


async def test_a_message_does_not_wait_for_the_microphone(new_page):
    async with app_server() as server:
        page = await new_page()
        await page.add_init_script("navigator.mediaDevices.getUserMedia = () => new Promise(() => {})")
        await page.goto(server.url)
        await button(page, "Call").click()
        await type_message(page, "Hello")
        await expect(page.locator("#captions .words")).to_have_text(["Hello", "That is fine."])


async def test_a_muted_caller_is_not_hung_up_on_and_an_ended_call_stays(new_page):
    async with app_server(check_in_after=2, hang_up_after=2) as server:
        page = await new_page()
        await page.goto(server.url)
        await start_call(page)
        await button(page, "Mute").click()
        await type_message(page, "Hello")
        await asyncio.sleep(8)
        [live] = server.live_calls().values()
        assert live.info.transcript[-1] == ("agent", "That is fine.")
        await server.http.post(f"/v1/calls/{live.id}/hangup")
        await expect(page.locator("#captions")).to_contain_text("The call ended")
        await type_message(page, "Me again")
        await expect(page.locator("#captions .caller .words")).to_have_text(["Hello", "Me again"])
