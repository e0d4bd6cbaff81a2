from django.utils.module_loading import import_string

from relayport.console.staff import SIGN_IN_APP, keeps_accounts
from relayport.console.subject import Subject

# allauth's models can be imported only where its apps are installed.
subject = import_string(f"{SIGN_IN_APP}.routes.subject") if keeps_accounts() else Subject()
