#include "fleet/launchers/kubernetes/own_cordon.hpp"

#include <algorithm>

#include "agent/state/private_file.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/launchers/kubernetes/job.hpp"
#include "fleet/launchers/registry.hpp"
#include "platform/host.hpp"

namespace fleetvet::fleet::kubernetes {
namespace {

/// After a refusal. A shared fault would otherwise have a thousand nodes list each other every minute.
constexpr std::chrono::minutes pause_after_refusal{10};

/// As in a night, fewer nodes may have the same fault by chance.
constexpr std::size_t min_sharing = 3;

/// The note is empty, or has the time of the last refusal.
bool is_pausing(const std::string& note, Time now) {
    const auto refused = parse_integer(note);
    return refused && std::chrono::abs(now - Time{Duration{*refused}}) < pause_after_refusal;
}

}  // namespace

std::optional<std::string> cordon_obstacle(const std::vector<Node>& fleet, HoldAdvice advice,
                                           const QuarantineLimits& limits, Time now) {
    std::size_t held = 0;
    std::size_t today = 0;
    std::size_t wanted = 0;
    for (const Node& node : fleet) {
        if (node.our_cordon || node.shares_cordon) {
            if (node.hold_reason.starts_with(manual_hold_prefix)) continue;
            ++held;
            if (node.our_cordon > now - std::chrono::hours{24}) ++today;
        } else if (node.ready && !node.cordoned) {
            // A dead switch must not keep a node with a lost GPU in service.
            if (node.failure == Announced::own ||
                (node.failure == Announced::may_be_shared && advice != HoldAdvice::now))
                ++wanted;
        }
    }
    wanted = std::max<std::size_t>(wanted, 1);
    if (advice != HoldAdvice::now && wanted >= min_sharing && 2 * wanted > fleet.size())
        return fmt::format("{} of {} have such a failure", wanted, counted(fleet.size(), "node"));
    const auto tripped = limits.refusal(wanted, today, held, fleet.size());
    return tripped ? std::optional("circuit breaker: " + *tripped) : std::nullopt;
}

std::string cordon_own_node(const OwnFailure& failure, const std::string& selector,
                            const std::filesystem::path& folder, const EngineSettings& engines,
                            const QuarantineLimits& limits, bool act) {
    const std::filesystem::path file = folder / "watch-announced";
    const std::optional<std::string> note = agent::read_private_file(file);
    if (failure.advice == HoldAdvice::no) {
        if (!note) return "";
        Api(engines).set_failure_condition(failure.node, Announced::nothing, "");
        std::filesystem::remove(file);
        return "its failure is no longer announced";
    }
    if (!act) return "it would be announced or cordoned, with `act: true` under `quarantine`";
    const Time now = platform::current_time();
    const Announced kind = failure.advice == HoldAdvice::now ? Announced::own : Announced::may_be_shared;
    const Api api(engines);
    const std::optional<Node> node = api.node(failure.node);
    if (!node) throw Error("Kubernetes has no node {}", quoted(failure.node));
    if (node->our_cordon || node->shares_cordon) return "it is cordoned already";
    if (const std::string other = JobTemplate(engines).foreign_hold(*node); !other.empty())
        return fmt::format("it is {} by someone else, and is left alone", other);
    if (node->failure != kind || !note) {
        agent::write_private_file(file, "");
        api.set_failure_condition(failure.node, kind, failure.reason);
    } else if (failure.advice != HoldAdvice::announce && is_pausing(*note, now)) {
        return "it is not cordoned, since too many nodes failed when it last counted them";
    }
    if (failure.advice == HoldAdvice::announce)
        return "it is announced and not cordoned, since the fault may pass or be shared";
    if (const auto obstacle = cordon_obstacle(api.nodes(selector), failure.advice, limits, now)) {
        agent::write_private_file(file, std::to_string(now.time_since_epoch().count()));
        return "it is not cordoned: " + *obstacle;
    }
    kubernetes_drainer(engines)->hold(failure.node, failure.reason);
    return "it is cordoned";
}

}  // namespace fleetvet::fleet::kubernetes
