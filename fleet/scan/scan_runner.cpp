#include "fleet/scan/scan_runner.hpp"

#include <algorithm>
#include <random>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"
#include "selector/scan/scan_schedule.hpp"

namespace fleetvet::fleet {
namespace {

using namespace std::chrono_literals;

constexpr int max_strikes = 2;

std::string random_digits(int words) {
    std::random_device device;
    std::string digits;
    for (int i = 0; i < words; ++i) digits += fmt::format("{:08x}", device());
    return digits;
}

/// The other end's trouble comes as an error too, but names that end.
bool is_own_trouble(const Record& record) {
    return (record.outcome == Outcome::error || record.outcome == Outcome::busy) && record.peer.empty() &&
           record.group.empty();
}

std::pair<int, double> badness_of(const Snapshot& health) {
    std::pair<int, double> badness;
    for (std::size_t i = 0; i < health.size(); ++i) {
        badness.first += health.series(i).outcome == Outcome::failed ? 1 : 0;
        if (health.series(i).unit == "count" && health.series(i).better == Better::lower)
            badness.second += health.medians[i];
    }
    return badness;
}

}  // namespace

ScanRunner::ScanRunner(Launcher& launcher, const RunSpec& run_spec, const ScanJob& job, std::string store_id,
                       validator::PortUse ports, ScanResult& result)
    : launcher_(launcher),
      run_spec_(run_spec),
      job_(job),
      max_at_once_(std::min(job.max_at_once, launcher.max_fan_out())),
      store_id_(std::move(store_id)),
      ports_(std::move(ports)),
      result_(result),
      scan_(result.scan),
      lanes_(scan_.lanes),
      names_(run_spec.nodes.begin(), run_spec.nodes.end()),
      name_("scan-" + random_digits(1)),
      planned_rounds_(selector::plan_scan(scan_.mode, scan_.tree()).rounds),
      probe_timeout_(job.benchmark.timeout) {}

agent::TaskRequest ScanRunner::request_for(HostId host) const {
    return {.store = store_id_,
            .node = scan_.hosts[host].name,
            .task = fmt::format("{}-{}", name_, tasks_ + host),
            .suite = {.settle = {}},
            .cohort = run_spec_.cohort,
            .profile = run_spec_.profile,
            .timeout = job_.patience.value_or(2min) + lead_,
            .heartbeat = job_.patience ? hurried_heartbeat : heartbeat_for(run_spec_),
            .start_barrier = agent::StartBarrier{.shares_machine = !run_spec_.nodes_are_hosts}};
}

ScanRunner::Answers ScanRunner::ask(const std::vector<agent::TaskRequest>& requests, Duration window) {
    constexpr std::size_t retest_rounds = 50;
    tasks_ += run_spec_.nodes.size();
    Dispatcher dispatcher(launcher_,
                          {std::max<std::size_t>(requests.size(), 1), window, run_spec_.limits.silence},
                          {scan_.time, run_spec_.nodes_are_hosts ? &names_ : nullptr}, {});
    Answers answers;
    for (const agent::TaskRequest& request : requests) {
        answers[request.node];
        const Duration round_time = 30s + 2 * job_.settings.duration;
        Dispatch dispatch = dispatch_of(
            request, run_spec_,
            job_.settings.window + round_time * static_cast<int>(planned_rounds_ + retest_rounds));
        dispatch.meets_others = true;
        dispatcher.submit(std::move(dispatch), false);
    }
    for (std::size_t ended = 0;
         ended < requests.size() && (!platform::interrupted() || dispatcher.running() > 0);) {
        Dispatcher::News news = dispatcher.step();
        for (ResultBatch& arrival : news.arrivals) {
            if (!arrival.warning.empty()) warnings_[arrival.warning].insert(arrival.node);
            if (!arrival.of_this_task) continue;
            Answer& answer = answers[arrival.node];
            if (arrival.records[0].benchmark != rdma_health_monitor) answer.took = arrival.took;
            (arrival.records[0].benchmark == rdma_health_monitor ? answer.health : answer.records) =
                std::move(arrival.records);
            std::erase_if(answer.records, [&](const Record& record) {
                return record.outcome != Outcome::ok && ports_.is_unused(arrival.node, record.device);
            });
        }
        for (Dispatcher::End& end : news.ends) answers[end.node].end = end;
        ended += news.ends.size();
    }
    return answers;
}

ScanRunner::Answers ScanRunner::roll_call(Duration window) {
    Answers answers;
    for (std::size_t first = 0; first < scan_.hosts.size();) {
        std::vector<agent::TaskRequest> requests;
        for (; first < scan_.hosts.size() && requests.size() < max_at_once_; ++first)
            requests.push_back(request_for(static_cast<HostId>(first)));
        const Time start = platform::current_time();
        answers.merge(ask(requests, window));
        lead_ = std::max(lead_, platform::current_time() - start);
    }
    return answers;
}

std::vector<ScanHost> ScanRunner::acquire_nodes() {
    if (job_.on_round) job_.on_round("calling " + counted(scan_.hosts.size(), "node"));
    std::vector<ScanHost> absent;
    // The first call waits in the engine's queue and for nodes that are down. Only the second times a start.
    for (const Duration window : {job_.settings.window, job_.patience.value_or(1min)}) {
        lead_ = {};
        const Answers answers = roll_call(window);
        std::vector<std::string> gone;
        for (ScanHost& host : std::exchange(scan_.hosts, {})) {
            const Dispatcher::End& end = answers.at(host.name).end;
            if (end.state == Task::State::done) {
                scan_.hosts.push_back(std::move(host));
                continue;
            }
            host.trouble = end.state == Task::State::not_free ? Outcome::busy : Outcome::error;
            host.detail = end.state == Task::State::open ? "the scan was interrupted" : end.detail;
            gone.push_back(host.name);
            absent.push_back(std::move(host));
        }
        release_allocation(gone);
        if (job_.patience && gone.empty()) break;
    }
    if (max_at_once_ < std::min(job_.max_at_once, scan_.hosts.size())) {
        std::set<std::string>& about = warnings_[fmt::format(
            "the launcher can run only {} nodes at once, so uplinks may not have been fully loaded",
            max_at_once_)];
        for (const ScanHost& host : scan_.hosts) about.insert(host.name);
    }
    lead_ = lead_ * 5 / 4 + 100ms;
    standings_.resize(scan_.hosts.size());
    planned_rounds_ = selector::plan_scan(scan_.mode, scan_.tree()).rounds;
    return absent;
}

std::string ScanRunner::address_of(const std::string& node) const {
    constexpr std::string_view mark = "{node}";
    std::string pattern = job_.settings.address;
    const std::size_t at = pattern.find(mark);
    if (pattern == mark || at == std::string::npos) return launcher_.address_of(node);
    return pattern.replace(at, mark.size(), node);
}

std::vector<agent::TaskRequest> ScanRunner::requests_for(const std::vector<Probe>& probes, Time start) const {
    std::vector<agent::TaskRequest> requests;
    for (const Probe& probe : probes) {
        const auto is_out = [&](HostId host) { return standings_[host].strikes >= max_strikes; };
        if (std::ranges::any_of(probe.members, is_out)) continue;
        agent::SuiteEntry entry = job_.benchmark;
        entry.timeout = probe_timeout_;
        if (probe.members.size() == 1) {
            entry.parameters["tests"] = "one-way";
        } else {
            std::vector<std::string> addresses;
            for (const HostId host : probe.members) {
                addresses.push_back(run_spec_.nodes_are_hosts
                                        ? address_of(scan_.hosts[host].name)
                                        : fmt::format("127.0.{}.{}", host / 250, host % 250 + 1));
            }
            entry.parameters["members"] = join(addresses, ",");
            entry.parameters["port"] =
                std::to_string(job_.settings.port + (run_spec_.nodes_are_hosts ? 0 : requests.size()));
            entry.parameters["token"] = random_digits(4);
            const Duration peer_wait =
                job_.patience ? std::max<Duration>(entry.timeout / 2, 1s) : 20s + lead_;
            if (entry.command.empty())
                entry.parameters.try_emplace("peer_wait", fmt::format("{}s", peer_wait / 1s));
        }
        for (std::size_t rank = 0; rank < probe.members.size(); ++rank) {
            if (probe.members.size() > 1) entry.parameters["rank"] = std::to_string(rank);
            agent::TaskRequest& request = requests.emplace_back(request_for(probe.members[rank]));
            request.suite.entries = {entry};
            request.only = {entry.name};
            if (entry.name != "tcp") request.only.emplace_back(rdma_health_monitor);
            request.timeout += entry.timeout;
            if (job_.patience) request.time_limit = request.timeout;
            request.start_barrier->start = start;
            request.start_barrier->max_wait = lead_;
        }
    }
    return requests;
}

/// That of the ninth node in ten, so that a few wrong clocks do not count.
Duration ScanRunner::lateness(const Answers& answers, Time start) const {
    std::vector<Duration> delays;
    for (const auto& [node, answer] : answers) {
        if (!answer.records.empty()) delays.push_back(answer.records[0].time - start);
    }
    std::ranges::sort(delays);
    return delays.empty() ? Duration{} : delays[delays.size() * 9 / 10];
}

/// So that a dead link costs each round a few probes' time, and not a timeout that was set blindly.
void ScanRunner::shorten_probes(const Answers& answers) {
    constexpr int times_the_usual = 3;
    constexpr auto for_a_late_partner = 3s;
    Duration longest{};
    for (const auto& [node, answer] : answers) {
        if (std::ranges::count(answer.records, Outcome::ok, &Record::outcome) > 0)
            longest = std::max(longest, answer.took);
    }
    if (longest > Duration::zero())
        probe_timeout_ = std::min(job_.benchmark.timeout, times_the_usual * longest + for_a_late_partner);
}

bool ScanRunner::run(std::vector<Probe> probes) {
    if (job_.on_round) {
        const bool planned = ++rounds_asked_ <= planned_rounds_;
        job_.on_round(fmt::format("{}: {}",
                                  planned
                                      ? fmt::format("round {} of {}", rounds_asked_, planned_rounds_)
                                      : fmt::format("follow-up round {}", rounds_asked_ - planned_rounds_),
                                  counted(probes.size(), "probe")));
    }
    for (auto probe = probes.begin(); probe != probes.end() && !platform::interrupted();) {
        std::vector<Probe> part;
        for (std::size_t nodes = 0; probe != probes.end(); part.push_back(std::move(*probe++))) {
            nodes += probe->members.size();
            if (nodes > max_at_once_ && !part.empty()) break;
        }
        run_at_once(std::move(part));
    }
    return !platform::interrupted();
}

void ScanRunner::run_at_once(std::vector<Probe> probes) {
    // Probes that did not overlap have not loaded their uplinks, and would vouch for them.
    const SwitchTree tree = scan_.tree();
    const bool loads_uplinks =
        std::ranges::count_if(probes, [&](const Probe& probe) {
            return probe.purpose == Probe::Purpose::planned && tree.route(probe.members).max_hops > 0;
        }) > 1;
    Answers answers;
    Time start;
    while (true) {
        const std::vector<agent::TaskRequest> requests =
            requests_for(probes, start = platform::current_time() + lead_);
        answers = ask(requests, lead_ + job_.patience.value_or(1min));
        if (platform::interrupted()) return;
        const Duration late = lateness(answers, start);
        if (!loads_uplinks || late < job_.settings.duration / 4) break;
        if (restarts_left_-- <= 0) {
            for (const auto& [node, answer] : answers) {
                warnings_
                    ["a round started late, so uplinks may not have been fully loaded; check the nodes' "
                     "clocks, or raise the scan's duration"]
                        .insert(node);
            }
            break;
        }
        lead_ = 2 * lead_ + late;
    }

    if (++rounds_run_ == 1 && job_.patience) shorten_probes(answers);
    keep_health(answers, probes);
    for (Probe& probe : probes) {
        probe.round = rounds_run_;
        probe.time = start;
        if (answers.contains(scan_.hosts[probe.members[0]].name)) {
            // Waiting in vain for a member that never came says nothing of the network.
            bool all_came = true;
            for (const HostId host : probe.members)
                all_came = !note_trouble(host, answers.at(scan_.hosts[host].name)) && all_came;
            for (const HostId host : probe.members) {
                for (const Record& record : answers.at(scan_.hosts[host].name).records) {
                    if (all_came || record.outcome == Outcome::ok) lanes_.add(record, probe);
                }
            }
        }
        scan_.probes.push_back(std::move(probe));
    }
}

/// Says whether the host had trouble of its own. That stands only for a host that never ran without.
bool ScanRunner::note_trouble(HostId host, const Answer& answer) {
    ScanHost& of = scan_.hosts[host];
    Standing& standing = standings_[host];
    const std::vector<Record>& records = answer.records;
    const auto count = [&](Outcome outcome) {
        return std::ranges::count(records, outcome, &Record::outcome);
    };
    if (!records.empty()) of.cohort = records[0].cohort;

    Record trouble{.outcome = Outcome::ok};
    if (answer.end.state != Task::State::done) {
        trouble = {.outcome = answer.end.state == Task::State::not_free ? Outcome::busy : Outcome::error,
                   .detail = answer.end.detail};
        if (job_.patience) {
            standing.strikes = max_strikes;
            result_.lost[of.name] = answer.end.detail;
        }
    } else if (const auto own = std::ranges::find_if(records, is_own_trouble); own != records.end()) {
        trouble = *own;
    } else if (!records.empty() && count(Outcome::unsupported) == std::ssize(records)) {
        trouble = records[0];
        standing.strikes = max_strikes;
    }
    if (trouble.outcome == Outcome::ok) {
        standing = {standing.has_run_cleanly || count(Outcome::ok) > 0, 0, std::move(standing.health)};
        of.trouble = Outcome::ok;
        of.detail = standing.has_run_cleanly || records.empty() ? "" : records[0].detail;
        return false;
    }
    if (count(Outcome::ok) == 0) ++standing.strikes;
    if (standing.has_run_cleanly) {
        warnings_["it missed a part of the scan: " + trouble.detail].insert(of.name);
    } else {
        of.trouble = trouble.outcome;
        of.detail = trouble.detail;
    }
    return true;
}

void ScanRunner::keep_health(Answers& answers, const std::vector<Probe>& probes) {
    std::map<std::string, HostId> ids;
    SnapshotBuilder builder;
    for (const Probe& probe : probes) {
        for (const HostId host : probe.members) ids[scan_.hosts[host].name] = host;
    }
    for (auto& [node, answer] : answers) {
        for (Record& record : answer.health) builder.add(std::move(record));
    }
    for (Snapshot& snapshot : builder.finish()) {
        std::optional<Snapshot>& worst = standings_[ids.at(snapshot.node)].health;
        if (!worst || badness_of(snapshot) > badness_of(*worst)) worst = std::move(snapshot);
    }
}

void ScanRunner::release_allocation(const std::vector<std::string>& nodes) {
    try {
        if (!nodes.empty()) launcher_.release_allocation(nodes);
    } catch (const Error& error) {
        warnings_[fmt::format("its job could not be ended at once: {}", error.what())].insert(nodes.begin(),
                                                                                              nodes.end());
    }
}

void ScanRunner::finish() {
    if (platform::interrupted()) scan_.complete = false;
    for (Standing& standing : standings_) {
        if (standing.health) result_.health.push_back(std::move(*standing.health));
    }
    for (const auto& [warning, nodes] : warnings_)
        result_.warnings[warning].assign(nodes.begin(), nodes.end());
}

}  // namespace fleetvet::fleet
