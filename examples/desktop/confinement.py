"""A shell and an editor that can write only to the work folder, and have no network."""

import asyncio
import secrets
import shlex
import shutil
import subprocess
from asyncio.subprocess import DEVNULL, PIPE, STDOUT, Process
from contextlib import suppress
from pathlib import Path

from antiphon import ToolError

WORK = "/work"  # where the folder is, seen from inside
SYSTEM = [
    *("/usr", "/bin", "/sbin", "/lib", "/lib64"),
    *("/etc/alternatives", "/etc/fonts", "/etc/X11", "/etc/ld.so.cache"),
]
ISOLATION = [
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
]
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": WORK, "LANG": "C.UTF-8"}
MOST_OUTPUT, LARGEST_FILE = 6000, 1_000_000  # bytes


class Sandbox:
    def __init__(self, folder: Path, *options: str) -> None:
        if not (bwrap := shutil.which("bwrap")):
            raise RuntimeError("bubblewrap is not installed, and nothing is run without it")
        self.folder = folder.resolve()
        system = [word for path in SYSTEM for word in ("--ro-bind-try", path, path)]
        work = ["--bind", str(self.folder), WORK, "--chdir", WORK]
        self._prefix = [bwrap, *ISOLATION, *system, *work, *options, "--remount-ro", "/", "--"]

    def check(self) -> None:
        tried = subprocess.run([*self._prefix, "true"], capture_output=True, text=True, env=ENVIRONMENT)
        if tried.returncode:
            raise RuntimeError(f"bubblewrap fails here, and nothing is run without it: {tried.stderr}")

    async def start(self, *command: str, output: int = PIPE) -> Process:
        # Not --clearenv: bwrap's own process is visible inside, with the server's keys in its environment.
        return await asyncio.create_subprocess_exec(
            *self._prefix, *command, stdin=PIPE, stdout=output, stderr=STDOUT, env=ENVIRONMENT
        )

    async def launch(self, *command: str) -> Process:
        return await self.start(*command, output=DEVNULL)

    async def run(self, *command: str, given: bytes = b"") -> bytes:
        process = await self.start(*command)
        try:
            output, _ = await process.communicate(given)
        finally:
            await end(process)
        if process.returncode:
            raise ToolError(output.decode(errors="replace").strip())
        return output


async def end(process: Process) -> None:
    """With a sandbox goes everything that was started in it."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            process.kill()
    await process.communicate(b"")  # unread output would keep `wait` from returning


class Shell:
    """Its folder, variables and background jobs last from one command to the next."""

    def __init__(self, sandbox: Sandbox, seconds: float) -> None:
        self._sandbox, self._seconds = sandbox, seconds
        self._bash: Process | None = None

    async def run(self, command: str) -> str:
        if not self._bash:
            self._bash = await self._sandbox.start("bash", "--norc")
            await self.run("true")  # until it is up, killing the sandbox might miss what runs in it
        bash = self._bash
        assert bash.stdin and bash.stdout
        mark, output, cut = secrets.token_hex(8), b"", False
        # eval keeps a syntax error from swallowing the mark, and /dev/null keeps the command from reading it.
        bash.stdin.write(f"eval {shlex.quote(command)} </dev/null; printf '%03d%s' $? {mark}\n".encode())
        try:
            async with asyncio.timeout(self._seconds):
                while mark.encode() not in output:
                    cut |= len(output) > MOST_OUTPUT
                    if not (more := await bash.stdout.read(2**16)):
                        raise ToolError("The shell has exited. The next command gets a new one.")
                    output = output[-MOST_OUTPUT:] + more
        except BaseException as error:  # a spoken "stop" too
            await self.close()
            if isinstance(error, TimeoutError):
                raise ToolError(f"It took over {self._seconds:g} s, so the shell was restarted.") from None
            raise
        output = output.partition(mark.encode())[0]
        text, status = output[:-3][-MOST_OUTPUT:].decode(errors="replace"), int(output[-3:])
        lines = ["(The start is cut off.)"] * (cut or len(output) - 3 > MOST_OUTPUT) + [text.rstrip("\n")]
        return "\n".join([*lines, *[f"Exit status {status}."] * bool(status)]).strip("\n")

    async def close(self) -> None:
        bash, self._bash = self._bash, None
        if bash:
            await end(bash)


class Editor:
    """Files are opened inside the sandbox, where a link cannot lead to the host's."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    async def _on(self, path: str, script: str, given: bytes = b"") -> bytes:
        inside = f'[[ $file == {WORK}/* ]] || {{ echo "That is outside the work folder."; exit 1; }}'
        script = f'file=$(realpath -m -- "$1"); {inside}; {script}'
        return await self._sandbox.run("bash", "-c", script, "editor", path, given=given)

    async def read(self, path: str) -> str:
        if len(data := await self._on(path, f'head -c {LARGEST_FILE + 1} "$file"')) > LARGEST_FILE:
            raise ToolError(f"The file has over {LARGEST_FILE:,} bytes.")
        try:
            return data.decode()
        except UnicodeError:
            raise ToolError("The file is not UTF-8 text.") from None

    async def create(self, path: str, text: str) -> None:
        await self._on(path, 'set -o noclobber; mkdir -p "${file%/*}" && cat >"$file"', text.encode())

    async def replace(self, path: str, old: str, new: str) -> None:
        text = await self.read(path)
        if not old or text.find(old) != text.rfind(old) or old not in text:
            problem = "is there more than once" if old in text else "is not there"
            raise ToolError(f"The old text {problem}, so nothing was changed.")
        # By renaming, so that a "stop" cannot leave half a file.
        script = 'new=$(mktemp "$file.XXXXXX") && cat >"$new" && chmod --reference="$file" "$new"'
        await self._on(path, f'{script} && mv "$new" "$file"', text.replace(old, new).encode())
