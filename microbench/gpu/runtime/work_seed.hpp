#pragma once

#include <cstdint>
#include <string>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/worker/parameters.hpp"
#include "platform/paths.hpp"

namespace fleetvet::microbench {

/// Chooses the inputs of work that is compared by its digest, and their range. A fault may show only on some.
struct WorkSeed {
    std::uint32_t value = 0;

    /// The parameter `seed`, or else the agent's FLEETVET_SEED, or else 0.
    [[nodiscard]] static WorkSeed from(const Parameters& parameters) {
        const std::string text =
            parameters.text("seed", platform::environment_value("FLEETVET_SEED").value_or("0"));
        const auto seed = parse_integer(text);
        if (!seed || *seed < 0 || *seed > INT32_MAX)
            throw Error("a seed is a whole number from 0 to {}, not {}", INT32_MAX, quoted(text));
        return {static_cast<std::uint32_t>(*seed)};
    }

    /// How far the inputs' binary exponents may lie from 0: a power of two, from 1 to 256.
    [[nodiscard]] unsigned exponents() const { return 1U << value % 9; }

    /// For `FillKernel`, which takes 16 bits: the first of four seeds that no timed inputs have.
    [[nodiscard]] std::uint64_t first_input() const { return 100 + 4 * (value % 16'000); }

    /// What the inputs of a product are scaled by. No format overflows at these.
    [[nodiscard]] double range() const { return (1U << value % 7) / 8.0; }

    [[nodiscard]] std::string description() const { return fmt::format("seed={}", value); }
};

}  // namespace fleetvet::microbench
