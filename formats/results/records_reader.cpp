#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/record_json.hpp"
#include "formats/results/readers.hpp"
#include "formats/text/json_objects.hpp"
#include "platform/regex.hpp"

namespace fleetvet::formats {
namespace {

/// A node that has two results of one series which neither time nor run tells apart.
const Snapshot* find_unordered(const std::vector<Snapshot>& snapshots) {
    for (std::size_t i = 1; i < snapshots.size(); ++i) {
        const Snapshot& a = snapshots[i - 1];
        const Snapshot& b = snapshots[i];
        if (a.node != b.node || a.time != b.time || a.run != b.run) continue;
        const auto in_order = [](const auto& x, const auto& y) { return *x < *y; };
        const auto is_repeat = [&](const auto& series) {
            return series->outcome == Outcome::ok && std::ranges::binary_search(*a.layout, series, in_order);
        };
        if (std::ranges::any_of(*b.layout, is_repeat)) return &b;
    }
    return nullptr;
}

}  // namespace

bool looks_like_records(std::string_view text) {
    static const platform::Regex own_key(R"re("(node|benchmark|metric|values)"\s*:)re");
    constexpr std::size_t max_objects = 16;
    return looks_like_json(text) &&
           std::ranges::any_of(split_json_objects(text, max_objects),
                               [](const JsonObject& object) { return own_key.is_in(object.text); });
}

Reading read_records(std::string_view text, const std::string& file, const ImportOptions& options) {
    const auto fixed = [&](Role role) { return options.fixed.contains(role) ? options.fixed.at(role) : ""; };
    const std::string node = fixed(Role::node);
    const std::string benchmark = fixed(Role::benchmark);
    Reading reading;
    SnapshotBuilder builder;
    for (const JsonObject& object : split_json_objects(text)) {
        try {
            Record record = parse_record(object.text, node, benchmark);
            for (const auto& [role, value] : options.fixed) set_role(record, role, value, options.date_order);
            builder.add(std::move(record));
        } catch (const Error& error) {
            reading.add_bad_row(file, object.line, error.what());
        }
    }
    reading.snapshots = builder.finish();
    if (const Snapshot* unordered = find_unordered(reading.snapshots)) {
        reading.warnings.push_back(fmt::format(
            "{}: node {} has several results of one metric with the same time and run, so the latest is not "
            "known. Give each a time or a run, or put the steps of one run in one list of values",
            file, quoted(unordered->node)));
    }
    return reading;
}

bool looks_like_evidence(std::string_view text) {
    return trim(text.substr(0, 64)).starts_with('<') && text.find(records_element) != std::string_view::npos;
}

Reading read_evidence(std::string_view text, const std::string& file, const ImportOptions& options) {
    const std::size_t element = text.find(records_element);
    const std::size_t end = text.find("</pre>", element);
    if (end == std::string_view::npos)
        throw Error("{} is no page of `fleetvet evidence`, or is cut off", file);
    const std::size_t begin = element + records_element.size();
    // So that a bad record is told by its line in the page.
    std::string lines(static_cast<std::size_t>(std::ranges::count(text.substr(0, begin), '\n')), '\n');
    return read_records(lines.append(text.substr(begin, end - begin)), file, options);
}

}  // namespace fleetvet::formats
