"""Debian's Kamailio, baresip and SIPp, each on free loopback ports for the length of a `with` block."""

import json
import random
import socket
import subprocess
import time
import wave
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from support import need, self_signed

from antiphon.audio.samples import RATE, from_pcm16, resample, silence, to_pcm16

PASSWORD = "open sesame"

KAMAILIO = """#!KAMAILIO
children=1
tcp_children=1
log_stderror=yes
dns=no
rev_dns=no
auto_aliases=no
enable_tls=yes
listen=udp:127.0.0.1:{port}
listen=tcp:127.0.0.1:{port}
listen=tls:127.0.0.1:{tls_port}
{modules}
modparam("tls", "certificate", "{folder}/cert.pem")
modparam("tls", "private_key", "{folder}/key.pem")
modparam("tls", "tls_method", "TLSv1.2+")
request_route {{
  xlog("L_ERR", "SEEN $pr $rm\\n");
  if (has_totag()) {{
    if (loose_route() || t_check_trans()) t_relay();
    exit;
  }}
  if (is_method("CANCEL")) {{ if (t_check_trans()) t_relay(); exit; }}
  if (!pv_auth_check("trunk", "{password}", "0", "0")) {{ auth_challenge("trunk", "1"); exit; }}
  consume_credentials();
  if (is_method("REGISTER")) {{
    xlog("L_ERR", "REGISTERED $fU\\n");
    append_to_reply("Contact: $ct\\r\\n");
    sl_send_reply("200", "OK");
    exit;
  }}
  if ($rU =~ "^[4-6][0-9][0-9]$") {{ t_newtran(); send_reply("$(rU{{s.int}})", "Refused"); exit; }}
  record_route();
  if ($rU =~ "^[+0-9]") $rU = "auto";
  $ru = "sip:" + $rU + "@127.0.0.1:{forward_to}";
  t_relay();
}}
"""

BARESIP = """sip_listen 127.0.0.1:{port}
net_interface 127.0.0.1
dns_server 127.0.0.1:{port}
call_max_calls 8
audio_source aufile,{folder}/says.wav
audio_player aubridge,sink
audio_alert aubridge,alert
module_path /usr/lib/baresip/modules
module g711.so
module aufile.so
module aubridge.so
module sndfile.so
module srtp.so
module_app account.so
module_app menu.so
module_app ctrl_tcp.so
ctrl_tcp_listen 127.0.0.1:{control}
snd_path {folder}
"""
ACCOUNTS = """<sip:auto@127.0.0.1>;regint=0;answermode=auto
<sip:ring@127.0.0.1>;regint=0;answermode=manual
<sip:early@127.0.0.1>;regint=0;answermode=early
<sip:srtp@127.0.0.1>;regint=0;answermode=auto;mediaenc=srtp-mand
"""


def free_port():
    """Free for UDP and TCP, as are the next two: a SIP stack also takes the next one, for TLS."""
    while True:
        port = random.randrange(20000, 32000)
        with suppress(OSError), ExitStack() as held:
            for kind in socket.SOCK_DGRAM, socket.SOCK_STREAM:
                for each in range(port, port + 3):
                    held.enter_context(socket.socket(type=kind)).bind(("127.0.0.1", each))
            return port


def tone(hertz, seconds):
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)).astype(np.float32)


def seconds_of(hertz, audio):
    """For how long a tone is the loudest thing in `audio`."""
    step = RATE // 50
    frames = audio[: len(audio) // step * step].reshape(-1, step)
    spectra = abs(np.fft.rfft(frames))
    return np.sum((abs(spectra.argmax(axis=1) * 50 - hertz) <= 50) & (spectra.max(axis=1) > 10)) / 50


@contextmanager
def _running(command, folder, port):
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 30
            while not any(held.laddr.port == port for held in psutil.Process(process.pid).net_connections()):
                assert process.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.02)
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(process.pid).children():
                    child.kill()
            process.kill()


@dataclass
class Kamailio:
    address: str
    tls_address: str
    certificate: Path
    log: Path

    @property
    def settings(self):
        return {"sip_trunk": self.address, "sip_user": "agent", "sip_password": PASSWORD}

    @property
    def variables(self):
        return {f"ANTIPHON_{name.upper()}": value for name, value in self.settings.items()}


@contextmanager
def kamailio(folder, forward_to):
    """A trunk that wants PASSWORD. It refuses the numbers 400 to 699 with that status.

    It passes a name to that user at the port `forward_to`, and any other number to the user "auto" there.
    """
    folder, port = folder / "kamailio", free_port()
    folder.mkdir()
    self_signed(folder)
    modules = "tls", "tm", "sl", "rr", "pv", "textops", "siputils", "auth", "xlog"
    (folder / "config").write_text(
        KAMAILIO.format(
            modules="\n".join(f'loadmodule "{name}.so"' for name in modules),
            **{"port": port, "tls_port": port + 1, "forward_to": forward_to},
            **{"folder": folder, "password": PASSWORD},
        )
    )
    with _running([need("kamailio"), "-f", folder / "config", "-DD", "-E", "-Y", folder], folder, port + 1):
        yield Kamailio(f"127.0.0.1:{port}", f"127.0.0.1:{port + 1}", folder / "cert.pem", folder / "log")


@dataclass
class Baresip:
    port: int
    folder: Path
    control: socket.socket

    def uri(self, user="auto"):
        """ "auto" answers at once, "ring" never, "early" sends early media, and "srtp" insists on SRTP."""
        return f"sip:{user}@127.0.0.1:{self.port}"

    def command(self, name, parameters=""):
        """Such as ("dial", URI), ("hangup") or ("sndcode", "4")."""
        text = json.dumps({"command": name, "params": parameters})
        self.control.sendall(f"{len(text)}:{text},".encode())

    @property
    def log(self):
        """Its events so far, as JSON text."""
        with suppress(BlockingIOError):
            return self.control.recv(1 << 20, socket.MSG_PEEK | socket.MSG_DONTWAIT).decode()
        return ""

    def heard(self):
        """What it has heard so far in its latest call, at 24 kHz."""
        files = sorted(self.folder.glob("*-dec.wav"), key=lambda path: path.stat().st_mtime)
        pcm = files[-1].read_bytes()[44:] if files else b""
        return resample(from_pcm16(pcm[: len(pcm) // 2 * 2]), 8000, RATE) if pcm else silence(0)


@contextmanager
def baresip(folder, says=None):
    """A softphone that plays `says` (24 kHz) in each call, and hangs up at its end. By default, 440 Hz."""
    folder, port = folder / "baresip", free_port()
    folder.mkdir()
    with wave.open(str(folder / "says.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(to_pcm16(resample(tone(440, 60) if says is None else says, RATE, 8000)))
    (folder / "config").write_text(BARESIP.format(port=port, control=port + 2, folder=folder))
    (folder / "accounts").write_text(ACCOUNTS)
    with (
        _running([need("baresip"), "-4", "-f", folder], folder, port + 2),
        socket.create_connection(("127.0.0.1", port + 2)) as control,
    ):
        yield Baresip(port, folder, control)


@contextmanager
def sipp(folder, *options):
    """SIPp for one call, echoing its audio. Yields its URI and its process."""
    folder, port, media = folder / "sipp", free_port(), free_port()
    folder.mkdir()
    places = f"-i 127.0.0.1 -p {port} -mi 127.0.0.1 -mp {media} -ci 127.0.0.1 -cp {free_port()}"
    command = [
        need("sipp"),
        *(options or ("-sn", "uas")),
        *places.split(),
        "-rtp_echo",
        "-m",
        "1",
        "-nostdin",
    ]
    with _running(command, folder, port) as process:
        yield f"sip:echo@127.0.0.1:{port}", process
