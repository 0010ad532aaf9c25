#include "agent/state/wrong_results.hpp"

#include <sstream>

#include "agent/state/private_file.hpp"
#include "core/base/error.hpp"
#include "core/results/record_json.hpp"

namespace fleetvet::agent {
namespace {

constexpr const char* waiting_name = "wrong-results.jsonl";
constexpr const char* taken_name = "wrong-results-taken.jsonl";

std::vector<Record> read_records(const std::filesystem::path& file) {
    std::istringstream lines(read_private_file(file).value_or(""));
    std::vector<Record> records;
    try {
        for (std::string line; std::getline(lines, line);) records.push_back(parse_record(line));
    } catch (const Error& error) {
        throw Error("{} is damaged: {}", file.string(), error.what());
    }
    return records;
}

}  // namespace

std::vector<Record> read_wrong_results(const std::filesystem::path& folder) {
    return read_records(folder / waiting_name);
}

void set_wrong_results_aside(const std::filesystem::path& folder) {
    const std::optional<std::string> text = read_private_file(folder / waiting_name);
    if (!text) return;
    write_private_file(folder / taken_name, *text);
    std::error_code ignored;
    std::filesystem::remove(folder / waiting_name, ignored);
}

std::vector<Record> wrong_results_taken_after(const std::filesystem::path& folder, Time time) {
    std::error_code absent;
    const auto written = std::filesystem::last_write_time(folder / taken_name, absent);
    if (absent || std::chrono::file_clock::to_sys(written) <= time) return {};
    return read_records(folder / taken_name);
}

void write_wrong_results(const std::filesystem::path& folder, const std::vector<Record>& records) {
    std::string lines;
    for (const Record& record : records) lines += to_json_line(record) + '\n';
    write_private_file(folder / waiting_name, lines);
}

}  // namespace fleetvet::agent
