// Writes description.json.gz: the parts of GitHub's published API description that Parley relies on, as JSON Schemas.
// Its source is the npm packages @octokit/openapi 24.0.0 and @octokit/openapi-webhooks 12.1.0, which have the MIT license.
//
//   node extract.mjs REST.json WEBHOOKS.json LICENSE   (each JSON file is generated/api.github.com.json of its package)
//
// An object may have only the members that GitHub lists. Only a request must have the required ones, so tests stay short.
import { readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";

const repo = "/repos/{owner}/{repo}";
const operations = [
  "GET /user", "GET /app", "POST /app/installations/{installation_id}/access_tokens",
  `GET ${repo}`, `GET ${repo}/installation`, `GET ${repo}/collaborators/{username}/permission`,
  `GET ${repo}/pulls`, `POST ${repo}/pulls`, `GET ${repo}/pulls/{pull_number}`, `PATCH ${repo}/pulls/{pull_number}`,
  `GET ${repo}/pulls/{pull_number}/commits`,
  `GET ${repo}/pulls/{pull_number}/reviews`, `GET ${repo}/pulls/{pull_number}/reviews/{review_id}/comments`,
  `GET ${repo}/issues/{issue_number}/comments`, `POST ${repo}/issues/{issue_number}/comments`,
  `PATCH ${repo}/issues/comments/{comment_id}`, `DELETE ${repo}/issues/comments/{comment_id}`,
];
const webhooks = [
  "ping", "issues-opened", "issues-labeled", "issues-closed", "issue-comment-created", "issue-comment-edited",
  "pull-request-opened", "pull-request-synchronize", "pull-request-labeled", "pull-request-closed",
  "pull-request-review-submitted", "pull-request-review-comment-created",
];

const [rest, hooks] = process.argv.slice(2, 4).map((path) => JSON.parse(readFileSync(path)));
const resolve = (document, node) => (node.$ref ? node.$ref.split("/").slice(1).reduce((at, key) => at[key], document) : node);

// No field that Parley reads is deeper than this.
const maxDepth = 4;

function convert(document, node, isRequest, depth = 0) {
  let schema = resolve(document, node);
  if (schema.allOf) {
    const parts = schema.allOf.map((part) => resolve(document, part));
    schema = { type: "object", properties: Object.assign({}, ...parts.reverse().map((part) => part.properties)) };
  }
  const within = (child, step) => convert(document, child, isRequest, depth + step);
  const result = { type: schema.type && [schema.type, schema.nullable ? "null" : []].flat(), enum: schema.enum };
  const choices = schema.oneOf ?? schema.anyOf;
  if (choices) result.anyOf = choices.map((choice) => within(choice, 0));
  if (schema.items) result.items = within(schema.items, 0);
  if (schema.properties && depth < maxDepth) {
    result.properties = Object.fromEntries(Object.entries(schema.properties).map(([name, child]) => [name, within(child, 1)]));
    result.additionalProperties = false;
    if (isRequest) result.required = schema.required;
  }
  return result;
}

const schemas = {};
const schemaOf = (body) => body?.content?.["application/json"].schema;
for (const name of operations) {
  const [method, path] = name.split(" ");
  const operation = rest.paths[path][method.toLowerCase()];
  const query = (operation.parameters ?? []).map((p) => resolve(rest, p)).filter((p) => p.in === "query");
  schemas[`${name} query`] = { properties: Object.fromEntries(query.map((p) => [p.name, {}])), additionalProperties: false };
  if (operation.requestBody) schemas[`${name} request`] = convert(rest, schemaOf(operation.requestBody), true);
  for (const [status, response] of Object.entries(operation.responses).filter(([status]) => status.startsWith("2"))) {
    const schema = schemaOf(resolve(rest, response));
    schemas[`${name} ${status}`] = schema ? convert(rest, schema, false) : { type: "null" };
  }
}
for (const name of webhooks) schemas[name] = convert(hooks, schemaOf(hooks.webhooks[name].post.requestBody), false);

const license = readFileSync(process.argv[4], "utf8");
writeFileSync(new URL("description.json.gz", import.meta.url), gzipSync(JSON.stringify({ license, schemas }), { level: 9 }));
