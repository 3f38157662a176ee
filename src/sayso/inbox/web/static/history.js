// The log, grouped by conversation. The one with the newest record comes first.

import { keepField } from "./address.js";
import { api } from "./api.js";
import { $, count, empty, facts, fields, h, when } from "./dom.js";

const TYPING_MS = 180;
const TONES = { allowed: "allowed", denied: "denied", waiting: "pending" };
const NOUNS = { Changed: "thing", Ran: "command", Reached: "host" };
const UNSETTLED = {
  "not run": "It stopped waiting before it had an answer. A retry has a row of its own.",
  "no result": "sayso did not allow it, and the client has not said that it ran.",
};
const NAMED = 5;
let groups = new Map();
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
    if (!before) {
      groups = new Map();
      $("history-list").replaceChildren();
    }
    for (const entry of page.entries) groupOf(entry).append(row(entry));
    if (!groups.size) $("history-list").append(empty(query.text || query.show ? "Nothing matches" : "Nothing is logged yet"));
    next = page.next;
  } catch (error) {
    if (signal.aborted) return;
    $("history-list").replaceChildren(empty("The history cannot be read", error.message));
    next = null;
  }
  $("history-more").hidden = !next;
}

function groupOf({ conversation, project, who, kind }) {
  if (!groups.has(conversation)) {
    const title = conversation ? [who, project && [h("span.muted", " in "), h("code", project)]] : "Outside any conversation";
    const header = kind === "call" && h("header", h("h2", title), conversation && h("code.muted", conversation));
    groups.set(conversation, h("section.panel.log", header));
    $("history-list").append(groups.get(conversation));
    if (conversation && header) summarize(conversation, header);
  }
  return groups.get(conversation);
}

async function summarize(id, header) {
  const line = h("p.tally.muted", "…");
  header.append(line);
  try {
    const { calls, asked, refused, spared, lists } = await api("conversation", { query: { id } });
    line.replaceChildren(`${count(calls, "call")} · ${asked} asked · ${refused} refused · `, h("strong", `${count(spared, "question")} spared`));
    header.append(facts(Object.fromEntries(Object.entries(lists).map(([name, list]) => [name, listed(list, NOUNS[name])]))));
  } catch (error) {
    line.textContent = error.message;
  }
}

function listed({ count: number, items }, noun) {
  const codes = (some) => some.map((item) => h("code", item));
  const unnamed = number > items.length && `and ${count(number - items.length, `more ${noun}`)}`;
  const rest = h("button.quiet", { onclick: () => rest.replaceWith(...codes(items.slice(NAMED)), unnamed || "") }, `and ${number - NAMED} more`);
  return h("div.items", codes(items.slice(0, NAMED)), number > NAMED && rest);
}

function row(entry) {
  const isCall = entry.kind === "call";
  const node = h("details",
    h("summary",
      h("span", h(`span.badge.${TONES[entry.label] ?? (isCall ? "neutral" : "event")}`, entry.label)),
      h("span.place", entry.tool && h("bdi.tool", entry.tool), entry.server && [entry.tool && h("span.muted", " on "), h("bdi", entry.server)]),
      h("span.brief", entry.brief ?? entry.reason),
      h("span.by.muted", [entry.who && `${isCall ? "from" : "for"} ${entry.who}`, entry.by].filter(Boolean).join(", ")),
      when(entry.time),
    ),
  );
  node.addEventListener("toggle", () => node.append(details(entry)), { once: true });
  return node;
}

function details(entry) {
  const took = entry.duration_ms === null ? "" : ` in ${entry.duration_ms.toLocaleString([], { maximumFractionDigits: 1 })} ms`;
  return h("div.sections",
    entry.fields && fields(entry.fields),
    facts({
      Why: entry.reason ?? UNSETTLED[entry.label],
      Rule: entry.rule && h("code", entry.rule),
      Answer: [entry.answer, entry.approver && `by ${entry.approver}`, entry.where].filter(Boolean).join(" "),
      From: entry.caller,
      Caller: entry.principal,
      "Sub-agent": entry.subagent,
      Result: entry.status && entry.status + took,
      Id: h("code", entry.id),
    }),
  );
}

keepField($("history-text"), () => {
  clearTimeout(typing);
  typing = setTimeout(open, TYPING_MS);
});
keepField($("history-kind"), open);
$("history-refresh").addEventListener("click", open);
$("history-more").addEventListener("click", () => load(next));
