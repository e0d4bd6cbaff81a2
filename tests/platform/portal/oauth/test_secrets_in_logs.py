import logging


def test_debug_logs_hold_no_code_or_token(oauth, caplog):
    caplog.set_level(logging.DEBUG)
    code = oauth.code()
    first = oauth.exchange(code).json()
    second = oauth.refresh(first).json()
    tokens = [each[kind] for each in (first, second) for kind in ("access_token", "refresh_token")]
    assert [secret for secret in (code, *tokens) if secret in caplog.text] == []
