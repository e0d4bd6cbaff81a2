// Makes the calls given on standard input with version 1 or 2 of the official TypeScript client.
import { json } from "node:stream/consumers";

const [major, mode] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  major === "1"
    ? {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      }
    : await import("@modelcontextprotocol/client");

const { url, token, manifest_uri, calls } = await json(process.stdin);
const transport = new StreamableHTTPClientTransport(new URL(url), {
  requestInit: { headers: { Authorization: `Bearer ${token}` } },
});
const client = new Client({ name: "test", version: "1" }, mode && { versionNegotiation: { mode } });
client.onerror = (error) => {
  if (error.name !== "AbortError") throw error;
};
await client.connect(transport);

const seen = {
  version: transport.protocolVersion,
  tools: (await client.listTools()).tools,
  resources: (await client.listResources()).resources,
  manifest: await client.readResource({ uri: manifest_uri }),
  results: [],
};
for (const call of calls) seen.results.push(await client.callTool(call));
await client.close();
console.log(JSON.stringify(seen));
