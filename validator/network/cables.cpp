#include "validator/network/cables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"
#include "validator/network/cable_findings.hpp"

namespace fleetvet::validator {
namespace {

/// The threshold that infiniband-diags suggests for each counter of physical errors.
constexpr double min_link_errors = 10;

/// Plugging a cable in or restarting a switch takes a link down once or twice.
constexpr double min_link_downs = 3;

/// Fewer ports or cables set no standard for each other.
constexpr std::size_t min_like_ports = 4;

using PortKey = std::pair<std::uint64_t, int>;
using SeenLink = FabricHistory::Link;

PortKey key_of(const FabricPort& port) {
    return {port.guid, port.number};
}

/// In Initialize and Armed the cable works, and only the subnet manager can do the rest.
bool has_link(const FabricLink& link) {
    return link.is_active() || link.state.starts_with("Init") || link.state.starts_with("Armed");
}

std::string rate_phrase(double gigabits) {
    return fmt::format("{:.4g} Gb/s", gigabits);
}

class CableSurvey {
public:
    CableSurvey(const FabricHistory& fabric, Time fresh_since) : fabric_(fabric), fresh_since_(fresh_since) {
        join_ends();
        place_ports_with_errors();
        name_ends();
    }

    void judge_links() {
        std::set<std::string_view> running_hosts;
        std::map<Sort, std::vector<double>> rates;
        for (std::size_t i = 0; i < histories_.size(); ++i) {
            const FabricLink& link = histories_[i].latest->link;
            if (!link.is_active()) continue;
            if (!cables[i].far.is_switch) running_hosts.insert(cables[i].far.name);
            if (link.gigabits() > 0) rates[sort_of(cables[i])].push_back(link.gigabits());
        }
        std::map<Sort, double> usual_rates;
        for (const auto& [sort, all] : rates)
            usual_rates[sort] = all.size() < min_like_ports ? 0 : median_of(all);

        const std::set<std::string> silent = silent_switches();
        for (std::size_t i = 0; i < histories_.size(); ++i) {
            const auto& [latest, connected, best_gigabits] = histories_[i];
            Cable& cable = cables[i];
            const FabricLink& link = latest->link;
            // A cable that was taken out for good lapses with its last sighting.
            if (connected->seen < fresh_since_) continue;
            if (has_link(link) && !link.is_active()) {
                add_fault(cable, std::string(awaits_subnet_manager), true);
                continue;
            }
            const FabricPort& lost = silent.contains(cable.near.name) ? cable.near : cable.far;
            if (!link.is_active() && lost.is_switch && silent.contains(lost.name)) {
                add_fault(cable, std::string(leads_to_silent_switch) + lost.name, true);
                continue;
            }
            if (!link.is_active()) {
                const std::string since =
                    latest == connected
                        ? ""
                        : ", and was up on " +
                              format_time(std::chrono::floor<std::chrono::seconds>(connected->seen));
                add_fault(cable, fmt::format("its state is {}{}", link.state, since),
                          !cable.far.is_switch && !running_hosts.contains(cable.far.name));
                continue;
            }
            const double usual = link.could_be_faster ? usual_rates[sort_of(cable)] : 0;
            if (link.gigabits() == 0 || link.gigabits() >= std::max(best_gigabits, usual)) continue;
            add_fault(cable,
                      fmt::format("it runs at {} ({}X), where {} at {}", rate_phrase(link.gigabits()),
                                  link.lanes, usual >= best_gigabits ? "links like it run" : "it once ran",
                                  rate_phrase(std::max(best_gigabits, usual))),
                      false);
        }
    }

    void judge_counters() {
        if (fabric_.sweeps.empty() || fabric_.sweeps.back().time < fresh_since_) return;
        const std::map<PortKey, Listing> before = earlier_listings();
        const std::vector<PortErrors> grown = growth(before);
        std::map<std::uint64_t, std::vector<double>> downs_by_switch;
        for (const PortErrors& one : grown) {
            if (!faces_host(one.port)) downs_by_switch[one.port.guid].push_back(downs_of(one));
        }
        for (const PortErrors& one : grown) {
            double errors = -downs_of(one);
            std::vector<std::string> counts;
            for (const auto& [counter, count] : one.totals) {
                errors += count;
                counts.push_back(fmt::format("{} {:.0f}", counter, count));
            }
            // A switch counts each reboot of a host, and each of its own on all of its ports.
            const std::vector<double>& beside = downs_by_switch[one.port.guid];
            const bool flaps =
                !faces_host(one.port) &&
                downs_of(one) - (beside.size() < min_like_ports ? 0 : median_of(beside)) >= min_link_downs;
            if (errors < min_link_errors && !flaps) continue;
            Cable& cable = cables[places_.at(key_of(one.port))];
            const std::string since =
                fabric_.sweeps.size() == 1
                    ? "its counters were last cleared"
                    : format_time(std::chrono::floor<std::chrono::seconds>(
                          before.contains(key_of(one.port)) ? before.at(key_of(one.port)).time
                                                            : fabric_.sweeps.end()[-2].time));
            const FabricPort& end = key_of(cable.near) == key_of(one.port) ? cable.near : cable.far;
            add_fault(
                cable,
                fmt::format("{} has counted {} since {}", port_phrase(end), join(counts, " and "), since),
                errors < min_link_errors && end.is_switch && cable.far.number == 0);
        }
    }

    std::vector<Cable> cables;

private:
    /// Cables between switches are of one sort, and so are those of the cards of one name.
    using Sort = std::pair<bool, std::string_view>;

    struct LinkHistory {
        const SeenLink* latest;     // of either end
        const SeenLink* connected;  // the last that showed both
        double best_gigabits = 0;   // of those that are fresh
    };

    struct Listing {
        const PortErrors* errors = nullptr;
        Time time = unknown_time;
    };

    static Sort sort_of(const Cable& cable) { return {cable.joins_switches(), cable.far.card}; }

    static double downs_of(const PortErrors& errors) {
        const auto found = errors.totals.find(std::string(link_downed.name));
        return found == errors.totals.end() ? 0 : found->second;
    }

    static void add_fault(Cable& cable, std::string fault, bool may_be_harmless) {
        cable.may_be_harmless = may_be_harmless && (cable.faults.empty() || cable.may_be_harmless);
        cable.faults.push_back(std::move(fault));
    }

    [[nodiscard]] bool faces_host(const FabricPort& port) const {
        const Cable& cable = cables[places_.at(key_of(port))];
        return port.is_switch && cable.far.number > 0 && !cable.joins_switches();
    }

    /// Those that have several cables to other switches, all of them down, and have shown no link since.
    [[nodiscard]] std::set<std::string> silent_switches() const {
        struct Signs {
            std::size_t trunks_down = 0;
            Time down_seen = Time::min();
            Time up_seen = Time::min();
        };
        std::map<std::string, Signs> switches;
        for (std::size_t i = 0; i < histories_.size(); ++i) {
            const SeenLink& latest = *histories_[i].latest;
            for (const FabricPort* end : {&cables[i].near, &cables[i].far}) {
                if (!end->is_switch || histories_[i].connected->seen < fresh_since_) continue;
                Signs& signs = switches[end->name];
                if (has_link(latest.link)) {
                    // No survey reaches the hosts behind a dead switch, so their links stay as they were.
                    signs.up_seen =
                        std::max(signs.up_seen, cables[i].joins_switches() ? Time::max() : latest.seen);
                } else if (cables[i].joins_switches()) {
                    ++signs.trunks_down;
                    signs.down_seen = std::max(signs.down_seen, latest.seen);
                }
            }
        }
        std::set<std::string> silent;
        for (const auto& [name, signs] : switches) {
            if (signs.trunks_down > 1 && signs.up_seen < signs.down_seen) silent.insert(name);
        }
        return silent;
    }

    /// From the newest link back, so that a cable that has been moved is where it was last seen.
    void join_ends() {
        std::map<PortKey, const SeenLink*> latest;
        for (const SeenLink& one : fabric_.links) latest[key_of(one.link.near)] = &one;
        for (const SeenLink& one : std::views::reverse(fabric_.links)) {
            const auto& [near, far] = std::tie(one.link.near, one.link.far);
            if (far.number == 0) continue;
            auto place = places_.find(key_of(near));
            if (place == places_.end()) place = places_.find(key_of(far));
            if (place == places_.end()) {
                place = places_.emplace(key_of(near), cables.size()).first;
                cables.push_back(far.is_switch && !near.is_switch ? Cable{far, near} : Cable{near, far});
                histories_.push_back({&one, &one});
            }
            Cable& cable = cables[place->second];
            if (!adopts(cable, near, far) && !adopts(cable, far, near)) continue;
            places_.emplace(key_of(near), place->second);
            if (far.guid != 0) places_.emplace(key_of(far), place->second);
            LinkHistory& history = histories_[place->second];
            history.latest = std::max(history.latest, latest.at(key_of(near)));
            if (far.guid != 0 && latest.contains(key_of(far)))
                history.latest = std::max(history.latest, latest.at(key_of(far)));
            if (one.seen >= fresh_since_)
                history.best_gigabits = std::max(history.best_gigabits, one.link.gigabits());
        }
    }

    /// Whether these are the cable's ends. If so, an end that was known only by name gets its GUID.
    static bool adopts(Cable& cable, const FabricPort& near, const FabricPort& far) {
        const auto is_same = [](const FabricPort& a, const FabricPort& b) {
            return a.number == b.number && (a.guid != 0 && b.guid != 0 ? a.guid == b.guid : a.name == b.name);
        };
        if (!is_same(cable.near, near) || !is_same(cable.far, far)) return false;
        cable.near.guid = std::max(cable.near.guid, near.guid);
        cable.far.guid = std::max(cable.far.guid, far.guid);
        return true;
    }

    /// A port that has errors may be an end that is known only by name, or of no known cable.
    void place_ports_with_errors() {
        if (fabric_.sweeps.empty()) return;
        std::map<std::string, std::vector<std::size_t>> by_name;
        for (std::size_t i = 0; i < cables.size(); ++i) {
            for (const FabricPort* end : {&cables[i].near, &cables[i].far}) {
                if (end->guid == 0 && !end->name.empty()) by_name[port_phrase(*end)].push_back(i);
            }
        }
        for (const PortErrors& one : fabric_.sweeps.back().ports) {
            if (places_.contains(key_of(one.port))) continue;
            const std::vector<std::size_t>& named = by_name[port_phrase(one.port)];
            places_[key_of(one.port)] = named.size() == 1 ? named[0] : cables.size();
            if (named.size() == 1) {
                Cable& cable = cables[named[0]];
                (cable.near.guid == 0 ? cable.near : cable.far).guid = one.port.guid;
            } else {
                cables.push_back({one.port});
            }
        }
    }

    /// A switch whose name others have too goes by its GUID, as in a topology.
    void name_ends() {
        std::map<std::string, std::set<std::uint64_t>> switches;
        for (const Cable& cable : cables) {
            for (const FabricPort* end : {&cable.near, &cable.far}) {
                if (end->is_switch && end->guid != 0) switches[end->name].insert(end->guid);
            }
        }
        for (Cable& cable : cables) {
            for (FabricPort* end : {&cable.near, &cable.far}) {
                if (!end->name.empty() && (!end->is_switch || switches[end->name].size() < 2)) continue;
                end->name = end->guid != 0   ? fmt::format("{:#018x}", end->guid)
                            : end->is_switch ? "an unnamed switch"
                                             : "an unnamed card";
            }
            if (cable.joins_switches() && natural_less(cable.far.name, cable.near.name))
                std::swap(cable.near, cable.far);
        }
    }

    /// Each port's last before the last sweep. A sweep that lacks a port may only have had no answer from it.
    [[nodiscard]] std::map<PortKey, Listing> earlier_listings() const {
        std::map<PortKey, Listing> listings;
        for (std::size_t i = 0; i + 1 < fabric_.sweeps.size(); ++i) {
            for (const PortErrors& one : fabric_.sweeps[i].ports)
                listings[key_of(one.port)] = {&one, fabric_.sweeps[i].time};
        }
        return listings;
    }

    /// What the last sweep's counters have added since `before`. One that has fallen was cleared in between,
    /// and one that is full can show no more.
    [[nodiscard]] std::vector<PortErrors> growth(const std::map<PortKey, Listing>& before) const {
        std::vector<PortErrors> ports = fabric_.sweeps.back().ports;
        for (PortErrors& one : ports) {
            const auto earlier = before.find(key_of(one.port));
            if (earlier == before.end()) continue;
            for (const LinkCounter& counter : link_counters) {
                const auto now = one.totals.find(std::string(counter.name));
                const auto then = earlier->second.errors->totals.find(std::string(counter.name));
                if (now != one.totals.end() && then != earlier->second.errors->totals.end() &&
                    now->second >= then->second && now->second != counter.ceiling)
                    now->second -= then->second;
            }
            std::erase_if(one.totals, [](const auto& total) { return total.second == 0; });
        }
        return ports;
    }

    const FabricHistory& fabric_;
    Time fresh_since_;
    std::vector<LinkHistory> histories_;  // of the first cables, which are those that were seen with a link
    std::map<PortKey, std::size_t> places_;
};

}  // namespace

std::string port_phrase(const FabricPort& port) {
    if (!port.is_switch) {
        return fmt::format("{}{}{}{}", port.name, port.card.empty() ? "" : " ", port.card,
                           port.number > 1 ? fmt::format(" port {}", port.number) : "");
    }
    return fmt::format("{} port {}{}", port.name, port.number,
                       port.external_number == 0 ? "" : fmt::format(" (external {})", port.external_number));
}

std::vector<Cable> find_cables(const FabricHistory& fabric, Time fresh_since) {
    CableSurvey survey(fabric, fresh_since);
    survey.judge_links();
    survey.judge_counters();
    return std::move(survey.cables);
}

}  // namespace fleetvet::validator
