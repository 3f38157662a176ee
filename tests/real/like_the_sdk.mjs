// Reads cases as JSON on stdin. For each, prints what the TypeScript SDK's two versions could list and call.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(`${process.argv[2]}/`);
const first = (name) => require(`@modelcontextprotocol/sdk/client/${name}.js`);
const sdks = {
  1: { ...first("index"), ...first("streamableHttp"), ...first("sse"), ...first("stdio") },
  2: { ...require("@modelcontextprotocol/client"), ...require("@modelcontextprotocol/client/stdio") },
};
console.warn = () => {}; // of what a real client should store with its login
const within = { timeout: 20_000 };

// Keeps a login in memory, and plays a user who agrees to everything.
function loginFor({ clientId }) {
  const kept = { client: clientId && { client_id: clientId } };
  const redirectUrl = "http://localhost:1/callback";
  return {
    kept,
    redirectUrl,
    clientMetadata: { client_name: "test", redirect_uris: [redirectUrl] },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    async redirectToAuthorization(page) {
      kept.answer = new URL((await fetch(page, { redirect: "manual" })).headers.get("location")).searchParams;
    },
  };
}

async function use(version, wanted) {
  const sdk = sdks[version];
  const authProvider = wanted.login ? loginFor(wanted) : undefined;
  const transport = () =>
    wanted.argv
      ? new sdk.StdioClientTransport({ command: wanted.argv[0], args: wanted.argv.slice(1), stderr: "ignore" })
      : new sdk[wanted.old ? "SSEClientTransport" : "StreamableHTTPClientTransport"](new URL(wanted.url), { authProvider });
  const client = new sdk.Client({ name: "test", version: "1" });
  try {
    if (authProvider) {
      const refused = transport();
      await client.connect(refused, within).catch(() => {});
      const { answer } = authProvider.kept;
      await refused.finishAuth(answer.get("code"), answer.get("iss") ?? undefined);
    }
    await client.connect(transport(), within);
    const { tools } = await client.listTools(undefined, within);
    const call = { name: "a", arguments: {} };
    const result = await (version === 1 ? client.callTool(call, undefined, within) : client.callTool(call, within));
    return { tools: tools.map((tool) => tool.name), text: result.content[0].text };
  } catch (error) {
    return { error: String(error).slice(0, 200) };
  } finally {
    await client.close();
  }
}

const cases = JSON.parse(readFileSync(0, "utf8"));
console.log(JSON.stringify(await Promise.all(cases.map((wanted) => use(wanted.version, wanted)))));
process.exit(0);
