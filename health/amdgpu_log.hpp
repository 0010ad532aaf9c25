#pragma once

// What amdgpu's messages in the kernel log say about a GPU. They have no numbers, so their words decide.

#include <optional>
#include <string>
#include <string_view>

#include "health/xid_table.hpp"

namespace fleetvet::health {

struct AmdgpuMessage {
    /// Its part in the story of a reset.
    enum class Step { none, job_hung, reset_began, reset_failed, reset_succeeded };

    std::string address;  ///< With no function number. Empty where an old kernel leaves it out.
    XidTable::Entry entry;
    Step step = Step::none;
};

/// Nothing for a message that is not amdgpu's, or that says nothing of the GPU's health, as an application's
/// page fault does not.
[[nodiscard]] std::optional<AmdgpuMessage> parse_amdgpu_message(std::string_view message);

/// Whether one that counts against a GPU stands anywhere in the text.
[[nodiscard]] bool mentions_amdgpu_error(std::string_view text);

}  // namespace fleetvet::health
