#include "agent/state/passed_benchmarks.hpp"

#include <nlohmann/json.hpp>

#include "agent/state/private_file.hpp"
#include "core/base/error.hpp"
#include "core/base/json_text.hpp"

namespace fleetvet::agent {
namespace {

constexpr const char* passes_file = "passed-benchmarks.json";

}  // namespace

PassedBenchmarks parse_passed_benchmarks(std::string_view json) {
    try {
        PassedBenchmarks passed;
        for (const auto& [benchmark, time] :
             nlohmann::json::parse(json).get<std::map<std::string, std::string>>())
            passed[benchmark] = parse_time(time);
        return passed;
    } catch (const std::exception&) {
        return {};
    }
}

PassedBenchmarks read_passed_benchmarks(const std::filesystem::path& folder) {
    try {
        return parse_passed_benchmarks(read_private_file(folder / passes_file).value_or("{}"));
    } catch (const Error&) {
        return {};
    }
}

void write_passed_benchmarks(const std::filesystem::path& folder, const PassedBenchmarks& passed) {
    nlohmann::json json = nlohmann::json::object();
    for (const auto& [benchmark, time] : passed) json[benchmark] = format_time(time);
    write_private_file(folder / passes_file, dump_json(json) + '\n');
}

}  // namespace fleetvet::agent
