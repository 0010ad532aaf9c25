#include "platform/devices/pci_acs.hpp"

#include <endian.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/pci_regs.h>
#include <unistd.h>

#include <cstdint>

#include "core/base/text.hpp"
#include "platform/files.hpp"

namespace fleetvet::platform {
namespace {

std::optional<std::uint32_t> register_at(const FileDescriptor& config, std::uint32_t offset) {
    std::uint32_t value = 0;
    if (::pread(config.get(), &value, sizeof value, offset) != sizeof value) return std::nullopt;
    return le32toh(value);
}

/// It reads only the registers on its way, since some devices take ill to a read of all.
std::optional<bool> redirects_peer_traffic(const std::filesystem::path& bridge) {
    const FileDescriptor config(::open((bridge / "config").c_str(), O_RDONLY | O_CLOEXEC));
    // Without the privilege, the file ends after its first 64 bytes.
    if (!config || !register_at(config, PCI_CFG_SPACE_SIZE - 4)) return std::nullopt;
    std::uint32_t offset = PCI_CFG_SPACE_SIZE;
    // A broken list may go round in a circle, and a capability takes at least 8 bytes.
    for (int steps = 0; offset >= PCI_CFG_SPACE_SIZE && steps < PCI_CFG_SPACE_EXP_SIZE / 8; ++steps) {
        const std::optional<std::uint32_t> header = register_at(config, offset);
        if (!header || *header == UINT32_MAX) break;
        if (PCI_EXT_CAP_ID(*header) == PCI_EXT_CAP_ID_ACS) {
            const std::optional<std::uint32_t> capability_and_control =
                register_at(config, offset + PCI_ACS_CAP);
            if (!capability_and_control) return std::nullopt;
            return ((*capability_and_control >> 16U) & (PCI_ACS_RR | PCI_ACS_CR | PCI_ACS_EC)) != 0;
        }
        offset = PCI_EXT_CAP_NEXT(*header);
    }
    return false;
}

}  // namespace

std::optional<std::string> acs_above(const std::filesystem::path& device) {
    std::error_code no_device;
    std::size_t bridges = 0;
    std::size_t redirecting = 0;
    for (auto bridge = std::filesystem::canonical(device, no_device).parent_path();
         matches_pattern("*:*:*.*", bridge.filename().native()); bridge = bridge.parent_path()) {
        const std::optional<bool> redirects = redirects_peer_traffic(bridge);
        if (!redirects) return std::nullopt;
        ++bridges;
        redirecting += *redirects ? 1U : 0U;
    }
    if (bridges == 0) return std::nullopt;
    return redirecting == 0 ? "off" : fmt::format("on at {} of {}", redirecting, counted(bridges, "bridge"));
}

}  // namespace fleetvet::platform
