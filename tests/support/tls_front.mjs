// What stands before a hosted Temporal: it speaks TLS and wants an API key. Usage: DIRECTORY TEMPORAL_ADDRESS KEY
// While the file `lose` in the directory names a call, that call goes through but its connection is then cut.
import { readFileSync } from "node:fs";
import http2 from "node:http2";

const [directory, address, apiKey] = process.argv.slice(2);
const read = (name) => readFileSync(`${directory}/${name}`, "utf8");
const temporal = http2.connect(`http://${address}`);
const server = http2.createSecureServer({ key: read("key.pem"), cert: read("certificate.pem") });

server.on("stream", (call, headers) => {
  call.on("error", () => {});
  if (headers.authorization !== `Bearer ${apiKey}`) {
    const refusal = { "grpc-status": 16, "grpc-message": `Not valid: ${headers.authorization}` };
    return call.respond({ "content-type": "application/grpc", ...refusal }, { endStream: true });
  }
  const onward = call.pipe(temporal.request({ ...headers, ":scheme": "http" }));
  onward.on("response", (answer) => {
    if (call.destroyed) return;
    if (headers[":path"].endsWith(`/${read("lose")}`)) return call.session.destroy();
    if ("grpc-status" in answer) return call.respond(answer, { endStream: true });
    call.respond(answer, { waitForTrailers: true });
    onward.on("trailers", (trailers) => call.on("wantTrailers", () => call.sendTrailers(trailers)));
    onward.pipe(call);
  });
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
