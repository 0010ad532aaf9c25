#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "tests/formats/reading.hpp"

namespace fleetvet::testing {

inline std::string with(std::string text, std::string_view old, std::string_view replacement) {
    EXPECT_NE(text.find(old), std::string::npos) << old;
    return text.replace(text.find(old), old.size(), replacement);
}

inline std::string prefixed(const std::string& prefix, const std::string& text) {
    std::string all;
    for (const std::string& line : split(text.substr(0, text.size() - 1), '\n')) all += prefix + line + '\n';
    return all;
}

struct Results {
    explicit Results(const std::string& text, const std::vector<std::string>& set = {"node=n"})
        : records(records_in(read_text(text, {}, set))) {}

    /// `place` is a device, or "device>peer". -1 if there is no such result.
    [[nodiscard]] double operator()(std::string_view metric, std::string_view place = "") const {
        for (const Record& r : records) {
            if (r.outcome == Outcome::ok && r.metric == metric &&
                r.device + (r.peer.empty() ? "" : '>' + r.peer) == place)
                return r.values.at(0);
        }
        return -1;
    }

    /// Each as "outcome metric device;".
    [[nodiscard]] std::string faults() const {
        std::string text;
        for (const Record& r : records) {
            if (r.outcome != Outcome::ok && r.outcome != Outcome::unsupported)
                text += std::string(trim(fmt::format("{} {} {}", to_string(r.outcome), r.metric, r.device))) +
                        ';';
        }
        return text;
    }

    /// Of the first failure.
    [[nodiscard]] FaultKind fault_kind() const {
        const auto failure = std::ranges::find(records, Outcome::failed, &Record::outcome);
        return failure == records.end() ? FaultKind::none : failure->fault;
    }

    [[nodiscard]] std::size_t count(Outcome outcome, std::string_view metrics = "*") const {
        std::size_t steps = 0;
        for (const Record& r : records) {
            if (r.outcome == outcome && matches_pattern(metrics, r.metric))
                steps += std::max<std::size_t>(r.values.size(), 1);
        }
        return steps;
    }

    std::vector<Record> records;
};

/// A cut may be refused, or give a fault; if it gives neither, it must give all that the whole does. Whatever
/// it does give is as in the whole.
inline void expect_no_cut_passes(const std::string& text, std::size_t stride = 1) {
    const Results whole(text);
    for (std::size_t size = 0; size < text.size(); size += stride) {
        try {
            const Results cut(text.substr(0, size));
            if (cut.faults().empty()) {
                ASSERT_EQ(cut.records.size(), whole.records.size()) << text.substr(0, size);
            }
            for (const Record& r : cut.records) {
                const double in_whole = whole(r.metric, r.device + (r.peer.empty() ? "" : '>' + r.peer));
                if (r.outcome != Outcome::ok || (in_whole < 0 && !cut.faults().empty())) continue;
                ASSERT_NEAR(r.values[0], in_whole, r.metric.ends_with("average_busbw") ? 0.02 : 0)
                    << text.substr(0, size);
            }
        } catch (const Error&) {
            continue;
        }
    }
}

}  // namespace fleetvet::testing
