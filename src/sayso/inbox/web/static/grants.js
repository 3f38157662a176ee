// While the list is on show no row moves: one that ends is struck out, and new ones go at the foot.

import { api } from "./api.js";
import { $, count, empty, h, table, toast, when } from "./dom.js";

const COVERS = { reads: "Read-only tools", server: "All tools" };
let live = [];
let listed = new Map();

export function open() {
  listed = new Map();
  update(live);
}

export function update(grants) {
  live = grants;
  if ($("grants").hidden) return;
  for (const grant of grants) listed.set(grant.id, grant);
  const ids = new Set(grants.map(({ id }) => id));
  const rows = [...listed.values()].map((grant) => row(grant, !ids.has(grant.id)));
  const focused = document.activeElement?.dataset.grant;
  $("grant-list").replaceChildren(
    rows.length
      ? h("div.panel", table(["Covers", "Server", "For", "Given", "Ends", ""], rows))
      : empty("No grants", "When you allow a call and remember the answer, it is listed here."),
  );
  if (focused) $("grant-list").querySelector(`[data-grant="${CSS.escape(focused)}"]`)?.focus();
}

function row(grant, ended) {
  const who = [grant.everyone ? "Everyone" : grant.principal, grant.subagent && `sub-agent ${grant.subagent}`];
  const ends = [
    grant.scope === "session" && "with the session",
    grant.expires && ["at ", when(grant.expires)],
    grant.uses_left && `after ${count(grant.uses_left, "use")}`,
  ].filter(Boolean);
  return h(ended ? "tr.ended" : "tr",
    h("td", grant.tool ? h("bdi.tool", grant.tool) : h("strong", COVERS[grant.scope])),
    h("td", grant.server),
    h("td", who.filter(Boolean).join(", ") || h("span.muted", "Local callers")),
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
}
