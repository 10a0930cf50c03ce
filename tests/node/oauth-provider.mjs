// A real OAuth provider on loopback. It prints its issuer, and ends when its input closes.
//
//   node oauth-provider.mjs '{"keys": [a private JWK]}'
//
// Clients may register themselves, and its sign-in page takes any password. Its access tokens are
// JWTs for whichever resource was asked for. The ready-made clients have the secret "secret".
import { createSecretKey } from "node:crypto";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const jwks = JSON.parse(process.argv[2]);
const tokens = {
  robot: {},
  brief: { accessTokenTTL: 1 },
  symmetric: { jwt: { sign: { alg: "HS256", key: createSecretKey(Buffer.alloc(32, "k")) } } },
};

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  jwks,
  clients: Object.keys(tokens).map((client_id) => ({
    client_id,
    client_secret: "secret",
    grant_types: ["client_credentials"],
    response_types: [],
  })),
  scopes: ["openid", "offline_access", "tools"],
  cookies: { keys: ["for-tests-only"] },
  features: {
    registration: { enabled: true },
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, audience, client) => ({
        audience,
        scope: "tools",
        accessTokenFormat: "jwt",
        ...tokens[client.clientId],
      }),
    },
  },
  extraTokenClaims: () => ({ roles: ["caller", "approver", "auditor", "admin"] }),
});
server.on("request", provider.callback());

process.stdin.on("end", () => process.exit()).resume();
console.log(`issuer ${issuer}`);
