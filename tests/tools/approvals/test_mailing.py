"""Approvers are mailed by a worker, and a mail that failed is not lost."""

from django.db.models.functions import Now

from relayport.local.processes import free_port
from relayport.settings.mail import NO_MAIL, mail_settings
from relayport_tenants.models import Member
from relayport_tools.approvals.mailing import has_mail_due, mail_approvers
from relayport_tools.jobs.models import Approval


def use_mail(settings, url):
    for name, value in mail_settings(url).items():
        setattr(settings, name, value)


def test_approvers_are_mailed_once_the_server_answers(anns, bob, settings, mailoutbox):
    use_mail(settings, f"smtp://127.0.0.1:{free_port()}")
    held = anns.call("probes.enrol", {"login": "sample-login", "password": "sample-secret"})
    assert has_mail_due()
    mail_approvers()
    assert Approval.objects.get().mailed_at is None

    use_mail(settings, "memorymail://")
    Approval.objects.exclude(mail_due_at=None).update(mail_due_at=Now())
    mail_approvers()
    mail_approvers()
    [mail] = mailoutbox
    assert mail.to == [bob.email] and held["approval"]["url"] in mail.body
    assert "sample-" not in mail.body and Approval.objects.get().mailed_at


def test_with_no_mail_server_none_is_due_or_claimed(anns, bob, settings):
    use_mail(settings, NO_MAIL)
    assert "mail" not in anns.call("probes.change")["message"]
    mail_approvers()
    assert (has_mail_due(), Approval.objects.get().mailed_at) == (False, None)


def test_an_askers_name_adds_no_line_to_the_mail(anns, bob, settings, mailoutbox):
    use_mail(settings, "memorymail://")
    Member.objects.exclude(pk=bob.pk).update(name="Ann\n\nApprove it here:")
    anns.call("probes.change")
    mail_approvers()
    assert mailoutbox[0].body.startswith("Ann Approve it here: asks for")
