"""Rules on a clock that the test moves, and channels on loopback."""

import email
import email.policy
import socketserver
import threading
from datetime import timedelta

from django.utils import timezone

from access.secrets import encrypt
from db.fields import new_id
from insights.alerts.forms import new_rule
from insights.alerts.models import Delivery, Rule
from insights.alerts.rules.evaluation import evaluate
from runs.models import Run


class Watch:
    def __init__(self, environment):
        self.environment, self.now, self._heard = environment, timezone.now().replace(second=30), 0

    def rule(self, kind="failure_rate", **settings):
        rule = new_rule(self.environment, kind, changed_at=self.now, **settings)
        rule.save()
        return rule

    def channel(self, name="ops", url="http://127.0.0.1/unused"):
        return self.environment.channels.create(name=name, service="Webhook", encrypted_url=encrypt(url))

    def runs(self, function, failed=0, completed=0, active_ms=100, ago=timedelta(seconds=10), **fields):
        times = dict.fromkeys(["queued_at", "started_at", "ended_at"], self.now - ago)
        fields |= {"environment": self.environment, "function": function, "source": "json", "active_ms": active_ms}
        statuses = ["failed"] * failed + ["completed"] * completed
        Run.objects.bulk_create(Run(id=new_id(), status=status, **times, **fields) for status in statuses)

    def after(self, **length):
        """Evaluates that much later, and gives each rule's verdict."""
        self.now += timedelta(**length)
        assert evaluate(self.environment, self.environment.alert_rules.all(), self.now)
        return " ".join(Rule.objects.values_list("verdict", flat=True))

    def news(self):
        """The messages that were queued since this was last asked."""
        deliveries = list(Delivery.objects.filter(id__gt=self._heard))
        self._heard = max([self._heard, *(one.id for one in deliveries)])
        return [one.message for one in deliveries]

    def headings(self):
        return [message["title"].partition(" in ")[0] for message in self.news()]


class MailServer:
    """It refuses any recipient named nobody."""

    def __init__(self):
        self.mails = mails = []

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                self.wfile.write(b"220 ready\r\n")
                for line in self.rfile:
                    if line.upper().startswith(b"DATA"):
                        self.wfile.write(b"354 go on\r\n")
                        text = b"".join(iter(self.rfile.readline, b".\r\n"))
                        mails.append(email.message_from_bytes(text, policy=email.policy.default))
                    self.wfile.write(b"550 unknown\r\n" if b"<nobody@" in line else b"250 ok\r\n")

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self.url = f"mailto://127.0.0.1:{self._server.server_address[1]}?from=stepwell@example.com"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
