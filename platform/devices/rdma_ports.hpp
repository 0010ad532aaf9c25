#pragma once

// A node's InfiniBand and RoCE ports, as sysfs shows them.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/results/record.hpp"
#include "platform/process.hpp"

namespace fleetvet::platform {

/// Why a port is not active, and what to try.
struct PortTrouble {
    /// `failed` with no link. With one it is `timeout`: the port waits for the subnet manager, which may be
    /// late or down, so only a repeat beside nodes that are active counts against this one.
    Outcome outcome = Outcome::failed;
    FaultKind fault = FaultKind::link;
    std::string detail;
};

struct RdmaPort {
    std::string name;  ///< The card's, "mlx5_0", with ":2" after it from the second port on.
    std::string card;
    std::uint8_t number = 1;
    std::filesystem::path card_folder;
    std::filesystem::path folder;
    bool is_named = false;       ///< The choice spells out its card, so the site means to use it.
    std::string choice_without;  ///< The choice that has the same ports but for this one.

    /// Reads the state anew. Nothing if the port is active.
    [[nodiscard]] std::optional<PortTrouble> trouble() const;

    /// The link's rate, if the driver tells it.
    [[nodiscard]] std::optional<double> gigabytes_per_second() const;
};

/// False for iWARP and EFA, which connect in other ways.
[[nodiscard]] bool is_infiniband_or_roce(const std::filesystem::path& card_folder);

/// The number that follows `label` in a file of sysfs, or starts it. A driver writes "N/A" for what it lacks.
[[nodiscard]] std::optional<double> number_in(const std::filesystem::path& file, std::string_view label = "");

/// Which ports count: names with commas between them, in which `*` stands for anything. A card's name
/// stands for all its ports, a `^` in front of the list leaves those out instead, and no name means all.
/// It is $FLEETVET_RDMA_PORTS. Without that it is "NCCL_IB_HCA=" and that variable, which keeps NCCL's rules.
/// `environment` should have been through `with_nccl_files`.
[[nodiscard]] std::string rdma_port_choice(const Variables& environment);

/// The chosen ports, in natural order of their names. Cards that only manage an HGX board's NVSwitches
/// are left out, which only root can see.
[[nodiscard]] std::vector<RdmaPort> find_rdma_ports(const std::filesystem::path& root,
                                                    std::string_view choice);

/// The ports that `find_rdma_ports` does not give. Virtual functions come and go, and are not among them.
[[nodiscard]] std::vector<std::string> rdma_ports_left_out(const std::filesystem::path& root,
                                                           std::span<const RdmaPort> chosen);

/// Says why `find_rdma_ports` found none: `unsupported` for a node with no card, and otherwise `error`.
[[nodiscard]] Record no_port_record(const std::filesystem::path& root, std::string_view choice);

/// Gives the record its device, and the card's GUID and firmware.
void name_port(const RdmaPort& port, Record& record);

/// The most memory that this process can be allowed to lock; nothing if there is no limit.
[[nodiscard]] std::optional<std::uint64_t> memlock_limit_bytes();

inline constexpr std::string_view memlock_cure =
    "make it unlimited: `* - memlock unlimited` in /etc/security/limits.conf, LimitMEMLOCK=infinity in the "
    "unit of slurmd or fleetvet, PropagateResourceLimitsExcept=MEMLOCK in slurm.conf, or IPC_LOCK for a "
    "container";

}  // namespace fleetvet::platform
