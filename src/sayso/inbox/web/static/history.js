import { api } from "./api.js";
import { $, empty, facts, fields, h, place, when } from "./dom.js";

const TYPING_MS = 180;
let next = null;
let loading = null;
let typing = null;

export function open() {
  load(null);
}

async function load(before) {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const query = { text: $("history-text").value, show: $("history-kind").value, before: before ?? "" };
  $("history-more").hidden ||= !before;
  try {
    const page = await api("history", { query, signal });
    const rows = page.entries.map(row);
    if (before) $("history-list").firstChild.append(...rows);
    else if (rows.length) $("history-list").replaceChildren(h("div.panel.log", rows));
    else $("history-list").replaceChildren(empty(query.text || query.show ? "Nothing matches" : "Nothing is logged yet"));
    next = page.next;
  } catch (error) {
    if (signal.aborted) return;
    $("history-list").replaceChildren(empty("The history cannot be read", error.message));
    next = null;
  }
  $("history-more").hidden = !next;
}

function row(entry) {
  const outcome = entry.outcome ?? entry.kind;
  const by = entry.channel === "grant" ? "a grant" : entry.approver ?? (entry.outcome === "pending" ? "" : "policy");
  const node = h("details",
    h("summary",
      h("span", h(`span.badge.${entry.outcome ?? "event"}`, outcome)),
      h("span.place", entry.tool ? place(entry) : entry.server),
      h("span.brief", entry.brief ?? entry.reason),
      h("span.by.muted", by && `by ${by}`),
      when(entry.time),
    ),
  );
  node.addEventListener("toggle", () => node.append(details(entry)), { once: true });
  return node;
}

function details(entry) {
  const took = entry.duration_ms === null ? "" : ` in ${entry.duration_ms.toLocaleString([], { maximumFractionDigits: 1 })} ms`;
  return h("div.sections",
    entry.details && fields(entry.details),
    facts({
      Why: entry.reason,
      Rule: entry.rule && h("code", entry.rule),
      Answer: [entry.answer, entry.approver && `by ${entry.approver}`, entry.channel && `(${entry.channel})`].filter(Boolean).join(" "),
      From: entry.caller,
      Principal: entry.principal,
      "Sub-agent": entry.subagent,
      Result: entry.status && entry.status + took,
      Id: h("code", entry.id),
    }),
  );
}

$("history-text").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(open, TYPING_MS);
});
$("history-kind").addEventListener("change", open);
$("history-refresh").addEventListener("click", open);
$("history-more").addEventListener("click", () => load(next));
