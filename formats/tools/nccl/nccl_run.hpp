#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "formats/text/json_value.hpp"
#include "formats/tools/nccl/nccl_collective.hpp"
#include "formats/tools/tool_run.hpp"

namespace fleetvet::formats {

/// One start of a program of nccl-tests, from its text or its JSON. It has ended well once it has given its
/// count of wrong values and its average.
struct NcclRun {
    std::string stated;  ///< Its collective.
    std::size_t ranks = 0;
    std::map<std::string, std::set<std::string>>
        groups;  ///< Their hosts. Several if NCCL_TESTS_SPLIT has parted the ranks.
    std::set<std::string, NaturalLess> hosts;
    Versions versions;
    std::vector<NcclRow> rows;
    bool rows_are_whole = true;
    std::string bandwidth_unit = "GB/s";
    bool counted_wrong = false;
    std::optional<double> average;
    Outcome outcome = Outcome::ok;
    std::string complaint;
    FaultKind fault = FaultKind::none;
    bool lost_its_peers = false;
    bool was_stopped = false;  ///< By its scheduler, which makes every rank lose its peers.

    /// The first complaint stays, unless a later one is the first failure.
    void complain(Outcome how, std::string_view line, FaultKind kind = FaultKind::none);

    /// `mentioned` is the collective of a command line in the log, if there is one.
    [[nodiscard]] ToolRun finish(const std::string& mentioned);

private:
    /// The suite `amd` runs rccl-tests on a lone GPU too, whose bus bandwidth is 0 by definition.
    [[nodiscard]] bool has_bus() const { return ranks != 1 || !versions.contains("rccl-tests"); }

    void check_ending();
    void add_rows(const std::string& name, ToolRun& run) const;
};

/// What -J writes. Nothing if `document` is another program's.
[[nodiscard]] std::optional<ToolRun> read_nccl_json(const JsonValue& document);

}  // namespace fleetvet::formats
