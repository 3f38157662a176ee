import { keepField } from "./address.js";
import { $, count, empty, h, table } from "./dom.js";
import { finder, liveList } from "./live_list.js";

const DECISIONS = {
  allow: ["allowed", "runs"],
  ask_user: ["pending", "asks"],
  deny: ["denied", "denied"],
  depends: ["event", "depends"],
  client: ["neutral", "up to the client"],
};
const TRUST = { trusted: "trusted", undecided: "not trusted", distrusted: "distrusted" };
let servers = null;

export const open = liveList("tools", {
  query: () => ({ principal: $("tools-principal").value.trim() }),
  draw(found) {
    servers = found.servers;
    $("tools-basis").textContent = servers ? `What a call would meet now, in ${found.mode} mode. This folder is ${TRUST[found.trust]}.` : "";
    $("tools-warnings").replaceChildren(...found.warnings.map((warning) => h("p.notice.pending", warning)));
    draw();
  },
});

function draw() {
  if (!servers) return $("tools-list").replaceChildren();
  const fits = finder($("tools-text"));
  const panels = servers.flatMap((server) => {
    const tools = server.tools.filter(({ name }) => fits(`${server.name} ${name}`));
    return tools.length || fits(server.name) ? [panel(server, tools)] : [];
  });
  const none = servers.length ? empty("Nothing matches") : empty("No servers yet", "A server is listed once sayso has run it.");
  $("tools-list").replaceChildren(...(panels.length ? panels : [none]));
}

function panel(server, tools) {
  const names = new Set(server.tools.map(({ name }) => name));
  const about = [names.size && count(names.size, "tool"), ...server.about];
  return h("section.panel.server", { "data-server": server.name },
    h("header", h("h2", server.name), h("span.muted", about.filter(Boolean).join(" · "))),
    tools.length && table(["Tool", "Does", "A call", "Why"], tools.map(row)),
  );
}

function row(tool) {
  const [style, label] = DECISIONS[tool.decision];
  const why = tool.decision === "depends" ? [...tool.exceptions, tool.why] : [tool.why, ...tool.exceptions];
  return h("tr",
    h("td", h("bdi.tool", tool.name)),
    h("td", h("span", tool.tone && h(`span.dot.${tool.tone}`), tool.effect)),
    h("td", h("span", h(`span.badge.${style}`, label))),
    h("td.muted", h("div", why.map((line) => h("p", line)))),
  );
}

keepField($("tools-text"), draw);
keepField($("tools-principal"), open);
