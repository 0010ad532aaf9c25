#include "validator/index/fleet_index.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "validator/evidence/metric_name.hpp"
#include "validator/index/series_index.hpp"

namespace fleetvet::validator {
namespace {

/// The number that `name` has in `ids`; the next one if it is new.
std::uint32_t number(std::unordered_map<std::string, std::uint32_t>& ids, std::string name) {
    return ids.try_emplace(std::move(name), static_cast<std::uint32_t>(ids.size())).first->second;
}

std::string joined(std::initializer_list<std::string_view> fields) {
    std::string key;
    for (const std::string_view field : fields) key.append(field).push_back('\0');
    return key;
}

}  // namespace

FleetIndex::FleetIndex(std::vector<Snapshot> snapshots, const JudgementSettings& settings,
                       EvidenceRules rules)
    : settings_(settings), rules_(std::move(rules)) {
    list_nodes(gather_evidence(std::move(snapshots), settings_, rules_));
    assign_keys();
    parallel_for(nodes_.size(), [&](std::size_t node) {
        if (nodes_[node].snapshots.size() > 1) find_left_out(nodes_[node]);
    });
    fill_columns();
}

void FleetIndex::list_nodes(std::vector<NodeResults> evidence) {
    std::set<std::string> names;
    std::size_t count = 0;
    for (const NodeResults& node : evidence) {
        names.insert(node.cohort);
        for (const Snapshot& snapshot : node.snapshots) names.insert(snapshot.cohort);
        count += node.snapshots.size();
    }
    for (const std::string& name : names) cohorts_.push_back({name});

    snapshots_.reserve(count);  // the nodes point into it
    for (NodeResults& node : evidence) {
        const std::size_t first = snapshots_.size();
        Time newest = unknown_time;
        for (Snapshot& snapshot : std::exchange(node.snapshots, {})) {
            newest = std::max(newest, snapshot.time);
            snapshots_.push_back(std::move(snapshot));
        }
        const std::span<const Snapshot> own = std::span(snapshots_).subspan(first);
        const auto cohort = std::ranges::lower_bound(cohorts_, node.cohort, {}, &Cohort::name);
        if (node.fresh > 0) cohort->nodes.push_back(static_cast<std::uint32_t>(nodes_.size()));
        nodes_.push_back({.name = node.node,
                          .cohort = static_cast<std::uint32_t>(cohort - cohorts_.begin()),
                          .snapshots = own.first(node.fresh),
                          .newest = newest,
                          .with_stale = own,
                          .suites = rules_.suites.of(node.node),
                          .future = std::move(node.future)});
    }
}

void FleetIndex::assign_keys() {
    std::unordered_map<std::string, std::uint32_t> column_ids;
    std::unordered_map<std::string, std::uint32_t> place_ids;
    std::unordered_map<std::string, std::uint32_t> benchmark_ids;
    const auto key_of = [&](const Series& series, std::uint32_t cohort) {
        const std::string place = series.peer.empty() ? series.device : series.device + '>' + series.peer;
        Key key{.place = number(place_ids, place),
                .line = number(line_ids_,
                               joined({series.benchmark, series.metric, place, join(series.group, ",")}))};
        if (key.place == place_names_.size()) place_names_.push_back(place);
        if (series.outcome != Outcome::ok) return key;
        const Better better = direction_of(series, settings_);
        const std::string& cohort_name = cohorts_[cohort].name;
        key.column =
            number(column_ids,
                   joined({cohort_name, series.benchmark, series.metric, series.unit, to_string(better)}));
        if (key.column == columns_.size()) {
            columns_.push_back(
                {{cohort_name, series.benchmark, series.metric, series.unit, {.better = better}}, cohort});
            columns_.back().benchmark = number(benchmark_ids, series.benchmark);
        }
        return key;
    };

    for (const Snapshot& snapshot : snapshots_) {
        std::vector<Key>& keys = keys_[snapshot.cohort][snapshot.layout.get()];
        if (!keys.empty()) continue;
        const auto cohort = static_cast<std::uint32_t>(
            std::ranges::lower_bound(cohorts_, snapshot.cohort, {}, &Cohort::name) - cohorts_.begin());
        std::unordered_map<const Series*, Key>& known = keys_of_series_[snapshot.cohort];
        for (const auto& series : *snapshot.layout) {
            const auto [found, added] = known.try_emplace(series.get());
            if (added) found->second = key_of(*series, cohort);
            keys.push_back(found->second);
        }
    }
}

void FleetIndex::fill_columns() {
    sources_.resize(snapshots_.size());
    const auto number_of = [&](const Snapshot& snapshot) {
        return static_cast<std::uint32_t>(&snapshot - snapshots_.data());
    };
    std::vector<std::pair<std::uint32_t, std::uint32_t>> runs;  // of like nodes: the first, and how many
    for (std::uint32_t node = 0; node < nodes_.size(); ++node) {
        for (const Snapshot& snapshot : nodes_[node].snapshots)
            sources_[number_of(snapshot)] = {snapshot.medians.data(), keys(snapshot).data(), node};
        for (const auto& [key, snapshot] : nodes_[node].left_out) columns_[key.column].is_left_out = true;
        if (!is_like_previous(node)) runs.emplace_back(node, 0);
        ++runs.back().second;
    }
    std::vector<std::uint32_t> last_node(columns_.size(), none);
    std::vector<std::size_t> entry_counts(columns_.size());
    for (const auto& run : runs) {
        for_each_current(nodes_[run.first], [&](const Snapshot&, std::uint32_t, const Key& key) {
            ++entry_counts[key.column];
            columns_[key.column].devices += run.second;
            if (std::exchange(last_node[key.column], run.first) != run.first)
                columns_[key.column].nodes += run.second;
        });
    }
    entries_.resize(columns_.size());
    for (std::size_t column = 0; column < columns_.size(); ++column)
        entries_[column].reserve(entry_counts[column]);
    for (const auto& [first, count] : runs) {
        if (count > 1) sources_[number_of(nodes_[first].snapshots[0])].like_nodes = count;
        for_each_current(nodes_[first], [&](const Snapshot& snapshot, std::uint32_t index, const Key& key) {
            entries_[key.column].push_back({number_of(snapshot), index});
        });
    }

    std::vector<double> results(cohorts_.size());
    std::vector<std::size_t> members(cohorts_.size(), 1);
    for (const MetricGroup& column : columns_) {
        // What is constant or judged on the node raises no false alarm, and so need not widen the cut.
        if (column.is_judged() && !is_node_health(column.blank.benchmark))
            results[column.cohort] += static_cast<double>(column.devices);
        members[column.cohort] =
            std::max({members[column.cohort], column.nodes, cohorts_[column.cohort].nodes.size()});
    }
    for (std::size_t cohort = 0; cohort < cohorts_.size(); ++cohort) {
        cohorts_[cohort].cut =
            Threshold(results[cohort] / static_cast<double>(members[cohort]), settings_.min_deviation);
    }
}

Time FleetIndex::newest() const {
    Time newest = unknown_time;
    for (const Node& node : nodes_) newest = std::max(newest, node.newest);
    return newest;
}

const FleetIndex::Node* FleetIndex::find_node(const std::string& name) const {
    const auto found = std::ranges::lower_bound(nodes_, name, NaturalLess{}, &Node::name);
    return found == nodes_.end() || found->name != name ? nullptr : &*found;
}

bool FleetIndex::is_like_previous(std::uint32_t node) const {
    if (node == 0) return false;
    const std::span<const Snapshot> before = nodes_[node - 1].snapshots;
    const std::span<const Snapshot> own = nodes_[node].snapshots;
    return before.size() == 1 && own.size() == 1 && before.data() + 1 == own.data() &&
           before[0].layout == own[0].layout && nodes_[node - 1].cohort == nodes_[node].cohort;
}

std::vector<Sample> FleetIndex::samples(std::size_t column) const {
    std::vector<Sample> samples(columns_[column].devices);
    auto sample = samples.begin();
    const std::vector<Entry>& entries = entries_[column];
    for (auto first = entries.begin(), end = first; first != entries.end(); first = end) {
        while (end != entries.end() && end->snapshot == first->snapshot) ++end;
        const std::uint32_t end_of_run = first->snapshot + sources_[first->snapshot].like_nodes;
        for (std::uint32_t snapshot = first->snapshot; snapshot < end_of_run; ++snapshot) {
            const Source& source = sources_[snapshot];
            for (auto entry = first; entry != end; ++entry) {
                *sample++ = {&snapshots_[snapshot], entry->index, source.node,
                             source.keys[entry->index].place, source.medians[entry->index]};
            }
        }
    }
    return samples;
}

std::span<const FleetIndex::Key> FleetIndex::keys(const Snapshot& snapshot) const {
    const auto layouts = keys_.find(snapshot.cohort);
    if (layouts == keys_.end()) return {};
    const auto found = layouts->second.find(snapshot.layout.get());
    return found == layouts->second.end() ? std::span<const Key>() : found->second;
}

std::span<const FleetIndex::Key> FleetIndex::keys(const Snapshot& snapshot, std::vector<Key>& buffer) const {
    const std::span<const Key> ready = keys(snapshot);
    const auto known = keys_of_series_.find(snapshot.cohort);
    if (!ready.empty() || known == keys_of_series_.end()) return ready;
    buffer.clear();
    for (const auto& series : *snapshot.layout) {
        const auto key = known->second.find(series.get());
        buffer.push_back(key == known->second.end() ? Key{.line = none} : key->second);
    }
    return buffer;
}

std::vector<std::string> FleetIndex::replaced_devices(const Snapshot& snapshot,
                                                      std::map<std::string, std::string>& present) {
    std::vector<std::string> replaced;
    for (const auto& [device, part] : snapshot.parts) {
        if (present.try_emplace(device, part).first->second != part) replaced.push_back(device);
    }
    return replaced;
}

bool FleetIndex::is_among(const Series& series, const std::vector<std::string>& devices) {
    return std::ranges::count(devices, series.device) > 0;
}

}  // namespace fleetvet::validator
