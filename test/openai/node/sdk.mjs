// Run by node_test.go, which has made the Agents and scripted their models.
import assert from 'node:assert/strict';
import OpenAI from 'openai';

assert.ok(process.env.GATEWAY_URL);
const client = new OpenAI({ baseURL: `${process.env.GATEWAY_URL}/v1`, apiKey: process.env.GATEWAY_TOKEN });
const echo = 'I am a scripted model, not an LLM. You said: ';

const models = [];
for await (const model of client.models.list()) models.push(model.id);
assert.deepEqual(models, ['a', 'broken', 'down', 'shaped']);

// Responses: whole, through the stream helper, and resumed by id.
const first = await client.responses.create({ model: 'a', input: 'run: echo kept | tee note' });
assert.equal(first.output_text, 'kept\n');

let snapshot = '';
const stream = client.responses.stream({ model: 'a', input: 'run: cat note', previous_response_id: first.id });
stream.on('response.output_text.delta', (event) => (snapshot = event.snapshot));
const second = await stream.finalResponse();
assert.deepEqual([snapshot, second.output_text, second.status, second.usage.total_tokens], ['kept\n', 'kept\n', 'completed', 30]);

const queued = await client.responses.create({ model: 'a', input: 'Later.', conversation: second.conversation.id, background: true });
const resumed = await client.responses.stream({ response_id: queued.id, starting_after: 1 }).finalResponse();
assert.equal(resumed.output_text, `${echo}Later.`);
assert.equal((await client.responses.retrieve(queued.id)).output_text, resumed.output_text);

// The output of a response is valid input.
const replayed = await client.responses.create({ model: 'a', store: false, input: [...second.output, { role: 'user', content: 'Again.' }] });
assert.match(replayed.output_text, /<assistant>\nkept/);

const conversation = await client.conversations.create();
const format = { type: 'json_schema', name: 'verdict', strict: true, schema: { type: 'object', required: ['flaky'] } };
const parsed = await client.responses.parse({ model: 'shaped', input: 'Is it?', conversation: conversation.id, text: { format } });
assert.deepEqual(parsed.output_parsed, { flaky: true });
assert.equal((await client.conversations.delete(conversation.id)).deleted, true);

// Chat: the helper's message goes back as it came, and finds the files.
const messages = [{ role: 'user', content: 'run: echo chat | tee note' }];
const streamed = await client.chat.completions.stream({ model: 'a', messages, stream_options: { include_usage: true } }).finalChatCompletion();
assert.deepEqual([streamed.choices[0].message.content, streamed.choices[0].finish_reason, streamed.usage.total_tokens], ['chat\n', 'stop', 30]);
messages.push(streamed.choices[0].message, { role: 'user', content: [{ type: 'text', text: 'run: cat note' }] });
assert.equal((await client.chat.completions.create({ model: 'a', messages })).choices[0].message.content, 'chat\n');

// Images and files.
const url = 'data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7';
const seen = await client.responses.create({ model: 'a', previous_response_id: queued.id, input: [{ role: 'user', content: [{ type: 'input_image', image_url: url, detail: 'auto' }] }] });
assert.match(seen.output_text, /I was sent: image\/\w+ 1x1$/);
const file = { filename: 'note.txt', file_data: `data:text/plain;base64,${btoa('Remember.')}` };
const filed = await client.chat.completions.create({ model: 'a', messages: [{ role: 'user', content: [{ type: 'text', text: 'Read it.' }, { type: 'file', file }] }] });
assert.match(filed.choices[0].message.content, /note\.txt/);
const remote = [{ role: 'user', content: [{ type: 'image_url', image_url: { url: 'https://images.invalid/a.png' } }] }];
await assert.rejects(client.chat.completions.create({ model: 'a', messages: remote }), { status: 400, message: /fetches nothing/ });

// Errors.
await assert.rejects(client.responses.create({ model: 'a', input: 'Hi.', temperature: 3 }), { status: 400, param: 'temperature', type: 'invalid_request_error' });
await assert.rejects(client.chat.completions.create({ model: 'none', messages }), OpenAI.NotFoundError);
await assert.rejects(client.responses.create({ model: 'down', input: 'Hi.' }), { status: 502, code: 'provider_error' });
await assert.rejects(client.chat.completions.stream({ model: 'down', messages }).finalContent(), { code: 'provider_error' });
assert.equal((await client.responses.stream({ model: 'down', input: 'Hi.' }).finalResponse()).status, 'failed');
await assert.rejects(client.responses.stream({ model: 'broken', input: 'Hi.' }).finalResponse(), { code: 'reply_discarded' });

console.log('ok');
