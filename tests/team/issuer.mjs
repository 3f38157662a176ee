// npm's oidc-provider with its own login pages: `node issuer.mjs FOLDER PORT AUDIENCE`.
import { generateKeyPairSync } from "node:crypto";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [folder, port, audience] = process.argv.slice(2);
const { default: Provider } = await import(pathToFileURL(createRequire(`${folder}/`).resolve("oidc-provider")));
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys: [key] },
  clients: [{ client_id: "app", token_endpoint_auth_method: "none", redirect_uris: ["http://127.0.0.1/back"] }],
  features: {
    resourceIndicators: {
      defaultResource: () => audience,
      useGrantedResource: () => true,
      getResourceServerInfo: () => ({ audience, scope: "mcp", accessTokenFormat: "jwt" }),
    },
  },
  ttl: { AccessToken: (_, token) => (token.accountId.startsWith("brief") ? 1 : 600) },
  extraTokenClaims: (_, token) => ({ roles: token.accountId.endsWith("approver") ? ["approver"] : [] }),
}).listen(port, "127.0.0.1");
