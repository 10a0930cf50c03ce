import ssl
import subprocess

import pytest

from signoff.followers import follower
from tests.followers.receivers import PATH, SECRET, Receiver, until
from tests.support import needs
from tests.support.warm import kill

REPLICA = """
import asyncio, sys
from signoff import Guard
from signoff.followers import run_followers
asyncio.run(run_followers(Guard(sys.argv[1])))
"""


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(follower, "BEAT_SECONDS", 0.03)
    monkeypatch.setattr(follower, "FIRST_PAUSE_SECONDS", 0.02)


@pytest.fixture
def hook(monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("HOOK_URL", receiver.url + PATH)
        monkeypatch.setenv("HOOK_SECRET", SECRET)
        yield receiver


@pytest.fixture
def chat(monkeypatch):
    """Receives what Apprise's `json://` service sends: a title and a message."""
    # Apprise pauses between mails, and loads the system's certificates for each.
    monkeypatch.setattr(needs.module("apprise").URLBase, "throttle", lambda *_, **__: None)
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda *_: None)
    with Receiver() as receiver:
        monkeypatch.setenv("CHAT_URL", receiver.url.replace("http", "json") + PATH)
        yield receiver


@pytest.fixture
def killed_replica(local_shop, warm_python):
    """Runs the followers in another process, and kills that once a condition holds."""

    async def run(once):
        command = [*warm_python, "-c", REPLICA, local_shop.folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as replica:
            try:
                await until(once)
            finally:
                kill(replica)

    return run
