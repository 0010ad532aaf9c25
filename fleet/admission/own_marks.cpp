#include "fleet/admission/own_marks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/state/wrong_results.hpp"
#include "core/base/error.hpp"

namespace fleetvet::fleet {

OwnMarks::OwnMarks(const Policy& policy, const std::string& node, std::filesystem::path folder)
    : policy_(policy), folder_(std::move(folder)) {
    try {
        waiting_ = agent::read_wrong_results(folder_);
        add_marks(agent::wrong_results_taken_after(folder_, policy.created));
    } catch (const Error& error) {
        warnings_.push_back(fmt::format("earlier wrong results do not count: {}", error.what()));
    }
    if (const auto word = policy.cleared.find(node); word != policy.cleared.end())
        std::erase_if(waiting_, [&](const Record& one) { return one.time <= word->second; });
    add_marks(waiting_);
}

void OwnMarks::keep(const std::vector<Record>& records) {
    const std::vector<Record> wrong = add_marks(records);
    if (wrong.empty()) return;
    std::ranges::copy_if(records, std::back_inserter(waiting_), [&](const Record& one) {
        return std::ranges::count(wrong, one.benchmark, &Record::benchmark) > 0;
    });
    try {
        agent::write_wrong_results(folder_, waiting_);
    } catch (const Error& error) {
        warnings_.push_back(fmt::format("the wrong result is not kept, and marks nothing: {}", error.what()));
    }
}

std::vector<Record> OwnMarks::add_marks(const std::vector<Record>& records) {
    std::vector<Record> wrong;
    for (const Snapshot& snapshot : to_snapshots(records)) {
        for (std::size_t i = 0; i < snapshot.size(); ++i) {
            if (part_fault_in(snapshot.series(i), snapshot.remark(i)) != FaultKind::corruption) continue;
            Record result = snapshot.record(i);
            const auto is_its = [&](const PartMark& mark) {
                const Record& known = mark.fault;
                return known.fault == result.fault && known.device_id == result.device_id &&
                       known.node == result.node && known.device == result.device;
            };
            if (policy_.broken_tests.contains({result.cohort, result.benchmark}) ||
                std::ranges::any_of(policy_.marks, is_its))
                continue;
            policy_.marks.push_back({result});
            wrong.push_back(std::move(result));
        }
    }
    return wrong;
}

}  // namespace fleetvet::fleet
