from relayport.console.site import site
from relayport.console.sources.connection_admin import ConnectionAdmin
from relayport.console.sources.source_admin import SourceAdmin, SourceToolAdmin
from relayport_tools.sources.models import Connection, Source, SourceTool

site.register(Source, SourceAdmin)
site.register(SourceTool, SourceToolAdmin)
site.register(Connection, ConnectionAdmin)
