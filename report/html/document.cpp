#include "report/html/document.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "core/base/text.hpp"

namespace fleetvet::report {
namespace {

/// The words always carry the meaning, so a printer needs no colour.
constexpr std::string_view document_style = R"css(
html { font: 14px/1.4 system-ui, sans-serif; color: #1a1d21; background: #fff; }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.8rem; margin: 0 0 .6rem; }
h2 { font-size: 1.25rem; margin: 1.6rem 0 .4rem; padding-bottom: .15rem; border-bottom: 1.5px solid; }
h3 { font-size: 1.1rem; margin: 1.3rem 0 .2rem; }
h1, h2, h3 { break-after: avoid; }
p, ul, dl, table, pre { margin: .4rem 0; }
pre { white-space: pre-wrap; }
a { color: inherit; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .15rem 1.2rem; }
dd { margin: 0; }
dt, th, .faint { color: #555c66; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: .12rem .7rem .12rem 0; text-align: left; vertical-align: top; border-bottom: 1px solid #d9dde2; }
th { font-weight: 600; overflow-wrap: normal; }
td { min-width: 4.5em; }
td:first-child { min-width: 6.5em; }
tr, li, .keep { break-inside: avoid; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.id, pre { font-family: ui-monospace, monospace; font-size: .92em; }
td .id { overflow-wrap: break-word; }
.good, .doubtful, .bad { font-weight: 600; overflow-wrap: normal; }
.good { color: #17663a; }
.doubtful { color: #805400; }
.bad { color: #b3231c; }
.banner { padding: .5rem .8rem; border: 2px solid; font-size: 1.1rem; }
@media screen { .keep { content-visibility: auto; contain-intrinsic-size: auto 30rem; } }
@media print {
  html { font-size: 8pt; }
  body { max-width: none; margin: 0; padding: 0; }
  a { text-decoration: none; }
  .sheet { break-before: page; }
}
@page {
  margin: 14mm 14mm 16mm;
  @bottom-left { content: var(--footer); font: 7pt system-ui, sans-serif; }
  @bottom-right { content: counter(page) " of " counter(pages); font: 7pt system-ui, sans-serif; }
}
)css";

/// What cannot end the string or the style. Other ASCII is written by its number.
std::string css_string(std::string_view text) {
    std::string css = "\"";
    for (const char c : printable(text)) {
        const auto code = static_cast<unsigned char>(c);
        css += code > 127 || c == ' ' || std::isalnum(code) != 0 ? std::string(1, c)
                                                                 : fmt::format("\\{:x} ", code);
    }
    return css + '"';
}

}  // namespace

std::string escape_html(std::string_view text) {
    std::string html;
    for (const char c : text) {
        if (c == '<' || c == '>' || c == '&' || c == '"') {
            html += fmt::format("&#{};", static_cast<int>(c));
        } else {
            html += c;
        }
    }
    return html;
}

Html::Html(std::string_view text) : markup_(escape_html(printable(text))) {}

Html element(const char* tag, const Html& content, const Html::Attributes& attributes) {
    Html html;
    html.markup_.append("<").append(tag);
    for (const auto& [name, value] : attributes)
        html.markup_ += fmt::format(" {}=\"{}\"", name, Html(value).markup_);
    html.markup_.append(">").append(content.markup_).append("</").append(tag).append(">");
    // So that the file has lines, for grep and diff.
    const std::string_view name = tag;
    if (name == "tr" || name == "li" || name == "p" || name == "dd" || name.starts_with('h'))
        html.markup_ += '\n';
    return html;
}

Html bullet_list(const std::vector<Html>& items) {
    Html list;
    for (const Html& item : items) list += element("li", item);
    return items.empty() ? list : element("ul", list);
}

Html fact_list(const std::vector<std::pair<Html, Html>>& facts) {
    Html list;
    for (const auto& [name, value] : facts) list += element("dt", name) + element("dd", value);
    return facts.empty() ? list : element("dl", list);
}

Html html_table(const std::vector<TableColumn>& columns, const std::vector<std::vector<Html>>& rows) {
    if (rows.empty()) return {};
    Html headings;
    std::vector<Html> lines(rows.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
        if (std::ranges::all_of(rows, [&](const auto& row) { return row.at(i).markup().empty(); })) continue;
        Html::Attributes attributes;
        if (columns[i].is_number) attributes.emplace_back("class", "number");
        headings += element("th", columns[i].heading, attributes);
        for (std::size_t row = 0; row < rows.size(); ++row)
            lines[row] += element("td", rows[row][i], attributes);
    }
    Html body;
    for (const Html& line : lines) body += element("tr", line);
    return element("table", element("thead", element("tr", headings)) + element("tbody", body));
}

std::string html_document(std::string_view title, std::string_view footer, const Html& body) {
    return fmt::format(R"html(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<link rel="icon" href="data:,">
<style>:root {{ --footer: {}; }}{}</style>
</head>
<body>
{}</body>
</html>
)html",
                       Html(title).markup(), css_string(footer), document_style, body.markup());
}

}  // namespace fleetvet::report
