import { api } from "./api.js";
import { $, count, empty, h, table } from "./dom.js";

const DECISIONS = { allow: ["allowed", "runs"], ask_user: ["pending", "asks"], deny: ["denied", "denied"] };
const FOLDERS = { trusted: "a trusted folder", undecided: "not a trusted folder", distrusted: "a distrusted folder" };
let servers = null;
let loading = null;

export async function open() {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  try {
    const found = await api("tools", { query: { principal: $("tools-principal").value.trim() }, signal });
    $("tools-basis").replaceChildren(
      `What a call would meet now, in ${found.mode} mode, from `, h("code", found.workspace), ` (${FOLDERS[found.folder]}).`,
    );
    servers = found.servers;
    draw();
  } catch (error) {
    if (signal.aborted) return;
    servers = null;
    $("tool-list").replaceChildren(empty("The tools cannot be judged", error.message));
  }
}

function draw() {
  if (!servers) return;
  const words = $("tools-text").value.toLowerCase().split(/\s+/);
  const fits = (text) => words.every((word) => text.toLowerCase().includes(word));
  const panels = servers.flatMap((server) => {
    const tools = server.tools?.filter(({ name }) => fits(`${server.name} ${name}`));
    return tools?.length || fits(server.name) ? [panel(server, tools)] : [];
  });
  const none = servers.length ? empty("Nothing matches") : empty("No servers yet", "A server is listed once sayso has run it.");
  $("tool-list").replaceChildren(...(panels.length ? panels : [none]));
}

function panel(server, tools) {
  const about = tools
    ? [count(server.tools.length, "tool"), server.believed ? "hints believed" : "hints not believed", server.trust && "trust = true"]
    : ["not started yet"];
  return h("section.panel.server",
    h("header", h("h2", server.name), h("span.muted", about.filter(Boolean).join(" · "))),
    tools?.length && table(["Tool", "Effect", "A call", "Why"], tools.map(row)),
  );
}

function row(tool) {
  const [style, label] = DECISIONS[tool.decision];
  return h("tr",
    h("td", h("bdi.tool", tool.name)),
    h("td", h("span", h(`span.dot.${tool.tone}.${tool.believed ? "" : "hollow"}`), tool.effect)),
    h("td", h("span", tool.conditional ? h("span.badge.event", "depends") : h(`span.badge.${style}`, label))),
    h("td.muted", tool.why),
  );
}

$("tools-text").addEventListener("input", draw);
$("tools-principal").addEventListener("change", open);
