// While the list is on show no row moves: one that ends is struck out, and new ones go at the foot.

import { keepField } from "./address.js";
import { api } from "./api.js";
import { $, count, empty, h, table, toast, when } from "./dom.js";
import { finder, liveList } from "./live_list.js";

let live = new Set();
let listed = new Map();
let folder = null;

const reload = liveList("grants", {
  everywhere: "All projects",
  draw(found) {
    if (folder !== (folder = found.folder)) listed = new Map();
    live = new Set(found.grants.map(({ id }) => id));
    for (const grant of found.grants) listed.set(grant.id, grant);
    draw();
  },
});

export function open() {
  listed = new Map();
  reload();
}

function draw() {
  const fits = finder($("grants-text"));
  const rows = [...listed.values()].map((grant) => row(grant, !live.has(grant.id)));
  const found = rows.filter((one) => fits([...one.cells].map((cell) => cell.textContent).join(" ")));
  const none = rows.length ? empty("Nothing matches") : empty("No grants", "When you allow similar calls, or more, that is listed here.");
  const focused = document.activeElement?.dataset.grant;
  $("grants-list").replaceChildren(found.length ? h("div.panel", table(["Covers", "Project", "Given", "Ends", ""], found)) : none);
  if (focused) $("grants-list").querySelector(`[data-grant="${CSS.escape(focused)}"]`)?.focus();
}

function row(grant, ended) {
  const about = [
    grant.id,
    grant.answer === "similar" && grant.server && `on ${grant.server}`,
    grant.everyone ? "for everyone" : grant.principal && `for ${grant.principal}`,
    grant.subagent && `for the sub-agent ${grant.subagent}`,
    grant.client && `only in ${grant.client}`,
  ];
  const ends = [
    grant.answer === "session" && "with the session",
    grant.expires && ["at ", when(grant.expires)],
    grant.uses_left && `after ${count(grant.uses_left, "more call")}`,
  ].filter(Boolean);
  const anywhere = h("span.muted", grant.client ? "Outside any project" : "Every project");
  return h(ended ? "tr.ended" : "tr",
    h("td",
      h("p.covers", grant.covers),
      h("p.muted.id", about.filter(Boolean).join(" · ")),
      grant.dead && h("p.dead", h("span.badge.pending", "unused"), " ", grant.dead),
    ),
    h("td", grant.where.length ? h("div", grant.where.map((path) => h("p", h("code", path)))) : anywhere),
    h("td", h("span", when(grant.created), grant.approver && h("span.muted", ` by ${grant.approver}`))),
    h("td", ends.length ? h("span", ends.map((end, n) => [n > 0 && " or ", end])) : h("span.muted", "when revoked")),
    h("td.action", h("button.button.danger",
      { "data-grant": grant.id, "aria-disabled": ended, onclick: () => ended || revoke(grant) },
      ended ? "Ended" : "Revoke",
    )),
  );
}

async function revoke({ id }) {
  try {
    toast((await api(`grants/${id}/revoke`, { body: {} })).message);
  } catch (error) {
    toast(error.message, true);
  }
  reload();
}

keepField($("grants-text"), draw);
