#pragma once

#include <string>
#include <string_view>

#include "core/error.hpp"
#include "core/record.hpp"

namespace fleetvet::storage {

/// Ends the work on a target with this outcome. The message gives the cause, a semicolon and the cure.
class Fault : public Error {
public:
    template <typename... Args>
    Fault(Outcome outcome, fmt::format_string<Args...> format, Args&&... args)
        : Error(format, std::forward<Args>(args)...), outcome(outcome) {}

    Outcome outcome;
};

/// What the `errno` of a failed call means. `action` is "write", "open" or the like. An I/O error is the
/// node's own, and so `failed`, only on a local disk: a remote mount reports a lost server that way too.
[[nodiscard]] Fault system_fault(int code, std::string_view action, std::string_view path);

}  // namespace fleetvet::storage
