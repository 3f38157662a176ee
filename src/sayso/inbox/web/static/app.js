// Signing in, the tabs, the keyboard, and following the store.

import { keep, recall } from "./address.js";
import { api, findToken, setToken } from "./api.js";
import { $, h, pause } from "./dom.js";
import * as grants from "./grants.js";
import * as history from "./history.js";
import * as questions from "./questions.js";
import * as tools from "./tools.js";

const TABS = { questions, grants, history, tools };
const RETRY_MS = 1500;
let tab = null;
let following = null;

function show(name) {
  tab = name;
  if (name) keep("tab", name === "questions" ? "" : name);
  for (const id of ["sign-in", ...Object.keys(TABS)]) $(id).hidden = id !== (name ?? "sign-in");
  for (const button of $("tabs").children) button.ariaCurrent = button.dataset.tab === name ? "page" : null;
  $("tabs").hidden = $("session").hidden = !name;
  questions.interrupt();
  TABS[name]?.open();
}

function setLink(text, live) {
  if ($("link").textContent !== text) $("link").textContent = text;
  $("link").classList.toggle("live", live);
}

function update(state) {
  document.title = `${state.waiting ? `(${state.waiting}) ` : ""}sayso inbox`;
  $("question-count").textContent = state.waiting || "";
  $("grant-count").textContent = state.grants || "";
  $("sign-out").hidden = $("tools-principal").hidden = !state.shared;
  setLink(state.shared ? state.approver : "Live", true);
  questions.update(state);
  $("outage").replaceChildren();
  if (!tab) show(Object.hasOwn(TABS, recall("tab")) ? recall("tab") : "questions");
}

/** It stays until the store can be read again. */
function showOutage({ status, message }) {
  const isLocal = location.hostname === "127.0.0.1" && location.pathname === "/";
  const restart = isLocal ? "If you stopped it, run `sayso inbox --web` and open the new link." : "Check your connection, and that its replicas run.";
  const step = status === 503 ? "Check that the database, and the issuer if there is one, can be reached." : restart;
  const text = `${message.replace(/\.?$/, ".")} ${step} This page keeps trying.`;
  if (!$("outage").textContent.endsWith(text)) {
    $("outage").replaceChildren(h("div.notice.denied", h("p", h("strong", "Questions may be waiting, but cannot be shown. "), text)));
  }
  document.title = "(offline) sayso inbox";
  setLink("Offline", false);
  questions.offline();
}

async function follow() {
  following?.abort();
  const { signal } = (following = new AbortController());
  let after = "";
  while (!signal.aborted) {
    try {
      const state = await api("state", { query: { after }, signal });
      after = state.version;
      update(state);
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 401) return askForToken(error.message);
      after = "";
      showOutage(error);
      await pause(RETRY_MS);
    }
  }
}

function askForToken(problem) {
  setToken(null);
  show(null);
  $("outage").replaceChildren();
  document.title = "sayso inbox";
  $("sign-in-problem").textContent = problem;
  $("token").focus();
}

function onKey(event) {
  if (!tab || document.querySelector("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape" || (event.key === "Enter" && tab === "questions")) event.target.blur();
    return;
  }
  if (tab === "questions") questions.press(event);
  if (/^[1-4]$/.test(event.key)) show(Object.keys(TABS)[event.key - 1]);
  else if (event.key === "?") $("keys").showModal();
  else if (event.key === "/") {
    event.preventDefault();
    if (tab === "questions") show("history");
    $(`${tab}-text`).focus();
  }
}

for (const button of $("tabs").children) button.addEventListener("click", () => show(button.dataset.tab));
$("show-keys").addEventListener("click", () => $("keys").showModal());
$("keys").addEventListener("close", questions.interrupt);
$("sign-out").addEventListener("click", () => {
  setToken(null);
  location.reload();
});
$("sign-in-form").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken($("token").value.trim().replace(/^.*#token=/, ""));
  $("token").value = "";
  follow();
});
addEventListener("keydown", onKey);
addEventListener("hashchange", () => findToken() && follow());

if (findToken()) follow();
else askForToken("");
