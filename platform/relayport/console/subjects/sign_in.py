from relayport.console.staff import keeps_accounts
from relayport.console.subject import Subject

# allauth's models can be imported only where its apps are installed.
if keeps_accounts():
    from relayport.console.sign_in.routes import subject
else:
    subject = Subject()

__all__ = ["subject"]
