#include "platform/devices/rdma_ports.hpp"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/base/text.hpp"
#include "platform/devices/nccl_settings.hpp"
#include "platform/files.hpp"

namespace fleetvet::platform {
namespace {

namespace fs = std::filesystem;

/// "4: ACTIVE" reads as "active".
std::string state_word(const fs::path& file) {
    const std::string text = read_attribute(file).value_or("unreadable");
    return printable(to_lower(trim(std::string_view(text).substr(text.find(':') + 1))));
}

constexpr std::string_view nccl_choice = "NCCL_IB_HCA=";

HcaMatch match_choice(const RdmaPort& port, std::string_view choice) {
    if (choice.starts_with(nccl_choice))
        return match_hca(choice.substr(nccl_choice.size()), port.card, port.number);
    choice = trim(choice);
    const bool leaves_out = choice.starts_with('^');
    if (leaves_out) choice.remove_prefix(1);
    if (choice.empty()) return {.is_used = true};
    const std::string in_full = fmt::format("{}:{}", port.card, port.number);
    HcaMatch listed;
    for (const std::string& entry : split(choice, ',')) {
        const std::string_view pattern = trim(entry);
        listed.is_used |= matches_pattern(pattern, port.card) || matches_pattern(pattern, in_full);
        listed.is_named |= pattern == port.card || pattern == in_full;
    }
    return leaves_out ? HcaMatch{.is_used = !listed.is_used} : listed;
}

/// The card's PCI address without its function.
fs::path slot_of(const RdmaPort& port) {
    std::error_code ignored;
    return fs::weakly_canonical(port.card_folder / "device", ignored).replace_extension();
}

/// NVIDIA marks such a card in the vital product data of some of its functions.
void leave_out_switch_managers(std::vector<RdmaPort>& ports) {
    std::set<fs::path> slots;
    for (const RdmaPort& port : ports) {
        if (read_attribute(port.card_folder / "device/vpd").value_or("").find("SMDL=SW_MNG") !=
            std::string::npos)
            slots.insert(slot_of(port));
    }
    std::erase_if(ports, [&](const RdmaPort& port) { return slots.contains(slot_of(port)); });
}

std::vector<RdmaPort> every_port(const fs::path& root) {
    std::vector<RdmaPort> ports;
    std::error_code none;
    for (const fs::path& card : fs::directory_iterator(root / "sys/class/infiniband", none)) {
        for (const fs::path& folder : fs::directory_iterator(card / "ports", none)) {
            // Port 0 is a switch's own.
            const std::int64_t number = parse_integer(folder.filename().native()).value_or(0);
            if (number < 1 || number > UINT8_MAX) continue;
            const std::string name = card.filename();
            ports.push_back({.name = number == 1 ? name : fmt::format("{}:{}", name, number),
                             .card = name,
                             .number = static_cast<std::uint8_t>(number),
                             .card_folder = card,
                             .folder = folder});
        }
    }
    std::ranges::sort(ports, natural_less, &RdmaPort::name);
    return ports;
}

}  // namespace

std::optional<PortTrouble> RdmaPort::trouble() const {
    const std::string state = state_word(folder / "state");
    if (state.starts_with("active")) return std::nullopt;
    if (state == "init" || state == "armed") {
        return PortTrouble{
            Outcome::timeout, FaultKind::none,
            fmt::format("{} has a link, but no subnet manager has made it active (its state is {})", name,
                        state)};
    }
    return PortTrouble{
        .detail = fmt::format("{} is {} (physically {}); check its cable and switch port, or if it is not in "
                              "use, leave it out with FLEETVET_RDMA_PORTS={}",
                              name, state, state_word(folder / "phys_state"), choice_without)};
}

std::optional<double> RdmaPort::gigabytes_per_second() const {
    const auto gigabits = number_in(folder / "rate");
    return gigabits ? std::optional(*gigabits / 8) : std::nullopt;
}

bool is_infiniband_or_roce(const fs::path& card_folder) {
    return number_in(card_folder / "node_type").value_or(1) == 1;  // a channel adapter
}

std::optional<double> number_in(const fs::path& file, std::string_view label) {
    const std::string text = read_attribute(file).value_or("");
    const std::size_t at = text.find(label);
    if (at == std::string::npos) return std::nullopt;
    const std::string_view rest = std::string_view(text).substr(at + label.size());
    return parse_number(rest.substr(0, rest.find_first_not_of("0123456789.")));
}

std::string rdma_port_choice(const Variables& environment) {
    const auto own = environment.find("FLEETVET_RDMA_PORTS");
    if (own != environment.end() && !own->second.empty()) return own->second;
    const auto nccl = environment.find("NCCL_IB_HCA");
    return nccl == environment.end() ? "" : std::string(nccl_choice) + nccl->second;
}

std::vector<RdmaPort> find_rdma_ports(const fs::path& root, std::string_view choice) {
    std::vector<RdmaPort> ports = every_port(root);
    std::vector<std::string> entries;
    std::string unchosen;
    for (const RdmaPort& port : ports) {
        // A card's name would stand for its other ports too.
        const bool has_others = std::ranges::count(ports, port.card, &RdmaPort::card) > 1;
        entries.push_back(has_others ? fmt::format("{}:{}", port.card, port.number) : port.card);
        if (!match_choice(port, choice).is_used) unchosen += ',' + entries.back();
    }
    for (std::size_t i = 0; i < ports.size(); ++i) {
        ports[i].is_named = match_choice(ports[i], choice).is_named;
        ports[i].choice_without = '^' + entries[i] + unchosen;
    }
    leave_out_switch_managers(ports);
    std::erase_if(ports, [&](const RdmaPort& port) { return !match_choice(port, choice).is_used; });
    return ports;
}

std::vector<std::string> rdma_ports_left_out(const fs::path& root, std::span<const RdmaPort> chosen) {
    std::vector<std::string> names;
    for (const RdmaPort& port : every_port(root)) {
        std::error_code none;
        if (std::ranges::count(chosen, port.name, &RdmaPort::name) == 0 &&
            !fs::exists(port.card_folder / "device/physfn", none))
            names.push_back(port.name);
    }
    return names;
}

Record no_port_record(const fs::path& root, std::string_view choice) {
    std::vector<std::string> names;
    for (const RdmaPort& port : find_rdma_ports(root, "")) names.push_back(port.name);
    if (names.empty()) return {.outcome = Outcome::unsupported, .detail = "this node has no RDMA card"};
    return {.outcome = Outcome::error,
            .detail = fmt::format(
                "{} chooses none of the ports {}; correct `ports`, FLEETVET_RDMA_PORTS or NCCL_IB_HCA",
                quoted(choice), join(names, ", "))};
}

void name_port(const RdmaPort& port, Record& record) {
    record.device = port.name;
    record.device_id = printable(read_attribute(port.card_folder / "node_guid").value_or(""));
    if (const auto firmware = read_attribute(port.card_folder / "fw_ver"); firmware && !firmware->empty())
        record.versions["rdma-firmware"] = printable(*firmware);
}

std::optional<std::uint64_t> memlock_limit_bytes() {
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> capabilities{};
    if (::syscall(SYS_capget, &header, capabilities.data()) == 0 &&
        (capabilities[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0) {
        return std::nullopt;
    }
    rlimit limit{};
    if (::getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_max == RLIM_INFINITY) return std::nullopt;
    return limit.rlim_max;
}

}  // namespace fleetvet::platform
