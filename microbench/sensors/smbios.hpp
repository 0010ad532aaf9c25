#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fleetvet::microbench::sensors {

struct MemorySlot {
    std::string name;  ///< As printed on the board.
    bool is_filled = false;
};

/// The memory devices (type 17) of an SMBIOS structure table. Throws `Error` if that is cut off.
[[nodiscard]] std::vector<MemorySlot> parse_memory_slots(std::string_view table);

}  // namespace fleetvet::microbench::sensors
