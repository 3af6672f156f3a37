"""Events on their way to the webhook, and alerts on theirs to people."""

import email
import email.policy
import hashlib
import hmac
import json
import lzma
import sqlite3
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from sqlalchemy import select

from tailcast_store import events, outbox
from tailcast_store.migrate import migrate
from tailcast_store.schema import Event
from testbed.markets import simulated_market, small_spec
from testbed.servers import eventually, free_port
from testbed.service import Client, Deployment, Rehearsal, kill_group
from tests.service.test_released_stores import STORES

NOW = "2020-01-02T00:00"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append((self.headers, body))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received, server.status = [], 500
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def mailbox():
    box = SimpleNamespace(port=free_port(), messages=[])

    async def keep(server, session, envelope):
        box.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    server = Controller(SimpleNamespace(handle_DATA=keep), "127.0.0.1", box.port)
    server.start()
    yield box
    server.stop()


def change(service, action):
    database = service.database()
    with database.write() as session:
        action(session)
    database.engine.dispose()


def emit(service, type, *messages):
    def each(session):
        for text in messages:
            events.emit(session, type, text, occasion=text, model="book", job=None)

    change(service, each)


def is_alarmed(service):
    return service.client.read("/v1/monitors", monitor="undelivered_events")[0]["alert"]


def statuses(service):
    return [[each["status"] for each in e["deliveries"]] for e in service.client.read("/v1/events")]


def test_the_webhook_gets_what_it_is_owed_or_is_given_up_on(backend, tmp_path, receiver):
    hook = {"webhook_url": f"http://{receiver.address}/", "webhook_secret": "hush"}
    with Rehearsal(tmp_path, backend, NOW, workers=1, **hook) as service:
        client = service.client
        del service.settings["webhook_url"]
        service.spawn("serve", "--port", port := free_port(), "--workers", 0)
        service.settings |= hook
        with Client(f"http://127.0.0.1:{port}") as without_a_webhook:
            eventually(without_a_webhook.is_up)
        client.upload("market", simulated_market())
        client.save_model("watched", small_spec("market"))
        eventually(lambda: is_alarmed(service))
        kill_group(service.api)
        receiver.status = 204
        service.start_api()
        service.wait_until_ready()
        [event] = eventually(lambda: [e for e in client.read("/v1/events") if e["delivered_at"]])
        assert len(receiver.received) >= 2 and not is_alarmed(service)
        for headers, body in receiver.received:
            signed = f"{headers['Tailcast-Timestamp']}.".encode() + body
            signature = hmac.new(b"hush", signed, hashlib.sha256).hexdigest()
            assert headers["Tailcast-Signature"] == f"sha256={signature}"
            sent = json.loads(body)
            assert (sent["id"], sent["type"]) == (event["id"], "forecast.issued")
            assert sent["details"]["period"] == "2020-01"

        receiver.status = 400
        emit(service, "fit.failed", "refused")
        eventually(lambda: statuses(service)[0] == ["given_up"])
        refused = client.read("/v1/events")[0]
        assert (refused["attempts"], refused["delivery_error"]) == (1, "HTTP 400")

        receiver.status = 503
        emit(service, "fit.failed", "unheard")
        eventually(lambda: client.read("/v1/events")[0]["delivery_error"])
        # The last attempt, due a year on by a clock that has since been put back.
        service.sql(
            "UPDATE deliveries SET attempts = :n, send_after = :at WHERE send_after IS NOT NULL",
            n=outbox.MOST_ATTEMPTS - 1,
            at=time.time() + 365 * 86_400,
        )
        eventually(lambda: statuses(service)[0] == ["given_up"])
        assert is_alarmed(service)
        receiver.status = 200
        emit(service, "fit.failed", "heard")
        eventually(lambda: not is_alarmed(service))


def test_people_get_alerts_together_and_hear_of_a_retraction(backend, tmp_path, receiver, mailbox):
    mail = f"mailto://127.0.0.1:{mailbox.port}?from=tailcast@example.test&to=risk@example.test"
    addresses = f"{mail}&format=html json://desk:s3cret@{receiver.address}/"
    with Rehearsal(tmp_path, backend, NOW, workers=1, notify_urls=addresses) as service:
        emit(service, "forecast.issued", "mere news")
        emit(
            service, "forecast.breached", "<b>fund</b> fell", *(f"fund {n} fell" for n in range(99))
        )
        eventually(lambda: is_alarmed(service))
        receiver.status = 200
        eventually(lambda: not is_alarmed(service) and mailbox.messages)
        [message] = mailbox.messages
        assert message["Subject"] == "Tailcast: 100 forecast.breached"
        assert "&lt;b&gt;fund" in message.get_body(["html"]).get_content()
        lines = json.loads(receiver.received[-1][1])["message"].splitlines()
        assert lines[0] == "book forecast.breached: <b>fund</b> fell"
        assert lines[-1] == f"And {101 - len(lines)} more at /v1/events."
        assert service.client.read("/v1/events", type="forecast.issued")[0]["deliveries"] == []
        assert statuses(service)[0] == ["delivered", "delivered"]
        assert "s3cret" not in service.log() + service.client.get("/v1/events").text

        wrong = select(Event).filter_by(message="fund 7 fell")
        change(service, lambda session: events.end(session, session.scalar(wrong), retracted=True))
        eventually(lambda: len(mailbox.messages) == 2)
        text = mailbox.messages[1].get_body(["plain"]).get_content()
        assert " ".join(text.split()) == (
            "Retracted after a correction: book forecast.breached: fund 7 fell"
        )


def test_an_address_that_apprise_cannot_use_stops_the_start(tmp_path):
    service = Deployment(tmp_path, notify_urls="slak://s3cret/channel")
    error = service.cli("serve", "--port", service.port, succeeds=False)
    assert "slak address in TAILCAST_NOTIFY_URLS" in error
    assert "s3cret" not in error and "Traceback" not in error


def test_a_released_store_keeps_what_its_webhook_took_and_is_owed(tmp_path):
    service = Deployment(tmp_path)
    (path := tmp_path / "home" / "tailcast.db").parent.mkdir()
    path.write_bytes(lzma.decompress((STORES / "0.1.0.db.xz").read_bytes()))
    with closing(sqlite3.connect(path)) as store, store:
        store.execute("UPDATE events SET attempts = 1, delivered_at = created_at WHERE number = 1")
        store.execute(
            "UPDATE events SET attempts = 3, send_after = 5, delivery_error = 'HTTP 500' "
            "WHERE number = 2"
        )
    migrate(service.database())
    kept = "SELECT event, attempts, send_after, error, delivered_at IS NULL FROM deliveries"
    assert sorted(service.sql(kept))[:2] == [(1, 1, None, None, 0), (2, 3, 5, "HTTP 500", 1)]
    assert service.sql("SELECT name FROM channels") == [("webhook",)]
