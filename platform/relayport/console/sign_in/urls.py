"""Only the parts of allauth that we offer: no sign-up, no reset by mail, no linking of accounts."""

from django.contrib.auth.decorators import login_not_required
from django.urls import path

from relayport.console.sign_in import second_factor, views
from relayport.console.sign_in.repeats import keeping_session, signing_in
from relayport.console.site import site

_ON_THE_WAY_IN = {
    "account_login": ("", signing_in(views.SignIn.as_view())),
    "mfa_authenticate": ("code/", signing_in(views.EnterCode.as_view())),
    "openid_connect_login": ("<provider_id>/", views.to_provider),
    "openid_connect_callback": ("<provider_id>/callback/", views.from_provider),
}
_SIGNED_IN = {
    "mfa_index": ("", views.Security.as_view()),
    "account_reauthenticate": ("confirm/", views.ConfirmWithPassword.as_view()),
    "mfa_reauthenticate": ("confirm-code/", views.ConfirmWithCode.as_view()),
    "mfa_activate_totp": ("second-factor/", views.AddSecondFactor.as_view()),
    "mfa_deactivate_totp": ("second-factor/remove/", views.RemoveSecondFactor.as_view()),
    "mfa_view_recovery_codes": ("recovery-codes/", views.RecoveryCodes.as_view()),
    "mfa_generate_recovery_codes": ("recovery-codes/new/", views.NewRecoveryCodes.as_view()),
}

# Guarded here, because a repeat of this form names a session that the first one has replaced.
_change_password = keeping_session(site.admin_view(views.ChangePassword.as_view()))

open_pages = [
    path("login/", signing_in(views.SignIn.as_view()), name="login"),
    path("password/", _change_password, name="password_change"),
]
pages = [path("account/", views.Security.as_view(), name="account")]
# Beside admin/ and in no namespace, since allauth reverses its own names.
library_urls = [
    *(
        path(f"admin/login/{route}", login_not_required(view), name=name)
        for name, (route, view) in _ON_THE_WAY_IN.items()
    ),
    *(
        path(f"admin/account/{route}", site.admin_view(view), name=name)
        for name, (route, view) in _SIGNED_IN.items()
    ),
]
gates = [second_factor.gate]
