#pragma once

// A synthetic delivery, whose agents run inside the test and answer at once.

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/random.hpp"
#include "fleet/acceptance/acceptance.hpp"

namespace fleetvet::testing {

/// Its nodes n1, n2, ... have GPUs that run `gemm`, and in a second phase `burn`, at about 700 TFLOP/s.
/// Healthy GPUs differ by 0.5%, and their runs by 0.3%. Each benchmark is said to take ten minutes.
class ReplayedDelivery final : public fleet::Launcher {
public:
    struct Run {
        const std::string& node;
        const std::string& benchmark;
        std::size_t round = 0;    ///< From 1.
        std::size_t attempt = 0;  ///< In this round, from 1.
        Random& random;           ///< The node's own.
        std::vector<Record>& records;
        bool is_cut_off = false;  ///< The node then says no more.

        void scale(double factor, std::size_t gpu) { records.at(gpu).values.at(0) *= factor; }
        void scale(double factor);
        void end_with(Outcome outcome, std::size_t gpu, FaultKind fault = FaultKind::none);
    };

    ReplayedDelivery(std::size_t nodes, std::size_t gpus, std::uint64_t seed = 1);

    [[nodiscard]] std::size_t default_fan_out() const override { return job.run_spec.limits.fan_out; }
    void clean_up() override {}
    [[nodiscard]] std::string run(const fleet::Dispatch& dispatch,
                                  const platform::ProcessListener& listener) override;

    /// Runs `job` for so many rounds.
    Acceptance accept(history::Store& store, std::size_t rounds);

    fleet::AcceptanceJob job;
    std::function<void(Run&)> alter;            ///< May change the records before they are sent.
    std::function<void(std::size_t)> on_round;  ///< When that one has ended.

private:
    struct Node {
        Random random;
        std::vector<double> levels;  ///< By GPU.
        std::map<std::string, std::size_t> attempts;
    };

    std::mutex mutex_;
    std::map<std::string, Node> nodes_;
    std::size_t round_ = 1;
};

}  // namespace fleetvet::testing
