#include "microbench/rdma/rails.hpp"

#include <algorithm>
#include <latch>
#include <map>
#include <thread>

#include "core/base/text.hpp"
#include "microbench/network/wire.hpp"
#include "microbench/worker/fault.hpp"
#include "microbench/worker/worker.hpp"
#include "platform/devices/pci.hpp"

namespace fleetvet::microbench {
namespace {

/// Once there is a channel, what goes wrong may lie with either end.
void guarded(Rail& rail, const std::function<void()>& action) {
    try {
        if (!rail.trouble) action();
    } catch (const Fault& fault) {
        rail.trouble = {fault.outcome(), fault.what(), !rail.channel, fault.kind()};
    } catch (const std::exception& error) {
        rail.trouble = {Outcome::error, error.what(), !rail.channel};
    }
}

}  // namespace

std::vector<std::optional<std::size_t>> match_rails(const std::vector<std::string>& ours,
                                                    const std::vector<std::string>& theirs) {
    std::vector<std::optional<std::size_t>> places(ours.size());
    for (std::size_t i = 0; i < ours.size(); ++i) {
        const auto namesake = std::ranges::find(theirs, ours[i]);
        if (ours.size() == theirs.size()) {
            places[i] = i;
        } else if (namesake != theirs.end()) {
            places[i] = static_cast<std::size_t>(namesake - theirs.begin());
        }
    }
    return places;
}

Rails::Rails(Pair& pair, const Placement& placement, const std::vector<platform::RdmaPort>& ports,
             const TableChoice& tables)
    : pair_(pair), placement_(placement), port_count_(ports.size()) {
    std::vector<std::string> names;
    for (const platform::RdmaPort& port : ports) names.push_back(port.name);
    const auto partners = match_rails(names, unpack(pair.swap(pack(names))));
    const std::vector<Neighbours> neighbours = find_neighbours(platform::system_root(), ports);
    const std::vector<NumaDomain> domains = placement.domains();

    std::map<unsigned, std::size_t> rails_on;
    for (std::size_t i = 0; i < ports.size(); ++i) {
        const auto home = std::ranges::find_if(
            domains, [&](const NumaDomain& domain) { return domain.node == neighbours[i].numa_node; });
        const NumaDomain& domain = home != domains.end() ? *home : domains.front();
        // From the last core down, since interrupts favour the first. The two ends of a loopback take turns.
        const std::size_t turn = (2 * rails_on[domain.node]++ + (pair.leads() ? 0 : 1)) % domain.cpus.size();
        rails_.push_back(std::make_unique<Rail>(Rail{.port = ports[i],
                                                     .neighbours = neighbours[i],
                                                     .domain = domain,
                                                     .cpu = domain.cpus[domain.cpus.size() - 1 - turn],
                                                     .partner = partners[i].value_or(0),
                                                     .place = i}));
        if (!partners[i])
            rails_.back()->trouble = {Outcome::error, "the peer has no port to match " + names[i]};
    }
    report_troubles("");
    phase([&](Rail& rail) {
        rail.card = std::make_unique<Card>(rail.port, tables);
        return "";
    });
    report_troubles("");
}

void Rails::phase(const std::function<std::string(Rail&)>& work,
                  const std::function<void(Rail&)>& meanwhile) {
    std::vector<std::string> said(port_count_);
    std::vector<std::string> heard;
    {
        std::latch working(std::ssize(rails_));
        std::vector<std::jthread> threads;
        for (const auto& each : rails_) {
            threads.emplace_back([&, &rail = *each](const std::stop_token& stop) {
                std::string result;
                guarded(rail, [&] {
                    placement_.pin(rail.cpu);
                    result = work(rail);
                });
                said[rail.place] = rail.trouble ? pack({std::string(to_string(rail.trouble->outcome)),
                                                        rail.trouble->detail, rail.trouble->own ? "own" : ""})
                                                : pack({"ok", result, ""});
                working.count_down();
                guarded(rail, [&] {
                    while (meanwhile && !stop.stop_requested()) meanwhile(rail);
                });
            });
        }
        working.wait();
        heard = unpack(pair_.swap(pack(said)));
        for (std::jthread& thread : threads) thread.request_stop();
    }
    for (const auto& rail : rails_) hear(*rail, rail->partner < heard.size() ? heard[rail->partner] : "");
}

void Rails::hear(Rail& rail, std::string_view message) const {
    std::vector<std::string> theirs = unpack(message, 3);
    const Outcome outcome = parse_outcome(theirs[0]);
    if (outcome == Outcome::ok) {
        rail.heard = std::move(theirs[1]);
    } else if (rail.trouble) {
        return;
    } else if (theirs[2].empty() || pair_.is_loopback()) {
        rail.trouble = {outcome, theirs[1]};
    } else {
        const bool would_count = outcome == Outcome::failed || outcome == Outcome::timeout;
        rail.trouble = {would_count ? Outcome::error : outcome, "on the peer, " + theirs[1]};
    }
}

void Rails::report_troubles(const std::string& metric) {
    for (const auto& rail : rails_) {
        if (!rail->trouble) continue;
        Record record{.metric = metric,
                      .outcome = rail->trouble->outcome,
                      .detail = printable(rail->trouble->detail),
                      .fault = rail->trouble->fault};
        // A port that has gone down explains whatever else was seen.
        const auto down = record.outcome == Outcome::unsupported ? std::nullopt : rail->port.trouble();
        if (down) record = {.outcome = down->outcome, .detail = down->detail, .fault = down->fault};
        print(*rail, std::move(record), !down && !rail->trouble->own);
    }
    std::erase_if(rails_, [](const auto& rail) { return rail->trouble.has_value(); });
}

void Rails::report(const std::function<Record(const Rail&)>& result) const {
    for (const auto& rail : rails_) {
        Record record = result(*rail);
        record.detail = rail->region->route();
        print(*rail, std::move(record), true);
    }
}

void Rails::print(const Rail& rail, Record record, bool about_pair) const {
    if (pair_.is_loopback() && !pair_.leads()) return;
    name_port(rail.port, record);
    if (about_pair) return pair_.report(std::move(record));
    emit(std::move(record));
}

}  // namespace fleetvet::microbench
