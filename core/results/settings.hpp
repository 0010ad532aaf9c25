#pragma once

// Settings among a record's versions: what of them may be stored, and how a kernel's command line is read.

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "core/results/snapshot.hpp"

namespace fleetvet::inline core {

/// Whether the key is known to tell of the device of its record, as "vbios" does, and not of the node.
[[nodiscard]] bool is_device_setting(std::string_view key);

/// The devices that a key of the snapshot's versions tells of. The node as a whole is "".
[[nodiscard]] std::set<std::string> holders_of(const Snapshot& snapshot, std::string_view key);

/// `value`, or "(hidden)" if it or its name looks like a secret's.
[[nodiscard]] std::string without_secret(std::string_view name, std::string_view value);

/// The arguments of a kernel's command line by name, without secrets, and without those that rightly differ
/// from node to node, such as `root` and `ip`. As the kernel does, it reads `-` in a name as `_`. A bare
/// word has an empty value, and an argument that comes twice has both values, sorted, with a comma between.
[[nodiscard]] std::map<std::string, std::string> kernel_arguments(std::string_view command_line);

/// Those arguments as a line again, which reads back as the same.
[[nodiscard]] std::string normal_command_line(std::string_view command_line);

}  // namespace fleetvet::inline core
