#include "microbench/rdma/card.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/worker/fault.hpp"
#include "platform/devices/nccl_settings.hpp"

namespace fleetvet::microbench {
namespace {

using namespace std::chrono_literals;

/// Another program's traffic beyond this share of the link would pass for a slow card.
constexpr double busy_share = 0.02;
constexpr auto busy_glance = 50ms;
constexpr int busy_glances = 40;

/// Waits a little for the port to fall idle. One whose driver counts no data is taken for idle.
void require_idle(const platform::RdmaPort& port) {
    const auto gigabytes = [&] {
        // Both count words of four bytes.
        return 4e-9 * (platform::number_in(port.folder / "counters/port_xmit_data").value_or(0) +
                       platform::number_in(port.folder / "counters/port_rcv_data").value_or(0));
    };
    const std::optional<double> link = port.gigabytes_per_second();
    double rate = 0;
    for (int glance = 0; glance < busy_glances; ++glance) {
        const auto start = std::chrono::steady_clock::now();
        const double before = gigabytes();
        std::this_thread::sleep_for(busy_glance);
        rate = (gigabytes() - before) /
               std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        if (!link || rate <= busy_share * *link) return;
    }
    throw Fault(Outcome::busy, "{} carries {:.1f} GB/s of other programs' traffic", port.name, rate);
}

ibv_context* open_card(const platform::RdmaPort& port) {
    if (!platform::is_infiniband_or_roce(port.card_folder))
        throw Fault(Outcome::unsupported, "{} is neither InfiniBand nor RoCE", port.card);
    if (const auto trouble = port.trouble()) {
        if (trouble->fault != FaultKind::none) throw Fault(trouble->fault, "{}", trouble->detail);
        throw Fault(trouble->outcome, "{}", trouble->detail);
    }
    require_idle(port);
    int count = 0;
    const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> devices(::ibv_get_device_list(&count),
                                                                       ::ibv_free_device_list);
    for (ibv_device* device : std::span(devices.get(), devices ? static_cast<std::size_t>(count) : 0)) {
        if (port.card != ::ibv_get_device_name(device)) continue;
        ibv_context* context = ::ibv_open_device(device);
        if (context == nullptr) fail_verbs("ibv_open_device", errno);
        return context;
    }
    throw Error(
        "libibverbs does not list {}; install ibverbs-providers, `modprobe ib_uverbs`, and pass "
        "/dev/infiniband into a container",
        port.card);
}

}  // namespace

void fail_verbs(std::string_view call, int code) {
    const std::string cause = std::generic_category().message(code);
    if (const auto limit = platform::memlock_limit_bytes(); limit && (code == ENOMEM || code == EPERM)) {
        throw Error("{} failed ({}) under a memlock limit of {}; {}", call, cause, format_size(*limit),
                    platform::memlock_cure);
    }
    throw Error("{} failed: {}", call, cause);
}

std::optional<ibv_gid_entry> choose_gid(std::span<const ibv_gid_entry> entries) {
    const auto merit = [](const ibv_gid_entry& entry) {
        constexpr std::array<std::uint8_t, 12> ipv4{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
        const std::uint8_t* raw = entry.gid.raw;
        const bool mapped = std::equal(ipv4.begin(), ipv4.end(), raw);
        const bool link_local =
            mapped ? raw[12] == 169 && raw[13] == 254 : raw[0] == 0xfe && (raw[1] & 0xc0) == 0x80;
        return std::tuple(entry.gid_type == IBV_GID_TYPE_ROCE_V2, !link_local, mapped);
    };
    std::optional<ibv_gid_entry> best;
    for (const ibv_gid_entry& entry : entries) {
        if (entry.gid.global.interface_id != 0 && (!best || merit(entry) > merit(*best))) best = entry;
    }
    return best;
}

TableChoice TableChoice::from(const platform::Variables& nccl_settings) {
    return {platform::nccl_number(nccl_settings, "NCCL_IB_GID_INDEX", UINT8_MAX),
            platform::nccl_number(nccl_settings, "NCCL_IB_PKEY", UINT16_MAX).value_or(0),
            platform::nccl_number(nccl_settings, "NCCL_IB_PKEY_VALUE", UINT16_MAX)};
}

std::uint16_t choose_pkey(std::span<const std::uint16_t> pkeys, const TableChoice& choice,
                          std::string_view port_name) {
    // The top bit tells a full member from a limited one. An empty entry has the partition 0.
    const auto partition = [](int pkey) { return pkey & 0x7fff; };
    const auto index = static_cast<std::size_t>(
        choice.pkey_value ? std::ranges::find(pkeys, partition(*choice.pkey_value), partition) - pkeys.begin()
                          : choice.pkey_index);
    if (index < pkeys.size() && partition(pkeys[index]) != 0) return static_cast<std::uint16_t>(index);
    std::vector<std::string> entries;
    for (std::size_t i = 0; i < pkeys.size(); ++i) {
        if (partition(pkeys[i]) != 0) entries.push_back(fmt::format("{:#06x} at index {}", pkeys[i], i));
    }
    throw Error("{} has no partition for {}; it has {}", port_name,
                choice.pkey_value ? fmt::format("NCCL_IB_PKEY_VALUE={:#06x}", *choice.pkey_value)
                                  : fmt::format("the index NCCL_IB_PKEY={}", choice.pkey_index),
                entries.empty() ? "none" : join(entries, ", "));
}

Card::Card(const platform::RdmaPort& rdma_port, const TableChoice& choice) : number(rdma_port.number) {
    context.reset(open_card(rdma_port));
    if (const int code = ::ibv_query_device(context.get(), &limits)) fail_verbs("ibv_query_device", code);
    if (const int code = ibv_query_port(context.get(), number, &port)) fail_verbs("ibv_query_port", code);
    domain.reset(::ibv_alloc_pd(context.get()));
    if (!domain) fail_verbs("ibv_alloc_pd", errno);

    // An empty entry gives an error.
    std::vector<ibv_gid_entry> entries;
    for (int index = 0; index < std::min(port.gid_tbl_len, UINT8_MAX + 1); ++index) {
        ibv_gid_entry entry{};
        if (::ibv_query_gid_ex(context.get(), number, static_cast<std::uint32_t>(index), &entry, 0) == 0)
            entries.push_back(entry);
    }
    if (choice.gid_index && is_ethernet()) {
        std::erase_if(entries, [&](const ibv_gid_entry& entry) {
            return std::cmp_not_equal(entry.gid_index, *choice.gid_index);
        });
        if (!choose_gid(entries)) {
            throw Error(
                "{} has no GID at NCCL_IB_GID_INDEX={}; give its network interface an address, or take "
                "an index that `ibv_devinfo -v` lists",
                rdma_port.name, *choice.gid_index);
        }
    }
    const auto chosen = choose_gid(entries);
    if (!chosen) throw Error("{} has no GID; give its network interface an address", rdma_port.name);
    gid = *chosen;

    std::vector<std::uint16_t> pkeys(port.pkey_tbl_len);
    for (std::size_t index = 0; index < pkeys.size(); ++index) {
        __be16 pkey = 0;
        if (::ibv_query_pkey(context.get(), number, static_cast<int>(index), &pkey) == 0)
            pkeys[index] = be16toh(pkey);
    }
    // RoCE has no partitions, and some of its drivers no table.
    if (!is_ethernet() || choice.pkey_index != 0 || choice.pkey_value)
        pkey_index = choose_pkey(pkeys, choice, rdma_port.name);
}

}  // namespace fleetvet::microbench
