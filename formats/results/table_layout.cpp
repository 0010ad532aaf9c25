#include "formats/results/table_layout.hpp"

#include <algorithm>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/utf8.hpp"

namespace fleetvet::formats {
namespace {

constexpr int max_rows_above_header = 200;

TableLayout::Columns columns_named(const CsvRow& header, std::string_view name) {
    TableLayout::Columns exact;
    TableLayout::Columns alike;
    const std::string wanted = folded_name(name);
    for (std::size_t i = 0; i < header.fields.size() && !wanted.empty(); ++i) {
        if (header.fields[i] == name) exact.push_back(i);
        if (folded_name(header.fields[i]) == wanted) alike.push_back(i);
    }
    return exact.empty() ? alike : exact;
}

std::vector<std::string> names_in(Role role, const std::string& mapping) {
    std::vector<std::string> names = split(mapping, role == Role::value ? ',' : '+');
    for (std::string& name : names) name = std::string(trim(name));
    return names;
}

TableLayout find_header(std::string_view text, const ImportOptions& options) {
    std::set<std::string> wanted(role_names().begin(), role_names().end());
    for (const auto& [role, mapping] : options.columns) {
        wanted.insert(folded_name(mapping));
        for (const std::string& name : names_in(role, mapping)) wanted.insert(folded_name(name));
    }
    wanted.erase("");
    TableLayout best;
    std::pair<std::size_t, std::size_t> best_score;  // names found; where there are none, the width
    for (const char separator : csv_separators) {
        CsvReader reader(text, separator);
        CsvRow row;
        for (int count = 0; count < max_rows_above_header && reader.next(row); ++count) {
            std::set<std::string> found;
            for (const std::string& field : row.fields) {
                if (wanted.contains(folded_name(field))) found.insert(folded_name(field));
            }
            const std::pair score(found.size(), found.empty() ? row.width() : 0);
            if (score <= best_score) continue;
            best_score = score;
            best = {.separator = separator, .header = row, .body = reader, .known_names = found.size()};
        }
    }
    return best;
}

std::vector<std::string> header_names(const CsvRow& header) {
    std::vector<std::string> names = header.fields;
    std::erase(names, "");
    return names;
}

std::size_t one_column(const CsvRow& header, const std::string& name, const std::string& file) {
    const TableLayout::Columns found = columns_named(header, name);
    if (found.empty())
        throw Error("{}:{}: there is no column {}; {}", file, header.line, quoted(name),
                    suggest(name, header_names(header)));
    if (found.size() > 1) {
        throw Error("{}:{}: columns {} and {} are both called {}; rename one", file, header.line,
                    found[0] + 1, found[1] + 1, quoted(name));
    }
    return found[0];
}

}  // namespace

std::string folded_name(std::string_view name) {
    std::string text = to_lower(trim(name.starts_with('#') ? name.substr(1) : name));
    std::ranges::replace_if(
        text, [](char c) { return c == ' ' || c == '-'; }, '_');
    return text;
}

bool has_table_header(std::string_view text, const ImportOptions& options) {
    const TableLayout layout = find_header(text.substr(0, 1 << 20), options);
    const bool names_values =
        options.columns.contains(Role::value) || !columns_named(layout.header, "value").empty();
    return layout.known_names >= (names_values ? 1 : 2);
}

TableLayout find_table_layout(std::string_view text, const std::string& file, const ImportOptions& options) {
    TableLayout layout = find_header(text, options);
    const CsvRow& header = layout.header;
    if (header.fields.empty()) throw Error("{} has no rows", file);
    const auto has = [&](const std::string& name) { return !columns_named(header, name).empty(); };
    layout.own_export = std::ranges::all_of(role_names(), has);

    for (const auto& [role, mapping] : options.columns) {
        if (options.fixed.contains(role))
            throw Error("--map and --set both give the role '{}'; keep one", to_string(role));
        if (mapping.empty())
            throw Error("--map {}= names no column; to leave the role empty, give --set {}=", to_string(role),
                        to_string(role));
        for (const std::string& name : has(mapping) ? std::vector{mapping} : names_in(role, mapping)) {
            layout.roles[role].push_back(one_column(header, name, file));
            if (role == Role::value) layout.value_names.push_back(name);
        }
    }
    if (layout.value_names.empty()) layout.value_names = {to_string(Role::value)};
    const auto values =
        layout.roles.contains(Role::value) ? layout.roles[Role::value] : TableLayout::Columns();
    for (std::size_t i = 0; i < role_names().size(); ++i) {
        const auto role = static_cast<Role>(i);
        if (layout.roles.contains(role) || options.fixed.contains(role) || !has(to_string(role))) continue;
        if (role >= Role::outcome && !layout.own_export) continue;
        const std::size_t column = one_column(header, to_string(role), file);
        if (std::ranges::count(values, column) == 0) layout.roles[role] = {column};
    }
    for (const Role role : {Role::node, Role::value, Role::benchmark}) {
        if (layout.roles.contains(role) || options.fixed.contains(role)) continue;
        const std::string& name = to_string(role);
        throw Error("{}:{}: no column is called '{}'; give --map {}=COLUMN{}. The columns are: {}", file,
                    header.line, name, name, role == Role::value ? "" : " or --set " + name + "=NAME",
                    printable(leading_text(join(header_names(header), ", "), 400)));
    }
    return layout;
}

}  // namespace fleetvet::formats
