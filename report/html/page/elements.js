// The page is built from elements and text nodes only. No string is ever parsed as HTML, and the content
// security policy forbids that too, so users' text stays text.

import { nodesByName } from "./data.js";
import { formatNumber } from "./words.js";

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, /** @type {EventListener} */ (value));
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : `${value}`);
  }
  /** @param {Child} child */
  const append = (child) => {
    if (Array.isArray(child)) child.forEach(append);
    else if (child || child === 0) element.append(child instanceof Node ? child : `${child}`);
  };
  append(children);
  return element;
}

/** An attribute that is a function is a listener. Children that are false or missing are left out.
 * @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag @param {Attributes} attributes
 * @param {Child[]} children */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} names @param {Child[]} children */
export function div(names, ...children) {
  return html("div", { class: names }, children);
}

/** @param {string} names @param {Child[]} children */
export function span(names, ...children) {
  return html("span", { class: names }, children);
}

/** fleetvet's own words, in which a command stands between backticks.
 * @param {string} text */
export function withCode(text) {
  return text.split(/`([^`]+)`/).map((piece, i) => (i % 2 === 1 ? html("code", {}, piece) : piece));
}

/** @param {Child[]} children */
export function aside(...children) {
  return html("p", { class: "muted" }, children);
}

/** @param {Child} title @param {Child[]} children */
export function card(title, ...children) {
  return html("section", { class: "card" }, html("h2", {}, title), children);
}

/** @param {Child} title @param {Child[]} lead */
export function pageTitle(title, ...lead) {
  return div("title", html("h1", { tabindex: -1 }, title), aside(lead));
}

/** Each verdict has a shape as well as a colour.
 * @param {Verdict} verdict */
export function verdictMark(verdict) {
  return html("span", { class: `mark ${verdict}`, "aria-hidden": "true" });
}

/** @param {Verdict} verdict */
export function badge(verdict) {
  return span(`badge ${verdict}`, verdictMark(verdict), verdict);
}

/** @param {string} view @param {string} argument */
export function addressOf(view, argument) {
  return `#${view}/${encodeURIComponent(argument)}`;
}

/** Plain text for a node that the report has no page of.
 * @param {string} name */
export function nodeLink(name) {
  return html(
    nodesByName.has(name) ? "a" : "span",
    { class: "name", href: nodesByName.has(name) && addressOf("node", name) },
    name,
  );
}

/** @param {FleetNode[]} nodes */
export function nodeLinks(nodes, most = 8) {
  const more = nodes.length - most;
  return span(
    "links",
    nodes.slice(0, most).map((node) => [nodeLink(node.name), " "]),
    more > 0 && span("muted", `and ${formatNumber(more)} more`),
  );
}

/** Adds the items to `parent` a batch at a time, so that a long list opens at once. Returns the button for more.
 * @template T @param {Element} parent @param {T[]} items @param {(item: T) => Element} show
 * @param {number} first @param {number} later */
export function inBatches(parent, items, show, first, later = first) {
  let shown = 0;
  /** @param {number} count */
  const add = (count) => {
    const batch = items.slice(shown, shown + count).map(show);
    parent.append(...batch);
    shown += batch.length;
    button.textContent = `Show more (${formatNumber(items.length - shown)} left)`;
    button.hidden = shown === items.length;
    return batch[0];
  };
  const more = () => {
    const next = add(later);
    next.setAttribute("tabindex", "-1");
    if (next instanceof HTMLElement) next.focus({ preventScroll: true });
  };
  const button = html("button", { type: "button", class: "more", click: more });
  add(first);
  return button;
}

/** @param {[string, string][]} entries Each is the class of a swatch, and its meaning. */
export function legend(entries) {
  return html(
    "ul",
    { class: "legend" },
    entries.map(([look, text]) => html("li", {}, span(`swatch ${look}`), text)),
  );
}

/** The present value of one of the style sheet's colours, for a canvas.
 * @param {string} name */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** A figure with a bar beside it.
 * @param {number} share How much of the bar is filled. @param {string} text */
export function meter(share, text) {
  const fill = html("span");
  fill.style.width = `${Math.max(0, Math.min(1, share || 0)) * 100}%`;
  return span("meter", span("figure", text), span("track", fill));
}

/** @param {string} title @param {string} figure @param {string} remark */
export function statistic(title, figure, remark) {
  return div("total", div("", title), span("row", span("count", figure), span("muted small", remark)));
}
