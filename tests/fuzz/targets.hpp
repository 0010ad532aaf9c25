#pragma once

// Every parser that we wrote, behind one signature. Each has seeds, and the inputs that once broke it,
// under tests/fuzz/inputs/NAME/.

#include <span>
#include <string_view>

namespace fleetvet::testing {

struct FuzzTarget {
    std::string_view name;

    /// Throws `Error` to refuse the input. Any other exception, and any crash, is a fault.
    void (*parse)(std::string_view input);
};

[[nodiscard]] std::span<const FuzzTarget> fuzz_targets();

}  // namespace fleetvet::testing
