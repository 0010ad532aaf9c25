#include "fleet/scan/scan_rounds.hpp"

#include <map>

#include "selector/scan/scan_retests.hpp"
#include "selector/scan/scan_schedule.hpp"
#include "validator/network/localize.hpp"

namespace fleetvet::fleet {
namespace {

std::vector<Probe> loopbacks_for(const Scan& scan, const validator::Blame& blame) {
    constexpr int controls_a_cohort = 3;
    std::vector<Probe> probes;
    std::map<std::string, int> controls_left;
    for (const validator::NetworkFault& fault : blame.faults) {
        if (fault.parts.size() > 1 || fault.link_count() == 0) continue;
        probes.push_back({{fault.parts[0].id}, Probe::Purpose::retest});
        controls_left[scan.hosts[fault.parts[0].id].cohort] = controls_a_cohort;
    }
    for (HostId host = 0; host < scan.hosts.size(); ++host) {
        if (blame.doubts.good[host] && controls_left[scan.hosts[host].cohort]-- > 0)
            probes.push_back({{host}, Probe::Purpose::control});
    }
    return probes;
}

}  // namespace

void conduct_scan(Scan& scan, const JudgementSettings& settings, bool has_loopback, const RoundRunner& run,
                  bool as_one_group) {
    scan.complete = false;
    const selector::ScanSchedule schedule =
        as_one_group ? selector::plan_collective(scan.tree()) : selector::plan_scan(scan.mode, scan.tree());
    for (std::size_t index = 0; index < schedule.rounds; ++index) {
        std::vector<Probe> probes;
        for (Members& members : schedule.round(index)) probes.push_back({std::move(members)});
        if (!run(std::move(probes))) return;
    }

    // Bisecting a rack takes a pass for each halving.
    const int max_passes = scan.mode == ScanMode::groups ? 12 : 4;
    validator::Blame blame = validator::assign_blame(scan, settings);
    for (int pass = 0; pass < max_passes; ++pass) {
        std::vector<std::vector<Probe>> rounds = selector::plan_retests(scan, blame.doubts);
        if (rounds.empty()) break;
        for (std::vector<Probe>& probes : rounds) {
            if (!run(std::move(probes))) return;
        }
        blame = validator::assign_blame(scan, settings);
    }
    std::vector<Probe> loopbacks = has_loopback ? loopbacks_for(scan, blame) : std::vector<Probe>();
    scan.complete = loopbacks.empty() || run(std::move(loopbacks));
}

}  // namespace fleetvet::fleet
