// Signing in, the tabs, the keyboard, and following the store.

import { api, findToken, setToken } from "./api.js";
import { $, toast } from "./dom.js";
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
  $("grant-count").textContent = state.grants.length || "";
  $("sign-out").hidden = $("tools-principal").hidden = !state.shared;
  setLink(state.shared ? state.approver : "Live", true);
  questions.update(state);
  grants.update(state.grants);
  if (!tab) show("questions");
}

async function follow() {
  following?.abort();
  const { signal } = (following = new AbortController());
  let after = "";
  let problem = null;
  while (!signal.aborted) {
    try {
      const state = await api("state", { query: { after }, signal });
      [after, problem] = [state.version, null];
      update(state);
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 401) return askForToken(error.message);
      if (problem !== error.message) toast((problem = error.message), true);
      after = "";
      setLink("Offline", false);
      questions.offline();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

function askForToken(problem) {
  setToken(null);
  show(null);
  document.title = "sayso inbox";
  $("sign-in-problem").textContent = problem;
  $("token").focus();
}

function onKey(event) {
  if (!tab || $("keys").open || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (tab === "questions") questions.press(event);
  if (/^[1-4]$/.test(event.key)) show(Object.keys(TABS)[event.key - 1]);
  else if (event.key === "?") $("keys").showModal();
  else if (event.key === "/") {
    event.preventDefault();
    if (tab !== "tools" && tab !== "history") show("history");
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
