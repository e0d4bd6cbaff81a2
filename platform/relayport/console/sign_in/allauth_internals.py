"""The private parts of allauth that we use."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.internal.stagekit import clear_login
from django.http import HttpRequest

from relayport.console.sign_in import known_browsers


def abandon_sign_in(request: HttpRequest) -> None:
    """allauth leads back to the code page for as long as a sign-in waits for its code."""
    clear_login(request)


class AdapterCountingPerBrowser(DefaultAccountAdapter):
    """Counts failed sign-ins for each user name, apart for each browser that it has signed in on.

    allauth lets a project choose the limit, but not what is counted. Its own key holds the Host
    header, so a guesser would get a new set of tries for each port number written there.
    """

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        name = credentials.get("username", "").casefold()
        # The prefix also keeps a typed name apart from the keys of second factors.
        return f"{known_browsers.browser_id(request, name)}:{name}"
