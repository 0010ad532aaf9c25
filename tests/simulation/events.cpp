#include <fmt/core.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "fleet/quarantine/node_life.hpp"
#include "history/ledger/nights.hpp"
#include "tests/simulation/site.hpp"

namespace fleetvet::life {
namespace {

using namespace std::chrono_literals;

class Events {
public:
    explicit Events(Site& site) : site_(site), world_(site.world), cluster_(site.cluster) {}

    void of_nodes() {
        with(
            0.30, [](const Node& one) { return !one.fault; }, &Events::break_node);
        for (int tries = 0; tries < 2; ++tries)
            with(
                0.25, [](const Node& one) { return one.fault.has_value(); }, &Events::repair);
        with(
            0.10, [](const Node& one) { return one.fault && one.fault->type == FaultType::slow_node; },
            &Events::give_own_cohort);
        with(
            0.08, [](const Node& one) { return one.fault && one.fault->type == FaultType::slow_gpu; },
            &Events::waive);
        toggle(0.15, 0.6, &Node::is_busy, "is busy", "is idle");
        toggle(0.06, 0.15, &Node::is_silent, "falls silent", "answers again");
        toggle(0.05, 0.05, &Node::is_skipped, "is left out of the nights", "is in the nights again");
        for (auto& [name, node] : world_.nodes) {
            const bool may_have_job =
                world_.has_repairs && (node.has_job || !cluster_.drained.contains(name));
            node.has_job = may_have_job && world_.repair_random.uniform() < (node.has_job ? 0.5 : 0.2);
        }
        with(0.06, any_node, &Events::admin_drains);
        with(0.35, any_node, &Events::admin_resumes);
        if (site_.night_is_open) {
            // What the killed night found is then out of date.
            const auto awaits_hold = [&](const Node& one) {
                const auto is_it = [&](const auto& other) { return &other.second == &one; };
                return one.fault && !cluster_.holds(std::ranges::find_if(world_.nodes, is_it)->first);
            };
            return with(0.6, awaits_hold, &Events::repair);
        }
        with(0.04, any_node, &Events::rename);
        with(0.03, any_node, &Events::retire);
        with(0.05, any_node, &Events::start_maintenance);
        with(0.03, any_node, &Events::hold_by_hand);
        with(
            0.30, [](const Node& one) { return one.in_maintenance || one.is_held_by_hand; }, &Events::clear);
        if (chance(0.05)) world_.tell(world_.add_node() + " is new");
    }

    void of_fleet() {
        if (world_.trouble == Trouble::none && chance(0.08)) {
            begin_trouble();
        } else if (world_.trouble != Trouble::none && chance(0.4)) {
            end_trouble();
        }
        if (chance(0.03))
            world_.tell(fmt::format("the driver is now {}, at the same speed", ++world_.driver));
        if (world_.trouble != Trouble::none) return;
        if (chance(0.04)) {
            std::string& name = world_.benchmarks[chance(0.5) ? Role::gemm : Role::copy];
            world_.tell(name + " is renamed");
            name += 'x';
            world_.is_level_known = false;
        }
        if (chance(0.04)) {
            const bool is_added = world_.benchmarks.erase(Role::disk) == 0;
            if (is_added) world_.benchmarks[Role::disk] = "disk";
            world_.tell(is_added ? "disk joins the suite" : "disk leaves the suite");
        }
        if (chance(0.02)) {
            world_.tell("the cohort is now " + (world_.cohort += 'x'));
            world_.is_level_known = false;
        }
    }

private:
    using Event = void (Events::*)(const std::string& name, Node& node);

    static bool any_node(const Node&) { return true; }
    bool chance(double of) { return world_.random.uniform() < of; }

    [[nodiscard]] std::size_t count(const std::function<bool(const Node&)>& has) const {
        return static_cast<std::size_t>(std::ranges::count_if(
            world_.nodes, [&](const auto& one) { return !one.second.is_retired && has(one.second); }));
    }

    [[nodiscard]] std::optional<std::string> pick(const std::function<bool(const Node&)>& fits) {
        std::vector<std::string> names;
        for (const auto& [name, node] : world_.nodes) {
            if (!node.is_retired && fits(node)) names.push_back(name);
        }
        return names.empty() ? std::nullopt : std::optional(names[world_.random.below(names.size())]);
    }

    void with(double likelihood, const std::function<bool(const Node&)>& fits, Event event) {
        if (const auto name = chance(likelihood) ? pick(fits) : std::nullopt)
            (this->*event)(*name, world_.nodes.at(*name));
    }

    /// At most two nodes are in each state, so that most of the fleet is always sound and at hand.
    void toggle(double begins, double ends, bool Node::*state, const char* begun, const char* ended) {
        for (const bool to : {false, true}) {
            const auto name = chance(to ? begins : ends)
                                  ? pick([&](const Node& one) { return one.*state != to; })
                                  : std::nullopt;
            if (!name || (to && count([&](const Node& one) { return one.*state; }) >= 2)) continue;
            world_.nodes.at(*name).*state = to;
            world_.tell(*name + ' ' + (to ? begun : ended));
        }
    }

    /// Returns false if the scheduler stood in its way.
    bool by_hand(const std::function<fleet::Actions(history::Store&, fleet::Quarantine&)>& body) {
        if (cluster_.is_down || !cluster_.cut_short.empty()) return false;
        cluster_.begin_command();
        cluster_.obeys_a_person = true;
        site_.command([&](history::Store& store) {
            fleet::Quarantine quarantine = site_.quarantine(store);
            body(store, quarantine);
        });
        return true;
    }

    void break_node(const std::string& name, Node& node) {
        constexpr std::array types{"a slow GPU",
                                   "all GPUs slow",
                                   "a dead GPU",
                                   "a failing GPU",
                                   "a GPU that is sometimes wrong",
                                   "lost GPUs",
                                   "lost a metric",
                                   "a negative result"};
        if (count([](const Node& one) { return one.fault.has_value(); }) >= 3) return;
        node.fault = Fault{static_cast<FaultType>(world_.random.below(types.size())),
                           chance(0.6) ? Role::gemm : Role::copy,
                           static_cast<int>(world_.random.below(gpus_per_node))};
        if (world_.has_repairs && world_.repair_random.uniform() < 0.5) {
            constexpr std::array cures{Action::reset_gpu, Action::reboot, Action::none};
            node.fault->type = FaultType::stuck_gpu;
            node.fault->cure = cures.at(world_.repair_random.below(cures.size()));
            return world_.tell(fmt::format("{} has a stuck GPU in {}, whose cure is '{}'", name,
                                           world_.benchmarks[node.fault->role], to_string(node.fault->cure)));
        }
        world_.tell(fmt::format("{} has {} in {}", name, types.at(static_cast<std::size_t>(node.fault->type)),
                                world_.benchmarks[node.fault->role]));
    }

    void repair(const std::string& name, Node& node) {
        const Fault fault = std::exchange(node.fault, std::nullopt).value();
        const bool is_swapped = fault.type == FaultType::wrong_result || chance(0.3);
        if (is_swapped) world_.replace_gpu(node, fault.gpu);
        node.cohort.clear();
        node.nights_since_repair = 0;
        world_.tell(name + (is_swapped ? " is repaired with a new GPU" : " is repaired"));
        if (cluster_.can_be_asked && cluster_.holds(name) && !node.is_held_by_hand && chance(0.3)) {
            cluster_.drained.erase(name);
            world_.tell("an admin resumes " + name);
        }
    }

    void give_own_cohort(const std::string& name, Node& node) {
        if (!cluster_.holds(name) || node.is_held_by_hand || node.fault.value().shown_in == 0 ||
            cluster_.drained.at(name).reason.find(world_.benchmarks[node.fault.value().role] + ' ') ==
                std::string::npos)
            return;
        node.cohort = fmt::format("odd{}", node.serial);
        world_.tell(name + " gets a cohort of its own");
    }

    void waive(const std::string& name, Node& node) {
        const Waiver waiver{
            .benchmark = "*", .down_to = 0.75, .until = world_.now + 5 * 24h + 12h, .reason = "known"};
        if (!by_hand([&](auto& store, auto&) { return fleet::waive(store, {name}, waiver); })) return;
        node.waived_until = waiver.until;
        world_.tell(name + " is waived");
    }

    void admin_drains(const std::string& name, Node& node) {
        if (!cluster_.can_be_asked || node.is_held_by_hand) return;
        cluster_.drained[name] = {false, "an admin's"};
        world_.tell("an admin drains " + name);
    }

    void admin_resumes(const std::string&, Node&) {
        const auto theirs =
            std::ranges::find_if(cluster_.drained, [](const auto& one) { return !one.second.ours; });
        if (theirs == cluster_.drained.end()) return;
        world_.tell("an admin resumes " + theirs->first);
        cluster_.drained.erase(theirs);
    }

    void rename(const std::string& name, Node& node) {
        const std::string to = name + 'r';
        if (node.measured.empty() || (cluster_.drained.contains(name) && !cluster_.holds(name))) return;
        const bool is_done = by_hand([&](auto& store, auto& quarantine) {
            quarantine.reconcile(world_.now);
            return known_nodes(store).contains(name) ? fleet::rename(store, quarantine, name, to, "")
                                                     : fleet::Actions();
        });
        if (!is_done) return;
        world_.tell(name + " is renamed " + to);
        world_.nodes[to] = node;
        world_.nodes.erase(name);
    }

    void retire(const std::string& name, Node& node) {
        constexpr std::size_t min_nodes = 14;
        if (count(any_node) <= min_nodes) return;
        node.is_retired = by_hand([&](auto& store, auto&) {
            return take_out_of_service(store, {name}, Service::retired, "sold", site_.options);
        });
        if (node.is_retired) world_.tell(name + " is retired");
    }

    void start_maintenance(const std::string& name, Node& node) {
        if (node.in_maintenance || count([](const Node& one) { return one.in_maintenance; }) >= 2) return;
        node.in_maintenance = by_hand([&](auto& store, auto&) {
            return take_out_of_service(store, {name}, Service::maintenance, "fans", site_.options);
        });
        if (node.in_maintenance) world_.tell(name + " goes into maintenance");
    }

    void hold_by_hand(const std::string& name, Node& node) {
        if (cluster_.drained.contains(name)) return;
        node.is_held_by_hand =
            by_hand([&](auto&, auto& quarantine) { return quarantine.hold_by_hand({name}, "a look"); });
    }

    /// A person's word is taken for the truth, so they give it only when it is.
    void clear(const std::string& name, Node& node) {
        if (node.fault) return;
        if (!by_hand([&](auto& store, auto& quarantine) {
                return clear_nodes(store, quarantine, {name}, "", site_.options);
            }))
            return;
        node.in_maintenance = node.is_held_by_hand = false;
        node.waived_until = unknown_time;
        world_.tell(name + " is cleared");
    }

    void begin_trouble() {
        constexpr std::array troubles{"", "gemm's tool fails everywhere", "gemm reads 0 everywhere",
                                      "a new driver slows gemm by a fifth"};
        world_.trouble = static_cast<Trouble>(1 + world_.random.below(world_.is_level_known ? 3 : 2));
        world_.met_trouble.clear();
        world_.tell(troubles.at(static_cast<std::size_t>(world_.trouble)));
        if (world_.trouble != Trouble::slow_driver) return;
        world_.level *= 0.8;
        ++world_.driver;
    }

    void end_trouble() {
        if (std::exchange(world_.trouble, Trouble::none) != Trouble::slow_driver)
            return world_.tell("the tool is mended");
        world_.level /= 0.8;
        ++world_.driver;
        world_.tell("a newer driver brings the speed back");
    }

    Site& site_;
    World& world_;
    Cluster& cluster_;
};

}  // namespace

void Site::command(const std::function<void(history::Store&)>& body) const {
    history::Store store(files.path("fleet.db"), history::Store::IfMissing::create);
    body(store);
}

fleet::DrainerMaker Site::drainer_maker() {
    return [this](std::string_view, const fleet::EngineSettings&) { return cluster.drainer(); };
}

fleet::Quarantine Site::quarantine(history::Store& store) {
    return {store, {true, "simulated", cluster.limits}, {}, drainer_maker()};
}

void happen_to_nodes(Site& site) {
    Events(site).of_nodes();
}

void happen_to_fleet(Site& site) {
    Events(site).of_fleet();
}

}  // namespace fleetvet::life
