#include <unistd.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/launchers/client.hpp"
#include "fleet/launchers/registry.hpp"
#include "platform/paths.hpp"

namespace fleetvet::fleet {
namespace {

/// Finds why mpirun failed. It explains itself in boxes of advice between lines of hyphens, but what ssh or
/// the agent said outside them is more to the point.
class Complaint {
public:
    void read(std::string_view line) {
        if (line.starts_with("-----")) {
            boxed_ = !boxed_;
            if (!boxed_) first_box_done_ = true;
        } else if (trim(line).empty()) {
            return;
        } else if (!boxed_) {
            unboxed_ = line.substr(0, longest);
        } else if (!first_box_done_ && first_box_.size() < longest) {
            first_box_ += fmt::format("{} ", trim(line));
        }
    }

    [[nodiscard]] std::string text() const { return unboxed_.empty() ? first_box_ : unboxed_; }

private:
    static constexpr std::size_t longest = 300;
    bool boxed_ = false;
    bool first_box_done_ = false;
    std::string first_box_;
    std::string unboxed_;
};

/// One mpirun for each node, since one that loses a host ends all of its ranks.
class MpiLauncher final : public Launcher {
public:
    explicit MpiLauncher(Words options) : options_(std::move(options)) {}

    [[nodiscard]] std::size_t default_fan_out() const override { return 64; }

    void clean_up() override {
        require_program("mpirun", "OpenMPI");
        const bool allowed = platform::environment_value("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM") ||
                             std::ranges::any_of(options_, [](const std::string& option) {
                                 return option.ends_with("-allow-run-as-root");
                             });
        if (::geteuid() == 0 && !allowed) {
            throw Error(
                "mpirun refuses to run as root; use another user, or put "
                "`mpi: {{options: [--allow-run-as-root]}}` in the config");
        }
    }

    std::vector<QueueStatus> poll(std::span<const Dispatch> dispatches) override {
        std::vector<QueueStatus> turns = grant_host_names(dispatches);
        for (std::size_t i = 0; i < turns.size(); ++i) {
            if (turns[i].state == QueueStatus::State::granted && !is_host_name(dispatches[i].node))
                turns[i] = {QueueStatus::State::refused,
                            "mpirun reads a colon as a count of slots: give the host a name"};
        }
        return turns;
    }

    std::string run(const Dispatch& dispatch, const platform::ProcessListener& listener) override {
        // Bound to one core, as a single rank is by default, the agent would measure only that.
        const Words ours{"--host", dispatch.node, "-np", "1", "--bind-to", "none", "--stdin", "none"};
        Complaint complaint;
        // mpirun would drop the domain from gpu1.east, and measure whichever gpu1 it then finds.
        const TransportOptions transport_options{.environment = {{"OMPI_MCA_orte_keep_fqdn_hostnames", "1"},
                                                                 {"PRTE_MCA_prte_keep_fqdn_hostnames", "1"}},
                                                 .cause_after = [&](std::string_view line) {
                                                     complaint.read(line);
                                                     return complaint.text();
                                                 }};
        return carry_agent(concatenate({{"mpirun"}, options_, ours, dispatch.command}), dispatch, listener,
                           transport_options);
    }

private:
    Words options_;
};

}  // namespace

LauncherKind mpi_launcher() {
    const auto make = [](const EngineSettings& settings) -> std::unique_ptr<Launcher> {
        return std::make_unique<MpiLauncher>(settings.mpi.options);
    };
    return {.name = "mpi", .make = make};
}

}  // namespace fleetvet::fleet
