// Serves the functions that a test wrote, with the official TypeScript SDK: node app.cjs SETTINGS_AS_JSON
const http = require("node:http");
const { createRequire } = require("node:module");

const settings = JSON.parse(process.argv[2]);
const requireSdk = createRequire(`${__dirname}/v${settings.major}/`);
const sdk = requireSdk("inngest");
const { serve } = requireSdk("inngest/node");

const evaluate = (source, scope) => new Function(...Object.keys(scope), source)(...Object.values(scope));
const report = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);
const see = (value) => (report({ seen: value ?? null }), value);
const event = (suffix = "go") => `${settings.id}/${suffix}`;

const client = new sdk.Inngest({
  id: settings.id,
  baseUrl: settings.server,
  eventKey: "test",
  isDev: false,
  logger: { debug() {}, info() {}, warn() {}, error() {} },
  ...evaluate(`return ${settings.client}`, { require: requireSdk }),
});

const functions = [];
function fn({ id = "work", triggers = [{ event: event() }], ...config }, handler) {
  const declared =
    settings.major === 3
      ? client.createFunction({ id, ...config }, triggers, handler)
      : client.createFunction({ id, triggers, ...config }, handler);
  functions.push(declared);
  return declared;
}

// A side effect inside a step: seeing it twice means that the step ran twice.
const note = (step, value, id = "note") => step.run(id, () => see(value));
evaluate(settings.source, { require: requireSdk, sdk, client, functions, fn, note, see, event });

const server = http.createServer().listen(0, "127.0.0.1", () => {
  const origin = `http://127.0.0.1:${server.address().port}`;
  const handle = serve({ client, functions, serveOrigin: origin, serveHost: origin, ...settings.serve });
  server.on("request", (request, response) => {
    if (request.method === "POST") report({ call: request.url });
    response.on("finish", () => report({ status: response.statusCode }));
    handle(request, response);
  });
  report({ url: `${origin}/api/inngest` });
});
process.stdin.on("end", process.exit).resume();
