/* benchmark:
summary: A transformer layer's products, overlapped with all-reduces
hardware: gpu
timeout: 10m
parameters:
  models: {kind: list, summary: "bert-large, gpt2-large, llama-7b, or HIDDENxFEEDFORWARD"}
  forms: {kind: list, summary: "alone, data-parallel or sharded", choices: [compute, data, tensor]}
  tokens: {kind: count, summary: in each GPU's batch}
  warm_up: {kind: duration, summary: untimed load before each metric}
  min_gpus: {kind: count, summary: with fewer GPUs it is unsupported}
shares: [steps, gpus, members]
*/

#include <algorithm>
#include <array>
#include <deque>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/collective/communicator.hpp"
#include "microbench/collective/world.hpp"
#include "microbench/gpu/gemm.hpp"

namespace fleetvet::microbench {
namespace {

struct Model {
    std::string name;
    std::size_t hidden = 0;
    std::size_t feed_forward = 0;
    bool gated = false;  ///< The first feed-forward matrix is two, side by side.
};

Model model_named(const std::string& name) {
    const std::array<Model, 3> models{
        {{"bert-large", 1024, 4096}, {"gpt2-large", 1280, 5120}, {"llama-7b", 4096, 11008, true}}};
    const auto found = std::ranges::find(models, name, &Model::name);
    if (found != models.end()) return *found;
    const bool numbers = name.find_first_not_of("0123456789x") == std::string::npos;
    const std::vector<std::size_t> sizes = numbers ? parse_dimensions(name) : std::vector<std::size_t>{};
    if (sizes.size() != 2) {
        throw Error("the model {} is not bert-large, gpt2-large, llama-7b, or HIDDENxFEEDFORWARD",
                    quoted(name));
    }
    return {name, sizes[0], sizes[1]};
}

/// One weight matrix, as one GPU holds it.
struct Projection {
    std::size_t in;
    std::size_t out;
    bool split_by_input;  ///< When sharded, each GPU then has a partial sum of the output.
};

/// Attention's input and output, then the feed-forward pair, cut in `shards` as Megatron-LM does.
std::array<Projection, 4> projections_of(const Model& model, std::size_t shards) {
    const auto cut = [&](std::size_t size) { return std::max<std::size_t>(size / shards / 16, 1) * 16; };
    return {{{model.hidden, 3 * cut(model.hidden), false},
             {cut(model.hidden), model.hidden, true},
             {model.hidden, cut(model.feed_forward) * (model.gated ? 2 : 1), false},
             {cut(model.feed_forward), model.hidden, true}}};
}

enum class Form { compute, data, tensor };

constexpr std::size_t value_bytes = 2;

/// The products of one transformer layer, forward and backward, and the all-reduces between them.
///
/// An all-reduce waits for the product whose result it stands for and moves as many bytes, but of a known
/// series: a sum of the real 16-bit values would depend on NCCL's order, and could not be checked exactly.
class Layer {
public:
    Layer(Blas& blas, Communicator& nccl, const Model& model, std::size_t tokens, std::size_t shards)
        : session_(blas.session), nccl_(nccl), tokens_(tokens), projections_(projections_of(model, shards)) {
        const Precision& precision = precision_named(session_.gpu().capability >= 80 ? "bf16" : "fp16");
        std::size_t max_values = model.hidden * tokens;
        for (const Projection& each : projections_) {
            forward_.emplace_back(blas, precision, GemmShape{each.out, tokens, each.in, true, false});
            input_gradient_.emplace_back(blas, precision, GemmShape{each.in, tokens, each.out, false, false});
            weight_gradient_.emplace_back(blas, precision, GemmShape{each.in, each.out, tokens, false, true});
            max_values = std::max(max_values, each.in * each.out);
        }
        const std::size_t floats = max_values * value_bytes / sizeof(float);
        contribution_ = DeviceBuffer(floats * sizeof(float));
        for (DeviceBuffer& sum : sums_) sum = DeviceBuffer(floats * sizeof(float));
        session_.launch(
            SeriesKernel{contribution_.as<float>(), floats, 0, 1, Communicator::weight_of(nccl.rank())},
            std::min(floats, session_.full_grid()));
    }

    /// The device memory that a layer needs.
    [[nodiscard]] static std::size_t size_bytes(const Model& model, std::size_t tokens) {
        std::size_t values = 0;
        std::size_t max_values = model.hidden * tokens;
        for (const Projection& each : projections_of(model, 1)) {
            values += 3 * (each.in * each.out + (each.in + each.out) * tokens);
            max_values = std::max(max_values, each.in * each.out);
        }
        return (values + 5 * max_values) * value_bytes;
    }

    void queue(Form form) {
        for (std::size_t i = 0; i < projections_.size(); ++i) {
            forward_[i].queue();
            if (form == Form::tensor && projections_[i].split_by_input) {
                reduce(i, projections_[i].out * tokens_);
                join_(session_.stream(), side_.get());  // the next product needs the sum
            }
        }
        for (std::size_t i = projections_.size(); i-- > 0;) {
            const bool partial = form == Form::tensor && !projections_[i].split_by_input;
            input_gradient_[i].queue();
            if (partial) reduce(i, projections_[i].in * tokens_);
            weight_gradient_[i].queue();
            if (partial) join_(session_.stream(), side_.get());
            if (form == Form::data) reduce(i, projections_[i].in * projections_[i].out);
        }
        if (form == Form::data) join_(session_.stream(), side_.get());
    }

    void poison_sums() {
        for (const DeviceBuffer& sum : sums_) session_.poison(sum.as(), sum.size_bytes());
    }

    /// Checks the latest pass's products, and then its sums.
    void verify() {
        for (std::deque<Gemm>* products : {&forward_, &input_gradient_, &weight_gradient_}) {
            for (Gemm& product : *products) product.verify();
        }
        for (std::size_t i = 0; i < sums_.size(); ++i) {
            if (summed_[i] != 0)
                session_.verify(nccl_.sum_in(sums_[i].as<float>(), summed_[i]), "an all-reduce's sum");
        }
    }

private:
    /// On the side stream, after what the main one has queued so far.
    void reduce(std::size_t projection, std::size_t values) {
        summed_[projection] = values * value_bytes / sizeof(float);
        fork_(side_.get(), session_.stream());
        nccl_.queue_all_reduce(contribution_.as<float>(), sums_[projection].as<float>(), summed_[projection],
                               side_.get());
    }

    GpuSession& session_;
    Communicator& nccl_;
    std::size_t tokens_;
    std::array<Projection, 4> projections_;
    std::deque<Gemm> forward_;
    std::deque<Gemm> input_gradient_;
    std::deque<Gemm> weight_gradient_;
    DeviceBuffer contribution_;
    std::array<DeviceBuffer, 4> sums_;
    std::array<std::size_t, 4> summed_{};
    Stream side_ = make_stream(true);
    StreamJoin fork_;
    StreamJoin join_;
};

struct Training {
    Pace pace;
    std::size_t tokens;
    std::vector<Model> models;
    std::vector<Form> forms;

    [[nodiscard]] std::string metric(const Model& model, Form form, const Ranks& ranks) const {
        if (form == Form::compute) return fmt::format("{}_{}tok_compute", model.name, tokens);
        return fmt::format("{}_{}tok_{}_{}", model.name, tokens, form == Form::data ? "data" : "tensor",
                           ranks.label());
    }

    /// A step is a single pass, which takes most of the launches that a gate can hold.
    [[nodiscard]] std::vector<double> milliseconds(const std::function<double()>& timed_pass) const {
        std::vector<double> steps =
            measure_rate(pace, 1, 1, [&](std::size_t /*one*/) { return timed_pass(); });
        for (double& step : steps) step = 1e3 / step;
        return steps;
    }
};

/// Each GPU alone, so that a slow group can be traced to its slow member.
void measure_compute(Blas& blas, Communicator& nccl, const Training& training, const Model& model,
                     const Ranks& ranks) {
    GpuSession& session = blas.session;
    nccl.together([&] {
        session.measure(training.metric(model, Form::compute, ranks), "ms", Better::lower, [&] {
            Layer layer(blas, nccl, model, training.tokens, 1);
            return training.milliseconds(
                [&] { return session.time([&] { layer.queue(Form::compute); }, [&] { layer.verify(); }); });
        });
    });
}

void measure_parallel(Blas& blas, Communicator& nccl, const Training& training, const Model& model, Form form,
                      const Ranks& ranks) {
    GpuSession& session = blas.session;
    const std::string metric = training.metric(model, form, ranks);
    session.progress().set_metric(metric);
    std::optional<Layer> layer;
    nccl.together(
        [&] { layer.emplace(blas, nccl, model, training.tokens, form == Form::tensor ? ranks.count() : 1); });
    layer->queue(form);
    nccl.finish();
    nccl.together([&] { layer->poison_sums(); });
    std::vector<double> steps = training.milliseconds(
        [&] { return nccl.time([&] { layer->queue(form); }, [&] { layer->verify(); }); });
    nccl.together([&] { session.require_solitude(); });
    ranks.report(session.gpu(),
                 {.metric = metric, .unit = "ms", .better = Better::lower, .values = std::move(steps)});
    session.progress().set_metric("");
    nccl.together([&] { layer.reset(); });
}

void run_rank(GpuSession& session, Ranks& ranks, const Training& training) {
    Blas blas(session);
    Communicator nccl(session, ranks);
    for (const Model& model : training.models) {
        const std::size_t needed_bytes = Layer::size_bytes(model, training.tokens);
        for (const Form form : training.forms) {
            if (needed_bytes > ranks.smallest().memory_bytes / 4 * 3) {
                ranks.report(session.gpu(),
                             {.metric = training.metric(model, form, ranks),
                              .outcome = Outcome::unsupported,
                              .detail = fmt::format("it needs {} MiB, which is too much for these GPUs",
                                                    needed_bytes >> 20)});
            } else if (form == Form::compute) {
                measure_compute(blas, nccl, training, model, ranks);
            } else {
                measure_parallel(blas, nccl, training, model, form, ranks);
            }
        }
    }
    nccl.close();
}

}  // namespace

bool run_train_step(const Parameters& parameters, const World& world) {
    using namespace std::chrono_literals;
    Training training{Pace::from(parameters, {{20, 200, 2s}, 0ms, 500ms}), parameters.count("tokens", 8192)};
    if (training.tokens % 16 != 0) throw Error("tokens must be a multiple of 16, not {}", training.tokens);
    for (const std::string& name : parameters.list("models", "bert-large,gpt2-large,llama-7b")) {
        training.models.push_back(model_named(name));
    }
    const std::vector<std::string> forms{"compute", "data", "tensor"};
    for (const std::string& name :
         parameters.list("forms", world.size > 1 ? "data" : "compute,data,tensor")) {
        const auto found = std::ranges::find(forms, name);
        if (found == forms.end()) throw Error("{} is not a form; {}", quoted(name), suggest(name, forms));
        if (found == forms.begin() && world.size > 1)
            throw Error("the form compute is for one node; run it without MPI");
        training.forms.push_back(static_cast<Form>(found - forms.begin()));
    }
    return run_ranks(parameters, world, 1,
                     [training](GpuSession& session, Ranks& ranks) { run_rank(session, ranks, training); });
}

}  // namespace fleetvet::microbench
