#include "agent/repair/gpu_use.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/base/text.hpp"
#include "platform/devices/pci.hpp"
#include "platform/files.hpp"
#include "platform/regex.hpp"

namespace fleetvet::agent {
namespace {

namespace fs = std::filesystem;

/// They keep the GPUs open on an idle node. The kernel cuts a name to 15 characters.
constexpr std::array<std::string_view, 7> driver_daemons{
    "nvidia-persiste", "nv-hostengine", "nv-fabricmanage", "dcgm-exporter",
    "nvidia-imex",     "nvidia-powerd", "nvidia-device-p"};

/// The entries of a folder under /proc, which may go while it is read.
std::vector<fs::path> entries_of(const fs::path& folder, std::error_code& failure) {
    std::vector<fs::path> paths;
    for (fs::directory_iterator next(folder, failure); !failure && next != fs::directory_iterator();
         next.increment(failure))
        paths.push_back(next->path());
    return paths;
}

std::string process_with_open_gpu(const fs::path& root) {
    const platform::Regex gpu_device{std::string(platform::find_gpu_vendor(root).device_file)};
    std::error_code failure;
    const std::vector<fs::path> processes = entries_of(root / "proc", failure);
    bool sees_all = !failure;
    for (const fs::path& process : processes) {
        if (!parse_integer(process.filename().native())) continue;
        const std::string name = platform::read_attribute(process / "comm").value_or("");
        if (std::ranges::count(driver_daemons, name) > 0) continue;
        for (const fs::path& descriptor : entries_of(process / "fd", failure)) {
            if (const fs::path file = fs::read_symlink(descriptor, failure); gpu_device.is_in(file.native()))
                return fmt::format("process {} ({}) has {} open", process.filename().string(),
                                   printable(name), file.string());
        }
        sees_all = sees_all && failure != std::errc::permission_denied;
    }
    return sees_all ? ""
                    : "the driver does not tell what runs on its GPUs, and only root can see every process";
}

}  // namespace

std::string gpus_in_use(const std::vector<Record>& counts, bool has_gpus_on_bus, const fs::path& root) {
    for (const Record& count : counts) {
        if (count.outcome == Outcome::ok && !count.values.empty() && count.values[0] > 0)
            return fmt::format("a process is running on {}", count.device);
    }
    const auto all_are = [&](Outcome outcome) {
        return std::ranges::count(counts, outcome, &Record::outcome) == std::ssize(counts);
    };
    if (counts.empty() ? !has_gpus_on_bus
                       : all_are(Outcome::ok) || (all_are(Outcome::unsupported) && !has_gpus_on_bus))
        return "";
    return process_with_open_gpu(root);
}

}  // namespace fleetvet::agent
