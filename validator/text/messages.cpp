#include "validator/text/messages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"
#include "core/verdicts/drift.hpp"

namespace fleetvet::validator {

std::string format_value(double value) {
    const double size = std::abs(value);
    return size >= 1000 && size < 1e12 ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value);
}

std::string format_percent(double deviation) {
    const double percent = std::abs(deviation) * 100;
    return fmt::format("{:.{}f}%", percent, percent < 9.95 ? 1 : 0);
}

std::string cohort_phrase(const std::string& cohort) {
    return cohort.empty() ? "the fleet" : "the cohort '" + cohort + "'";
}

std::string some_of(const std::vector<std::string>& names) {
    constexpr std::size_t most = 4;
    if (names.size() <= most) return join(names, ", ");
    return fmt::format("{} and {} more", join({names.begin(), names.begin() + most - 1}, ", "),
                       names.size() - most + 1);
}

std::string device_phrase(const std::string& device) {
    return parse_integer(device) ? "device " + device : device;
}

std::string part_phrase(const Problem::Part& part) {
    std::vector<std::string> names{part.device_id, part.serial.empty() ? "" : "serial " + part.serial};
    std::erase(names, "");
    return (part.device.empty() ? "the part" : device_phrase(part.device)) + " is " + join(names, ", ");
}

std::string subject_of(const Finding& finding) {
    std::vector<std::string> words{device_phrase(finding.device),
                                   finding.peer.empty() ? "" : "to " + finding.peer, finding.benchmark,
                                   finding.metric};
    std::erase(words, "");
    return join(words, " ");
}

Finding finding_about(const Snapshot& snapshot, std::size_t index, Symptom symptom, Against against) {
    const Series& series = snapshot.series(index);
    const Snapshot::Remark& remark = snapshot.remark(index);
    return {.symptom = symptom,
            .against = against,
            .benchmark = series.benchmark,
            .metric = series.metric,
            .device = series.device,
            .peer = series.peer,
            .unit = series.unit,
            .outcome = series.outcome,
            .time = snapshot.time,
            .fault = remark.fault,
            .action = remark.action,
            .device_id = std::string(snapshot.part(series.device)),
            .serial = remark.serial};
}

Finding failure_in(const Snapshot& snapshot, std::size_t index) {
    Finding failure = finding_about(snapshot, index, Symptom::outcome, Against::health);
    const std::string& detail = snapshot.remark(index).detail;
    failure.severity = Verdict::defective;
    failure.message = subject_of(failure) + " failed" + (detail.empty() ? "" : ": " + detail);
    return failure;
}

void set_levels(Finding& finding, const Scale& scale, double level, double reference) {
    const auto value_at = [&](double at) {
        // The logarithm has no zero, and the way there and back leaves noise in the last digits.
        const double value = scale.value(at);
        if (std::abs(value) < 1e-299) return 0.0;
        std::array<char, 32> digits{};
        const char* end =
            std::to_chars(digits.begin(), digits.end(), value, std::chars_format::scientific, 11).ptr;
        return parse_number({digits.data(), end}).value_or(0);
    };
    const double observed = value_at(level);
    const double expected = value_at(reference);
    finding.observed = observed;
    finding.expected = expected;
    finding.deviation = scale.deviation(level, reference);
    finding.similarity = similarity(Ecdf({&observed, 1}), Ecdf({&expected, 1}), scale.better);
}

std::string terms_of(const Waiver& waiver) {
    const std::string device = waiver.device.empty() ? "" : waiver.device + ' ';
    const std::string_view setting = waived_setting(waiver.benchmark);
    if (!setting.empty())
        return fmt::format("{}{} may differ", device, setting == "*" ? "any setting" : setting);
    return fmt::format("{}{} may be up to {} slow", device, waiver.benchmark, format_percent(waiver.down_to));
}

std::string figures_of(const ReferenceResult& result) {
    return fmt::format("{} against {} {}{}{}", format_value(result.observed), format_value(result.expected),
                       result.unit, result.allowance.empty() ? "" : " ", result.allowance);
}

std::optional<std::string> unverified_speed(const NodeVerdict& node) {
    if (node.verdict != Verdict::healthy || (!node.basis.empty() && node.unverified.empty()))
        return std::nullopt;
    return "no fault found; speed not verified" +
           (node.unverified.empty() ? "" : " for " + some_of(node.unverified));
}

std::string comparison_of(const Finding& finding, std::string_view reference) {
    const double observed = finding.observed.value_or(0);
    const double expected = finding.expected.value_or(0);
    return fmt::format("{} {} {} ({} against {}{}{})", format_percent(finding.deviation.value_or(0)),
                       observed < expected ? "below" : "above", reference, format_value(observed),
                       format_value(expected), finding.unit.empty() ? "" : " ", finding.unit);
}

}  // namespace fleetvet::validator
