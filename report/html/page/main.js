// The frame of the page. The address after # is a view, a slash and its argument, so every view can be linked to.

import { nodesByName, report } from "./data.js";
import { addressOf, div, html, span } from "./elements.js";
import { glossary } from "./glossary.js";
import { heatMapView } from "./heat_map.js";
import { networkView } from "./network.js";
import { nodeListView, searchNodes } from "./node_list.js";
import { nodeView } from "./node_page.js";
import { planView, riskView } from "./outlook.js";
import { overviewView } from "./overview.js";
import { simulationView } from "./simulation.js";
import { statesView } from "./states.js";
import { formatTime } from "./words.js";

/** @type {{id: string, title?: string, show: (argument: string) => Child}[]} */
const views = [
  { id: "overview", title: "Overview", show: overviewView },
  { id: "heat", title: "Heat map", show: heatMapView },
  { id: "nodes", title: "Nodes", show: nodeListView },
  { id: "states", title: "States", show: statesView },
  { id: "network", title: "Network", show: networkView },
  { id: "risk", title: "Risk", show: riskView },
  { id: "plan", title: "Plan", show: planView },
  { id: "simulation", title: report.simulation && "Simulation", show: simulationView },
  { id: "node", show: nodeView },
];

function currentAddress() {
  const [id, ...rest] = location.hash.slice(1).split("/");
  const view = views.find((one) => one.id === id) ?? views[0];
  try {
    return { view, argument: decodeURIComponent(rest.join("/")) };
  } catch {
    return { view, argument: rest.join("/") };
  }
}

const stage = html("main", { tabindex: -1 });
const tabs = views.filter(({ title }) => title).map(({ id, title }) => html("a", { href: `#${id}` }, title));
const searchBox = html("input", {
  type: "search",
  placeholder: "Search nodes  ( / )",
  "aria-label": "Search nodes",
  spellcheck: "false",
});
const themeButton = html("button", { type: "button", class: "theme" });

function render() {
  const { view, argument } = currentAddress();
  for (const tab of tabs) tab.setAttribute("aria-current", tab.hash === `#${view.id}` ? "page" : "false");
  if (document.activeElement !== searchBox) searchBox.value = view.id === "nodes" ? argument : "";
  stage.replaceChildren(div("stack", view.show(argument)));
  document.title = `${view.title ?? argument} · fleetvet report${report.synthetic ? " (synthetic)" : ""}`;
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  themeButton.textContent = dark ? "Light" : "Dark";
  themeButton.setAttribute("aria-label", `Switch to the ${dark ? "light" : "dark"} theme`);
  render();
}

searchBox.addEventListener("input", () => {
  const address = addressOf("nodes", searchBox.value);
  if (currentAddress().view.id === "nodes") location.replace(address);
  else location.assign(address);
});
searchBox.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" && event.key !== "Escape") return;
  const found = searchNodes(searchBox.value);
  const node = nodesByName.get(searchBox.value.trim()) ?? (found.length === 1 ? found[0] : undefined);
  stage.focus({ preventScroll: true });
  if (node && event.key === "Enter") location.assign(addressOf("node", node.name));
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || document.activeElement === searchBox) return;
  event.preventDefault();
  searchBox.focus();
  searchBox.select();
});
addEventListener("hashchange", () => {
  render();
  scrollTo(0, 0);
  if (document.activeElement !== searchBox) stage.querySelector("h1")?.focus({ preventScroll: true });
});
themeButton.addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));

document.body.append(
  html(
    "header",
    {},
    div(
      "bar",
      html("button", { type: "button", class: "skip", click: () => stage.focus() }, "Skip to the content"),
      span("brand", "fleetvet"),
      html("nav", { class: "tabs", "aria-label": "Views" }, tabs),
      report.synthetic &&
        html("span", { class: "synthetic", title: "No real machine was measured." }, "Synthetic data"),
      searchBox,
      themeButton,
    ),
  ),
  stage,
  html(
    "footer",
    {},
    glossary(),
    `Written by fleetvet ${report.version} from ${report.source} at ${formatTime(report.written)}. This file loads nothing and sends nothing.`,
  ),
);
setTheme(prefersDark.matches);
