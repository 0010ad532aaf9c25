#include <fmt/core.h>
#include <unistd.h>

#include "agent/doctor/doctor.hpp"
#include "core/base/text.hpp"
#include "platform/devices/rdma_ports.hpp"

namespace fleetvet::agent {
namespace {

bool can_open_a_card(const std::filesystem::path& root) {
    std::error_code none;
    for (const std::filesystem::path& file :
         std::filesystem::directory_iterator(root / "dev/infiniband", none)) {
        if (file.filename().native().starts_with("uverbs") && ::access(file.c_str(), R_OK | W_OK) == 0)
            return true;
    }
    return false;
}

}  // namespace

std::vector<Check> examine_rdma(const std::filesystem::path& root, const platform::Variables& environment) {
    using Status = Check::Status;
    const std::string choice = platform::rdma_port_choice(environment);
    std::vector<Check> checks;
    std::vector<std::string> active;
    for (const platform::RdmaPort& port : platform::find_rdma_ports(root, choice)) {
        if (const auto trouble = port.trouble()) {
            checks.push_back({"rdma", Status::problem, trouble->detail});
        } else {
            active.push_back(port.name);
        }
    }
    if (!active.empty()) checks.insert(checks.begin(), {"rdma", Status::ok, "active: " + join(active, ", ")});
    if (checks.empty()) {
        const Record none = platform::no_port_record(root, choice);
        if (none.outcome == Outcome::unsupported) return {{"rdma", Status::absent, "no RDMA card"}};
        return {{"rdma", Status::problem, none.detail}};
    }
    if (!can_open_a_card(root)) {
        checks.push_back({"rdma", Status::problem, "no /dev/infiniband/uverbs* can be opened",
                          "`modprobe ib_uverbs`; a container needs those devices passed in"});
    }
    if (const auto limit = platform::memlock_limit_bytes()) {
        checks.push_back(
            {"memlock", Status::warning,
             fmt::format("only {} can be locked, and RDMA locks every buffer", format_size(*limit)),
             std::string(platform::memlock_cure)});
    }
    return checks;
}

}  // namespace fleetvet::agent
