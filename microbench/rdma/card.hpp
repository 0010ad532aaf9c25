#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "platform/devices/rdma_ports.hpp"

namespace fleetvet::microbench {

/// Owns an object of libibverbs.
template <typename Object>
using Verbs = std::unique_ptr<Object, int (*)(Object*)>;

/// Throws `Error` for a call that gave the `errno` `code`. Where the limit on locked memory can be the
/// cause, it says so, with the cure.
[[noreturn]] void fail_verbs(std::string_view call, int code);

/// The best of a port's GIDs: RoCE v2 before v1, then one that is not link-local, then IPv4, then the first.
[[nodiscard]] std::optional<ibv_gid_entry> choose_gid(std::span<const ibv_gid_entry> entries);

/// The entries of a port's tables that NCCL is told to use.
struct TableChoice {
    /// Throws `Error` for a setting that is out of range.
    [[nodiscard]] static TableChoice from(const platform::Variables& nccl_settings);

    std::optional<int> gid_index;  ///< For RoCE. On InfiniBand NCCL pays no heed to it.
    int pkey_index = 0;
    std::optional<int> pkey_value;  ///< It comes before the index.
};

/// The place in a port's `pkeys`, which are in the host's byte order, of the partition that `choice` names.
/// Throws `Error` if the port is no member of it.
[[nodiscard]] std::uint16_t choose_pkey(std::span<const std::uint16_t> pkeys, const TableChoice& choice,
                                        std::string_view port_name);

/// One port of a card, opened.
struct Card {
    /// Throws `Fault`: the port's trouble if it is not active, `busy` if others use it, and `unsupported` if
    /// it is neither InfiniBand nor RoCE. Throws `Error` if it lacks an entry that `choice` names.
    Card(const platform::RdmaPort& rdma_port, const TableChoice& choice);

    [[nodiscard]] bool is_ethernet() const { return port.link_layer == IBV_LINK_LAYER_ETHERNET; }

    Verbs<ibv_context> context{nullptr, ::ibv_close_device};
    Verbs<ibv_pd> domain{nullptr, ::ibv_dealloc_pd};
    std::uint8_t number;
    ibv_device_attr limits{};
    ibv_port_attr port{};
    ibv_gid_entry gid{};
    std::uint16_t pkey_index = 0;
};

}  // namespace fleetvet::microbench
