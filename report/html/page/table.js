import { naturalOrder } from "./data.js";
import { div, html, inBatches } from "./elements.js";

/** @template Row @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} show
 * @property {(row: Row) => string | number} [key] What it sorts by.
 * @property {string} [look] The class of its cells. */

/** A table that its headings sort. It starts in the order of `rows`, which is that of the column `sortedBy`.
 * On a narrow screen, a row's cells wrap under one another.
 * @template Row @param {string} label @param {Column<Row>[]} columns @param {Row[]} rows */
export function sortableTable(label, columns, rows, { sortedBy = -1, first = 100 } = {}) {
  const body = html("tbody");
  const foot = html("div");
  /** @param {Row} row */
  const showRow = (row) =>
    html(
      "tr",
      {},
      columns.map((column) => html("td", { class: column.look, "data-title": column.title }, column.show(row))),
    );
  /** @param {Row[]} ordered */
  const fill = (ordered) => {
    body.replaceChildren();
    foot.replaceChildren(inBatches(body, ordered, showRow, first, 500));
  };
  /** @param {HTMLElement} heading @param {(row: Row) => string | number} key */
  const sort = (heading, key) => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keyed = rows.map((row) => ({ row, key: key(row) }));
    keyed.sort(
      ({ key: a }, { key: b }) => sign * (typeof a === "number" ? a - Number(b) || 0 : naturalOrder(a, `${b}`)),
    );
    fill(keyed.map(({ row }) => row));
  };
  const headings = columns.map(({ title, key, look }, index) => {
    const heading = html("th", { scope: "col", class: look, "aria-sort": index === sortedBy && "ascending" });
    heading.append(key ? html("button", { type: "button", click: () => sort(heading, key) }, title) : title);
    return heading;
  });
  fill(rows);
  const table = html("table", { "aria-label": label }, html("thead", {}, html("tr", {}, headings)), body);
  return div("table", div("scroll", table), foot);
}
