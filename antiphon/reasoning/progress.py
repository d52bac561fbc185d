"""Asked about work that is under way, a small talker makes up its result. The task's report is said."""

from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.judge import UNSURE, Judge, Test


def _case(work: str, words: str) -> str:
    return f"Under way: {work[:160]}\nCaller: {' '.join(words.split())}"


ABOUT_THE_WORK = Test(
    "An assistant is busy with a task when the caller speaks. Label their words: progress (they ask how the "
    "task is going, or for its result), change (to the task), or other.",
    (
        (_case("find parcel, 118", "Any luck?"), "progress"),
        (_case("find parcel, 118", "Do you open on Sundays?"), "other"),
        (_case("search flights, Rome", "Make it Milan."), "change"),
        (_case("search flights, Rome", "So what's the cheapest?"), "progress"),
        (_case("order chairs, 2", "Thanks, no rush."), "other"),
        (_case("order chairs, 2", "Where have you got to?"), "progress"),
        (_case("find classes, pottery", "How do I get to you?"), "other"),
    ),
)


async def progress_if_asked(work: CallWork, judge: Judge, words: str) -> str:
    if not (task := next((task for task in work.running if not task.parent), None)):
        return ""
    is_asked = (await judge.labels(ABOUT_THE_WORK, _case(task.in_words, words)))["progress"] > UNSURE
    return f"{work.lines['working']} {work.latest_progress}".strip() if is_asked and work.running else ""
