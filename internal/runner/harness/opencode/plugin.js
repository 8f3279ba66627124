// Parley's plugin for OpenCode. It points the tools at the workspace, keeps a restricted run to its tools
// and inside the workspace, gives OpenCode each prompt, and reports the work on it.
import fs from "node:fs"
import path from "node:path"
import readline from "node:readline"

const pathArguments = { read: "filePath", write: "filePath", edit: "filePath", glob: "path", grep: "path", bash: "workdir" }
const patchPath = /^(\*\*\* (?:Add File|Delete File|Update File|Move to):)(.*)$/gm

// real follows the links in a path that need not exist. A link to nothing throws.
function real(file) {
  if (fs.lstatSync(file, { throwIfNoEntry: false })) return fs.realpathSync(file)
  return path.join(real(path.dirname(file)), path.basename(file))
}

// needs returns the tools of Parley's that a call does the work of.
function needs(tool, args, file) {
  switch (tool) {
    case "read":
      return [fs.statSync(file, { throwIfNoEntry: false })?.isDirectory() ? "list_dir" : "read_file"]
    case "edit":
      return args.oldString === "" ? ["edit_file", "write_file"] : ["edit_file"]
    case "write":
      return ["write_file"]
    default:
      return []
  }
}

function confine({ workspace, attachments, tools }, tool, args, file) {
  const target = real(file)
  const inside = (folder) => (target + "/").startsWith(real(folder) + "/")
  const attached = attachments && ["read", "glob", "grep"].includes(tool) && inside(attachments)
  if (!inside(workspace) && !attached) throw new Error(`${file} is outside the workspace.`)
  const missing = needs(tool, args, target).find((name) => !tools.includes(name))
  if (missing) throw new Error(`This call needs the tool ${missing}, which is not allowed.`)
  return target
}

function place(options, tool, args) {
  const absolute = (file) => path.resolve(options.workspace, file)
  // A stored session can hold a task, which OpenCode starts whatever the permissions are.
  if (options.restricted && (tool === "task" || tool === "apply_patch")) throw new Error(`The tool ${tool} is not allowed.`)
  if (tool === "apply_patch") {
    args.patchText = args.patchText?.replace(patchPath, (_, header, file) => `${header} ${absolute(file.trim())}`)
  }
  if (!Object.hasOwn(pathArguments, tool)) return
  const name = pathArguments[tool]
  const file = absolute(args[name] ?? ".")
  args[name] = options.confined ? confine(options, tool, args, file) : file
}

function describe(workspace, system) {
  const repository = fs.existsSync(path.join(workspace, ".git")) ? "yes" : "no"
  return system.replace(
    /<env>\n {2}Working directory: .*\n {2}Workspace root folder: .*\n {2}Is directory a git repo: .*/,
    () => `<env>\n  Working directory: ${workspace}\n  Workspace root folder: ${workspace}\n  Is directory a git repo: ${repository}`,
  )
}

// conversation prompts one session with each line of standard input, and prints its events. Any other session is a subagent's.
function conversation(client, resumed) {
  let sessionID
  // Events come behind the work that they tell of, so a run ends only once the last status says so too.
  let idle = false
  let whenIdle
  const summaries = new Set()
  const running = new Set()
  const say = (type, fields) => process.stdout.write(JSON.stringify({ type: `parley.${type}`, sessionID, ...fields }) + "\n")

  function sayPart(part) {
    if (part.sessionID !== sessionID || part.synthetic || summaries.has(part.messageID)) return
    // A running command's part is updated with each piece of its output.
    if (part.state?.status === "running") {
      if (running.has(part.id)) return
      running.add(part.id)
    }
    // The user's own text has no time.
    if (part.type !== "text" || part.time) say("part", { part })
  }

  async function prompt(text) {
    idle = false
    running.clear()
    const { error } = await client.session.prompt({ path: { id: sessionID }, body: { parts: [{ type: "text", text }] } })
    if (error) say("error", { error })
    else if (!idle) await new Promise((resolve) => (whenIdle = resolve))
    say("idle")
  }

  async function serve() {
    // A session without a title costs a model request to make one.
    const { data, error } = await (resumed ? client.session.get({ path: { id: resumed } }) : client.session.create({ body: { title: "Parley" } }))
    if (!data) throw new Error(`The session cannot be opened: ${error?.data?.message ?? JSON.stringify(error)}`)
    sessionID = data.id
    say("session")
    for await (const line of readline.createInterface({ input: process.stdin })) await prompt(JSON.parse(line))
    process.exit(0)
  }

  async function event({ event: { type, properties } }) {
    if (!sessionID) return
    if (type === "message.part.updated") sayPart(properties.part)
    if (type === "message.updated" && properties.info.summary === true) summaries.add(properties.info.id)
    // Nobody is there to answer. The runner has its own gate.
    if (type === "permission.asked") {
      const path = { id: properties.sessionID, permissionID: properties.id }
      await client.postSessionIdPermissionsPermissionId({ path, body: { response: "reject" } })
    }
    if (properties?.sessionID !== sessionID) return
    if (type === "session.error") say("error", { error: properties.error })
    if (type === "session.status") {
      idle = properties.status.type === "idle"
      if (idle) whenIdle?.()
    }
  }

  return { serve, event }
}

// patient wraps fetch for an endpoint that may wait for hours, and then sends a whole reply.
function patient(fetch) {
  return async (input, init) => {
    // Bun ends a request that is silent for five minutes, as a long call of an MCP tool is.
    const response = await fetch(input, { ...init, timeout: false })
    if (!response.ok || !String(input).endsWith("/v1/chat/completions")) return response
    // OpenCode compacts on an overflow only if it is a status, which it cannot be after a keep-alive.
    const body = await response.text()
    const error = /^(?::.*\n\n)*event: error\ndata: (.*)/.exec(body)
    return error ? new Response(error[1], { status: 400, headers: { "Content-Type": "application/json" } }) : new Response(body, response)
  }
}

// writeAll replaces a write to standard output that is queued, and lost if OpenCode exits before it is read.
function writeAll(chunk, ...rest) {
  for (let left = Buffer.from(chunk); left.length > 0; ) {
    try {
      left = left.subarray(fs.writeSync(1, left))
    } catch (error) {
      if (error.code !== "EAGAIN") throw error
      Bun.sleepSync(1)
    }
  }
  rest.find((argument) => typeof argument === "function")?.()
  return true
}

async function server({ client }, options) {
  globalThis.fetch = Object.assign(patient(globalThis.fetch), globalThis.fetch)
  process.stdout.write = writeAll
  const { serve, event } = conversation(client, options.session)
  // `opencode run` asks for its one prompt when it is ready. It never gets that, and so it stays up.
  Bun.stdin.text = serve
  return {
    event,
    config: async (config) => {
      config.enabled_providers = Object.keys(config.provider)
    },
    "chat.params": async ({ message }, params) => {
      // OpenCode's default may be more than the model takes.
      params.maxOutputTokens = options.maxOutputTokens
      // One permission covers both tools, so only the message can withhold one of them.
      if (options.restricted) message.tools = { write: options.tools.includes("write_file"), edit: options.tools.includes("edit_file") }
    },
    "experimental.chat.system.transform": async (_, { system }) => {
      system[0] = describe(options.workspace, system[0])
    },
    "shell.env": async (_, { env }) => {
      for (const name of options.hidden) env[name] = undefined
    },
    "tool.execute.before": async ({ tool }, { args }) => place(options, tool, args),
  }
}

export default { id: "parley", server }
