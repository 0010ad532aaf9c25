#include "formats/tools/dcgm_result.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "core/base/text.hpp"
#include "platform/regex.hpp"

namespace fleetvet::formats {
namespace {

using Severity = DcgmResult::Severity;

/// One name for a test, whatever the version.
std::string test_name(const std::string& printed) {
    static const std::map<std::string, std::string> renamed{
        {"blacklist", "denylist"},
        {"permissions_and_os_related_blocks", "permissions_and_os_blocks"},
        {"environmental_variables", "environment_variables"},
        {"gpu_memory", "memory"}};
    const std::string name = snake_case(printed);
    return renamed.contains(name) ? renamed.at(name) : name.empty() ? "unnamed" : name;
}

/// Some tests put their measurements in their notes.
void read_figures(std::string_view notes, const std::string& test, const std::string& device, ToolRun& run) {
    static const platform::Regex figure(
        R"(((?:GPU to Host|Host to GPU|bidirectional) (?:bandwidth|latency)):\s*([0-9.]+) (GB/s|us)|)"
        R"(approximately ([0-9.]+) gigaflops)");
    while (const auto found = figure.find(notes)) {
        const std::vector<std::string_view>& part = *found;
        if (const auto value = parse_number(part[2]))
            run.measure(test + '_' + snake_case(part[1]), device, part[3], *value);
        if (const auto value = parse_number(part[4]))
            run.measure(test + "_flops", device, "TFLOP/s", *value / 1000);
        notes.remove_prefix(static_cast<std::size_t>(part[0].data() - notes.data()) + part[0].size());
    }
}

/// Tables and older versions give no severity. From version 4 on, the name of the check opens its message.
bool is_of_a_setting(const DcgmResult& result, const std::string& test) {
    static const platform::Regex check(
        "^(denylist|nvml_library|cuda_\\w+_librar|permissions_and_os|persistence_mode|environment(al)?_"
        "variables|graphics_processes)");
    if (result.severity != Severity::unknown) return result.severity == Severity::setting;
    if (test != "software") return check.is_in(test);
    static const platform::Regex opening("; ([A-Z][A-Za-z /]+): ");
    std::string_view rest = result.errors;
    while (const auto next = opening.find(rest)) {
        if (!check.is_in(snake_case((*next)[1]))) return false;
        rest.remove_prefix(static_cast<std::size_t>((*next)[1].data() - rest.data()));
    }
    return check.is_in(snake_case(result.errors));
}

/// `none` if the failure is the hardware's.
Action setup_action(const DcgmResult& result, const std::string& test) {
    static const platform::Regex fabric("(?i)system not yet initialized|fabric ?manager");
    if (fabric.is_in(result.errors)) return Action::restart_fabric;
    return is_of_a_setting(result, test) ? Action::fix_setting : Action::none;
}

/// By DCGM's own phrases, since its advice on other failures has words such as "verify". A table may break a
/// line at a space, and lose it.
bool tells_of_wrong_data(const DcgmResult& result) {
    static const platform::Regex phrase(
        "(?i)miscompare|memory ?mismatch|(faulty|NaN-value) ?memory ?elements");
    return phrase.is_in(result.errors);
}

void add_result(const DcgmResult& result, const std::string& test, ToolRun& run) {
    std::string status = to_lower(result.status);
    if (status == "pass" && !result.errors.empty())
        status = result.severity == Severity::monitor ? "warn" : "did not run";
    if (status == "fail" && result.errors.find("busy or unavailable") != std::string::npos)
        status = "did not run";
    const std::string detail = fmt::format("DCGM says {}{}{}", quoted(result.status),
                                           result.errors.empty() ? "" : ": ", result.errors.substr(0, 400));
    for (const std::string& device : result.devices) {
        if (status == "pass") {
            run.pass(test, device);
        } else if (status == "warn") {
            run.add({.metric = test,
                     .device = device,
                     .unit = "count",
                     .better = Better::lower,
                     .values = {1},
                     .detail = printable(detail)});
        } else if (status == "fail") {
            const Action action = setup_action(result, test);
            const FaultKind kind = action != Action::none        ? FaultKind::setup
                                   : tells_of_wrong_data(result) ? FaultKind::corruption
                                                                 : FaultKind::none;
            run.fault(Outcome::failed, detail, test, device, kind, action);
        } else {
            run.fault(status == "skip" ? Outcome::unsupported : Outcome::error, detail, test, device);
        }
    }
    if (result.devices.size() == 1 && (status == "pass" || status == "warn"))
        read_figures(result.notes, test, result.devices[0], run);
}

}  // namespace

void add_dcgm_results(const std::vector<DcgmResult>& results, ToolRun& run) {
    std::set<std::string> skipped;
    std::set<std::string> tested;
    for (const DcgmResult& result : results) {
        const std::string test = test_name(result.test);
        add_result(result, test, run);
        if (result.category == "Deployment" || test == "software") continue;  // these put no load on a GPU
        (to_lower(result.status) == "skip" ? skipped : tested)
            .insert(result.devices.begin(), result.devices.end());
    }
    for (const std::string& device : skipped) {
        if (device.empty() ? tested.empty() : !tested.contains(device) && !tested.contains(""))
            run.fault(Outcome::error, "DCGM skipped every test of the hardware", "", device);
    }
}

}  // namespace fleetvet::formats
