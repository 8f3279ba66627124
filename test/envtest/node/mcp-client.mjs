// Drives the gateway with the protocol makers' TypeScript client, which most editors use. It cancels its last call at the first
// notice that the turn is working, and stays connected until its standard input ends.
import { createRequire } from 'node:module';

const [modules, url, token] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const { Client } = require('@modelcontextprotocol/sdk/client/index.js');
const { StreamableHTTPClientTransport } = require('@modelcontextprotocol/sdk/client/streamableHttp.js');

const client = new Client({ name: 'editor', version: '1' });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }));
// From here on, the client checks each result against its tool's output schema.
await client.listTools();

const stop = new AbortController();
const onprogress = ({ message }) => {
  if (message.endsWith(': working')) {
    console.log(message);
    stop.abort();
  }
};
const ask = (prompt, request_id, options) =>
  client.callTool({ name: 'ask_a', arguments: { prompt, request_id, wait_seconds: 240 } }, undefined, { timeout: 300_000, ...options });

console.log((await ask('Hello.', 'first')).structuredContent.answer);
await ask('Wait.', undefined, { signal: stop.signal, onprogress }).catch((error) => console.log(String(error)));
process.stdin.resume().on('end', () => client.close());
