// Requests carry the token in a header. A cookie would also go to every other port of this host.

import { keep, recall } from "./address.js";

const SLOT = `sayso-token:${location.pathname}`;
let token = null;

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function setToken(value) {
  token = value;
  try {
    // For this tab only, so that a reload keeps it.
    if (value) sessionStorage.setItem(SLOT, value);
    else sessionStorage.removeItem(SLOT);
  } catch {
    // Storage is switched off, and the token lasts until a reload.
  }
}

/** Takes the token out of the address, or else finds the one that this tab had. */
export function findToken() {
  const given = recall("token");
  if (given) {
    keep("token", "");
    setToken(given);
  }
  try {
    token ??= sessionStorage.getItem(SLOT);
  } catch {
    // As above.
  }
  return token;
}

export async function api(path, { query, body, signal } = {}) {
  if (!/^[!-~]+$/.test(token ?? "")) throw new Refused(401, "That is not a token. Check that you copied it alone.");
  let response;
  try {
    response = await fetch(`api/${path}${query ? `?${new URLSearchParams(query)}` : ""}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${token}`, ...(body && { "Content-Type": "application/json" }) },
      body: body && JSON.stringify(body),
      signal,
    });
  } catch {
    throw new Refused(0, "sayso cannot be reached.");
  }
  const value = await response.json().catch(() => null);
  if (response.ok && value) return value;
  throw new Refused(response.status, value?.error ?? `sayso answered with status ${response.status}.`);
}
