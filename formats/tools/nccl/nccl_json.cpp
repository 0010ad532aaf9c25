#include <fmt/core.h>

#include <algorithm>

#include "formats/tools/nccl/nccl_run.hpp"

namespace fleetvet::formats {
namespace {

NcclRow::Placement placement_of(const JsonValue& side) {
    const auto measure = [&](std::string_view key) {
        const std::optional<double> number = side[key].number();
        return number >= 0 ? number : std::nullopt;
    };
    return {measure(side["time"].is_null() ? "cpu_time" : "time"), measure("alg_bw"), measure("bus_bw"),
            measure("nwrong")};
}

void read_row(const JsonValue& result, NcclRun& run) {
    const double size = result["size"].number().value_or(-1);
    if (size < 0 || size > 1e18) {
        run.rows_are_whole = false;
        return;
    }
    run.rows.push_back({static_cast<std::uint64_t>(size), result["count"].number().value_or(0),
                        result["type"].text(), result["redop"].text(),
                        parse_integer(trim(result["root"].text())).value_or(-1),
                        placement_of(result["out_of_place"]), placement_of(result["in_place"])});
}

}  // namespace

std::optional<ToolRun> read_nccl_json(const JsonValue& document) {
    const auto version = parse_integer(document["nccl_version"].text());
    if (!version) return std::nullopt;
    NcclRun run;
    run.versions["nccl"] = fmt::format("{}.{}.{}", *version / 10000, *version / 100 % 100, *version % 100);
    if (const auto& arguments = document["args"].items(); !arguments.empty()) {
        const std::string program = arguments[0].text();
        run.stated = collective_of_program(program.substr(program.rfind('/') + 1));
    }
    const JsonValue& config = document["config"];
    const auto count = [&](std::string_view key) {
        constexpr double most = 1024;
        return static_cast<std::size_t>(std::clamp(config[key].number().value_or(1), 1.0, most));
    };
    // Only the first GPU of each process is sure to be listed.
    std::set<std::pair<std::string, std::string>> processes;
    for (const JsonValue& device : config["devices"].items()) {
        const std::string pid = device["pid"].text();
        if (pid.empty() || processes.emplace(device["hostname"].text(), pid).second)
            run.ranks += count("ngpus") * count("nthreads");
        run.groups[device["group"].text()].insert(device["hostname"].text());
        if (const std::string host = device["hostname"].text(); !host.empty()) run.hosts.insert(host);
    }
    for (const JsonValue& result : document["results"].items()) read_row(result, run);
    const std::optional<double> wrong = document["out_of_bounds"]["count"].number();
    run.counted_wrong = wrong.has_value();
    if (wrong > 0)
        run.complain(Outcome::failed, fmt::format("{} values are out of bounds", *wrong),
                     FaultKind::corruption);
    // The first versions misspell it.
    for (const std::string word : {"bandwidth", "bandwidith"}) {
        const JsonValue& average = document["average_bus_" + word];
        if (average.is_null()) continue;
        run.average = average[word].number();
        if (average["okay"].text() == "false")
            run.complain(Outcome::failed, "its average is under the least that it was given");
    }
    for (const JsonValue& error : document["errors"].items()) {
        if (!trim(error.text()).empty())
            run.complain(outcome_of_cuda_complaint(error.text()), "NCCL says " + error.text());
    }
    return run.finish("");
}

}  // namespace fleetvet::formats
