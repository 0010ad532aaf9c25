#include "formats/results/import_options.hpp"

#include <algorithm>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/rules/flat_name.hpp"
#include "formats/results/csv_export.hpp"

namespace fleetvet::formats {
namespace {

Outcome outcome_in_cell(std::string_view cell) {
    const std::string word = to_lower(cell);
    if (word.empty() || word == "pass" || word == "passed") return Outcome::ok;
    return word == "fail" ? Outcome::failed : parse_outcome(cell);
}

}  // namespace

const std::vector<std::string>& role_names() {
    static const std::vector<std::string> names{
        "node",   "device", "benchmark", "metric", "value",     "time",  "run",   "unit",     "better",
        "cohort", "peer",   "outcome",   "detail", "device_id", "model", "group", "versions", "required"};
    return names;
}

const std::string& to_string(Role role) {
    return role_names().at(static_cast<std::size_t>(role));
}

RoleTexts parse_roles(const std::vector<std::string>& arguments, std::string_view option) {
    RoleTexts roles;
    for (const std::string& argument : arguments) {
        const std::size_t equals = argument.find('=');
        if (equals == std::string::npos)
            throw Error("{} takes ROLE=TEXT, as in node=host, not {}", option, quoted(argument));
        const std::string name = to_lower(trim(argument.substr(0, equals)));
        const auto found = std::ranges::find(role_names(), name);
        if (found == role_names().end())
            throw Error("{}: there is no role {}; {}", option, quoted(name), suggest(name, role_names()));
        if (!roles
                 .emplace(static_cast<Role>(found - role_names().begin()),
                          trim(std::string_view(argument).substr(equals + 1)))
                 .second) {
            throw Error("{} gives the role '{}' twice; several value columns are written value=a,b", option,
                        name);
        }
    }
    return roles;
}

std::string ImportOptions::fingerprint() const {
    std::string text = fmt::format("{} {}", static_cast<int>(date_order), static_cast<int>(decimal_mark));
    for (const auto& [role, column] : columns) text += fmt::format("\nmap {}={}", to_string(role), column);
    for (const auto& [role, value] : fixed) text += fmt::format("\nset {}={}", to_string(role), value);
    if (fallback_time != unknown_time) text += "\nelse " + format_time(fallback_time);
    return text;
}

void set_role(Record& record, Role role, std::string_view text, DateOrder date_order) {
    const auto needed = [&] {
        if (text.empty()) throw Error("the {} is empty", to_string(role));
        return text;
    };
    switch (role) {
        case Role::node: record.node = needed(); break;
        case Role::benchmark: record.benchmark = needed(); break;
        case Role::device: record.device = text; break;
        case Role::metric: record.metric = text; break;
        case Role::run: record.run = text; break;
        case Role::unit: record.unit = text; break;
        case Role::cohort: record.cohort = text; break;
        case Role::peer: record.peer = text; break;
        case Role::detail: record.detail = text; break;
        case Role::device_id: record.device_id = text; break;
        case Role::model: record.model = text; break;
        case Role::time: record.time = text.empty() ? unknown_time : parse_time(text, date_order); break;
        case Role::better: record.better = text.empty() ? Better::unknown : parse_better(text); break;
        case Role::outcome: record.outcome = outcome_in_cell(text); break;
        case Role::required: record.required = to_lower(text) == "true"; break;
        case Role::group: record.group = unpack_list(text); break;
        case Role::versions: record.versions = unpack_versions(text); break;
        case Role::value: throw Error("values come from the file; name their column with --map value=COLUMN");
    }
}

void Reading::add_bad_row(std::string_view file, std::size_t line, std::string_view message) {
    constexpr std::size_t max_shown = 10;
    if (++bad_row_count <= max_shown) bad_rows.push_back(fmt::format("{}:{}: {}", file, line, message));
}

void warn_of_unknown_directions(const std::string& file, Reading& reading, bool takes_better) {
    std::set<const Layout*> layouts;
    std::set<std::string> metrics;
    for (const Snapshot& snapshot : reading.snapshots) {
        if (!layouts.insert(snapshot.layout.get()).second) continue;
        for (const auto& series : *snapshot.layout) {
            if (series->better != Better::unknown || series->outcome != Outcome::ok || is_status(*series))
                continue;
            metrics.insert(series->benchmark + '/' + series->metric);
        }
    }
    if (metrics.empty()) return;
    reading.warnings.push_back(
        fmt::format("{}: the direction of {} is unknown, such as {}. Such a metric is stored, but not judged "
                    "until {} gives it one",
                    file, counted(metrics.size(), "metric"), quoted(*metrics.begin()),
                    takes_better ? "--set better=higher or lower, or `directions` in the config,"
                                 : "`directions` in the config"));
}

}  // namespace fleetvet::formats
