#include "fleet/launchers/drainer.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/launchers/kubernetes/job.hpp"
#include "fleet/launchers/registry.hpp"

namespace fleetvet::fleet {
namespace {

using kubernetes::HoldMark;
using kubernetes::Node;

/// Lifting ours would lift theirs, since a node has only one.
constexpr std::string_view shared_cordon = "someone else has cordoned it too, and must withdraw that first";

bool has_our_taint(const Node& node) {
    return std::ranges::any_of(node.taints,
                               [](const auto& taint) { return taint.key == kubernetes::hold_taint; });
}

bool is_ours(const Node& node) {
    return node.our_cordon || node.shares_cordon || has_our_taint(node);
}

/// A cordon is the hold, and the condition explains it. Every DaemonSet tolerates a cordon, so the driver and
/// the device plugin come back after a repair. A node can carry our hold beside anyone else's: it then counts
/// as ours, and releasing it leaves theirs in force.
class KubernetesDrainer final : public Drainer {
public:
    explicit KubernetesDrainer(const EngineSettings& settings)
        : settings_(settings.kubernetes), api_(settings), job_(settings) {}

    std::map<std::string, EngineHold> holds() override {
        std::map<std::string, EngineHold> found;
        for (const Node& node : api_.nodes()) {
            if (is_ours(node)) {
                const std::string reason =
                    printable(node.hold_reason.empty() ? "no reason given" : node.hold_reason);
                found[node.name] = {
                    true, reason.starts_with(hold_prefix) ? reason : std::string(hold_prefix) + reason};
            } else if (std::string reason = job_.foreign_hold(node); !reason.empty()) {
                found[node.name] = {false, std::move(reason)};
            }
        }
        return found;
    }

    void hold(const std::string& node, const std::string& reason) override {
        try {
            mark(node, HoldMark::cordon);
        } catch (const Error& error) {
            if (!is_denied_by_our_policy(error)) throw;
            mark(node, HoldMark::taint);
        }
        api_.set_hold_condition(node, reason);
    }

    void release(const std::string& node) override {
        mark(node, HoldMark::none);
        api_.set_hold_condition(node, "");
    }

    bool has_healthy_gpus(const std::string& name) override {
        const std::optional<Node> node = api_.node_with_dra_gpus(name);
        const auto health = node ? gpu_health(*node, settings_) : std::nullopt;
        return health && health->unhealthy == 0 && gpu_obstacle(*node, settings_).empty();
    }

    std::string release_obstacle(const std::string& name) override {
        const std::optional<Node> node = api_.node_with_dra_gpus(name);
        if (!node) return "";  // `release` reports that
        return node->shares_cordon ? std::string(shared_cordon) : printable(gpu_shortfall(*node, settings_));
    }

    void tidy_holds() override {
        const std::vector<Node> nodes = api_.nodes();
        for (const Node& node : nodes) {
            if (!is_ours(node) && !node.hold_reason.empty()) api_.set_hold_condition(node.name, "");
        }
        try {
            for (const Node& node : nodes) {
                if (has_our_taint(node)) mark(node.name, HoldMark::cordon, false);
            }
        } catch (const Error& error) {
            if (!is_denied_by_our_policy(error)) throw;
            throw Error(
                "the taint {} keeps DaemonSets off held nodes; apply this version's quarantine.yaml, so that "
                "a cordon may replace it",
                kubernetes::hold_taint);
        }
    }

    std::optional<std::map<std::string, std::string>> occupied(const Words& names) override {
        std::map<std::string, std::string> why;
        for (const std::string& name : names) {
            const std::optional<Node> node = api_.node(name);
            if (!node) {
                why[name] = "Kubernetes has no such node";
            } else if (const std::string other = job_.foreign_hold(*node); !other.empty()) {
                why[name] = fmt::format("it is {} by someone else too", other);
            } else if (const Words pods = api_.workloads_on(name); !pods.empty()) {
                why[name] =
                    printable(fmt::format("it has {}, such as {}", counted(pods.size(), "pod"), pods[0]));
            }
        }
        return why;
    }

private:
    /// The quarantine.yaml of a version that held by the taint allows no cordon.
    static bool is_denied_by_our_policy(const Error& error) {
        return matches_pattern("*fleetvet may change only taints and conditions*", error.what());
    }

    /// The kubelet and other controllers write to a node too, so a write that loses the race is tried again.
    void mark(const std::string& name, HoldMark wanted, bool may_be_new = true) const {
        constexpr int max_attempts = 5;
        for (int attempt = 1;; ++attempt) {
            const std::optional<Node> node = api_.node(name);
            if (!node) throw Error("Kubernetes has no node {}", quoted(name));
            if (node->shares_cordon) {
                if (wanted == HoldMark::none) throw Error("{}", shared_cordon);
                return;
            }
            if (!is_ours(*node)) {
                if (wanted == HoldMark::none || !may_be_new) return;
                if (const std::string other = job_.foreign_hold(*node); !other.empty())
                    throw Error("{} is already {} by someone else", name, other);
            } else if (wanted != HoldMark::none && node->cordoned &&
                       node->our_cordon.has_value() != has_our_taint(*node)) {
                return;  // It is in place. Under someone else's cordon, only the taint can be ours.
            }
            try {
                api_.set_hold_mark(*node, wanted);
                return;
            } catch (const Error& error) {
                if (attempt == max_attempts || is_denied_by_our_policy(error)) throw;
            }
        }
    }

    EngineSettings::Kubernetes settings_;
    kubernetes::Api api_;
    kubernetes::JobTemplate job_;
};

}  // namespace

std::unique_ptr<Drainer> kubernetes_drainer(const EngineSettings& settings) {
    return std::make_unique<KubernetesDrainer>(settings);
}

}  // namespace fleetvet::fleet
