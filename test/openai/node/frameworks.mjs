// Run by node_test.go. Each framework is used as its own documentation shows, with only the base URL and the key set.
import assert from 'node:assert/strict';
import { createOpenAI } from '@ai-sdk/openai';
import { ChatOpenAI } from '@langchain/openai';
import { Agent, MemorySession, OpenAIProvider, Runner, setTracingDisabled, tool as agentsTool } from '@openai/agents';
import { generateText, Output, stepCountIs, streamText, tool } from 'ai';
import { createAgent, tool as langChainTool } from 'langchain';
import { z } from 'zod';

assert.ok(process.env.GATEWAY_URL);
const baseURL = `${process.env.GATEWAY_URL}/v1`;
const apiKey = process.env.GATEWAY_TOKEN;

// No default URL may be dialled, whatever a package does in the background.
const strays = [];
const fetchAnywhere = globalThis.fetch;
globalThis.fetch = (target, options) => {
  const url = String(target.url ?? target);
  if (url.startsWith(`${baseURL}/`)) return fetchAnywhere(target, options);
  strays.push(url);
  return Promise.reject(new Error(`${url} is not the gateway`));
};
setTracingDisabled(true);

// The scripted model runs what follows "run: ", and answers with the output. Only the first session has the note.
const write = (word) => `run: echo ${word} | tee note`;
const read = 'run: cat note';
const user = (content) => ({ role: 'user', content });

async function vercel() {
  const parley = createOpenAI({ baseURL, apiKey });
  // The default provider speaks Responses, and sends an answer back as an item_reference.
  for (const [word, model] of [['responses', parley('a')], ['chat', parley.chat('a')]]) {
    const options = { model, system: 'Be brief.', temperature: 0.2, topP: 0.9, maxOutputTokens: 200 };
    const messages = [user(write(word))];
    const first = await generateText({ ...options, messages });
    messages.push(...first.response.messages, user(read));
    const second = streamText({ ...options, messages });
    messages.push(...(await second.response).messages, user(read));
    const third = await generateText({ ...options, messages });
    assert.deepEqual([await second.text, await second.finishReason, third.text], [`${word}\n`, 'stop', `${word}\n`]);
    assert.equal(third.response.headers['parley-session'], first.response.headers['parley-session']);
  }
  const cut = streamText({ model: parley('cut'), prompt: 'Go on for ever.', maxOutputTokens: 16 });
  assert.deepEqual([await cut.text, await cut.finishReason], ['Half', 'length']);
  const output = Output.object({ schema: z.object({ flaky: z.boolean() }) });
  assert.deepEqual((await generateText({ model: parley('shaped'), prompt: 'Is it?', output })).output, { flaky: true });
}

const langChainModel = (model, options) => new ChatOpenAI({ model, apiKey, configuration: { baseURL }, ...options });

async function langChain() {
  for (const useResponsesApi of [false, true]) {
    const model = langChainModel('a', { temperature: 0, maxTokens: 200, useResponsesApi });
    const messages = [{ role: 'system', content: 'Be brief.' }, user(write('chain'))];
    messages.push(await model.invoke(messages), user(read));
    let streamed;
    for await (const chunk of await model.stream(messages)) streamed = streamed?.concat(chunk) ?? chunk;
    messages.push(streamed, user(read));
    assert.deepEqual([streamed.text, (await model.invoke(messages)).text], ['chain\n', 'chain\n']);
  }
  const shaped = langChainModel('shaped').withStructuredOutput(z.object({ flaky: z.boolean() }));
  assert.deepEqual(await shaped.invoke('Is it?'), { flaky: true });
}

const runner = new Runner({ modelProvider: new OpenAIProvider({ baseURL, apiKey }), tracingDisabled: true });

async function agents() {
  const agent = new Agent({ name: 'Coder', model: 'a', instructions: 'Be brief.', modelSettings: { temperature: 0.2, maxTokens: 200 } });
  const session = new MemorySession();
  await runner.run(agent, write('agents'), { session });
  const streamed = await runner.run(agent, read, { session, stream: true });
  await streamed.completed;
  assert.deepEqual([streamed.finalOutput, (await runner.run(agent, read, { session })).finalOutput], ['agents\n', 'agents\n']);
}

// The models of the Agents below are scripted to ask for the weather in Oslo, and then repeat the result.
const place = z.object({ city: z.string() });
const description = 'Gives the weather.';
const weather = async ({ city }) => `Rain in ${city}`;

async function vercelTools() {
  const model = createOpenAI({ baseURL, apiKey })('vercel');
  const options = { model, tools: { weather: tool({ description, inputSchema: place, execute: weather }) } };
  const messages = [user('Weather?')];
  const loop = streamText({ ...options, messages, stopWhen: stepCountIs(3) });
  assert.equal(await loop.text, 'Rain in Oslo');
  // By default the SDK stops after one step, and the result comes with the next message.
  messages.push(...(await loop.response).messages, user('Again.'));
  const step = await generateText({ ...options, messages });
  assert.equal(step.finishReason, 'tool-calls');
  messages.push(...step.response.messages, user('Thanks.'));
  assert.match((await generateText({ ...options, messages })).text, /Rain in Oslo.*Thanks\.$/s);
}

async function langChainTools() {
  const tools = [langChainTool(weather, { name: 'weather', description, schema: place })];
  const agent = createAgent({ model: langChainModel('chain'), tools });
  const { messages } = await agent.invoke({ messages: [user('Weather?')] });
  assert.equal(messages.at(-1).text, 'Rain in Oslo');
  assert.match((await agent.invoke({ messages: [...messages, user('Thanks.')] })).messages.at(-1).text, /You said: Thanks\.$/);
}

async function agentsHandoff() {
  const tools = [agentsTool({ name: 'weather', description, parameters: place, execute: weather })];
  const forecaster = new Agent({ name: 'Forecaster', model: 'handoff', instructions: 'You forecast.', tools });
  const triage = new Agent({ name: 'Triage', model: 'handoff', instructions: 'You triage.', handoffs: [forecaster] });
  const session = new MemorySession();
  const result = await runner.run(triage, 'Weather?', { session });
  assert.deepEqual([result.lastAgent.name, result.finalOutput], ['Forecaster', 'Rain in Oslo']);
  assert.match((await runner.run(triage, 'Thanks.', { session })).finalOutput, /Thanks\.$/);
}

const outcomes = await Promise.allSettled([vercel, langChain, agents, vercelTools, langChainTools, agentsHandoff].map((use) => use()));
assert.deepEqual(outcomes.filter(({ reason }) => reason).map(({ reason }) => reason.stack), []);
assert.deepEqual(strays, []);
console.log('ok');
