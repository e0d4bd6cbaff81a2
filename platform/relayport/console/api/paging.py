from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _
from rest_framework.exceptions import ParseError
from rest_framework.pagination import CursorPagination
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param


class Pages(CursorPagination):
    """`next` is the URL of the next page, or null. The view's `ordering` must be unique."""

    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 500
    invalid_cursor_message: Any = _("This cursor is not one of ours. Start again without it.")

    def get_ordering(self, request: Any, queryset: Any, view: Any) -> tuple[str, ...]:
        return (view.ordering,)

    def paginate_queryset(self, queryset: Any, request: Any, view: Any = None) -> Any:
        try:
            return super().paginate_queryset(queryset, request, view)
        except (ValueError, ValidationError) as error:
            raise ParseError(self.invalid_cursor_message) from error

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        next_page = {"type": "string", "format": "uri", "nullable": True}
        return {
            "type": "object",
            "required": ["results", "next"],
            "properties": {"results": schema, "next": next_page},
        }


class ListPages(Pages):
    """The same, for a list in memory that is sorted by the text attribute in `ordering`."""

    def paginate_queryset(self, queryset: Any, request: Any, view: Any = None) -> Any:
        after, size = request.query_params.get("cursor", ""), self.get_page_size(request) or 0
        rest = [row for row in queryset if getattr(row, view.ordering) > after]
        self.next_link = None
        if len(rest) > size:
            last = getattr(rest[size - 1], view.ordering)
            self.next_link = replace_query_param(request.build_absolute_uri(), "cursor", last)
        return rest[:size]

    def get_next_link(self) -> str | None:
        return self.next_link
