#include <algorithm>
#include <functional>
#include <mutex>
#include <random>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "fleet/launchers/kubernetes/job.hpp"
#include "fleet/launchers/registry.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"

namespace fleetvet::fleet {
namespace {

using namespace std::chrono_literals;
using kubernetes::Node;
using kubernetes::Pod;
using Clock = std::chrono::steady_clock;
using State = QueueStatus::State;

/// About two minutes of tries at a log, in which an API server or a kubelet can restart.
constexpr int max_failed_reads = 20;

/// A pod that cannot get its image keeps the node's GPUs from everyone, so it gets only a few tries.
constexpr auto longest_failing_start = 2min;

/// How long DaemonSets may take to bring a node's GPUs back, once a cordon has replaced the taint that
/// kept them off. Mostly the driver's build.
constexpr auto longest_plugin_start = 10min;

/// How long a waiting pod is kept for a device plugin that restarts.
constexpr auto longest_plugin_restart = 2min;

/// Spaces out a listing, so that however large the fleet it takes a small share of the server's time.
class Throttle {
public:
    explicit Throttle(Clock::duration min_pause) : min_pause_(min_pause) {}

    void when_due(const std::function<void()>& list) {
        const auto start = Clock::now();
        if (start < next_) return;
        list();
        next_ = Clock::now() + std::max(min_pause_, 4 * (Clock::now() - start));
    }

private:
    Clock::duration min_pause_;
    Clock::time_point next_;
};

struct Request {
    std::string job;  ///< Empty if the node was refused at once, or awaits its device plugin.
    std::string pod;  ///< Known once the turn is granted.
    kubernetes::DeviceRequest devices;
    QueueStatus turn{State::waiting, "its pod has not been created yet", true};
    Clock::time_point made = Clock::now();
    std::string creation_error;  ///< Of the call that was to create its Job among others.
    std::optional<Clock::time_point> scheduled;
    std::optional<Clock::time_point> first_failed;
    Clock::time_point plugin_last_up = Clock::now();
};

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

/// Where a message is the end of the agent's log, only its last line tells why it stopped.
std::string explain(const Pod& pod) {
    constexpr std::size_t max_bytes = 300;
    std::string_view message = trim(pod.message);
    message = message.substr(message.rfind('\n') + 1, max_bytes);
    return printable(message.empty() ? pod.cause : fmt::format("{}: {}", pod.cause, message));
}

QueueStatus turn_while_starting(Request& request, const Pod& pod) {
    const auto now = Clock::now();
    const bool failing =
        !pod.cause.empty() && pod.cause != "ContainerCreating" && pod.cause != "PodInitializing";
    if (!request.scheduled) request.scheduled = now;
    if (failing && !request.first_failed) request.first_failed = now;
    const bool hopeless = pod.cause == "InvalidImageName" || pod.cause == "ErrImageNeverPull" ||
                          (failing && now - *request.first_failed > longest_failing_start);
    if (hopeless) return {State::refused, "its pod cannot start: " + explain(pod)};
    if (now - *request.scheduled > kubernetes::longest_start)
        return {State::refused, "its pod did not start in " + format_duration(kubernetes::longest_start)};
    return {State::waiting, failing ? "its pod cannot start: " + explain(pod) : "its pod is starting", true};
}

QueueStatus turn_with_pod(Request& request, const Pod& pod) {
    if (pod.being_deleted) return {State::lost, "its pod was deleted"};
    switch (pod.stage) {
        case Pod::Stage::unscheduled:
            if (pod.cause.empty()) return {State::waiting, "the scheduler has not placed its pod yet", true};
            return {State::waiting, explain(pod)};
        case Pod::Stage::starting: return turn_while_starting(request, pod);
        case Pod::Stage::rejected: return {State::refused, "its pod failed to start: " + explain(pod)};
        case Pod::Stage::running:
        case Pod::Stage::ended: break;
    }
    request.pod = pod.name;
    return {State::granted, ""};
}

/// A quota frees up and a webhook comes back, but a policy will refuse the pod all night.
QueueStatus turn_after_admission_failure(const std::string& message) {
    const bool lasting = (contains(message, "is forbidden") && !contains(message, "exceeded quota")) ||
                         contains(message, "is invalid") || contains(message, "denied the request");
    return {lasting ? State::refused : State::waiting, "its pod was not admitted: " + printable(message)};
}

/// One Job for each dispatch. The agent starts when the scheduler places its pod, and `run` reads its log.
class KubernetesLauncher final : public Launcher {
public:
    explicit KubernetesLauncher(const EngineSettings& settings)
        : settings_(settings.kubernetes),
          api_(settings),
          job_(settings),
          // The pods of an earlier controller may still be ending, and must not be taken for ours.
          name_prefix_(fmt::format("fleetvet-{}-{:08x}-", settings.store_id, std::random_device{}())) {}

    [[nodiscard]] std::size_t default_fan_out() const override { return 128; }

    void clean_up() override {
        Words names;
        for (const auto& job : api_.jobs()) names.push_back(job.first);
        api_.delete_jobs(names);
    }

    void request(std::span<const Dispatch> dispatches) override {
        if (dispatches.empty()) return;
        list_nodes();
        Words nodes;
        Words manifests;
        for (const Dispatch& dispatch : dispatches) nodes.push_back(dispatch.node);
        release_allocation(nodes);

        std::map<std::string, Request> made;
        for (const Dispatch& dispatch : dispatches) {
            Request& request = made[dispatch.node];
            if (awaits_plugin(dispatch.node)) {
                request.turn = {State::waiting, "its device plugin has not started since it was cordoned"};
            } else if (std::string reason = obstacle(dispatch.node); !reason.empty()) {
                request.turn = {State::refused, std::move(reason)};
            } else {
                request.job = name_prefix_ + std::to_string(++jobs_named_);
                request.devices = device_request(nodes_.at(dispatch.node), settings_);
                manifests.push_back(job_.manifest(request.job, dispatch, nodes_.at(dispatch.node)));
            }
        }
        std::string failure;
        try {
            const auto claims = [](const auto& entry) { return entry.second.devices.dra_gpus > 0; };
            if (std::ranges::any_of(made, claims)) api_.create_if_absent(job_.claim_template());
            api_.create(manifests);
            has_created_ = has_created_ || !manifests.empty();
        } catch (const Error& error) {
            failure = error.what();
        }
        // Some of the Jobs may exist even after a failure, so all are tracked.
        for (auto& entry : made) entry.second.creation_error = failure;
        const std::scoped_lock lock(mutex_);
        for (const std::string& node : nodes) health_after_run_.erase(node);
        requests_.merge(made);
        if (!failure.empty() && !has_created_ && !contains(failure, "exceeded quota"))
            throw Error("{}", failure);
    }

    std::vector<QueueStatus> poll(std::span<const Dispatch> dispatches) override {
        const std::scoped_lock lock(mutex_);
        if (std::ranges::any_of(requests_,
                                [](const auto& r) { return r.second.turn.state == State::waiting; })) {
            list_nodes();
            pod_listing_.when_due([&] { update_turns(); });
        }
        std::vector<QueueStatus> turns;
        for (const Dispatch& dispatch : dispatches) {
            const auto found = requests_.find(dispatch.node);
            turns.push_back(found == requests_.end() ? QueueStatus{State::lost, "it has no Job"}
                                                     : found->second.turn);
        }
        return turns;
    }

    std::string run(const Dispatch& dispatch, const platform::ProcessListener& listener) override {
        const std::optional<Request> request = take(dispatch.node);
        if (!request) return "it has no Job";
        std::string trouble;
        try {
            trouble = follow(request->pod, dispatch, with_health_reads(dispatch, listener));
        } catch (...) {
            try_to_delete({request->job});  // A listener gives the agent up by throwing.
            throw;
        }
        try_to_delete({request->job});
        return trouble;
    }

    void release_allocation(std::span<const std::string> nodes) override {
        Words jobs;
        for (const std::string& node : nodes) {
            if (const auto request = take(node); request && !request->job.empty())
                jobs.push_back(request->job);
        }
        try_to_delete(jobs);
    }

    [[nodiscard]] std::string address_of(const std::string& name) const override {
        const auto node = nodes_.find(name);
        return node == nodes_.end() || node->second.address.empty() ? name : node->second.address;
    }

    [[nodiscard]] std::optional<EngineGpuHealth> gpu_health(const std::string& name) const override {
        const std::scoped_lock lock(mutex_);
        if (const auto read = health_after_run_.find(name); read != health_after_run_.end())
            return read->second;
        const auto node = nodes_.find(name);
        if (node == nodes_.end()) return std::nullopt;
        return kubernetes::gpu_health(node->second, settings_);
    }

private:
    std::optional<Request> take(const std::string& node) {
        const std::scoped_lock lock(mutex_);
        auto entry = requests_.extract(node);
        if (entry.empty()) return std::nullopt;
        return std::move(entry.mapped());
    }

    /// The fleet is listed only while pods wait. So a node is read by itself, on its agent's thread, before
    /// the lines on which the controller asks for `gpu_health` are passed on.
    platform::ProcessListener with_health_reads(const Dispatch& dispatch,
                                                const platform::ProcessListener& listener) {
        platform::ProcessListener reading = listener;
        reading.on_line = [this, &dispatch, &listener,
                           throttle = Throttle(1s)](std::string_view line) mutable {
            if (contains(line, gpu_health_monitor) || line == dispatch.last_line)
                throttle.when_due([&] { read_health(dispatch.node); });
            listener.on_line(line);
        };
        return reading;
    }

    void read_health(const std::string& name) {
        try {
            const std::optional<Node> node = api_.node_with_dra_gpus(name);
            const std::scoped_lock lock(mutex_);
            health_after_run_[name] = node ? kubernetes::gpu_health(*node, settings_) : std::nullopt;
        } catch (const Error&) {
            return;  // The last word stands, and a hold or a release asks again.
        }
    }

    void try_to_delete(const Words& jobs) const {
        try {
            api_.delete_jobs(jobs);
        } catch (const Error&) {
            return;  // `clean_up` deletes them after the night, and reports if it cannot.
        }
    }

    void list_nodes() {
        node_listing_.when_due([&] {
            std::map<std::string, Node> listed;
            for (const Node& node : api_.nodes()) listed[node.name] = node;
            for (const auto& [name, gpus] : api_.dra_gpus()) {
                if (listed.contains(name)) listed[name].dra_gpus = gpus;
            }
            nodes_ = std::move(listed);
        });
    }

    [[nodiscard]] std::string obstacle(const std::string& name) const {
        const auto node = nodes_.find(name);
        return node == nodes_.end() ? "Kubernetes has no such node" : job_.obstacle(node->second);
    }

    [[nodiscard]] bool awaits_plugin(const std::string& name) const {
        const auto found = nodes_.find(name);
        if (found == nodes_.end()) return false;
        const Node& node = found->second;
        return node.our_cordon && platform::current_time() - *node.our_cordon < longest_plugin_start &&
               node.ready && job_.foreign_hold(node).empty() && !plugin_outage(node, settings_).empty();
    }

    void update_turns() {
        const std::map<std::string, Pod> pods = api_.pods();
        std::vector<Request*> podless;
        for (auto& [node, request] : requests_) {
            if (request.turn.state != State::waiting) continue;
            if (request.job.empty()) {
                if (!awaits_plugin(node)) request.turn = {State::lost, "its devices changed"};
                continue;
            }
            if (const auto pod = pods.find(request.job); pod != pods.end()) {
                request.turn = turn_with_pod(request, pod->second);
            } else if (Clock::now() - request.made > 2s) {
                podless.push_back(&request);
            }
            if (request.turn.state != State::waiting) continue;
            if (std::string reason = obstacle(node); !reason.empty()) {
                const bool may_pass = nodes_.contains(node) &&
                                      reason == plugin_outage(nodes_.at(node), settings_) &&
                                      Clock::now() - request.plugin_last_up < longest_plugin_restart;
                request.turn = {may_pass ? State::waiting : State::refused, std::move(reason)};
                continue;
            }
            request.plugin_last_up = Clock::now();
            if (device_request(nodes_.at(node), settings_) != request.devices)
                request.turn = {State::lost, "its devices changed"};
        }
        if (!podless.empty()) explain_missing_pods(podless);
    }

    void explain_missing_pods(const std::vector<Request*>& requests) const {
        const std::map<std::string, bool> is_over = api_.jobs();
        const std::map<std::string, std::string> failures = api_.admission_failures();
        for (Request* request : requests) {
            if (request->turn.state != State::waiting) continue;
            const auto job = is_over.find(request->job);
            if (job == is_over.end() && !request->creation_error.empty()) {
                request->turn = {Clock::now() - request->made > 30s ? State::lost : State::waiting,
                                 "its Job was not created: " + request->creation_error};
            } else if (job == is_over.end() || job->second) {
                request->turn = {State::lost, "its pod was deleted"};
            } else if (const auto failure = failures.find(request->job); failure != failures.end()) {
                request->turn = turn_after_admission_failure(failure->second);
            }
        }
    }

    /// A stream that breaks can look like one that ends. So only a log that was opened after the agent had
    /// ended is known to be whole.
    [[nodiscard]] std::string follow(const std::string& name, Dispatch dispatch,
                                     const platform::ProcessListener& listener) const {
        const Duration timeout = dispatch.timeout;
        const auto end = Clock::now() + timeout;
        int failed_reads = 0;
        int final_reads = 0;
        bool complete = false;
        platform::ProcessListener watching = listener;
        watching.on_line = [&](std::string_view line) {
            complete = complete || line == dispatch.last_line;
            listener.on_line(line);
        };
        for (Duration pause = 250ms;; pause = std::min<Duration>(2 * pause, 8s)) {
            std::string trouble;
            std::optional<Pod> pod;
            try {
                pod = api_.pod(name);
                if (!pod) return "its pod was deleted";
            } catch (const Error& error) {
                trouble = error.what();
            }
            if (pod) {
                dispatch.timeout = std::max<Duration>(std::chrono::ceil<Duration>(end - Clock::now()), 10s);
                trouble = carry_agent(api_.log_command(name), dispatch, watching);
                // Even an ended pod's log can break off as if that were its end.
                if (trouble.empty() && pod->stage != Pod::Stage::running && (complete || ++final_reads == 2))
                    return pod->cause.empty() ? "" : "its pod ended with " + explain(*pod);
            }

            failed_reads = trouble.empty() ? 0 : failed_reads + 1;
            if (failed_reads == max_failed_reads) return trouble;
            if (Clock::now() > end)
                return trouble.empty() ? "its pod did not end in " + format_duration(timeout) : trouble;
            if (!platform::sleep_unless_interrupted(pause)) return "it was interrupted";
        }
    }

    const EngineSettings::Kubernetes settings_;
    const kubernetes::Api api_;
    const kubernetes::JobTemplate job_;
    const std::string name_prefix_;

    std::size_t jobs_named_ = 0;
    bool has_created_ = false;  ///< Until then, a failure to create is taken for a fault in the set-up.
    std::map<std::string, Node> nodes_;
    Throttle node_listing_{5s};
    Throttle pod_listing_{500ms};

    mutable std::mutex mutex_;
    std::map<std::string, std::optional<EngineGpuHealth>> health_after_run_;  ///< Until the next request.
    std::map<std::string, Request> requests_;  ///< By node, until `run` takes them.
};

}  // namespace

LauncherKind kubernetes_launcher() {
    const auto make = [](const EngineSettings& settings) -> std::unique_ptr<Launcher> {
        if (settings.kubernetes.image.empty())
            throw Error("name the agent's container image as `image` under `kubernetes` in the config");
        return std::make_unique<KubernetesLauncher>(settings);
    };
    return {.name = "kubernetes",
            .make = make,
            .all_nodes = [](const EngineSettings& settings) { return kubernetes_nodes(settings, ""); },
            .agent = "fleetvet"};
}

std::vector<std::string> kubernetes_nodes(const EngineSettings& settings, const std::string& selector) {
    std::vector<std::string> names;
    for (const Node& node : kubernetes::Api(settings).nodes(selector)) names.push_back(node.name);
    return names;
}

}  // namespace fleetvet::fleet
