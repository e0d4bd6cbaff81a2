from django.urls import path

from relayport.console.subject import Subject
from relayport.embedding.apps import is_hosted
from relayport.embedding.sign_in import change_password, sign_in

in_a_host = Subject(
    pages=[path("password/", change_password, name="password_change")],
    open_pages=[path("login/", sign_in, name="login")],
)
subject = in_a_host if is_hosted() else Subject()
