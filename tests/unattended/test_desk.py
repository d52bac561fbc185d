"""Sources, timers, threads and reaching the owner, on a server in this process."""

import asyncio
import hmac
import json
import sys
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import psutil
import pytest
from app_server import KEY, app_server, next_event, until
from browser import MARKUP, assert_usable, at_both_sizes, button
from desk_support import SECRET, desk_when, owners_phone, post_event, settled
from fake_carrier import NUMBER
from fakes import Model, fake_models, small
from playwright.async_api import expect
from record_support import Typist, free_port, typist
from twilio_mock import PUBLIC, twilio_and_server

from antiphon import (
    Agent,
    Command,
    Event,
    GitHub,
    Sms,
    Webhook,
    notify_owner,
    schedule_phone_call,
    set_reminder,
    tool,
)
from antiphon.errors import AntiphonError
from antiphon.phone.webhooks import signature
from antiphon.records import jobs
from antiphon.records.asks import Asks
from antiphon.records.store import Records
from antiphon.settings import Settings
from antiphon.testing import ScriptedModel, call
from antiphon.unattended import desk as desks
from antiphon.unattended import owner, runner

SCRIPT = {
    "bank": call(
        "schedule_phone_call", number=NUMBER, goal="Ask for the balance", day="Monday", time="10 am"
    ),
    "remind": call("set_reminder", note="Water the plants", day="tomorrow", time="9 am", repeat="daily"),
    "": "It was about an invoice.",
}
JOBS = {
    "invoice": [call("pay")],
    "fire": [call("notify_owner", message="Fire!", urgent=True)],
    "news": [call("notify_owner", message="News.")],
}


def office(*sources, **settings):
    @tool(confirm="Shall I pay it?")
    async def pay() -> str:
        paid.append(1)
        return "It is paid."

    paid, model = [], ScriptedModel(SCRIPT, jobs=JOBS)
    agent = Agent(
        tools=[pay, notify_owner, set_reminder, schedule_phone_call],
        sources=sources or [Webhook("shop", SECRET)],
    )
    return app_server(fake_models(model, reasoner=model), agent, **settings), paid


async def test_only_signed_new_and_wanted_events_reach_the_model(database):
    hook = Webhook("shop", SECRET, only=lambda event: "spam" not in event.content)
    async with office(hook, GitHub(SECRET), api_key=KEY, **database)[0] as server:
        http = server.http
        for wrong in {"secret": "guessed"}, {"age": 600}:
            assert (await post_event(http, content="invoice", **wrong)).status_code == 403
        for key, content in ("a", "invoice\0 4111 1111 1111 1111"), ("a", "invoice"), ("b", "spam invoice"):
            assert (await post_event(http, key, content=content)).status_code == 202
        body = json.dumps({"issue": {"number": 7, "title": "Bug"}, "comment": {"body": "Me too"}}).encode()
        for secret, status in (b"guessed", 403), (SECRET.encode(), 202), (SECRET.encode(), 202):
            headers = {"X-Hub-Signature-256": f"sha256={hmac.new(secret, body, 'sha256').hexdigest()}"}
            assert (await http.post("/hooks/github", content=body, headers=headers)).status_code == status
        desk = await desk_when(http, settled(3))
    assert [event["status"] for event in desk["events"]] == ["done", "skipped", "done"]
    assert (
        desk["events"][0]["subject"] == "#7 Bug" and len(desk["asks"]) == 1 and "4111 1111" not in str(desk)
    )


async def test_a_commands_lines_and_a_text_message_are_events():
    async with office(Command([sys.executable, "-c", "print('one')"]))[0] as server:
        desk = await desk_when(server.http, settled(2))
    assert [event["content"] for event in desk["events"]] == ["It ended with status 0.", "one"]
    async with twilio_and_server(agent=Agent(sources=[Sms()])) as twilio:
        await twilio.webhook(f"{PUBLIC}/twilio/sms", From=NUMBER, Body="Hello", MessageSid="SM1")
        assert (await desk_when(twilio.server.http, settled(1)))["events"][0]["sender"] == NUMBER


async def test_a_caller_sets_a_call_for_monday_and_a_daily_reminder(carrier, monkeypatch):
    zone = ZoneInfo("Asia/Tokyo")
    async with office(allowed_destinations="+1555*", timezone=zone)[0] as server:
        async with typist(server.url) as caller:
            for request, done in ("Phone the bank", "call is set"), ("Remind me", "reminder is set"):
                await caller.ask(request, "Shall I")
                await caller.ask("Yes.", done)
        [placed] = (await server.http.get("/v1/phone/calls")).json()["data"]
        assert f"{datetime.fromisoformat(placed['at']).astimezone(zone):%A %H:%M}" == "Monday 10:00"
        [first] = (await server.http.get("/v1/desk")).json()["timers"]
        monkeypatch.setattr(jobs, "time", lambda: datetime.fromisoformat(first["at"]).timestamp() + 1)
        desk = await desk_when(server.http, lambda desk: desk["asks"])
    assert desk["asks"][0]["text"] == "Water the plants"
    assert datetime.fromisoformat(desk["timers"][0]["at"]) - datetime.fromisoformat(first["at"]) == timedelta(
        1
    )


def test_an_answer_calls_off_a_chase_and_an_automatic_one_does_not(tmp_path):
    with Records(settings := Settings(data_dir=tmp_path)) as records:
        queue = jobs.Jobs(records.engine, settings)
        queue.add("chase", Event("mail", "Chase it", thread="t"), "chase", due=2e9)
        for key, is_auto_reply in ("away", True), ("answer", False):
            queue.add("event", Event("mail", key, thread="t", data={"is_auto_reply": is_auto_reply}), key)
            assert len(queue.listed()["timers"]) == is_auto_reply


async def test_in_quiet_hours_only_what_is_urgent_goes_out_once_and_rings_the_owner(carrier):
    hours = "-".join(f"{datetime.now() + timedelta(hours=offset):%H:%M}" for offset in (-1, 1))
    async with (
        owners_phone() as (settings, messages),
        office(quiet_hours=hours, owner_number=NUMBER, **settings)[0] as server,
    ):
        for content in "news", "fire":
            await post_event(server.http, content=content)
        await until(lambda: carrier.lines and messages())
        await say_when_asked(server, carrier.lines[0], "Have you got that?", "Yes.")
        desk = await desk_when(server.http, lambda desk: len(desk["asks"]) == 1)
    assert messages() == ["About the shop. Fire!"] and "News." in desk["asks"][0]["text"]


@pytest.mark.parametrize("answer", ["Yes.", "No."])
async def test_an_approval_that_nobody_answers_is_asked_by_telephone(carrier, answer):
    serving, paid = office(owner_number=NUMBER, escalate_after=0.5)
    async with serving as server:
        await post_event(server.http, content="invoice")
        await until(lambda: carrier.lines)
        await say_when_asked(server, carrier.lines[0], "Shall I pay it?", answer)
        await desk_when(server.http, lambda desk: not desk["asks"] and settled(1 + (answer == "Yes."))(desk))
    assert len(paid) == (answer == "Yes.")


async def test_a_call_to_the_owner_waits_for_a_free_line(carrier):
    async with office(owner_number=NUMBER, max_calls=1)[0] as server:
        with server.switchboard.admit(), Records(settings := server.switchboard.settings) as records:
            Asks(jobs.Jobs(records.engine, settings), settings).add("Fire!", "fire", urgent=True)
            await asyncio.sleep(1.2)
            assert not carrier.lines
        await until(lambda: carrier.lines)


async def test_the_owner_hears_of_a_scheduled_call_that_a_shutdown_ends(carrier, tmp_path):
    async with office(allowed_destinations=NUMBER, data_dir=tmp_path, drain_seconds=0)[0] as server:
        soon = (datetime.now().astimezone() + timedelta(seconds=1)).isoformat()
        await server.http.post("/v1/calls", json={"to": NUMBER, "goal": "Ask the time", "at": soon})
        await until(lambda: carrier.lines)
        carrier.lines[0].pick_up()
        await until(server.live_calls)
    async with office(data_dir=tmp_path)[0] as server:
        [ask] = (await desk_when(server.http, lambda desk: True))["asks"]
    assert ask["text"].startswith(f"The call to {NUMBER}")


async def say_when_asked(server, line, question, words):
    line.pick_up()
    await until(lambda: any(question in str(call.info.transcript) for call in server.live_calls().values()))
    await asyncio.sleep(0.2)
    line.say(words)


async def test_a_thread_is_carried_on_by_the_owner_alone():
    async with office(api_key=KEY)[0] as server:
        await post_event(server.http, content="An invoice for 90")
        [event] = (await desk_when(server.http, settled(1)))["events"]
        token = (await server.http.post("/v1/realtime/client_secrets")).json()["value"]
        path = f"/v1/realtime?antiphon=1&thread={event['id']}"
        async with server.connect(path, additional_headers={"Authorization": f"Bearer {token}"}) as line:
            assert (await next_event(line, "antiphon.hangup"))["reason"] == "error"
        async with server.connect(path) as line:
            await Typist(line).ask("What was it?", "invoice")
            [call] = server.live_calls().values()
            assert "An invoice for 90" in call.info.transcript[0][1]
        desk = await desk_when(server.http, settled(2))
    assert desk["events"][0]["content"].startswith("Owner: What was it?")


@at_both_sizes
async def test_the_page_lists_what_was_done_and_a_link_must_be_confirmed(new_page, size):
    async with owners_phone() as (settings, messages):
        serving, paid = office(public_url="https://desk.test", **settings)
        async with serving as server:
            for _ in "ab":
                await post_event(server.http, content=f"invoice {MARKUP}")
            await until(lambda: len(messages()) == 2)
            page = await new_page(size=size)
            await page.goto(messages()[0].split()[-1].replace("https://desk.test", server.url))
            await expect(page.get_by_text("Shall I pay it?")).to_be_visible()
            await assert_usable(page)
            await button(page, "Decline").click()
            await expect(page.get_by_role("status")).to_have_text("Declined.")
            await page.goto(f"{server.url}/page/desk.html")
            await expect(page.locator("#events")).to_contain_text(MARKUP)
            await assert_usable(page)
            await button(page, "Approve").press("Enter")
            await expect(page.locator("#events")).to_contain_text("It is paid.")
            assert paid == [1]


async def test_a_small_model_plans_once_and_fills_each_action_from_the_last_result():
    @tool
    def stock() -> str:
        return "Three are left."

    def respond(request):
        if "Kind: " in request.grammar:
            return ["Kind: an order\nActions: stock, notify_owner, stock"]
        assert request.messages[-1].content.startswith("Result: Three are left.")
        return ['notify_owner(message="Only three.", urgent=null)']

    agent = Agent(sources=[Webhook("shop", SECRET)], tools=[notify_owner, set_reminder, stock])
    async with app_server(fake_models(reasoner=small(Model(respond))), agent) as server:
        await post_event(server.http, content="An order")
        desk = await desk_when(server.http, settled(1))
    assert desk["events"][0]["outcome"] == "stock: Three are left. notify_owner: The owner will be told."
    assert desk["asks"][0]["text"].endswith("Only three.")


async def test_what_a_filter_left_out_is_not_recalled_with_its_thread():
    def respond(request):
        shown.append(request.messages[1].content)
        return ["Nothing."]

    shown, hook = [], Webhook("shop", SECRET, only=lambda event: "spam" not in event.content)
    async with app_server(fake_models(reasoner=Model(respond)), Agent(sources=[hook])) as server:
        for content in "first", "spam", "second":
            await post_event(server.http, content=content, thread="one")
        await desk_when(server.http, settled(3))
    assert "first" in shown[-1] and "spam" not in shown[-1]


async def test_a_filter_that_hangs_holds_up_no_later_event(monkeypatch):
    monkeypatch.setattr(desks, "HOOK_TIMEOUT", 0.2, raising=False)
    hook = Webhook("shop", SECRET, only=lambda event: asyncio.sleep(5 * (event.content == "hang"), True))
    async with office(hook)[0] as server:
        for content in "hang", "next":
            await post_event(server.http, content=content)
        desk = await desk_when(server.http, settled(2))
    assert [event["status"] for event in desk["events"]] == ["done", "skipped"]


async def test_a_slow_on_end_does_not_get_a_job_done_again(monkeypatch):
    for module, name, value in (jobs, "LEASE", 1.5), (runner, "SIGN_OF_LIFE", 0.1), (desks, "SWEEP", 0.1):
        monkeypatch.setattr(module, name, value)

    async def on_end(call):
        await asyncio.sleep(0 if ended else 2.5)
        ended.append(call.id)

    ended, agent = [], Agent(sources=[Webhook("shop", SECRET)], on_end=on_end)
    async with app_server(fake_models(reasoner=ScriptedModel({})), agent) as server:
        await post_event(server.http, content="Hello")
        await desk_when(server.http, settled(1))
    assert len(ended) == 1


async def test_a_job_whose_agent_cannot_be_made_waits_before_its_next_try():
    agent = Agent(sources=[Webhook("shop", SECRET)], for_call=lambda call: 1 / 0)
    async with app_server(agent=agent) as server:
        await post_event(server.http, content="Hello")
        [event] = (await desk_when(server.http, lambda desk: desk["events"][0]["outcome"]))["events"]
    assert event["status"] == "waiting" and datetime.fromisoformat(event["at"]).timestamp() > time.time()


async def test_a_job_that_takes_too_long_says_so(monkeypatch):
    @tool
    async def pay() -> None:
        await asyncio.Future()

    monkeypatch.setattr(runner, "DEADLINE", 0.1)
    agent = Agent(sources=[Webhook("shop", SECRET)], tools=[pay])
    async with app_server(fake_models(reasoner=ScriptedModel({}, jobs=JOBS)), agent) as server:
        await post_event(server.http, content="invoice")
        desk = await desk_when(server.http, lambda desk: desk["events"][0]["outcome"])
    assert desk["events"][0]["outcome"] == "It took too long."


async def test_one_broken_service_does_not_repeat_a_message_on_the_others(monkeypatch):
    monkeypatch.setattr(owner, "PUSH_AGAIN_AFTER", 0)
    async with owners_phone() as (settings, messages):
        async with office(notify=f"json://127.0.0.1:{free_port()}/ {settings['notify']}")[0] as server:
            for count in 1, 2:
                await post_event(server.http, content="news", subject=str(count))
                await until(lambda: f"About the shop ({count}). News." in messages())  # noqa: B023
                await asyncio.sleep(0.3)
        assert len(messages()) == 2


async def test_a_commands_own_children_end_with_it():
    offered = asyncio.Queue()
    command = Command(["sh", "-c", "sleep 20 & echo $!; wait"])
    running = asyncio.create_task(command.run(lambda event, key: offered.put(event)))
    sleeper = psutil.Process(int((await offered.get()).content))
    running.cancel()
    assert (await asyncio.wait([running], timeout=5))[0]
    assert not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("command", ["", [], "tail 'log"])
def test_a_command_that_cannot_be_one_is_refused(command):
    with pytest.raises(AntiphonError, match="Command"):
        Command(command)


def test_a_delivery_with_no_id_is_refused_since_all_would_be_taken_for_one():
    sent = str(int(time.time()))
    headers = {"webhook-timestamp": sent, "webhook-signature": signature(SECRET.encode(), "", sent, b"{}")}
    with pytest.raises(AntiphonError, match="webhook-id"):
        Webhook("shop", SECRET).read(headers, b"{}")


async def test_a_full_queue_is_503_on_every_route(monkeypatch):
    monkeypatch.setattr(jobs, "MOST_WAITING", 0)
    async with office()[0] as server:
        assert (await post_event(server.http, content="Hello")).status_code == 503
    async with twilio_and_server(agent=Agent(sources=[Sms()])) as twilio:
        answer = await twilio.webhook(f"{PUBLIC}/twilio/sms", From=NUMBER, Body="Hello", MessageSid="SM1")
        assert answer.status_code == 503
