from tests.platform.console.routes import EVERYONE, PUBLIC, api, page

ROUTES = [
    page("GET", "index", EVERYONE),
    page("GET", "login", PUBLIC),
    page("POST", "logout", EVERYONE),
    page("POST", "language", PUBLIC, data={"language": "id"}),
    page("GET", "password_change", EVERYONE),
    api("GET", "reference", PUBLIC),
    api("GET", "openapi", PUBLIC),
]
