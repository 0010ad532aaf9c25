// The PCIe bus: the width of its links, and their errors. A link's speed is not read, since idle ones lower
// it.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/sensors/sources.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench::sensors {
namespace {

namespace fs = std::filesystem;

/// A device that does not answer reads as 63 lanes, and one that has no link as 0 or 255.
std::optional<double> lanes_in(const fs::path& file) {
    constexpr double widest = 32;
    const double lanes = number_in(file).value_or(0);
    return lanes > 0 && lanes <= widest ? std::optional(lanes) : std::nullopt;
}

/// The devices of hypervisors, which come and go with a guest's volumes and networks.
bool is_emulated(const fs::path& device) {
    constexpr std::array vendors{"0x1414", "0x15ad", "0x1ae0", "0x1af4", "0x1b36", "0x1d0f"};
    return std::ranges::count(vendors, platform::read_attribute(device / "vendor").value_or("")) > 0;
}

/// Below a root complex, ports that face away from it alternate with those that face it.
bool is_upstream_port(const fs::path& device) {
    std::size_t depth = 0;
    for (const fs::path& step : device) depth = matches_pattern("pci*:*", step.native()) ? 0 : depth + 1;
    return depth % 2 == 0;
}

/// Empty for a GPU, which narrows its link when it sleeps and is `gpu-health`'s, and for the upper end of a
/// link, which may be an empty slot.
std::string_view kind_of_card(const fs::path& device) {
    const std::string code = platform::read_attribute(device / "class").value_or("");
    if (code.starts_with("0x0604")) return is_upstream_port(device) ? "switch" : "";
    if (code.starts_with("0x03")) return "";
    if (code.starts_with("0x01")) return "storage";
    return code.starts_with("0x02") || code.starts_with("0x0c06") ? "network" : "other";
}

std::string card_name(const fs::path& device) {
    std::error_code unbound;
    const std::string driver = fs::read_symlink(device / "driver", unbound).filename();
    return device.filename().native() + (driver.empty() ? "" : " (" + driver + ')');
}

std::vector<fs::path> physical_functions(const fs::path& root) {
    std::vector<fs::path> devices;
    for (const fs::path& link : entries_like(root / "sys/bus/pci/devices", "*")) {
        std::error_code gone;
        if (fs::is_symlink(link / "physfn", gone)) continue;
        fs::path device = fs::canonical(link, gone);
        if (!gone) devices.push_back(std::move(device));
    }
    return devices;
}

}  // namespace

std::vector<Record> read_links(const Machine& machine) {
    struct Kind {
        double lanes = 0;
        std::vector<std::string> below_their_most;
    };
    std::map<std::string_view, Kind> kinds{{"network", {}}, {"other", {}}, {"storage", {}}, {"switch", {}}};
    std::vector<std::string> narrow;
    std::set<std::string> cards;
    bool has_links = false;
    for (const fs::path& device : physical_functions(machine.root)) {
        // The functions of a card share its link.
        if (!cards.insert(device.stem()).second) continue;
        const std::string_view kind = kind_of_card(device);
        if (kind.empty() || is_emulated(device)) continue;
        const auto own_most = lanes_in(device / "max_link_width");
        if (!own_most) continue;
        const double most =
            std::min(*own_most, lanes_in(device.parent_path() / "max_link_width").value_or(*own_most));
        // Reading a sleeping card's link gives nothing true. The most that it and its slot allow stands in.
        const bool is_asleep = platform::read_attribute(device / "power/runtime_status") == "suspended";
        const auto lanes = is_asleep ? most : lanes_in(device / "current_link_width");
        if (!lanes) continue;
        has_links = true;
        kinds[kind].lanes += *lanes;
        const std::string width = fmt::format("{} has {} of its {} lanes", card_name(device), *lanes, most);
        if (*lanes < most) kinds[kind].below_their_most.push_back(width);
        // Sound servers wire half of a slot's lanes, and only the cohort can tell that from a fault.
        if (2 * *lanes < most) narrow.push_back(width);
    }
    if (!has_links) throw Error("no card but GPUs shows a link");
    std::vector records{warning("narrow_links", narrow, FaultKind::link, Action::reseat)};
    for (const auto& [name, kind] : kinds) {
        records.push_back(
            amount(fmt::format("{}_lanes", name), "lanes", kind.lanes, join(kind.below_their_most, "; ")));
    }
    return records;
}

std::vector<Record> read_aer(const Machine& machine) {
    std::vector<Record> records;
    for (const fs::path& device : physical_functions(machine.root)) {
        const auto add = [&](const char* metric, const char* file, const char* all, const char* harmless) {
            const std::string text = platform::read_attribute(device / file).value_or("");
            const auto count = number_after(all, text);
            if (!count) return;
            const double rest = *count - number_after(harmless, text).value_or(0);
            records.push_back(total(metric, card_name(device), std::max(rest, 0.0)));
        };
        // Software that probes the bus causes unsupported requests, and advisory errors with them. A port
        // counts a surprise down when its card is reset or pulled, and a card that stays away lacks its
        // lanes.
        add("aer_corrected", "aer_dev_correctable", "TOTAL_ERR_COR", "NonFatalErr");
        add("aer_nonfatal", "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL", "UnsupReq");
        add("aer_fatal", "aer_dev_fatal", "TOTAL_ERR_FATAL", "SDES");
        add("aer_fatal_since_boot", "aer_dev_fatal", "TOTAL_ERR_FATAL", "SDES");
    }
    if (records.empty()) throw Error("the kernel counts no device's errors");
    return records;
}

}  // namespace fleetvet::microbench::sensors
