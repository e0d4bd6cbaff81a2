"""A GraphQL server on graphql-core. Each bearer token has its own notes."""

import json
import sys
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from graphql import GraphQLError, build_schema, graphql_sync

SCHEMA = build_schema("""
type Note { id: ID!, text: String! }
type NoteEdge { node: Note!, cursor: String! }
type PageInfo { hasNextPage: Boolean!, endCursor: String }
type NoteConnection { edges: [NoteEdge!]!, pageInfo: PageInfo! }
type Query { notes(first: Int, after: String): NoteConnection!, note(id: ID!): Note }
type Mutation { createNote(text: String!): Note! }
""")
NOTES = defaultdict(list)


class Account:
    def __init__(self, token):
        self.token, self.rows = token, NOTES[token]

    def notes(self, info, first=10, after=None):
        start = int(after or 0)
        edges = [{"node": row, "cursor": n} for n, row in enumerate(self.rows, 1)][start:][:first]
        end = start + len(edges)
        return {"edges": edges, "pageInfo": {"hasNextPage": end < len(self.rows), "endCursor": end}}

    def note(self, info, id):
        for row in self.rows:
            if row["id"] == id:
                return row
        raise GraphQLError("No such note.", extensions={"code": "NOT_FOUND"})

    def createNote(self, info, text):
        self.rows.append({"id": f"n{sum(map(len, NOTES.values()))}", "text": text})
        if text == "cut me off":
            raise SystemExit  # Ends this request's thread, with no reply.
        return self.rows[-1]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        account = Account(self.headers["Authorization"])
        result = graphql_sync(SCHEMA, asked["query"], account, None, asked.get("variables"))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(result.formatted).encode())


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
