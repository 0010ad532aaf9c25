#include "microbench/cudnn/checked_plan.hpp"

#include "core/base/version.hpp"

namespace fleetvet::microbench::cudnn {
namespace {

/// The second shows a dependence on what the first left behind, and the third is a further chance to differ.
constexpr int proving_launches = 3;

/// Before cuDNN 9.6, the caller clears an accumulator.
constexpr std::size_t first_version_that_clears = 90600;

constexpr std::size_t tensor_alignment = 256;

}  // namespace

CheckedPlan::CheckedPlan(GpuSession& session, const Graph& graph, Determinism determinism, std::string name)
    : session_(session),
      name_(std::move(name)),
      handle_(make_handle(session.stream())),
      plan_(graph, target_of(handle_.get()), determinism),
      workspace_(std::max(plan_.workspace_bytes(), tensor_alignment)) {
    session.poison(workspace_.as(), workspace_.size_bytes());
}

void CheckedPlan::add_accumulator(std::int64_t id, std::size_t size_bytes) {
    accumulator_ = DeviceBuffer(size_bytes);
    inputs_[id] = accumulator_.as();
    session_.poison(accumulator_.as(), size_bytes);
}

Expected* CheckedPlan::add_result(std::int64_t id, Element element, std::size_t count, std::size_t period) {
    auto* const expected = buffers_.emplace_back(period * sizeof(Expected)).as<Expected>();
    results_.push_back({id, output_bytes_, {nullptr, element, count, expected, period}});
    output_bytes_ +=
        (count * size_bytes_of(element) + tensor_alignment - 1) / tensor_alignment * tensor_alignment;
    return expected;
}

void CheckedPlan::make_outputs(std::size_t most) {
    const std::size_t count =
        std::min(most, CheckedWork::outputs_within(session_.gpu().memory_bytes / 8, output_bytes_));
    outputs_ = DeviceBuffer(count * output_bytes_);
    session_.poison(outputs_.as(), outputs_.size_bytes());
    for (std::size_t which = 0; which < count; ++which) {
        Addresses addresses = inputs_;
        for (const Result& result : results_) addresses[result.id] = output(which) + result.offset_bytes;
        arguments_.push_back(plan_.arguments(addresses, workspace_.as()));
    }
}

void CheckedPlan::prove() {
    try {
        queue(0);
        compare_with_reference(1);
        checked_digest_ = digest(1);
        session_.poison(output(0), output_bytes_);
        for (int launch = 1; launch < proving_launches; ++launch) {
            queue(0);
            verify(1);
        }
    } catch (const WrongResult& wrong) {
        throw unproven(wrong, "cuDNN");
    }
}

ModelWork CheckedPlan::as_work(const std::shared_ptr<CheckedPlan>& plan) {
    return {{plan->arguments_.size(), [plan](std::size_t which) { plan->queue(which); },
             [plan](std::size_t count) { plan->verify(count); }},
            [plan](WorkSeed seed) { plan->give_digest(seed); }};
}

void CheckedPlan::give_digest(WorkSeed seed) {
    if (!repeats()) return;
    for (std::size_t i = 0; i < varied_.size(); ++i) {
        FillKernel fill = varied_[i];
        fill.seed = seed.first_input() + i;
        if (i == 0) fill.amplitude *= seed.range();
        session_.launch(fill, std::min(fill.matrix.lines * fill.matrix.length, session_.full_grid()));
    }
    queue(0);
    // An engine may split its sums among the SMs.
    session_.set_digest(digest(1), fmt::format("{} {} sms={} {}", seed.description(), plan_.engine(),
                                               session_.gpu().multiprocessors, program_version()));
}

void CheckedPlan::queue(std::size_t which) {
    if (accumulator_.size_bytes() != 0 && library().version() < first_version_that_clears)
        check(cudaMemsetAsync(accumulator_.as(), 0, accumulator_.size_bytes(), session_.stream()),
              "cudaMemsetAsync");
    plan_.queue(handle_.get(), arguments_.at(which));
}

void CheckedPlan::compare_with_reference(std::size_t count) {
    std::vector<ExpectedKernel> checks;
    for (std::size_t which = 0; which < count; ++which) {
        for (const Result& result : results_)
            checks.emplace_back(result.check).data = output(which) + result.offset_bytes;
    }
    session_.verify(checks, name_);
}

Word CheckedPlan::digest(std::size_t count) {
    return session_.hash_outputs(outputs_.as(), output_bytes_, output_bytes_, count);
}

/// The same bits as a result that met the reference say more than the reference can, and are quicker to
/// check.
void CheckedPlan::verify(std::size_t count) {
    if (!repeats()) {
        compare_with_reference(count);
    } else if (digest(count) != checked_digest_ * count) {
        throw WrongResult(fmt::format("{} gave different bits for the same inputs", name_));
    }
    session_.poison(outputs_.as(), count * output_bytes_);
}

}  // namespace fleetvet::microbench::cudnn
