// Every page works without this script. It keeps a page up to date under three rules:
// nothing moves unless the reader asks, nothing typed or ticked is replaced, and a row only ever
// stands for the call that it was drawn for.

const POLL_MS = 1000;
const HIDDEN_POLL_MS = 15_000;
const REDRAW_MS = 30_000;
// A row that has only just appeared cannot have been read, so it takes no click yet.
const ARRIVAL_MS = 600;

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

const rows = $("#rows");
const held = new Map();

function say(message) {
  $("#toast").textContent = message;
}

function updateParts(fresh) {
  held.clear();
  for (const next of $$("[data-live]", fresh)) {
    const part = $(`[data-live="${next.dataset.live}"]`);
    if (part && !part.closest(".gone") && part.innerHTML !== next.innerHTML) update(part, next);
  }
  $("#held").hidden = held.size === 0;
}

function update(part, next) {
  if (part.contains(document.activeElement) || "asksFirst" in part.dataset) {
    held.set(part, next.innerHTML);
    return;
  }
  const [before, layout] = [part.innerHTML, positions()];
  part.innerHTML = next.innerHTML;
  if (!("below" in part.dataset) && positions() !== layout) {
    part.innerHTML = before;
    held.set(part, next.innerHTML);
  }
}

function positions() {
  const targets = $$("main h1, .call, #decide button");
  return targets.map((each) => Math.round(each.getBoundingClientRect().top + scrollY)).join();
}

function showHeld() {
  for (const [part, html] of held) part.innerHTML = html;
  held.clear();
  $("#held").hidden = true;
}

function updateRows(fresh) {
  for (const row of rows.children) {
    if (!fresh.getElementById(row.id) && !row.matches(".gone")) retire(row, "No longer waits here");
  }
  for (const next of $$("#rows > li", fresh)) {
    const row = document.getElementById(next.id);
    if (!row) admit(document.importNode(next, true));
    else if (!row.dataset.decided) row.classList.remove("gone");
  }
  if (document.hidden) clearRows((row) => !$$("input[name]:not([type=hidden])", row).some(isInUse));
  countSelection();
}

const isInUse = (input) => (input.type === "checkbox" ? input.checked : input.value !== "");

function delayActions(row) {
  const actions = $(".actions", row);
  actions.inert = true;
  setTimeout(() => (actions.inert = false), ARRIVAL_MS);
}

function admit(row) {
  delayActions(row);
  row.classList.add("arrived");
  rows.append(row);
}

function retire(row, verdict) {
  row.classList.add("gone");
  $(".verdict", row).textContent = verdict;
}

function clearRows(test = () => true) {
  for (const row of $$(".gone", rows).filter(test)) row.remove();
  countSelection();
}

function updateOffer(fresh) {
  const [shown, next] = [$("#decide"), $("#decide", fresh)];
  if (!shown || !next) return;
  const [known, offered] = [shown, next].map((form) => $$("button", form).map((b) => b.textContent));
  for (const button of $$("button", shown)) button.disabled = !offered.includes(button.textContent);
  if (offered.some((label) => !known.includes(label))) say("This call has moved on. Reload to decide it.");
}

async function fetchOk(address) {
  const headers = { "Signoff-Live": "1" };
  const response = await fetch(address, { headers, signal: AbortSignal.timeout(30_000) });
  if (!response.ok) throw response;
  return response;
}

async function follow() {
  const { poll, source } = document.body.dataset;
  let [seen, drawnAt, failed] = [null, 0, false];
  for (;;) {
    await pause(document.hidden ? HIDDEN_POLL_MS : POLL_MS);
    try {
      const size = await (await fetchOk(poll)).json();
      if (failed) say("");
      failed = false;
      if (size === seen && Date.now() - drawnAt < REDRAW_MS) continue;
      const fresh = new DOMParser().parseFromString(await (await fetchOk(source)).text(), "text/html");
      [seen, drawnAt] = [size, Date.now()];
      document.title = fresh.title;
      if (rows) updateRows(fresh);
      updateParts(fresh);
      updateOffer(fresh);
    } catch (error) {
      if (error.status === 401) say("You are signed out. Reload to sign in.");
      else if (!failed || !$("#toast").textContent) say("Not up to date: the service does not answer.");
      failed = true;
    }
  }
}

function pause(milliseconds) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", wake);
      resolve();
    };
    const timer = setTimeout(wake, milliseconds);
    document.addEventListener("visibilitychange", wake);
  });
}

// Loading a new page would slide the next row's button under a second click.
async function decideInPlace(event) {
  event.preventDefault();
  const form = event.target;
  const row = form.closest(".call");
  if (row.ariaBusy) return;
  row.ariaBusy = "true";
  try {
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch(form.action, { method: "POST", body, redirect: "manual" });
    if (response.type !== "opaqueredirect") return say((await response.json()).detail);
    if (form.popover) form.hidePopover();
    form.reset();
    $(".pick input", row).checked = false;
    row.dataset.decided = "true";
    retire(row, form.dataset.done);
    $("h2 a", row).focus({ preventScroll: true });
    countSelection();
    say("");
  } catch {
    say("The service did not answer. Open the call to see whether your decision was recorded.");
  } finally {
    row.ariaBusy = null;
  }
}

function countSelection() {
  if (!$("#review")) return;
  const selected = $$(".pick :checked").length;
  const unselected = $$(".call:not(.gone) .pick input:not(:checked)").length;
  $("#review").disabled = selected === 0;
  $("#review").textContent = selected ? `Review ${selected} selected` : "Review selected";
  $("#select-all").checked = selected > 0 && unselected === 0;
  $("#select-all").indeterminate = selected > 0 && unselected > 0;
}

function selectAll({ target }) {
  for (const box of $$(".pick input")) box.checked = target.checked && !box.closest(".gone");
  countSelection();
}

// No key decides anything: that takes a button, which names what it does.
function navigate(event) {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || $(":popover-open") || event.ctrlKey || event.metaKey || event.altKey) return;
  const row = event.target.closest(".call");
  const first = rows.firstElementChild;
  const onward = { j: row ? row.nextElementSibling : first, k: row?.previousElementSibling }[event.key];
  if (onward) $("h2 a", onward).focus();
  if (event.key === "x" && row) $(".pick input", row)?.click();
}

if (rows) {
  for (const row of rows.children) delayActions(row);
  rows.addEventListener("submit", decideInPlace);
  rows.addEventListener("change", countSelection);
  document.addEventListener("keydown", navigate);
  $("#clear").addEventListener("click", () => clearRows());
  $("#select-all")?.addEventListener("change", selectAll);
  for (const needsScript of $$(".toolbar [hidden], .keys")) needsScript.hidden = false;
  addEventListener("pageshow", countSelection);
}
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") $(":popover-open")?.hidePopover();
});
$("#held button").addEventListener("click", showHeld);
if (document.body.dataset.poll) follow();
