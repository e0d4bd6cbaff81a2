// Signs in with the official TypeScript client's own OAuth flow, knowing only the MCP URL.
// It prints one line of JSON for a page to open, and for the result of each call on standard input.
import assert from "node:assert";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";

const [major, url] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport, UnauthorizedError } =
  major === "1"
    ? {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
        ...(await import("@modelcontextprotocol/sdk/client/auth.js")),
      }
    : await import("@modelcontextprotocol/client");

const say = (message) => console.log(JSON.stringify(message));

const listener = createServer((_request, response) => response.end("Signed in."));
await once(listener.listen(0, "127.0.0.1"), "listening");
const redirectUrl = `http://127.0.0.1:${listener.address().port}/callback`;
const redirected = once(listener, "request");

const saved = { state: randomUUID() };
const authProvider = {
  redirectUrl,
  clientMetadata: {
    client_name: "Sample client",
    redirect_uris: [redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  },
  state: () => saved.state,
  clientInformation: () => saved.client,
  saveClientInformation: (client) => void (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => void (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
  discoveryState: () => saved.discovery,
  saveDiscoveryState: (discovery) => void (saved.discovery = discovery),
  redirectToAuthorization: (address) => say({ open: address }),
};
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const newClient = () => new Client({ name: "test", version: "1" });

const refused = newTransport();
await assert.rejects(newClient().connect(refused), UnauthorizedError);
const [request] = await redirected;
const answer = new URL(request.url, redirectUrl).searchParams;
assert.equal(answer.get("state"), saved.state);
await refused.finishAuth(major === "1" ? answer.get("code") : answer);

const client = newClient();
await client.connect(newTransport());
say({ tools: (await client.listTools()).tools.map((tool) => tool.name) });
for await (const line of createInterface({ input: process.stdin })) {
  say({ result: await client.callTool(JSON.parse(line)) });
}
await client.close();
listener.close();
listener.closeAllConnections();
