// A refresh changes only the nodes that differ, so the scroll, the focus, selected text and what was typed all stay.
const REFRESH_MS = 2000, TIMEOUT_MS = 5000;
let answeredAt = Date.now(), isStale = false, isFetching = false;

function isHeld(node) {
  const selection = getSelection();
  return node.contains(document.activeElement) || (!selection.isCollapsed && selection.containsNode(node, true));
}

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    // A figure that is being copied stays as it is, but never the word on whether all is well.
    if (old.data !== fresh.data && (!isHeld(old) || old.parentNode.closest("#status, script"))) old.data = fresh.data;
  } else if (!old.classList.contains("plot")) {
    const isOwn = name => name === "hidden" && old.classList.contains("optional");  // plots.js decides that
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name) && !isOwn(name)) old.removeAttribute(name);
    for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    patchChildren(old, fresh);
  }
}

// Children are matched by id, else by tag and order. One that holds the focus is never moved: the others move round it.
function patchChildren(old, fresh) {
  const keyOf = node => node.id || node.nodeName, unmatched = new Map();
  for (const node of old.childNodes) (unmatched.get(keyOf(node)) ?? unmatched.set(keyOf(node), []).get(keyOf(node))).push(node);
  const nodes = [...fresh.childNodes].map(node => {
    const match = unmatched.get(keyOf(node))?.shift();
    if (match) patch(match, node);
    return match ?? node;
  });
  for (const node of [...unmatched.values()].flat()) {
    node.querySelectorAll?.(".plot").forEach(plot => Plotly.purge(plot));
    node.remove();
  }
  let next = old.firstChild;
  for (const node of nodes) {
    // Blanks give way to elements, which lose their scroll when they move.
    if (node.parentNode === old && node.nodeType === Node.ELEMENT_NODE) {
      while (next && next !== node && (next.nodeType !== Node.ELEMENT_NODE || isHeld(node))) next = next.nextSibling;
    }
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}

function show() {
  const timeline = readData("model");
  sources.model = timeline && new Timeline(timeline);
  // Drawing would cut a drag short.
  if (!document.querySelector(".dragcover")) drawPlots();
}

async function refresh() {
  const address = new URL(location), shown = document.querySelector("[data-model]");
  address.searchParams.set("refresh", "");
  if (shown) address.searchParams.set("model", JSON.parse(shown.dataset.model));
  const response = await fetch(address, {signal: AbortSignal.timeout(TIMEOUT_MS)});
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").body;
  arrangeTables(fresh);
  return fresh;
}

function showAge() {
  const banner = document.getElementById("stale"), seconds = Math.round((Date.now() - answeredAt) / 1000);
  const age = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
  document.body.classList.toggle("offline", isStale);
  document.title = `${isStale ? "Stale: " : ""}${document.title.replace(/^Stale: /, "")}`;
  banner.hidden = !isStale;
  if (isStale) banner.replaceChildren(element("b", "The worker is not answering."), ` These figures are ${age} old.`);
}

async function keepFresh() {
  if (document.hidden || isFetching) return;
  isFetching = true;
  const fresh = await refresh().catch(() => null);
  [isFetching, isStale, answeredAt] = [false, !fresh, fresh ? Date.now() : answeredAt];
  showAge();
  if (fresh) {
    patchChildren(document.querySelector("main"), fresh);
    show();
  }
}

arrangeTables(document);
show();
setInterval(keepFresh, REFRESH_MS);
setInterval(showAge, 1000);
document.addEventListener("visibilitychange", keepFresh);
