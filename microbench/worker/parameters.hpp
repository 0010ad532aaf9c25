#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/time.hpp"
#include "core/stats/stopping_rule.hpp"

namespace fleetvet::microbench {

/// The `name=value` arguments of a worker. Each accessor gives `fallback` for a name that was not
/// given, and throws `Error` for a value of the wrong kind.
class Parameters {
public:
    explicit Parameters(std::span<const std::string> arguments);

    [[nodiscard]] std::string text(std::string_view name, std::string_view fallback) const;
    [[nodiscard]] std::size_t count(std::string_view name, std::size_t fallback) const;  ///< At least 1.
    [[nodiscard]] double number(std::string_view name, double fallback) const;
    [[nodiscard]] std::uint64_t size_bytes(std::string_view name, std::uint64_t fallback) const;
    [[nodiscard]] Duration duration(std::string_view name, Duration fallback) const;

    /// Items are separated by commas.
    [[nodiscard]] std::vector<std::string> list(std::string_view name, std::string_view fallback) const;

    /// A `list` whose items must be among `known`.
    [[nodiscard]] std::set<std::string> choices(std::string_view name, std::string_view fallback,
                                                const std::vector<std::string>& known) const;

    /// From `min_steps`, `max_steps` and `max_time`.
    [[nodiscard]] StepBounds step_bounds(StepBounds fallback) const;

private:
    [[nodiscard]] const std::string* find(std::string_view name) const;

    std::map<std::string, std::string, std::less<>> values_;
};

}  // namespace fleetvet::microbench
