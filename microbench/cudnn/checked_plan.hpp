#pragma once

#include <memory>
#include <string>

#include "microbench/cudnn/graph.hpp"
#include "microbench/cudnn/model_kernels.hpp"
#include "microbench/cudnn/reference_kernels.hpp"

namespace fleetvet::microbench::cudnn {

/// A graph on a session's GPU, with its tensors and what its results should be. Add the tensors, fill the
/// inputs and the expected values, and `prove` it.
class CheckedPlan {
public:
    /// Throws a `GpuFault` that is `unsupported`. `name` is for messages.
    CheckedPlan(GpuSession& session, const Graph& graph, Determinism determinism, std::string name);

    template <typename T = void>
    [[nodiscard]] T* add_input(std::int64_t id, std::size_t size_bytes) {
        return static_cast<T*>(inputs_[id] = buffers_.emplace_back(size_bytes).as<void>());
    }

    /// Names an input that a digest's seed fills anew, with values up to `amplitude`. The seed also scales
    /// the first.
    void vary(const MatrixView& input, double amplitude) { varied_.push_back({input, 0, amplitude, 0}); }

    /// Memory that the engine adds to with atomic operations, in any order, whatever its notes say.
    void add_accumulator(std::int64_t id, std::size_t size_bytes);

    /// Returns room for `period` expected values, which repeat to make `count`.
    [[nodiscard]] Expected* add_result(std::int64_t id, Element element, std::size_t count,
                                       std::size_t period);

    /// Makes room for the results of up to so many launches.
    void make_outputs(std::size_t most);

    /// Runs it a few times. Unless the results are right and, where that is promised, the same each time, it
    /// throws a `GpuFault` that is an `error`. It may be proven again on other inputs.
    void prove();

    /// The launches of a proven plan.
    [[nodiscard]] static ModelWork as_work(const std::shared_ptr<CheckedPlan>& plan);

private:
    struct Result {
        std::int64_t id;
        std::size_t offset_bytes;  ///< Within an output.
        ExpectedKernel check;
    };

    [[nodiscard]] bool repeats() const { return plan_.is_deterministic() && accumulator_.size_bytes() == 0; }
    [[nodiscard]] std::byte* output(std::size_t which) const { return outputs_.as() + which * output_bytes_; }
    void queue(std::size_t which);
    void compare_with_reference(std::size_t count);
    [[nodiscard]] Word digest(std::size_t count);
    void verify(std::size_t count);
    void give_digest(WorkSeed seed);

    GpuSession& session_;
    std::string name_;
    Handle handle_;
    Plan plan_;
    DeviceBuffer workspace_;
    DeviceBuffer accumulator_;
    std::vector<DeviceBuffer> buffers_;
    Addresses inputs_;
    std::vector<FillKernel> varied_;
    std::vector<Result> results_;
    std::size_t output_bytes_ = 0;
    DeviceBuffer outputs_;
    std::vector<Descriptor> arguments_;  ///< For each output.
    Word checked_digest_ = 0;
};

}  // namespace fleetvet::microbench::cudnn
