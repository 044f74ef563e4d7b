// The status page: it polls the server's api/, and draws what comes back.

import {
  byId, bytes, chart, clock, count, duration, element, notice, percent, plural, span, table, tabs,
} from "./view.js";

const REFRESH_MS = 2000;
const KERNEL_REFRESH_MS = 10000;
const TIMEOUT_MS = 10000;

const latest = { overview: null, requests: null, kernelsAt: 0 };
const chosen = { span: 0, filter: "requests" };

class Refusal extends Error {
  constructor(status, text) {
    super(text.trim().replace(/^./, (letter) => letter.toUpperCase()) + ".");
    this.status = status;
  }
}

// The token travels in a header alone: never in a URL, and in no cookie that another site could use.
async function get(path, signal = AbortSignal.timeout(TIMEOUT_MS)) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`api/${path}`, { headers, signal });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

// Gives a signal for each request, and cancels the one before, whose answer would be out of date.
function newestOnly() {
  let controller = new AbortController();
  return () => {
    controller.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

// Leaves a container alone while its data stays the same, or the user has text selected in it.
const drawn = new WeakMap();
function redraw(container, data, draw) {
  const selection = getSelection();
  const text = JSON.stringify(data);
  const selecting = !selection.isCollapsed && container.contains(selection.anchorNode);
  if (drawn.get(container) === text || selecting) return;
  drawn.set(container, text);
  container.replaceChildren(...[draw()].flat());
}

const showNotice = (container, text) => redraw(container, text, () => notice(text));

function showState(text, className) {
  Object.assign(byId("state"), { textContent: text, className: `badge ${className}`, hidden: false });
}

function hitRate({ hits, joins, misses }) {
  const kernels = hits + joins + misses;
  return kernels ? (hits + joins) / kernels : null;
}

function showTotals(stats) {
  const rate = hitRate(stats);
  const tiles = [
    ["Hit rate", rate === null ? "–" : percent(rate),
      `${plural(stats.hits, "hit")}, ${count(stats.joins)} joined, ${plural(stats.misses, "miss", "misses")}`],
    ["Compile time saved", duration(stats.saved_seconds), `${duration(stats.compile_seconds)} spent compiling`],
    ["Kernels compiled", count(stats.compiles), `${plural(stats.plans, "graph")} planned`],
    ["Requests", count(stats.requests), `${count(stats.failed_requests)} failed`],
  ];
  redraw(byId("totals"), tiles, () => tiles.map(([title, value, note]) =>
    element("div", "card", element("h3", "", title), element("strong", "", value), span("quiet", note))));
}

// The least of 1, 2, 4 and 10 times a power of ten, in a fitting unit, that is at least `seconds`.
function roundUp(seconds) {
  const unit = [86400, 3600, 60].find((size) => seconds >= size) ?? 1;
  const power = unit * 10 ** Math.floor(Math.log10(seconds / unit));
  return power * [1, 2, 4, 10].find((factor) => power * factor >= seconds);
}

function showCharts() {
  if (!latest.overview) return;
  const { steps, step_seconds } = latest.overview.histories[chosen.span];
  const bars = (value) =>
    steps.map((step) => ({ time: step.time, value: hitRate(step) === null ? null : value(step) }));
  const most = Math.max(0.001, ...steps.map((step) => step.saved));
  chart(byId("rate-chart"), bars(hitRate), { top: 1, format: percent, className: "good" });
  chart(byId("saved-chart"), bars((step) => step.saved), { top: roundUp(most), format: duration, className: "warm" });
  byId("rate-note").textContent = "kernels served without a compile";
  byId("saved-note").textContent = `per ${duration(step_seconds)}`;
}

function showLoad(stats) {
  const worker = (_, index) => element("i", index < stats.busy_workers ? "busy" : "");
  byId("workers").replaceChildren(...Array.from({ length: stats.workers }, worker));
  const figures = [
    ["Busy workers", `${stats.busy_workers} of ${stats.workers}`],
    ["Graphs in the queue", count(stats.queued_graphs)],
    ["Jobs waiting", count(stats.queued_jobs)],
    ["Worker restarts", count(stats.worker_restarts)],
    ["Graphs refused", count(stats.refused)],
    ["Executor sessions", count(stats.sessions)],
  ];
  redraw(byId("load"), figures, () => figures.map(([title, value]) =>
    element("div", "", element("dt", "", title), element("dd", "", value))));
}

function tierSize(tier) {
  if (!tier.capacity_bytes) return bytes(tier.bytes);
  const filled = element("i");
  filled.style.width = percent(Math.min(1, tier.bytes / tier.capacity_bytes));
  return span("", span("gauge", filled), bytes(tier.bytes), span("quiet", ` of ${bytes(tier.capacity_bytes)}`));
}

function tierTroubles(tier) {
  const shared = tier.name === "shared";
  return [
    shared && !tier.connected && "The shared store does not answer, so this replica works alone.",
    tier.other_signing_keys && "Some replicas have another signing key, and share nothing with this one.",
    tier.failures && `${plural(tier.failures, "read or write", "reads or writes")} of the ${tier.name} tier failed.`,
  ].filter(Boolean);
}

function showTiers(tiers) {
  redraw(byId("tiers"), tiers, () => [
    table([
      ["Tier", (tier) => tier.name],
      ["Size", tierSize],
      ["Entries", (tier) => count(tier.entries), "number"],
      ["Hits", (tier) => count(tier.hits), "number"],
      ["Rejected", (tier) => span(tier.damaged ? "bad" : "", count(tier.damaged)), "number"],
    ], tiers),
    ...tiers.flatMap(tierTroubles).map((text) => element("p", "bad", text)),
  ]);
}

function outcome(request) {
  if (request.code !== "OK") {
    return element("div", "message", span("bad", request.code), " ", request.error ?? "");
  }
  return [
    request.hits && plural(request.hits, "hit"),
    request.joins && `${count(request.joins)} joined`,
    request.misses && `${count(request.misses)} compiled`,
    request.unknown_digests && plural(request.unknown_digests, "unknown digest"),
    request.launches && plural(request.launches, "launch", "launches"),
  ].filter(Boolean).join(", ") || "OK";
}

function showRequests() {
  if (!latest.requests) return;
  const requests = latest.requests[chosen.filter];
  const container = byId("requests");
  if (!requests.length) {
    return showNotice(container, chosen.filter === "failures" ? "No request has failed." : "No requests yet.");
  }
  const job = (request) => Object.assign(span("job", request.job ?? ""), { title: request.job ?? "" });
  redraw(container, requests, () => table([
    ["Time", (request) => span("quiet", clock(request.time))],
    ["Method", (request) => request.method],
    ["Job", job],
    ["Rank", (request) => span("job", request.rank ?? "")],
    ["Caller", (request) => request.caller ?? span("quiet", request.peer)],
    ["Outcome", outcome],
    ["Took", (request) => duration(request.duration_ms / 1000), "number"],
    ["Id", (request) => span("quiet code", request.id)],
  ], requests));
}

const nextText = newestOnly();
function openKernel(kernel) {
  const parts = { "IR": "ir", "Info JSON": "info", "Generated code": "listing" };
  const text = byId("kernel-text");
  byId("kernel-name").textContent = kernel.name;
  byId("kernel-key").textContent = `${kernel.target} · ${kernel.key}`;
  tabs(byId("parts"), Object.keys(parts), async (index) => {
    const part = Object.values(parts)[index];
    const signal = nextText();
    text.textContent = "Waiting for a worker…";
    try {
      const body = await (await get(`kernel?key=${kernel.key}&part=${part}`, signal)).text();
      text.textContent = body ? (part === "info" ? indent(body) : body) : "This kernel has none.";
    } catch (error) {
      if (!signal.aborted) text.textContent = error.message;
    }
  });
  byId("kernel").showModal();
}

// Numbers keep their spelling, as JavaScript's would round a 64-bit one.
function indent(json) {
  const exact = (key, value, context) =>
    typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
  const lists = /\[\n[^[\]{}]*\]/g;
  return JSON.stringify(JSON.parse(json, exact), null, 2)
    .replace(lists, (list) => list.replace(/,\n\s*/g, ", ").replace(/\n\s*/g, ""));
}

function showKernels({ kernels, matches, partial }, query) {
  const shown = matches > kernels.length ? `the latest ${kernels.length} of ` : "";
  const caveat = partial ? "; kiln cache ls lists the rest of the disk" : "";
  byId("kernel-count").textContent = shown + plural(matches, "kernel") + caveat;
  if (!matches) {
    return showNotice(byId("kernels"), query ? "No kernel matches." : "No kernels yet.");
  }
  const link = (kernel) =>
    Object.assign(element("button", "link", kernel.name), { title: kernel.name, onclick: () => openKernel(kernel) });
  const when = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  redraw(byId("kernels"), kernels, () => table([
    ["Name", link],
    ["Target", (kernel) => kernel.target],
    ["Size", (kernel) => bytes(kernel.bytes), "number"],
    ["Compile time", (kernel) => duration(kernel.compile_seconds), "number"],
    ["Compiled", (kernel) => span("quiet", when(kernel.created))],
    ["Key", (kernel) => span("quiet code", kernel.key.slice(0, 16))],
  ], kernels));
}

const nextSearch = newestOnly();
async function refreshKernels() {
  const query = byId("search").value;
  const signal = nextSearch();
  latest.kernelsAt = Date.now();
  try {
    showKernels(await (await get(`kernels?q=${encodeURIComponent(query)}`, signal)).json(), query);
  } catch (error) {
    if (!signal.aborted) showNotice(byId("kernels"), error.message);
  }
}

async function refreshRequests() {
  try {
    latest.requests = await (await get("requests")).json();
    showRequests();
  } catch (error) {
    latest.requests = null;
    showNotice(byId("requests"), error.message);
  }
}

function showSignedIn(signedIn) {
  document.querySelector("main").hidden = !signedIn;
  byId("sign-in").hidden = signedIn;
  byId("sign-out").hidden = !signedIn || !sessionStorage.getItem("token");
}

function showRefusal(error) {
  const wantsToken = error.status === 401;
  showSignedIn(false);
  showState("Signed out", "quiet");
  byId("sign-in").classList.toggle("no-token", !wantsToken);
  byId("refusal").textContent = !wantsToken || sessionStorage.getItem("token") ? error.message : "";
  sessionStorage.removeItem("token");
  byId("token").focus();
}

async function refresh() {
  const compiles = latest.overview?.stats.compiles;
  try {
    latest.overview = await (await get("overview")).json();
  } catch (error) {
    return error instanceof Refusal && error.status < 500 ? showRefusal(error) : showState("No answer", "bad");
  }
  const { stats, draining } = latest.overview;
  showSignedIn(true);
  showState(...(draining ? ["Draining", "warm"] : ["Serving", "good"]));
  byId("identity").textContent = `up ${duration(Math.ceil(stats.uptime_seconds))} · build ${stats.build_digest.slice(0, 12)}`;
  showTotals(stats);
  showCharts();
  showLoad(stats);
  showTiers(stats.tiers);
  await refreshRequests();
  if (stats.compiles !== compiles || Date.now() - latest.kernelsAt > KERNEL_REFRESH_MS) await refreshKernels();
}

async function poll() {
  try {
    if (!document.hidden && byId("sign-in").hidden) await refresh();
  } finally {
    setTimeout(poll, REFRESH_MS);
  }
}

tabs(byId("spans"), ["5 minutes", "1 hour", "24 hours"], (index) => {
  chosen.span = index;
  showCharts();
});
tabs(byId("filters"), ["All", "Errors"], (index) => {
  chosen.filter = ["requests", "failures"][index];
  showRequests();
});
byId("search").oninput = refreshKernels;
byId("kernel").onclose = nextText;
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  const token = byId("token").value.trim();
  byId("token").value = "";
  // Nothing else can be sent in a header.
  if (!/^[!-~]+$/.test(token)) {
    byId("refusal").textContent = "A token is one word of ASCII characters.";
    return;
  }
  sessionStorage.setItem("token", token);
  latest.kernelsAt = 0;
  refresh();
};
byId("sign-out").onclick = () => {
  sessionStorage.removeItem("token");
  location.reload();
};
addEventListener("resize", showCharts);
poll();
