#include "microbench/rdma/card.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <tuple>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"
#include "microbench/worker/fault.hpp"
#include "platform/files.hpp"

namespace fleetvet {
namespace {

ibv_context* open_card(const RdmaPort& port) {
    // A RoCE card is a channel adapter too. iWARP and EFA connect in other ways.
    const std::string type = read_attribute(port.card_folder / "node_type").value_or("1:");
    if (!type.starts_with("1:")) {
        throw Fault(Outcome::unsupported, "{} is neither InfiniBand nor RoCE (its node type is {})",
                    port.card, printable(type));
    }
    if (const auto trouble = port.trouble()) throw Fault(Outcome::failed, "{}", *trouble);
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
    if (const auto limit = memlock_limit_bytes(); limit && (code == ENOMEM || code == EPERM)) {
        throw Error("{} failed ({}) under a memlock limit of {}; {}", call, cause, format_size(*limit),
                    memlock_cure);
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

Card::Card(const RdmaPort& rdma_port) : number(rdma_port.number) {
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
    const auto chosen = choose_gid(entries);
    if (!chosen) throw Error("{} has no GID; give its network interface an address", rdma_port.name);
    gid = *chosen;
}

}  // namespace fleetvet
