// Every page works without this script. It adds live updates, errors shown
// beside their form, values on the charts, and a few shortcuts.

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

const selected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);
const inUse = (node) => node.contains(document.activeElement) || selected(node);

// morph makes a node look like another, and keeps every node that it can, so
// that scroll, focus and selection stay where they are.
function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (!selected(node)) node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);

  const key = (child) => `${child.nodeName} ${child.id ?? ""}`;
  const spare = Map.groupBy(node.childNodes, key);
  const wanted = [...fresh.childNodes].map((child) => {
    const match = spare.get(key(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let at = node.firstChild;
  for (const child of wanted) {
    // Moving a node drops its focus and selection, so the others move around it.
    if (child === at || (child.parentNode === node && inUse(child))) at = child.nextSibling;
    else node.insertBefore(child, at);
  }
}

// keepLive fetches the page while it is in view. A slow server is asked less often.
async function keepLive(button) {
  let stopped = false;
  const show = (state) => (button.textContent = button.dataset.state = state);
  button.onclick = () => show((stopped = !stopped) ? "Stopped" : "Live");
  button.hidden = false;
  show("Live");
  for (let wait = 2000; ; ) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    if (stopped || document.hidden) continue;
    const start = performance.now();
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
      const page = parse(await response.text());
      wait = Math.min(Math.max(2000, 20 * (performance.now() - start)), 15000);
      if (stopped) continue;
      for (const region of document.querySelectorAll("[data-live]")) morph(region, page.getElementById(region.id));
      show("Live");
    } catch {
      if (!stopped) show("Out of date");
    }
  }
}

// send posts a form. If that fails, what was typed stays, with the reason beside it.
async function send(form) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  let problem = "The server did not answer. Look whether the change was made before you try again.";
  try {
    const response = await fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    if (response.redirected) return location.assign(response.url);
    const text = await response.text();
    problem = parse(text).getElementById("problem")?.textContent ?? `The server answered ${response.status}.`;
  } catch {
    // The message above stands.
  } finally {
    form.ariaBusy = null;
  }
  document.getElementById("refusal")?.remove();
  const note = Object.assign(document.createElement("p"), { id: "refusal", className: "note dead sentence", role: "alert", textContent: problem });
  if (form.matches(".card")) form.append(note);
  else (form.closest("[data-live], .heading") ?? form).before(note);
  note.scrollIntoView({ block: "nearest" });
}

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  send(event.target);
});

document.addEventListener("pointermove", ({ target, clientX }) => {
  const svg = target.closest("svg[data-tips]");
  if (!svg) return;
  const tips = svg.dataset.tips.split("|");
  const { left, width } = svg.getBoundingClientRect();
  svg.parentNode.querySelector(".peak").textContent = tips[Math.floor(((clientX - left) / width) * tips.length)];
});

document.addEventListener("click", (event) => {
  if (event.target.id === "tick-all") {
    for (const box of document.getElementsByName("id")) box.checked = event.target.checked;
  } else if (event.target.matches("[data-back]") && document.referrer.startsWith(document.baseURI) && history.length > 1) {
    event.preventDefault();
    history.back();
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
});

// A reload should not repeat the notice of an action.
const address = new URL(location);
if (address.searchParams.has("did")) {
  for (const name of ["did", "changed", "left"]) address.searchParams.delete(name);
  history.replaceState(null, "", address);
}

const live = document.querySelector("button#live");
if (live) keepLive(live);
