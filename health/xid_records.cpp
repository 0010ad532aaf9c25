#include "health/xid_records.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/base/utf8.hpp"
#include "health/gpu_status.hpp"

namespace fleetvet::health {
namespace {

constexpr const char* log_lines_key = "log_lines";

std::string extra_with(const std::vector<std::string>& lines) {
    return dump_json(nlohmann::json::object({{log_lines_key, lines}}));
}

XidTable::Entry classify_switch_error(const Xid& xid, const XidTable& table) {
    // The driver decides at run time, so one code can be fatal or not. It repeats the code in lines of data.
    constexpr std::string_view fatal = "Fatal, ";
    if (xid.text.starts_with(fatal))
        return {XidClass::reset, xid.text.substr(fatal.size(), 80), FaultKind::link, Action::reboot};
    const auto found = table.switch_entries.find(xid.code);
    if (found != table.switch_entries.end() && xid.text.starts_with("Non-fatal")) return found->second;
    return {XidClass::ignore};
}

XidTable::Entry classify(const Xid& xid, const XidTable& table) {
    if (xid.amdgpu) return xid.amdgpu->entry;
    if (!xid.nvswitch.empty()) return classify_switch_error(xid, table);
    if (const auto change = recovery_change(xid)) {
        const RecoveryAdvice advice = advice_for_recovery(change->second);
        const bool of_fabric = is_about_imex(xid);
        return {of_fabric ? XidClass::watch : XidClass::reset,
                fmt::format("the driver asks for {}", advice.needs),
                of_fabric ? FaultKind::setup : FaultKind::other, advice.action};
    }
    const auto found = table.entries.find(xid.code);
    if (found == table.entries.end()) return {XidClass::watch, "not in data/xids.yaml"};
    XidTable::Entry entry = found->second;
    if (entry.kind == XidClass::reset_if_fatal) {
        // The driver's own words come after the process's name, which a user chooses.
        const std::string own_words = xid.text.substr(xid.text.find_last_of(',') + 1);
        entry.kind = own_words.find(" Fatal ") != std::string::npos ? XidClass::reset : XidClass::ignore;
    }
    return entry;
}

bool has_expired(const Xid& xid, const XidLog& log, const XidTable& table) {
    if (xid.date != unknown_time)
        return log.date != unknown_time && log.date - xid.date > table.expires_after;
    return xid.since_boot && log.uptime && *log.uptime - *xid.since_boot > table.expires_after;
}

/// With its time since the boot, as dmesg gives it. A date is left out, since a log need not tell the year.
std::string as_logged(const Xid& xid) {
    constexpr std::size_t longest = 400;
    const std::string stamp =
        xid.since_boot ? fmt::format("[{:.6f}] ", std::chrono::duration<double>(*xid.since_boot).count())
                       : "";
    return stamp + printable(leading_text(xid.message, longest));
}

/// The errors of one class on one part.
class XidTally {
public:
    void add(const Xid& xid, const XidTable::Entry& entry) {
        const std::size_t of_its_kind =
            ++counts_[xid.amdgpu ? entry.meaning
                                 : fmt::format("{}Xid {} ({})", xid.nvswitch.empty() ? "" : "S", xid.code,
                                               printable(entry.meaning))];
        if (of_its_kind <= lines_of_a_kind && lines_.size() < max_lines) lines_.push_back(as_logged(xid));
        ++total_;
        // Xid 154 says what to do, and the Xid beside it says why.
        if (fault_ == FaultKind::none || fault_ == FaultKind::other ||
            (entry.action > action_ && entry.fault != FaultKind::other))
            fault_ = entry.fault;
        action_ = std::max(action_, entry.action);
        address_ = xid.address;
    }

    [[nodiscard]] bool empty() const { return total_ == 0; }

    [[nodiscard]] std::string describe() const {
        constexpr std::size_t max_names = 8;
        std::vector<std::string> names;
        for (const auto& [name, count] : counts_)
            names.push_back(count == 1 ? name : fmt::format("{} {} times", name, count));
        if (names.size() > max_names) {
            names.resize(max_names);
            names.emplace_back("and more");
        }
        return join(names, ", ") + " at " + address_;
    }

    /// A count of 0 if it is empty, and otherwise a warning or a failure.
    [[nodiscard]] Record record(const char* metric, std::string device, Outcome outcome = Outcome::ok) const {
        Record record{.metric = metric,
                      .device = std::move(device),
                      .unit = "count",
                      .better = Better::lower,
                      .values = {static_cast<double>(total_)}};
        if (empty()) return record;
        record.outcome = outcome;
        record.detail = describe();
        record.extra = extra_with(lines_);
        record.fault = fault_;
        record.action = action_;
        record.address = address_;
        if (outcome == Outcome::failed && action_ == Action::reset_gpu) {
            record.detail += fmt::format(
                "; reboot, or reset the GPU and run: echo 'fleetvet: reset {}' > /dev/kmsg", address_);
        }
        return record;
    }

private:
    static constexpr std::size_t lines_of_a_kind = 3;
    static constexpr std::size_t max_lines = 16;

    std::vector<std::string> lines_;
    std::map<std::string, std::size_t, NaturalLess> counts_;
    std::size_t total_ = 0;
    FaultKind fault_ = FaultKind::none;
    Action action_ = Action::none;
    std::string address_;
};

struct PartTallies {
    XidTally reset;
    XidTally watch;
};

struct NodeTallies {
    std::map<std::string, PartTallies> gpus;      // by address
    std::map<std::string, PartTallies> switches;  // by name
    XidTally imex;
};

enum class OldFaults { forget, warn };

NodeTallies tally(const XidLog& log, const XidTable& table, OldFaults old_faults) {
    NodeTallies node;
    for (const Xid& xid : log.standing) {
        XidTable::Entry entry = classify(xid, table);
        if (entry.kind < XidClass::watch) continue;
        if (has_expired(xid, log, table)) {
            if (old_faults == OldFaults::forget || entry.kind != XidClass::reset) continue;
            entry.kind = XidClass::watch;
            entry.meaning +=
                fmt::format(", over {} before the log ends", format_duration(table.expires_after));
        }
        if (is_about_imex(xid)) {
            node.imex.add(xid, entry);
            continue;
        }
        PartTallies& part = xid.nvswitch.empty() ? node.gpus[xid.address] : node.switches[xid.nvswitch];
        (entry.kind == XidClass::reset ? part.reset : part.watch).add(xid, entry);
    }
    return node;
}

void add_fabric_records(const NodeTallies& node, std::vector<Record>& records) {
    for (const auto& [name, tallies] : node.switches) {
        if (!tallies.reset.empty())
            records.push_back(tallies.reset.record("fatal_sxids", name, Outcome::failed));
        if (!tallies.watch.empty()) records.push_back(tallies.watch.record("watch_sxids", name));
    }
    if (node.imex.empty()) return;
    records.push_back(node.imex.record("imex_xids", ""));
    records.back().address.clear();
}

Record with_board(Record record, const XidLog& log) {
    if (const auto board = log.boards.find(record.address); board != log.boards.end()) {
        record.device_id = board->second.uuid;
        record.serial = board->second.serial;
    }
    return record;
}

/// `absent` are the GPUs that the log names and the bus lacks. The record names the board of the first.
Record lost_gpus(const std::map<std::string, PartTallies>& absent, const XidLog& log) {
    std::vector<Record> lost;
    std::vector<std::string> details;
    std::vector<std::string> lines;
    for (const auto& [slot, tallies] : absent) {
        if (tallies.reset.empty()) continue;
        lost.push_back(tallies.reset.record("lost_gpus", "", Outcome::failed));
        details.push_back(tallies.reset.describe() + ", which is no longer on the bus");
        std::ranges::copy(log_lines_in(lost.back()), std::back_inserter(lines));
    }
    if (lost.empty()) return XidTally().record("lost_gpus", "");
    Record record = with_board(lost.front(), log);
    record.values = {static_cast<double>(lost.size())};
    record.detail = join(details, "; ");
    record.extra = extra_with(lines);
    record.action = std::max(record.action, Action::reboot);
    return record;
}

}  // namespace

std::vector<std::string> log_lines_in(const Record& record) {
    const auto extra = nlohmann::json::parse(record.extra, nullptr, false);
    std::vector<std::string> lines;
    if (!extra.is_object()) return lines;
    for (const nlohmann::json& line : extra.value(log_lines_key, nlohmann::json::array())) {
        if (line.is_string()) lines.push_back(line);
    }
    return lines;
}

std::vector<Record> xid_records(const XidLog& log, const XidTable& table,
                                const std::vector<platform::PciGpu>& gpus) {
    NodeTallies node = tally(log, table, OldFaults::forget);
    std::vector<Record> records;
    for (std::size_t index = 0; index < gpus.size(); ++index) {
        const std::string slot = platform::pci_slot_of(gpus[index].address);
        const std::string device = fmt::format("gpu{}", index);
        records.push_back(node.gpus[slot].reset.record("reset_xids", device, Outcome::failed));
        records.push_back(node.gpus[slot].watch.record("watch_xids", device));
        node.gpus.erase(slot);
    }
    if (Record lost = lost_gpus(node.gpus, log); !gpus.empty() || lost.outcome == Outcome::failed)
        records.push_back(std::move(lost));
    add_fabric_records(node, records);
    return records;
}

std::vector<Record> xid_records(const XidLog& log, const XidTable& table) {
    const NodeTallies node = tally(log, table, OldFaults::warn);
    std::vector<Record> records;
    for (const auto& [slot, tallies] : node.gpus) {
        if (!tallies.reset.empty())
            records.push_back(with_board(tallies.reset.record("reset_xids", slot, Outcome::failed), log));
        if (!tallies.watch.empty())
            records.push_back(with_board(tallies.watch.record("watch_xids", slot), log));
    }
    add_fabric_records(node, records);
    if (std::ranges::count(records, Outcome::failed, &Record::outcome) == 0)
        records.push_back(XidTally().record("reset_xids", ""));
    if (!log.has_start) records.push_back({.metric = std::string(partial_log_metric), .values = {1}});
    return records;
}

}  // namespace fleetvet::health
