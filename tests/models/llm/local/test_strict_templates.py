"""A chat template that, like Gemma 3's, refuses roles that do not alternate from the user's."""

import subprocess
import sys

from speech_support import started

from antiphon.models.llm.local.model import LocalModel, fetch_llm
from antiphon.models.llm.local.prompts import Prompts
from antiphon.models.llm.local.shape import Shape
from antiphon.models.protocols import Message, Request
from antiphon.models.runtime.scheduler import Scheduler
from antiphon.settings import Settings

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STRICT = """{% set turns = messages[1:] if messages[0].role == 'system' else messages %}
{%- for message in turns %}
{%- if (message.role == 'user') != (loop.index0 % 2 == 0) %}{{ raise_exception('roles must alternate') }}{% endif %}
{{- '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}
{%- endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"""  # noqa: E501
CALL = [
    ("system", "Be brief."),
    ("assistant", "Hello!"),
    ("user", "Hi."),
    ("user", "What is the capital of France?"),
]


def test_the_int8_engine_rearranges_a_call_and_loses_no_message(tmp_path):
    for file in fetch_llm(SMALL, int8=True).glob("*.json"):
        (tmp_path / file.name).symlink_to(file)
    (tmp_path / "chat_template.jinja").write_text(STRICT)
    prompts = Prompts(tmp_path, Shape.of(tmp_path).vocabulary)
    prompt = b"".join(map(prompts.bytes_of, prompts.closed(CALL))).decode()
    assert all(text in prompt for _, text in CALL[1:])


async def test_llama_cpp_answers_after_a_greeting(tmp_path):
    strict = tmp_path / "strict.gguf"
    rewrite = [sys.executable, "-m", "gguf.scripts.gguf_new_metadata", "--force", "--chat-template", STRICT]
    subprocess.run([*rewrite, fetch_llm(SMALL, int8=False), strict], check=True, capture_output=True)  # noqa: ASYNC221
    request = Request(tuple(Message(*message) for message in CALL), max_tokens=30)
    async with started(LocalModel(str(strict), Scheduler(), Settings(context=512))) as model:
        assert "Paris" in "".join([delta async for delta in model.stream(request)])
