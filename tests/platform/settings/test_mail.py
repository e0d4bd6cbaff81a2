"""EMAIL_URL and ADMINS mean the same on every supported Django."""

import smtplib
from unittest import mock

from django.core.mail import mail_admins
from django.test import override_settings

from relayport.settings.mail import admins, mail_settings


def alert_through(url):
    with override_settings(ADMINS=admins(["ops@example.com"]), **mail_settings(url)):
        mail_admins("An alert", "Its text")


def test_an_alert_goes_to_the_server_in_the_url():
    with mock.patch.object(smtplib, "SMTP") as smtp:
        alert_through("smtp+tls://sample:pass%2Fword@mail.example.com:2525")

    assert smtp.call_args.args == ("mail.example.com", 2525)
    assert smtp.call_args.kwargs["timeout"] == 10
    session = smtp.return_value
    session.starttls.assert_called_once()
    session.login.assert_called_once_with("sample", "pass/word")
    assert session.sendmail.call_args.args[1] == ["ops@example.com"]


def test_an_alert_can_go_to_a_folder(tmp_path):
    alert_through(f"filemail:///{tmp_path}")

    (written,) = tmp_path.iterdir()
    assert "To: ops@example.com" in written.read_text()
