"""What the queue keeps, and whose it is."""

from datetime import UTC, datetime

import pytest
from record_support import keep_call, opened

from antiphon import Event
from antiphon.records import jobs, schema
from antiphon.records.asks import Asks
from antiphon.settings import Settings

CARD = "4111 1111 1111 1111"


@pytest.fixture
def records(tmp_path):
    with opened(data_dir=tmp_path) as records:
        yield records


def queue_of(records, **settings):
    return jobs.Jobs(records.engine, Settings(**settings))


def stored(records):
    with records.engine.connect() as database:
        return str(database.execute(schema.jobs.select()).all())


@pytest.mark.parametrize("ending", ["done", "in_doubt", "skipped", "cancelled", "answered"])
def test_with_only_timings_kept_no_ending_leaves_words(records, ending):
    queue, event = queue_of(records, keep="timings"), Event("mail", "private", "private", thread="t")
    if ending == "skipped":
        queue.add("event", event, "key", status="skipped", outcome="private")
    else:
        queue.add("chase", event, "key")
    if ending == "cancelled":
        assert queue.cancel_timer(queue.listed()["timers"][0].id)
    elif ending == "answered":
        queue.add("event", Event("mail", "An answer", thread="t"), "answer")
    elif job := queue.claim():
        queue.update(job, status=ending, outcome="private")
    assert "private" not in stored(records)


@pytest.mark.parametrize("body", [{"content": f"My card is {CARD}"}, {"content": "Paid", "by": [CARD]}])
def test_a_card_is_kept_in_no_part_of_a_finished_event(records, body):
    queue = queue_of(records)
    queue.add("event", Event("shop", body["content"], subject=body["content"], data={"body": body}), "key")
    job = queue.claim()
    assert job.event["data"]["body"] == body  # tools get it
    queue.update(job, status="done", outcome="")
    assert CARD not in stored(records)


def test_a_heading_is_cut_as_the_content_is(records):
    (queue := queue_of(records)).add("event", Event("shop", "", "x" * 10**5, "y" * 10**5), "key")
    assert len(Event(**queue.claim().event).heading) < 1000


def test_an_event_left_by_another_agent_does_not_fill_the_queue(records, monkeypatch):
    monkeypatch.setattr(jobs, "MOST_WAITING", 3)
    queue_of(records, agent_name="stopped").add("event", Event("shop", "Hello"), "key")
    queue = queue_of(records, agent_name="running")
    for key in "abcde":
        queue.add("event", Event("shop", "Hello"), key)
        queue.update(queue.claim(), status="done")


def test_an_agent_that_was_moved_adopts_its_timers_and_approvals(records):
    old, new = queue_of(records, agent_name="old"), queue_of(records, agent_name="new")
    old.add("timer", Event("reminder", "Water the plants"), "key")
    Asks(old, Settings()).add("Shall I pay?", "key")
    assert records.adopt("new", "old") == 0
    assert new.listed()["timers"] and Asks(new, Settings()).listed()


def test_deleting_a_call_removes_its_words_from_the_thread_that_it_carried_on(records):
    keep_call(records, "call_1", datetime.now(UTC), "private")
    queue_of(records).add("talk", Event("mail", "Owner: private"), "call_1", status="done", call_id="call_1")
    records.delete("call_1")
    assert "private" not in stored(records)


def test_erasing_an_event_deletes_the_record_of_its_job(records):
    for call_id in "call_1", "call_2":
        keep_call(records, call_id, datetime.now(UTC), "private")
    (queue := queue_of(records)).add("event", Event("mail", "private"), "key")
    queue.update(job := queue.claim(), status="done", call_id="call_1")
    assert queue.forget(job.id) and "private" not in stored(records)
    assert [call["id"] for call in records.recent(10)] == ["call_2"]
