#include "fleet/reporting/case_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "core/results/synthetic_run.hpp"
#include "core/stats/ecdf.hpp"
#include "fleet/analysis/marks.hpp"
#include "fleet/analysis/node_history.hpp"
#include "fleet/analysis/part_history.hpp"
#include "fleet/reporting/repeat_command.hpp"
#include "fleet/telemetry/store_telemetry.hpp"
#include "health/telemetry/window.hpp"
#include "health/xid_records.hpp"
#include "history/ledger/acceptances.hpp"
#include "history/ledger/findings.hpp"
#include "history/ledger/holds.hpp"
#include "history/ledger/suites.hpp"
#include "history/results/parts.hpp"
#include "history/results/results.hpp"
#include "history/results/selection.hpp"
#include "history/results/telemetry.hpp"
#include "platform/host.hpp"
#include "validator/attribute/diagnosis.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::fleet {
namespace {

using validator::CaseFile;
using Exhibit = CaseFile::Exhibit;

constexpr std::size_t max_peers = 16;
constexpr std::size_t max_exhibits = 60;
constexpr std::size_t max_log_lines = 200;
constexpr std::size_t max_past = 30;  // results of one metric and device, in the records

bool is_of(const Finding& finding, const Series& series) {
    return series.benchmark == finding.benchmark && series.metric == finding.metric &&
           series.device == finding.device && series.peer == finding.peer;
}

/// At most `most`, evenly spread, with the first and the last.
template <typename Item>
void thin(std::vector<Item>& items, std::size_t most) {
    if (items.size() <= most) return;
    std::vector<Item> kept;
    for (std::size_t i = 0; i < most; ++i)
        kept.push_back(std::move(items[i * (items.size() - 1) / (most - 1)]));
    items = std::move(kept);
}

/// Fills in one chapter, and adds its records to the case.
class ChapterWriter {
public:
    ChapterWriter(history::Store& store, CaseFile& file, std::string node, std::optional<Stay> stay,
                  Time until)
        : store_(store),
          file_(file),
          index_(store, until),
          period_{.nodes = {node}, .since = stay ? stay->first_seen : Time::min(), .until = until},
          node_(std::move(node)) {
        chapter_.stay = std::move(stay);
    }

    /// Returns the other nodes of its cohort that it is shown beside.
    std::vector<std::string> take_verdict(const Judgement& judgement) {
        const auto own = std::ranges::find(judgement.nodes, node_, &NodeVerdict::node);
        chapter_.verdict =
            own == judgement.nodes.end() ? NodeVerdict{node_, "", Verdict::inconclusive} : *own;
        if (own == judgement.nodes.end()) chapter_.verdict.service = Service::retired;
        if (chapter_.stay) {
            std::erase_if(chapter_.verdict.findings,
                          [&](const Finding& one) { return !is_in_scope(one.device, one.device_id); });
            validator::reconsider(chapter_.verdict);
        }
        for (const Finding& finding : chapter_.verdict.findings) add_exhibit(finding, true);
        std::vector<std::string> peers;
        for (const NodeVerdict& other : judgement.nodes) {
            if (other.node != node_ && other.cohort == chapter_.verdict.cohort) peers.push_back(other.node);
        }
        thin(peers, max_peers);
        return peers;
    }

    /// The faults that have been settled since are part of the case too.
    void read_own_results() {
        history::Selection selection(store_, period_);
        const std::vector<Finding> found = bad_findings_of(store_, node_, period_.since, period_.until);
        selection.for_each([&](const Snapshot& snapshot) { read_state(snapshot); });
        for (const Finding& failure : std::views::reverse(failures_)) add_exhibit(failure, false);
        for (const Finding& finding : std::views::reverse(found)) {
            if (is_in_scope(finding.device, finding.device_id)) add_exhibit(finding, false);
        }
        selection.for_each([&](const Snapshot& snapshot) { read_past(snapshot); });
        for (auto& [series, line] : lines_) {
            const Record& latest = line.records.back();
            if (is_monitor(latest.benchmark) && latest.time >= last_reading_[latest.benchmark] &&
                (latest.device.empty() || is_in_scope(latest.device, latest.device_id)))
                chapter_.counters.push_back({latest, line.total});
            thin(line.records, max_past);
            std::ranges::move(line.records, std::back_inserter(file_.records));
        }
        add_sampled_gpus();
        for (const auto& [name, device] : devices_) {
            const auto is_its_slot = [&id = device.device_id](const auto& other) {
                return is_slot(other.first) && other.second.device_id == id;
            };
            if (is_in_scope(name, device.device_id) &&
                (is_slot(name) || std::ranges::none_of(devices_, is_its_slot)))
                chapter_.devices.push_back(device);
        }
    }

    /// `alias` is what the peer is called in the records.
    void read_peer(const std::string& peer, const std::string& alias) {
        std::vector<Snapshot> latest = latest_snapshots(store_, period_.until, {peer});
        std::ranges::sort(latest, &Snapshot::precedes);
        std::map<std::string, bool> passed;
        for (const Snapshot& snapshot : only_latest(std::move(latest))) {
            for (std::size_t i = 0; i < snapshot.size(); ++i) {
                const Series& of = snapshot.series(i);
                if (!failing_.contains(of.benchmark) || of.outcome == Outcome::unsupported) continue;
                passed.try_emplace(of.benchmark, true).first->second &= of.outcome == Outcome::ok;
                if (of.outcome != Outcome::ok) continue;
                peer_values_[{of.benchmark, of.metric}].push_back(snapshot.medians[i]);
                if (!is_monitor(of.benchmark) && of.group.empty() &&
                    (of.peer.empty() || snapshot.parts.contains(of.peer)))
                    file_.records.push_back(anonymous(snapshot, i, alias));
            }
        }
        for (Exhibit& exhibit : chapter_.exhibits) {
            const auto outcome = passed.find(exhibit.finding.benchmark);
            exhibit.peers += outcome != passed.end() ? 1U : 0U;
            exhibit.peers_passed += outcome != passed.end() && outcome->second ? 1U : 0U;
        }
    }

    CaseFile::Chapter finish(const JudgementSettings& settings, std::span<const agent::Suite> suites) && {
        const SuitesInForce nights = suites_in_force(store_, Time::min(), period_.until);
        for (Exhibit& exhibit : chapter_.exhibits) {
            const Finding& finding = exhibit.finding;
            if (const auto& values = peer_values_[{finding.benchmark, finding.metric}]; !values.empty())
                exhibit.fleet = median_of(values);
            chapter_.commands.try_emplace(finding.benchmark, repeat_command(finding, node_, nights, suites));
        }
        using Kind = validator::HistoryEvent::Kind;
        for (validator::HistoryEvent& event :
             validator::trace_node(history::Selection(store_, period_).spread(node_), settings).events) {
            if (event.kind == Kind::version || (event.kind == Kind::part && !chapter_.stay))
                chapter_.attempts.push_back(std::move(event));
        }
        for (const QuarantineAction& action : audit_log(store_)) {
            if (action.node != node_ || !period_.has_time(action.time)) continue;
            const bool adds_nothing = action.evidence.empty() || action.kind == QuarantineAction::Kind::hold;
            chapter_.attempts.push_back(
                {action.time, Kind::hold,
                 describe(action) + (adds_nothing ? "" : " (" + action.evidence + ')')});
        }
        for (const auto& [ended, rounds, defective] : burn_ins_of(store_, node_)) {
            if (!period_.has_time(ended)) continue;
            chapter_.attempts.push_back(
                {ended, Kind::verdict,
                 fmt::format("a burn-in of {} found the node defective in {}", counted(rounds, "round"),
                             defective == 0 ? "none" : std::to_string(defective))});
        }
        std::ranges::stable_sort(chapter_.attempts, {}, &validator::HistoryEvent::time);
        return std::move(chapter_);
    }

private:
    /// One metric of one device.
    struct Line {
        std::vector<Record> records;
        double total = 0;
    };

    static Record anonymous(const Snapshot& snapshot, std::size_t index, const std::string& alias) {
        const Series& of = snapshot.series(index);
        return {.node = alias,
                .time = snapshot.time,
                .benchmark = of.benchmark,
                .metric = of.metric,
                .device = of.device,
                .unit = of.unit,
                .better = of.better,
                .values = {snapshot.medians[index]},
                .cohort = snapshot.cohort,
                .peer = of.peer,
                .run = std::string(snapshot.run.starts_with(synthetic_run) ? synthetic_run : ""),
                .model = of.model,
                .versions = snapshot.versions};
    }

    [[nodiscard]] bool is_in_scope(const std::string& device, const std::string& id) const {
        return !chapter_.stay ||
               (id.empty() ? device == chapter_.stay->device : id == chapter_.stay->device_id);
    }

    /// One for each result, however many references flag it.
    void add_exhibit(const Finding& finding, bool stands) {
        const auto is_same = [&](const Exhibit& one) {
            const Finding& known = one.finding;
            return known.benchmark == finding.benchmark && known.metric == finding.metric &&
                   known.device == finding.device && known.peer == finding.peer &&
                   known.outcome == finding.outcome;
        };
        // A mark that came with the part is shown in the chapter of the place where it failed.
        if (!finding.is_bad() || is_drift(finding) || finding.time < period_.since ||
            chapter_.exhibits.size() == max_exhibits || std::ranges::any_of(chapter_.exhibits, is_same))
            return;
        chapter_.exhibits.push_back({finding, stands});
        failing_.insert(finding.benchmark);
    }

    /// Those that no result names.
    void add_sampled_gpus() {
        for (const std::string_view source : {imported_telemetry, watched_telemetry}) {
            const NodeTelemetry telemetry =
                load_telemetry(store_, {node_, std::string(source)}, period_.until);
            const health::NodeWindow sampled(telemetry, period_.until);
            for (const auto& [name, gpu] : sampled.devices) {
                if (gpu.is_gpu)
                    devices_.try_emplace(
                        name, CaseFile::Device{.name = name, .device_id = gpu.part, .model = gpu.model});
            }
        }
    }

    void read_state(const Snapshot& snapshot) {
        file_.is_synthetic = file_.is_synthetic || snapshot.run.starts_with(synthetic_run);
        const auto vbios = snapshot.versions.find("vbios");
        for (const auto& [software, version] : snapshot.versions) {
            if (software != "vbios") chapter_.versions[software] = version;
        }
        for (std::size_t i = 0; i < snapshot.size(); ++i) {
            const Series& of = snapshot.series(i);
            const Snapshot::Remark& remark = snapshot.remark(i);
            const std::string id(snapshot.part(of.device));
            if (!of.device.empty() && (!id.empty() || !of.model.empty() || !remark.serial.empty())) {
                CaseFile::Device& device = devices_[of.device];
                if (!id.empty() && device.device_id != id) device = {.device_id = id};
                device.name = of.device;
                if (!of.model.empty()) device.model = of.model;
                if (!remark.serial.empty()) device.serial = remark.serial;
                if (!remark.address.empty()) device.address = remark.address;
                if (vbios != snapshot.versions.end()) device.vbios = vbios->second;
            }
            if (of.outcome == Outcome::failed || remark.fault != FaultKind::none) read_fault(snapshot, i);
        }
    }

    void read_fault(const Snapshot& snapshot, std::size_t index) {
        Record record = snapshot.record(index);
        if (chapter_.stay) index_.identify(record);
        // Its siblings' lines show whether it fell alone.
        for (std::string& line : health::log_lines_in(record)) {
            if (!logged_.insert(line).second) continue;
            if (chapter_.log_lines.size() == max_log_lines)
                chapter_.log_lines.erase(chapter_.log_lines.begin());
            chapter_.log_lines.emplace_back(record.time, std::move(line));
        }
        if (record.outcome != Outcome::failed || !is_in_scope(record.device, record.device_id)) return;
        failures_.push_back(validator::failure_in(snapshot, index));
    }

    void read_past(const Snapshot& snapshot) {
        std::set<Exhibit*> passed;
        for (std::size_t i = 0; i < snapshot.size(); ++i) {
            const Series& of = snapshot.series(i);
            const bool is_failing = failing_.contains(of.benchmark);
            last_reading_[of.benchmark] = snapshot.time;
            Line& line = lines_[{of.benchmark, of.metric, of.device, of.peer, of.outcome}];
            if (!is_failing) line.records.clear();
            if (!line.records.empty() && line.records.back().outcome == Outcome::ok)
                line.records.back().values = {median_of(line.records.back().values)};
            Record& record = line.records.emplace_back(snapshot.record(i));
            if (of.outcome != Outcome::ok) continue;
            if (!is_failing) record.values = {snapshot.medians[i]};
            if (of.unit == "count") line.total += snapshot.medians[i];
            for (Exhibit& exhibit : is_failing ? std::span(chapter_.exhibits) : std::span<Exhibit>()) {
                const Finding& finding = exhibit.finding;
                const bool is_its = of.benchmark == finding.benchmark && of.device == finding.device &&
                                    (finding.device_id.empty() || record.device_id.empty() ||
                                     record.device_id == finding.device_id);
                if (is_its && is_of(finding, of))
                    exhibit.past.emplace_back(snapshot.time, snapshot.medians[i]);
                if (is_its && snapshot.time < finding.time && (finding.metric.empty() || is_of(finding, of)))
                    passed.insert(&exhibit);
            }
        }
        for (Exhibit* exhibit : passed) {
            ++exhibit->passes;
            exhibit->last_pass = snapshot.time;
        }
    }

    history::Store& store_;
    CaseFile& file_;
    history::PartIndex index_;
    ResultFilter period_;
    std::string node_;
    CaseFile::Chapter chapter_;
    std::map<std::string, CaseFile::Device, NaturalLess> devices_;
    std::vector<Finding> failures_;
    std::set<std::string> logged_;
    std::set<std::string> failing_;  // benchmarks
    std::map<std::tuple<std::string, std::string, std::string, std::string, Outcome>, Line> lines_;
    std::map<std::string, Time> last_reading_;  // by benchmark
    std::map<std::pair<std::string, std::string>, std::vector<double>> peer_values_;
};

class CaseWriter {
public:
    CaseWriter(history::Store& store, const JudgeOptions& assessment, std::span<const agent::Suite> suites)
        : store_(store), assessment_(assessment), suites_(suites) {}

    void add_chapter(const std::string& node, std::optional<Stay> stay, Time until) {
        JudgeOptions then = assessment_;
        then.until = until;
        ChapterWriter writer(store_, file, node, std::move(stay), until);
        const std::vector<std::string> peers =
            writer.take_verdict(judge_store(store_, then, criteria_or_none(store_, then)));
        writer.read_own_results();
        for (const std::string& peer : peers) {
            const std::size_t number = aliases_.try_emplace(peer, aliases_.size() + 1).first->second;
            writer.read_peer(peer, fmt::format("peer-{:02}", number));
        }
        file.chapters.push_back(std::move(writer).finish(assessment_.settings, suites_));
    }

    /// Adds its last place and those where it had a fault, but none in `told_node`.
    void add_part(const std::string& id, const std::string& told_node) {
        const validator::PartHistory& part = file.parts.emplace_back(tell_part(store_, id, assessment_));
        for (std::size_t i = part.places.size(); i-- > 0;) {
            const validator::PartHistory::Place& place = part.places[i];
            if (place.stay.node != told_node && (!place.faults.empty() || i + 1 == part.places.size()))
                add_chapter(place.stay.node, place.stay, end_of_place(part, i, assessment_.until));
        }
    }

    CaseFile file;

private:
    history::Store& store_;
    const JudgeOptions& assessment_;
    std::span<const agent::Suite> suites_;
    std::map<std::string, std::size_t> aliases_;
};

}  // namespace

CaseFile gather_case(history::Store& store, const std::string& name, const JudgeOptions& assessment,
                     std::span<const agent::Suite> suites) {
    history::Transaction one_moment(store, history::Transaction::Mode::read);
    const std::set<std::string> nodes = history::stored_names(store).nodes;
    CaseWriter writer(store, assessment, suites);
    writer.file.subject = name;
    writer.file.created = platform::current_time();
    if (nodes.contains(name)) {
        writer.add_chapter(name, std::nullopt, assessment.until);
        std::set<std::string> ids;
        for (const Exhibit& exhibit : writer.file.chapters[0].exhibits) ids.insert(exhibit.finding.device_id);
        history::PartIndex index(store, assessment.until);
        const SuitesInForce nights = suites_in_force(store, Time::min(), assessment.until);
        for (const std::string& id : ids) {
            if (names_one_part(id, index, nights)) writer.add_part(id, name);
        }
    } else if (const std::optional<std::string> id = find_part(store, name, assessment.until)) {
        writer.file.subject = *id;
        writer.add_part(*id, "");
    } else {
        throw Error("the store has no node, UUID or serial {}{}; {}", quoted(name),
                    telemetry_sources(store).empty()
                        ? ""
                        : " in its results, and a GPU's telemetry is found by its node",
                    suggest(name, {nodes.begin(), nodes.end()}));
    }
    one_moment.commit();
    std::ranges::stable_sort(writer.file.records, {}, &Record::time);
    return std::move(writer.file);
}

}  // namespace fleetvet::fleet
