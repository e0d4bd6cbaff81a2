"""The response for every download that may be large."""

from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header


class Download(StreamingHttpResponse):
    """A file that is sent as it is made, under WSGI and ASGI alike."""

    def __init__(self, chunks: Iterator[bytes], filename: str, content_type: str) -> None:
        headers = {"Content-Disposition": content_disposition_header(True, filename)}
        super().__init__(chunks, content_type=content_type, headers=headers)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Under ASGI, Django would read the whole of a synchronous iterator into a list first.

        `sync_to_async` runs each step on the thread that ran the view, which owns the request's
        database connection.
        """
        try:
            if self.is_async:  # The host's middleware has replaced the content.
                async for part in super().__aiter__():
                    yield part
                return
            chunks = iter(self)
            while (chunk := await sync_to_async(lambda: next(chunks, None))()) is not None:
                yield chunk
        except BaseException:
            # The client has left or the export has failed. Django may not close the response then.
            await sync_to_async(self.close)()
            raise
