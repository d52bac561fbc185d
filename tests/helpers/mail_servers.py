"""Real Dovecot and an SMTP server on loopback, and a receiver for the owner's messages."""

import getpass
import grp
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import make_msgid
from pathlib import Path

from aiosmtpd.controller import Controller
from imapclient import IMAPClient
from record_support import free_port
from support import need

ADDRESS, PASSWORD = "sam@shop.test", "a password"
DOVECOT = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl = no
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:{folder}/mail
passdb {{
  driver = static
  args = nopassword=y
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail
}}
service anvil {{
  chroot =
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
}}
"""


def letter(subject, text, sender="Ana Ruiz <ana@else.test>", **headers):
    mail = EmailMessage()
    for name, value in {
        "From": sender,
        "Subject": subject,
        "Message_ID": make_msgid(domain="else.test"),
        **headers,
    }.items():
        mail[name.replace("_", "-")] = value
    mail.set_content(text)
    return mail


class Post:
    def __init__(self):
        self.imap_port, self.smtp_port, self.sent = free_port(), free_port(), []
        self.urls = {
            "imap": f"imap://127.0.0.1:{self.imap_port}",
            "smtp": f"smtp://127.0.0.1:{self.smtp_port}",
        }
        self.variables = {f"MAIL_{name.upper()}": url for name, url in self.urls.items()}
        self.variables |= {"MAIL_ADDRESS": ADDRESS, "MAIL_PASSWORD": PASSWORD}

    async def handle_DATA(self, server, session, envelope):
        self.sent.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        return "250 OK"

    @contextmanager
    def _client(self):
        with IMAPClient("127.0.0.1", self.imap_port, ssl=False) as client:
            client.login(ADDRESS, PASSWORD)
            yield client

    def deliver(self, mail):
        with self._client() as client:
            client.append("INBOX", mail.as_bytes())

    def folder(self, name):
        """Each mail with its flags."""
        with self._client() as client:
            if not client.folder_exists(name):
                return []
            client.select_folder(name, readonly=True)
            found = client.fetch(client.search(), ["BODY.PEEK[]", "FLAGS"]).values()
            return [
                (message_from_bytes(each[b"BODY[]"], policy=policy.default), each[b"FLAGS"]) for each in found
            ]


@contextmanager
def post_office():
    post, user = Post(), "nobody" if os.geteuid() == 0 else getpass.getuser()
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        shutil.chown(folder, user)
        group = grp.getgrgid(pwd.getpwnam(user).pw_gid).gr_name
        (config := Path(folder) / "conf").write_text(
            DOVECOT.format(folder=folder, user=user, group=group, port=post.imap_port)
        )
        smtp = Controller(post, "127.0.0.1", post.smtp_port)
        with subprocess.Popen([need("dovecot"), "-F", "-c", config]) as dovecot:
            try:
                smtp.start()
                while dovecot.poll() is None:
                    with suppress(OSError), socket.create_connection(("127.0.0.1", post.imap_port)):
                        break
                    time.sleep(0.05)
                yield post
            finally:
                dovecot.terminate()
                smtp.stop()
