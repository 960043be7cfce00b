// The console's one script. It sends forms to the REST API, keeps marked parts of a page live, and adds keys.
// A reply only ever becomes a node's text; the content policy forbids every way of making markup from a string.
"use strict";

const SOONEST_REFRESH_MS = 1000;
const QUIET_REFRESH_MS = 15000;

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Forms

/** A form's fields as JSON. `a.b` nests. An empty field is null, which restores a default; nested, it is left out. */
function fieldsOf(form, button) {
  const body = {};
  for (const field of form.elements) {
    if (!field.name || (field.matches("button") && field !== button)) continue;
    const [outer, inner] = field.name.split(".");
    const value = valueOf(field, body[outer]);
    if (!inner) body[outer] = value;
    else if (value !== null) (body[outer] ??= {})[inner] = value;
  }
  return body;
}

function valueOf(field, soFar) {
  const kind = field.dataset.as;
  if (field.type === "checkbox") return kind ? [...(soFar ?? []), ...(field.checked ? [field.value] : [])] : field.checked;
  if (kind === "more") return { ...JSON.parse(field.value || "{}"), ...soFar };
  if (field.value === "") return null;
  if (kind === "list") return field.value.split(/[\s,]+/).filter(Boolean);
  return kind === "json" ? JSON.parse(field.value) : field.value;
}

async function call(request, form, button) {
  const [method, path] = request.split(" ");
  const whole = form.dataset.body && form.elements[form.dataset.body];
  const parts = "multipart" in form.dataset ? new FormData(form) : null;
  const body = parts ?? (whole ? (whole.files?.[0] ?? whole.value) : JSON.stringify(fieldsOf(form, button)));
  const headers = { "X-CSRF-Token": one("[data-csrf]")?.dataset.csrf ?? "" };
  if (!parts) headers["Content-Type"] = "application/json";
  const response = await fetch(path, { method, headers, body: method === "GET" ? null : body });
  const attachment = /filename="(.+)"/.exec(response.headers.get("Content-Disposition"));
  if (attachment) return save(await response.blob(), attachment[1]);
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(reply.message ?? `the gateway answered ${response.status}`);
  return reply;
}

function save(blob, name) {
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name }).click();
  return { name };
}

const filled = (path, reply) => path.replace(/\{(\w+)\}/g, (_, key) => encodeURIComponent(reply[key] ?? ""));

/** Text in which nothing is invisible, and nothing can turn the line around. */
function visible(value) {
  const isLines = Array.isArray(value) && value.length > 0 && value.every((line) => typeof line === "string");
  const text = isLines ? value.join("\n") : typeof value === "object" ? JSON.stringify(value, null, 2) : value.toLocaleString("en");
  return text.replace(/(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);
}

function instance(template, reply) {
  const copy = template.content.cloneNode(true);
  for (const node of all("[data-if]", copy)) if (!reply[node.dataset.if]) node.remove();
  for (const node of all("[data-field]", copy)) node.textContent = visible(node.dataset.field ? reply[node.dataset.field] : reply);
  for (const node of all("[data-href]", copy)) node.href = filled(node.dataset.href, reply);
  return copy;
}

/** Where a submission is best seen, unless some of it was unreadable, which must be said first. */
function pageOfSubmission(reply) {
  if (reply.unreadable === 0) return reply.jobs.length === 1 ? `/jobs/${reply.jobs[0]}` : `/jobs?submission=${reply.id}`;
}

async function send(form, button) {
  const { send: request, confirm: question } = button?.dataset.send ? button.dataset : form.dataset;
  if (form.ariaBusy || (question && !confirm(question))) return;
  const output = one("output", form);
  output?.replaceChildren();
  form.ariaBusy = "true";
  try {
    const reply = await call(request, form, button);
    const go = button?.dataset.go ?? form.dataset.go;
    const next = "submission" in form.dataset ? pageOfSubmission(reply) : go && filled(go, reply);
    const template = all("template", form).find((template) => (template.dataset.for ?? request) === request);
    if (next) {
      location.assign(next);
    } else if (template) {
      output.replaceChildren(instance(template, reply));
    } else {
      sessionStorage.setItem("toast", filled(form.dataset.done ?? "Done", reply));
      location.reload();
    }
  } catch (error) {
    const message = Object.assign(document.createElement("p"), { className: "failed", textContent: visible(error.message) });
    if (output) output.replaceChildren(message);
    else toast(message.textContent);
  } finally {
    form.ariaBusy = null;
  }
}

function toast(text) {
  const node = one("#toast");
  if (!node || !text) return;
  node.textContent = text;
  setTimeout(() => node.replaceChildren(), 4000);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.hasAttribute("action")) return;
  event.preventDefault();
  if (form.dataset.send) send(form, event.submitter);
  else location.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-filter] select")) target.form.requestSubmit();
  if (target.matches("[data-tick-all]")) for (const box of all("td [type=checkbox]", target.closest("table"))) box.checked = target.checked;
});

document.addEventListener("click", async ({ target }) => {
  if (target.matches("[data-copy]")) {
    const source = target.previousElementSibling;
    // The clipboard is closed to a page on plain HTTP, where the selection is the next best thing.
    getSelection().selectAllChildren(source);
    await navigator.clipboard?.writeText(source.textContent);
    toast(navigator.clipboard ? "Copied" : "Selected: press Ctrl+C");
  } else if (target.matches("button[data-theme]")) {
    localStorage.setItem("theme", document.documentElement.classList.toggle("light") ? "light" : "dark");
  } else if (!target.closest("a, button, form, .tick") && getSelection().isCollapsed) {
    target.closest("tr")?.querySelector("[data-row]")?.click();
  }
});

// Live parts

function fetchPage() {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("GET", location.href);
    request.responseType = "document";
    request.onloadend = () => resolve(request);
    request.send();
  });
}

/** Nothing is replaced under someone who is selecting its text or its rows, or using one of its forms. */
function isInUse(part) {
  const isSelected = !getSelection().isCollapsed && getSelection().containsNode(part, true);
  const isChosen = one("td :checked[type=checkbox]", part) || (one("[form=bulk]", part) && one("#bulk [name=all]:checked"));
  return isSelected || isChosen || part.contains(document.activeElement.closest("form")) || one("output:not(:empty)", part);
}

async function refresh() {
  const { status, response } = await fetchPage();
  if (status === 401) return location.reload();
  one("#connection").textContent = status === 200 ? "Live" : "Not connected";
  one("#connection").className = status === 200 ? "verdict cleared" : "verdict reproduced";
  for (const part of all("[data-live]:not([data-final])")) {
    const fresh = response?.getElementById(part.id);
    if (!fresh || fresh.isEqualNode(part) || isInUse(part)) continue;
    const focused = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
    part.replaceWith(fresh);
    if (focused) all("a", fresh).find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }
}

/** However many events come, the page is fetched at most once a second, and only while it can be seen. */
async function stayLive() {
  let [events, isStale, refreshedAt] = [null, false, Date.now()];
  for (;;) {
    if (document.hidden) {
      events?.close();
    } else {
      if (!events || events.readyState === EventSource.CLOSED) {
        events = new EventSource("/v1/events");
        events.onmessage = events.onopen = events.onerror = () => (isStale = true);
      }
      if (isStale || Date.now() - refreshedAt > QUIET_REFRESH_MS) {
        [isStale, refreshedAt] = [false, Date.now()];
        await refresh();
      }
    }
    await new Promise((resolve) => setTimeout(resolve, SOONEST_REFRESH_MS));
  }
}

// Keys

let lastKey = "";

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, textarea")) return;
  const [isGoing, rows] = [lastKey === "g", all("[data-row]")];
  lastKey = event.key;
  if (isGoing) {
    all("[data-key]").find((link) => link.dataset.key === event.key)?.click();
  } else if (event.key === "j" || event.key === "k") {
    rows[Math.max(0, rows.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1))]?.focus();
  } else if (event.key === "x") {
    document.activeElement.closest("tr")?.querySelector(".tick input")?.click();
  } else if (event.key === "/") {
    event.preventDefault();
    (one("[type=search]") ?? { focus: () => location.assign("/jobs") }).focus();
  }
});

// Before the first paint, so that a light page does not flash dark.
document.documentElement.classList.toggle("light", localStorage.getItem("theme") === "light");

document.addEventListener("DOMContentLoaded", () => {
  for (const field of all("[data-from-fragment]")) field.value = location.hash.slice(1);
  toast(sessionStorage.getItem("toast"));
  sessionStorage.removeItem("toast");
  if (one("[data-live]")) stayLive();
});
