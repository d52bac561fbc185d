"""Workers in processes of their own, which are killed, or share a database."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
from app_server import until
from desk_support import desk_when, post_event, settled
from record_support import AUTHORISED, url_of, worker


@asynccontextmanager
async def desk_worker(folder, **settings):
    """It is killed on leaving."""
    async with worker(folder, "desk_worker.py", **settings) as process:  # noqa: SIM117
        async with httpx2.AsyncClient(
            base_url=await url_of(process), headers=AUTHORISED, trust_env=False
        ) as http:
            yield http


async def test_a_kill_loses_no_event_and_repeats_no_write(tmp_path):
    (log := tmp_path / "log").touch()
    (tmp_path / "hang at look").touch()
    (tmp_path / "hang at pay").touch()
    async with desk_worker(tmp_path) as http:
        for content in "invoice", "second":
            assert (await post_event(http, content=content, thread="one")).status_code == 202
        await until(log.read_text)
    (tmp_path / "hang at look").unlink()
    async with desk_worker(tmp_path) as http:
        [ask] = (await desk_when(http, settled(2)))["asks"]
        await http.post(f"/v1/desk/asks/{ask['id']}", json={"yes": True})
        await until(lambda: "pay" in log.read_text())
    async with desk_worker(tmp_path) as http:
        desk = await desk_when(http, settled(3))
    assert log.read_text().splitlines() == ["look invoice", "look invoice", "look second", "pay"]
    assert desk["events"][0]["status"] == "in_doubt" and "may or may not" in desk["asks"][0]["text"]


async def test_two_workers_never_take_the_same_event_and_keep_each_threads_order(postgres, tmp_path):
    url = postgres.new_database()
    async with (
        desk_worker(tmp_path, database_url=url) as one,
        desk_worker(tmp_path, database_url=url) as other,
    ):
        for number in range(40):
            event = {"key": str(number), "content": str(number), "thread": str(number % 4)}
            await asyncio.gather(post_event(one, **event), post_event(other, **event))
        await desk_when(one, settled(40))
    taken = [int(line.split()[1]) for line in (tmp_path / "log").read_text().splitlines()]
    assert sorted(taken, key=lambda number: number % 4) == sorted(range(40), key=lambda number: number % 4)
