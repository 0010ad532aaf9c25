#include "fleet/controller/run_spec.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::fleet {

Duration heartbeat_for(const RunSpec& run_spec) {
    return std::min<Duration>(run_spec.limits.silence / 4, std::chrono::seconds{15});
}

DispatchLimits limits_through(Launcher& launcher, const RunSpec& run_spec) {
    DispatchLimits limits = run_spec.limits;
    limits.fan_out = std::min(limits.fan_out, launcher.max_fan_out());
    return limits;
}

Dispatch dispatch_of(const agent::TaskRequest& request, const RunSpec& run_spec, Duration node_time) {
    // Linux takes 128 KiB for one argument, and ssh makes one of the whole command. Base64 adds a third.
    constexpr std::size_t max_request_kib = 95;
    std::string encoded = encode_request(request);
    if (const std::size_t kib = encoded.size() * 3 / 4 / 1024; kib >= max_request_kib) {
        throw Error(
            "a phase of the suite takes {} KiB to describe, and the limit is {}; move long "
            "commands into scripts, or spread the benchmarks over more phases",
            kib + 1, max_request_kib);
    }
    return {.node = request.node,
            .task = request.task,
            .command = {run_spec.agent, "agent", std::move(encoded)},
            .placeholder = {run_spec.agent, "agent", agent::encode_request({request.store, request.node})},
            .timeout = request.timeout,
            .node_time = node_time,
            .last_line = std::string(trim(agent::to_line({agent::Message::Kind::done, request.task})))};
}

}  // namespace fleetvet::fleet
