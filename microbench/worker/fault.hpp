#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "core/record.hpp"

namespace fleetvet {

/// Ends a measurement with an outcome other than `ok`.
class Fault : public std::runtime_error {
public:
    template <typename... Args>
    Fault(Outcome outcome, fmt::format_string<Args...> format, Args&&... args)
        : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), outcome_(outcome) {}

    [[nodiscard]] Outcome outcome() const { return outcome_; }

private:
    Outcome outcome_;
};

}  // namespace fleetvet
