// sayso's plugin for opencode: it puts each tool call to `sayso hook opencode`.
// `sayso setup` writes this file, and `sayso setup --undo` removes it. Edits are lost at the next set-up.
import { spawn } from "node:child_process";

const COMMAND = [];

/** Resolves to sayso's reply, and rejects if there is none. */
function runHook(payload, signal) {
  return new Promise((resolve, reject) => {
    const hook = spawn(COMMAND[0], COMMAND.slice(1), { signal, windowsHide: true });
    let output = "";
    let errors = "";
    hook.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    hook.stderr.setEncoding("utf8").on("data", (text) => (errors += text));
    hook.on("error", reject);
    hook.on("close", (status) => {
      try {
        if (status !== 0) throw new Error(errors.trim() || `exit status ${status}`);
        resolve(JSON.parse(output));
      } catch (error) {
        reject(error);
      }
    });
    hook.stdin.on("error", () => {}); // "close" reports a hook that ends early
    hook.stdin.end(JSON.stringify(payload));
  });
}

export const Sayso = async ({ client, directory }) => {
  const parents = new Map(); // session -> the session that started it, or null
  const agents = new Map(); // session -> its agent, such as "plan"
  const calls = new Map(); // session and call id -> a call that is under way
  const dialogs = new Map(); // permission id -> what stops the hook that races its dialog
  let mcp;

  async function rootOf(id) {
    if (!parents.has(id)) {
      const { data } = await client.session.get({ path: { id }, throwOnError: true });
      parents.set(id, data.parentID ?? null);
    }
    return parents.get(id) ? rootOf(parents.get(id)) : id;
  }

  async function send(event, input, output, extra, signal) {
    const root = await rootOf(input.sessionID);
    const agent = agents.get(input.sessionID);
    const planning = agent === "plan" || agents.get(root) === "plan";
    return runHook({ event, input, output, directory, root, agent, planning, mcp, ...extra }, signal);
  }

  async function raceDialog({ id, sessionID, permission, tool }) {
    const call = calls.get(`${sessionID} ${tool?.callID}`);
    if (!call) return;
    const stop = new AbortController();
    dialogs.set(id, stop);
    const { decision } = await send("permission.asked", call.input, call.output, { permission }, stop.signal);
    if (!dialogs.delete(id) || !decision) return;
    await client.postSessionIdPermissionsPermissionId({
      path: { id: sessionID, permissionID: id },
      body: { response: decision === "allow" ? "once" : "reject" },
    });
  }

  const ignore = () => {};
  return {
    async config(config) {
      // Only how each server is reached: its headers and variables may hold secrets.
      const servers = Object.entries(config.mcp ?? {});
      mcp = Object.fromEntries(servers.map(([name, { command, url }]) => [name, { command, url }]));
    },
    async "chat.message"(input, output) {
      agents.set(input.sessionID, output.message.agent);
      await send("chat.message", input, { parts: output.parts }).catch(ignore);
    },
    async "tool.execute.before"(input, output) {
      const reply = await send("tool.execute.before", input, output).catch((error) => ({
        decision: "deny",
        reason: `sayso could not judge this call, so it has not run (${error.message}). ` +
          "Tell the user to run `sayso doctor`.",
      }));
      if (reply.decision === "deny") throw new Error(reply.reason);
      calls.set(`${input.sessionID} ${input.callID}`, { input, output });
    },
    async "tool.execute.after"(input, output) {
      calls.delete(`${input.sessionID} ${input.callID}`);
      await send("tool.execute.after", input, output).catch(ignore);
    },
    async event({ event: { type, properties } }) {
      if (type === "session.created") {
        parents.set(properties.info.id, properties.info.parentID ?? null);
      } else if (type === "permission.asked") {
        raceDialog(properties).catch(ignore); // on any failure the dialog stays, and the person answers it
      } else if (type === "permission.replied") {
        dialogs.get(properties.requestID)?.abort();
        dialogs.delete(properties.requestID);
      } else if (type === "session.idle") {
        for (const key of calls.keys()) if (key.startsWith(`${properties.sessionID} `)) calls.delete(key);
        await send("session.idle", properties).catch(ignore);
      }
    },
  };
};
