#pragma once

// NCCL's settings, read by the rules of its src/misc/param.cc and src/misc/utils.cc. What NCCL would misread,
// such as a value in quotes, is misread here too, so that a test goes the way that jobs do.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "platform/process.hpp"

namespace fleetvet::platform {

/// `environment`, with the NCCL_* lines of $NCCL_CONF_FILE or else of ~/.nccl.conf, and then of
/// /etc/nccl.conf. The first to set a variable wins, even if it sets it to nothing. The home folder is the
/// account's, whatever $HOME is. It and /etc lie under `root`.
[[nodiscard]] Variables with_nccl_files(Variables environment, const std::filesystem::path& root);

/// In C's notation, so 0x6a and 0152 are both 106. Nothing if the variable is unset, empty or negative,
/// which all leave the choice to NCCL. Throws `Error` for one that is no number, or is above `most`.
[[nodiscard]] std::optional<int> nccl_number(const Variables& settings, const std::string& name, int most);

/// How a value of NCCL_IB_HCA treats one port.
struct HcaMatch {
    bool is_used = false;
    bool is_named = false;  ///< It is used, and the list has its card's whole name.
};

/// `list` is `[^][=]NAME[:PORT[:RAIL[:PLANE]]],...`. A name is a prefix unless the list has the `=`.
[[nodiscard]] HcaMatch match_hca(std::string_view list, std::string_view card, int port);

}  // namespace fleetvet::platform
