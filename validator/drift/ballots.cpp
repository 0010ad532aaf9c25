#include "validator/drift/ballots.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/results/settings.hpp"
#include "validator/detect/boards.hpp"
#include "validator/drift/quorum.hpp"

namespace fleetvet::validator {
namespace {

using Value = std::optional<std::string>;
using Arguments = std::map<std::string, std::string>;

bool key_matches(const auto& patterns, std::string_view key) {
    return std::ranges::any_of(patterns, [&](const char* pattern) { return matches_pattern(pattern, key); });
}

/// What tells of fleetvet itself, of one job or of a log, and not of how the node is set up.
bool is_no_setting(std::string_view key) {
    constexpr std::array patterns{"fleetvet",       "*_VISIBLE_DEVICES", "*NCCL_COMM_ID",    "*NCCL_HOSTID",
                                  "*NCCL_RAS_ADDR", "*NCCL_DEBUG_FILE",  "*NCCL_*_DUMP_FILE"};
    return key_matches(patterns, key);
}

bool is_variable(std::string_view key) {
    return key.starts_with("env:") || key.starts_with("NCCL_");
}

bool is_command_line(std::string_view key) {
    return key.ends_with("cmdline");
}

/// A node has one of these at a time, whichever benchmark tells of it.
bool is_known_of_node(std::string_view key) {
    constexpr std::array patterns{"kernel",   "bios",  "microcode", "*driver",
                                  "governor", "iommu", "peermem",   "mtu:*"};
    return key_matches(patterns, key);
}

bool has_series_with(const Layout& layout, std::string Series::*field, std::string_view name) {
    return std::ranges::any_of(layout, [&](const auto& one) { return (*one).*field == name; });
}

/// The values of one field in each layout, since a fleet has few layouts and each has many series.
class NamesInLayouts {
public:
    explicit NamesInLayouts(std::string Series::*field) : field_(field) {}

    const std::set<std::string_view>& of(const Snapshot& snapshot) {
        const auto [known, is_new] = names_.try_emplace(snapshot.layout.get());
        if (!is_new) return known->second;
        for (const auto& series : *snapshot.layout) known->second.insert((*series).*field_);
        return known->second;
    }

private:
    std::string Series::*field_;
    std::unordered_map<const Layout*, std::set<std::string_view>> names_;
};

/// The first benchmark that gave a result. One that did not start was given no environment.
std::optional<std::string_view> measured_benchmark(const Snapshot& snapshot) {
    for (const auto& series : *snapshot.layout) {
        if (series->outcome == Outcome::ok) return series->benchmark;
    }
    return std::nullopt;
}

/// What a cohort's results have of one key of their versions.
struct KeyUse {
    std::string_view value;
    bool varies = false;
    std::size_t snapshots = 0;  ///< At least one for each node that has it.
};

class BallotMaker {
public:
    BallotMaker(const FleetIndex& fleet, std::uint32_t cohort, BallotChoice choice,
                std::span<const std::string> expected)
        : fleet_(fleet),
          id_(cohort),
          cohort_(fleet.cohorts()[cohort]),
          choice_(choice),
          expected_(expected) {}

    [[nodiscard]] std::vector<Ballot> make() const {
        std::vector<std::function<std::vector<Ballot>()>> jobs{[this] { return of_power_limits(); }};
        bool has_variables = false;
        for (const auto& [key, use] : keys_in_use()) {
            if (is_no_setting(key) || (key == "profile" && choice_ == BallotChoice::for_policy)) continue;
            has_variables = has_variables || is_variable(key);
            const bool is_contested = use.varies && use.snapshots >= min_voters;
            if (is_variable(key) || (choice_ == BallotChoice::contested && !is_contested)) continue;
            jobs.emplace_back([this, name = std::string(key)] {
                return is_command_line(name) ? of_command_line(name) : of_key(name);
            });
        }
        if (has_variables && choice_ == BallotChoice::contested)
            jobs.emplace_back([this] { return of_variables(); });
        std::vector<std::vector<Ballot>> made(jobs.size());
        parallel_for(jobs.size(), [&](std::size_t i) { made[i] = jobs[i](); });
        std::vector<Ballot> ballots;
        for (std::vector<Ballot>& some : made) std::ranges::move(some, std::back_inserter(ballots));
        std::ranges::stable_sort(ballots, [](const Ballot& a, const Ballot& b) {
            return a.setting != b.setting ? a.setting < b.setting : natural_less(a.device, b.device);
        });
        return ballots;
    }

private:
    /// A snapshot that has a key, and its value there.
    struct Reading {
        const Snapshot* snapshot = nullptr;
        const std::string* value = nullptr;
    };

    /// One node's variables, or its kernel's arguments.
    struct Listing {
        std::uint32_t node = 0;
        const Snapshot* snapshot = nullptr;
        std::vector<std::string> names;
    };

    /// Newest first, without those from when the node had another cohort.
    [[nodiscard]] auto snapshots_of(std::uint32_t node) const {
        std::vector<const Snapshot*> own;
        for (const Snapshot& snapshot : fleet_.nodes()[node].snapshots) {
            if (snapshot.cohort == cohort_.name) own.push_back(&snapshot);
        }
        return own;
    }

    [[nodiscard]] std::map<std::string_view, KeyUse> keys_in_use() const {
        constexpr std::size_t nodes_in_part = 256;
        using Uses = std::map<std::string_view, KeyUse>;
        const auto add = [](Uses& uses, std::string_view key, const KeyUse& more) {
            KeyUse& use = uses.try_emplace(key, KeyUse{more.value}).first->second;
            use.varies = use.varies || more.varies || use.value != more.value;
            use.snapshots += more.snapshots;
        };
        std::vector<Uses> parts(cohort_.nodes.size() / nodes_in_part + 1);
        parallel_for(parts.size(), [&](std::size_t part) {
            const std::size_t end = std::min(cohort_.nodes.size(), (part + 1) * nodes_in_part);
            for (std::size_t i = part * nodes_in_part; i < end; ++i) {
                const Versions* last = nullptr;
                for (const Snapshot& snapshot : fleet_.nodes()[cohort_.nodes[i]].snapshots) {
                    if (last != nullptr && *last == snapshot.versions) continue;
                    last = &snapshot.versions;
                    for (const auto& [key, value] : snapshot.versions)
                        add(parts[part], key, {value, false, 1});
                }
            }
        });
        Uses all;
        for (const Uses& part : parts) {
            for (const auto& [key, use] : part) add(all, key, use);
        }
        return all;
    }

    /// Only of the last round that tells, so that a benchmark which has not run since an upgrade has no say.
    [[nodiscard]] std::vector<Reading> latest_readings(std::uint32_t node, const std::string& key) const {
        std::vector<Reading> readings;
        Time since = Time::min();
        for (const Snapshot* snapshot : snapshots_of(node)) {
            if (snapshot->time < since) break;
            const auto found = snapshot->versions.find(key);
            if (found == snapshot->versions.end() || found->second.empty()) continue;
            if (readings.empty()) since = fleet_.rules().suites.start_of_round(snapshot->time);
            readings.push_back({snapshot, &found->second});
        }
        return readings;
    }

    /// What the key is a property of: a device, a benchmark, or with null the node. Of a key that we do not
    /// know, the results tell: two devices differ at one moment, or on most nodes two benchmarks do.
    [[nodiscard]] static std::string Series::*owner_of(const std::string& key,
                                                       std::span<const std::vector<Reading>> nodes) {
        if (is_device_setting(key)) return &Series::device;
        if (is_known_of_node(key)) return nullptr;
        NamesInLayouts benchmarks(&Series::benchmark);
        std::size_t with_several = 0;
        std::size_t disagreeing = 0;
        for (const std::vector<Reading>& readings : nodes) {
            bool has_several = false;
            bool disagrees = false;
            for (std::size_t i = 1; i < readings.size(); ++i) {
                const Snapshot& one = *readings[i].snapshot;
                const Snapshot& next = *readings[i - 1].snapshot;
                const bool differs = *readings[i].value != *readings[i - 1].value;
                const bool is_other = benchmarks.of(one) != benchmarks.of(next);
                if (differs && !is_other && one.time == next.time &&
                    one.series(0).device != next.series(0).device)
                    return &Series::device;
                has_several = has_several || is_other;
                disagrees = disagrees || (differs && is_other);
            }
            with_several += has_several ? 1 : 0;
            disagreeing += disagrees ? 1 : 0;
        }
        return 2 * disagreeing > with_several ? &Series::benchmark : nullptr;
    }

    [[nodiscard]] static Ballot blank_ballot(const std::string& key, std::string Series::*owner,
                                             std::string_view name) {
        Ballot ballot{.setting = key};
        if (owner != nullptr) (owner == &Series::device ? ballot.device : ballot.benchmark) = name;
        if (key.starts_with("mtu:")) ballot = {.setting = "mtu", .device = key.substr(key.find(':') + 1)};
        ballot.value_in = [key, owner, name = std::string(name)](const Snapshot& snapshot) -> Value {
            const auto found = snapshot.versions.find(key);
            if (found == snapshot.versions.end() ||
                (owner != nullptr && !has_series_with(*snapshot.layout, owner, name)))
                return std::nullopt;
            return found->second;
        };
        return ballot;
    }

    [[nodiscard]] std::vector<Ballot> of_key(const std::string& key) const {
        std::vector<std::vector<Reading>> nodes;
        nodes.reserve(cohort_.nodes.size());
        for (const std::uint32_t node : cohort_.nodes) nodes.push_back(latest_readings(node, key));
        const auto owner = owner_of(key, nodes);
        const std::set<std::string_view> whole_node{""};
        NamesInLayouts owners(owner);
        std::map<std::string_view, std::vector<Vote>> votes;
        for (std::size_t i = 0; i < nodes.size(); ++i) {
            for (const auto& [snapshot, value] : nodes[i]) {
                const std::set<std::string_view>& names =
                    owner == nullptr ? whole_node : owners.of(*snapshot);
                for (const std::string_view name : names) {
                    if (name.empty() && names.size() > 1) continue;  // it would say the same again
                    std::vector<Vote>& cast = votes[name];
                    if (cast.empty() || cast.back().node != cohort_.nodes[i])
                        cast.push_back({cohort_.nodes[i], *value, snapshot});
                }
            }
        }
        std::vector<Ballot> ballots;
        for (auto& [name, cast] : votes)
            ballots.emplace_back(blank_ballot(key, owner, name)).votes = std::move(cast);
        return ballots;
    }

    [[nodiscard]] std::vector<Ballot> of_power_limits() const {
        const auto watts = [](double value) { return fmt::format("{:.0f} W", value); };
        std::vector<Sample> samples;
        for (std::size_t i = 0; i < fleet_.columns().size(); ++i) {
            const FleetIndex::MetricGroup& column = fleet_.columns()[i];
            if (column.cohort == id_ && is_power_limit(column.blank.metric, column.blank.unit))
                std::ranges::copy(fleet_.samples(i), std::back_inserter(samples));
        }
        if (choice_ == BallotChoice::contested &&
            std::ranges::adjacent_find(samples, std::not_equal_to{}, &Sample::median) == samples.end())
            return {};
        std::ranges::stable_sort(samples, [](const Sample& a, const Sample& b) {
            return a.node != b.node ? a.node < b.node : b.snapshot->precedes(*a.snapshot);
        });
        std::map<std::string, std::vector<Vote>> votes;
        for (const Sample& sample : samples) {
            std::vector<Vote>& cast = votes[sample.series().device];
            if (fleet_.nodes()[sample.node].cohort == id_ &&
                (cast.empty() || cast.back().node != sample.node))
                cast.push_back({sample.node, watts(sample.median), sample.snapshot});
        }
        std::vector<Ballot> ballots;
        for (auto& [name, cast] : votes) {
            const auto value_in = [watts, device = name](const Snapshot& snapshot) -> Value {
                for (std::size_t i = 0; i < snapshot.size(); ++i) {
                    const Series& of = snapshot.series(i);
                    if (is_power_limit(of.metric, of.unit) && of.device == device &&
                        of.outcome == Outcome::ok)
                        return watts(snapshot.medians[i]);
                }
                return std::nullopt;
            };
            ballots.push_back({"power_limit", name, "", std::move(cast), value_in});
        }
        return ballots;
    }

    /// A ballot for each name that some node lists, on which the others vote that it is unset. `value_in`
    /// takes a snapshot and a name.
    template <typename ValueIn>
    [[nodiscard]] std::vector<Ballot> of_listings(const std::string& prefix,
                                                  const std::vector<Listing>& listings,
                                                  const ValueIn& value_in) const {
        std::map<std::string, std::size_t> holders;
        for (const Listing& listing : listings) {
            for (const std::string& name : listing.names) ++holders[name];
        }
        // Where many nodes have a name of their own, such as their address, having one is no difference.
        const auto is_rare = [&](const std::string& name) {
            return holders[name] <= max_strays(listings.size());
        };
        const auto with_rare = static_cast<std::size_t>(std::ranges::count_if(
            listings, [&](const Listing& one) { return std::ranges::any_of(one.names, is_rare); }));
        std::set<std::string> names;
        const bool has_agreement = leaves_agreement(with_rare, listings.size());
        for (const auto& [name, count] : holders) {
            if (has_agreement || !is_rare(name)) names.insert(name);
        }
        if (has_agreement && choice_ == BallotChoice::for_policy) names.insert(prefix + '*');
        for (const std::string& name : expected_) {
            if (name.starts_with(prefix)) names.insert(name);
        }
        std::vector<Ballot> ballots;
        for (const std::string& name : names) {
            Ballot& ballot = ballots.emplace_back(Ballot{.setting = name});
            ballot.value_in = [value_in, name](const Snapshot& snapshot) { return value_in(snapshot, name); };
            for (const Listing& one : listings)
                ballot.votes.push_back({one.node, value_in(*one.snapshot, name).value_or(""), one.snapshot});
        }
        return ballots;
    }

    [[nodiscard]] std::vector<Ballot> of_command_line(const std::string& key) const {
        const auto parsed = std::make_shared<std::unordered_map<std::string, Arguments>>();
        const auto arguments_in = [parsed](const std::string& line) -> const Arguments& {
            const auto [known, is_new] = parsed->try_emplace(line);
            if (is_new) known->second = kernel_arguments(line);
            return known->second;
        };
        const std::string prefix = key + ':';
        std::vector<Listing> listings;
        for (const std::uint32_t node : cohort_.nodes) {
            const std::vector<Reading> readings = latest_readings(node, key);
            if (readings.empty()) continue;
            listings.push_back({node, readings[0].snapshot});
            for (const auto& [name, value] : arguments_in(*readings[0].value))
                listings.back().names.push_back(prefix + name);
        }
        return of_listings(prefix, listings, [=](const Snapshot& snapshot, const std::string& name) -> Value {
            const auto line = snapshot.versions.find(key);
            if (line == snapshot.versions.end()) return std::nullopt;
            const Arguments& arguments = arguments_in(line->second);
            const auto found = arguments.find(name.substr(prefix.size()));
            return found == arguments.end() ? std::string(unset_value) : found->second;
        });
    }

    /// A variable is unset only by the word of a benchmark that records variables. One of the agent's and an
    /// import may share a name and not that habit.
    [[nodiscard]] std::vector<Ballot> of_variables() const {
        using Source = std::pair<std::string, bool>;
        const auto source_of = [](const Snapshot& snapshot) -> std::optional<Source> {
            const auto benchmark = measured_benchmark(snapshot);
            if (!benchmark || snapshot.versions.empty()) return std::nullopt;
            return Source(*benchmark, snapshot.versions.contains("fleetvet"));
        };
        const auto variables_in = [](const Snapshot& snapshot) {
            std::vector<std::string> names;
            for (const auto& [key, value] : snapshot.versions) {
                if (is_variable(key) && !is_no_setting(key)) names.push_back(key);
            }
            return names;
        };
        const auto sources = std::make_shared<std::set<Source>>();
        std::unordered_set<const Layout*> known;
        for (const std::uint32_t node : cohort_.nodes) {
            for (const Snapshot* snapshot : snapshots_of(node)) {
                if (known.contains(snapshot->layout.get()) || variables_in(*snapshot).empty()) continue;
                if (const auto source = source_of(*snapshot)) sources->insert(*source);
                known.insert(snapshot->layout.get());
            }
        }
        const auto tells = [source_of, sources](const Snapshot& snapshot) {
            const auto source = source_of(snapshot);
            return source && sources->contains(*source);
        };
        std::vector<Listing> listings;
        for (const std::uint32_t node : cohort_.nodes) {
            const std::vector<const Snapshot*> own = snapshots_of(node);
            const auto newest = std::ranges::find_if(own, [&](const Snapshot* one) { return tells(*one); });
            if (newest != own.end()) listings.push_back({node, *newest, variables_in(**newest)});
        }
        return of_listings("env:", listings,
                           [tells](const Snapshot& snapshot, const std::string& name) -> Value {
                               const auto found = snapshot.versions.find(name);
                               if (found != snapshot.versions.end())
                                   return without_secret(name, found->second);
                               return tells(snapshot) ? Value(unset_value) : std::nullopt;
                           });
    }

    const FleetIndex& fleet_;
    std::uint32_t id_;
    const FleetIndex::Cohort& cohort_;
    BallotChoice choice_;
    std::span<const std::string> expected_;
};

}  // namespace

std::vector<Ballot> ballots_of(const FleetIndex& fleet, std::uint32_t cohort, BallotChoice choice,
                               std::span<const std::string> expected) {
    return BallotMaker(fleet, cohort, choice, expected).make();
}

}  // namespace fleetvet::validator
