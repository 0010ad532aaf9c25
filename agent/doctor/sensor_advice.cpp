#include "agent/doctor/doctor.hpp"
#include "agent/health/node_health.hpp"
#include "core/base/text.hpp"

namespace fleetvet::agent {

std::vector<Check> examine_sensors(const std::filesystem::path& root) {
    const std::string topic = "node health";
    std::vector<Check> checks;
    std::vector<std::string> readable;
    for (const Record& source : list_node_sources(root)) {
        if (source.outcome == Outcome::ok) {
            readable.push_back(source.metric);
        } else if (source.metric.empty()) {
            checks.push_back({topic, Check::Status::problem, source.detail,
                              "build again with scripts/run, and copy bin, libexec and share together"});
        } else {
            checks.push_back(
                {topic,
                 source.outcome == Outcome::unsupported ? Check::Status::absent : Check::Status::warning,
                 source.detail});
        }
    }
    if (!readable.empty())
        checks.insert(checks.begin(), {topic, Check::Status::ok, "reads " + join(readable, ", ")});
    return checks;
}

}  // namespace fleetvet::agent
