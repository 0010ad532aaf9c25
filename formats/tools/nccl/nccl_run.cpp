#include "formats/tools/nccl/nccl_run.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fleetvet::formats {

void NcclRun::complain(Outcome how, std::string_view line, FaultKind kind) {
    if (outcome != Outcome::ok && (how != Outcome::failed || outcome == Outcome::failed)) return;
    outcome = how;
    fault = kind;
    complaint = line.substr(line.find_first_not_of("# "));
}

void NcclRun::check_ending() {
    for (const NcclRow& row : rows) {
        if (const double wrong = row.out_of_place.wrong.value_or(0) + row.in_place.wrong.value_or(0);
            wrong != 0)
            complain(Outcome::failed,
                     fmt::format("{} wrong values at {}", wrong, format_size(row.size_bytes)),
                     FaultKind::corruption);
    }
    if (!counted_wrong || !average)
        complain(Outcome::error, "the output ends before the run's closing lines, so it may be cut off");
    if (rows.empty() || !rows_are_whole) complain(Outcome::error, "rows of its table are missing or broken");
}

void NcclRun::add_rows(const std::string& name, ToolRun& run) const {
    // Below it, two decimals are so coarse that equal nodes differ by their rounding. The time says the
    // same.
    constexpr std::uint64_t min_for_bandwidth = 1 << 20;
    for (const NcclRow& row : rows) {
        std::string stem = name;
        if (row.type != "float" && !row.type.empty()) stem += '_' + row.type;
        if (row.reduces() && row.reduction != "sum") stem += '_' + *row.reduction;
        if (row.root > 0) stem += fmt::format("_root{}", row.root);
        stem += '_' + format_size(row.size_bytes);
        for (const auto& [side, word] :
             {std::pair(row.out_of_place, ""), std::pair(row.in_place, "_inplace")}) {
            if (ranks == 1 && *word != '\0') continue;  // in place, one rank has nothing to do
            if (side.time_us) run.measure(stem + word + "_time", "", "us", *side.time_us);
            if (side.busbw && has_bus() && (row.size_bytes >= min_for_bandwidth || !side.time_us))
                run.measure(stem + word + "_busbw", "", bandwidth_unit, *side.busbw);
        }
    }
}

ToolRun NcclRun::finish(const std::string& mentioned) {
    check_ending();
    ToolRun run;
    run.nodes.assign(hosts.begin(), hosts.end());
    std::erase(run.nodes, "localhost");
    run.versions = versions;
    std::string name =
        stated.empty() ? collective_of_table(rows, ranks / std::max<std::size_t>(groups.size(), 1), mentioned)
                       : stated;
    if (!name.empty() && hosts.size() > 1) name += fmt::format("_{}node", hosts.size());
    if (!name.empty() && ranks > 0) name += fmt::format("_{}gpu", ranks);
    if (!name.empty() && groups.size() > 1) {
        name += fmt::format("_{}groups", groups.size());
        if (const std::size_t span = groups.begin()->second.size(); span < hosts.size())
            name += fmt::format("_of_{}node", span);
    }
    if (outcome != Outcome::failed) add_rows(name.empty() ? "collective" : name, run);
    if (outcome != Outcome::ok) {
        run.fault(outcome, complaint, name, "", fault);
        run.lost_its_peers = lost_its_peers && !was_stopped;
        return run;
    }
    const auto [least, most] = std::ranges::minmax(rows, {}, &NcclRow::size_bytes);
    if (name.empty()) name = "collective";
    if (has_bus()) {
        run.measure(fmt::format("{}_{}_to_{}_average_busbw", name, format_size(least.size_bytes),
                                format_size(most.size_bytes)),
                    "", bandwidth_unit, *average);
    }
    run.pass(name);
    return run;
}

}  // namespace fleetvet::formats
