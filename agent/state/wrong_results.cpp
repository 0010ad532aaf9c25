#include "agent/state/wrong_results.hpp"

#include <sstream>

#include "agent/state/private_file.hpp"
#include "core/base/error.hpp"
#include "core/results/record_json.hpp"

namespace fleetvet::agent {

std::filesystem::path wrong_results_file(const std::filesystem::path& folder) {
    return folder / "wrong-results.jsonl";
}

std::vector<Record> read_wrong_results(const std::filesystem::path& folder) {
    const std::filesystem::path file = wrong_results_file(folder);
    std::istringstream lines(read_private_file(file).value_or(""));
    std::vector<Record> records;
    try {
        for (std::string line; std::getline(lines, line);) records.push_back(parse_record(line));
    } catch (const Error& error) {
        throw Error("{} is damaged: {}", file.string(), error.what());
    }
    return records;
}

void write_wrong_results(const std::filesystem::path& folder, const std::vector<Record>& records) {
    std::string lines;
    for (const Record& record : records) lines += to_json_line(record) + '\n';
    write_private_file(wrong_results_file(folder), lines);
}

}  // namespace fleetvet::agent
