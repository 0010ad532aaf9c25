/* benchmark:
summary: A transformer layer in training, overlapped with all-reduces, and in decoding
hardware: gpu
timeout: 10m
parameters:
  models: {kind: list, summary: "bert-large, gpt2-large, llama-7b, or HIDDENxFEEDFORWARD"}
  forms:
    kind: list
    summary: "training alone, data-parallel or sharded; or inference"
    choices: [compute, data, tensor, decode]
  attention: {kind: list, summary: training without it and with it, choices: [none, fused]}
  tokens: {kind: count, summary: in each GPU's batch}
  sequence: {kind: count, summary: "how many tokens attend to each other; by default, as in the model"}
  decode_batch: {kind: count, summary: how many sequences are decoded together}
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
#include "microbench/collective/decode.hpp"
#include "microbench/collective/world.hpp"
#include "microbench/cudnn/model_kernels.hpp"

namespace fleetvet::microbench {
namespace {

enum class Form { compute, data, tensor };

constexpr std::size_t value_bytes = 2;

/// The products of one transformer layer, forward and backward, its attention if it `attends`, and the
/// all-reduces between them.
///
/// An all-reduce waits for the product whose result it stands for and moves as many bytes, but of a known
/// series: a sum of the real 16-bit values would depend on NCCL's order, and could not be checked exactly.
class Layer {
public:
    Layer(Blas& blas, Communicator& nccl, const Model& model, std::size_t tokens, std::size_t shards,
          bool attends)
        : session_(blas.session), nccl_(nccl), tokens_(tokens), projections_(model.projections(shards)) {
        if (attends) {
            attention_ = attention_work(session_, model.attention(tokens, shards), AttentionPass::forward, 1);
            attention_gradient_ =
                attention_work(session_, model.attention(tokens, shards), AttentionPass::backward, 1);
        }
        const Precision& precision = model_precision(session_.gpu());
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

    /// The device memory that a layer needs, without its attention.
    [[nodiscard]] static std::size_t size_bytes(const Model& model, std::size_t tokens) {
        std::size_t values = 0;
        std::size_t max_values = model.hidden * tokens;
        for (const Projection& each : model.projections(1)) {
            values += 3 * (each.in * each.out + (each.in + each.out) * tokens);
            max_values = std::max(max_values, each.in * each.out);
        }
        return (values + 5 * max_values) * value_bytes;
    }

    void queue(Form form) {
        for (std::size_t i = 0; i < projections_.size(); ++i) {
            forward_[i].queue();
            if (i == 0 && attention_) attention_->queue(0);
            if (form == Form::tensor && projections_[i].split_by_input) {
                reduce(i, projections_[i].out * tokens_);
                join_(session_.stream(), side_.get());  // the next product needs the sum
            }
        }
        for (std::size_t i = projections_.size(); i-- > 0;) {
            const bool partial = form == Form::tensor && !projections_[i].split_by_input;
            if (i == 0 && attention_gradient_) attention_gradient_->queue(0);
            input_gradient_[i].queue();
            if (partial) reduce(i, projections_[i].in * tokens_);
            weight_gradient_[i].queue();
            if (partial) join_(session_.stream(), side_.get());
            if (form == Form::data) reduce(i, projections_[i].in * projections_[i].out);
        }
        if (form == Form::data) join_(session_.stream(), side_.get());
    }

    /// Checks the latest pass's products, and then its sums. It leaves the sums wrong, so that an all-reduce
    /// that does nothing fails the next time.
    void verify() {
        if (attention_) attention_->verify(1);
        if (attention_gradient_) attention_gradient_->verify(1);
        for (std::deque<Gemm>* products : {&forward_, &input_gradient_, &weight_gradient_}) {
            for (Gemm& product : *products) product.verify();
        }
        for (std::size_t i = 0; i < sums_.size(); ++i) {
            if (summed_[i] == 0) continue;
            session_.verify(nccl_.sum_in(sums_[i].as<float>(), summed_[i]), "an all-reduce's sum");
            session_.poison(sums_[i].as(), summed_[i] * sizeof(float));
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
    std::optional<CheckedWork> attention_;
    std::optional<CheckedWork> attention_gradient_;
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
    std::vector<Form> forms;
    bool attends = false;

    [[nodiscard]] std::string metric(const Model& model, Form form, const Ranks& ranks) const {
        std::string layer = fmt::format("{}_{}tok", model.name, tokens);
        if (attends) layer += fmt::format("_seq{}", model.attention(tokens, 1).keys);
        if (form == Form::compute) return layer + "_compute";
        return fmt::format("{}_{}_{}", layer, form == Form::data ? "data" : "tensor", ranks.label());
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
            Layer layer(blas, nccl, model, training.tokens, 1, training.attends);
            return training.milliseconds(
                [&] { return session.time([&] { layer.queue(Form::compute); }, [&] { layer.verify(); }); });
        });
    });
}

void measure_parallel(Blas& blas, Communicator& nccl, const Training& training, const Model& model, Form form,
                      Ranks& ranks) {
    GpuSession& session = blas.session;
    const std::string metric = training.metric(model, form, ranks);
    session.progress().set_metric(metric);
    std::optional<Layer> layer;
    Record result{
        .metric = metric, .outcome = Outcome::unsupported, .detail = "another of the GPUs cannot run it"};
    bool all_can = false;
    nccl.together([&] {
        try {
            layer.emplace(blas, nccl, model, training.tokens, form == Form::tensor ? ranks.count() : 1,
                          training.attends);
        } catch (const GpuFault& fault) {
            if (fault.outcome() != Outcome::unsupported) throw;
            result.detail = fault.what();
        }
        all_can = ranks.largest(layer ? 0 : 1) == 0;
    });
    if (layer && all_can) {
        layer->queue(form);
        nccl.finish();
        nccl.together([&] { layer->verify(); });
        result = {.metric = metric, .unit = "ms", .better = Better::lower};
        result.values = training.milliseconds(
            [&] { return nccl.time([&] { layer->queue(form); }, [&] { layer->verify(); }); });
        nccl.together([&] { session.require_solitude(); });
    }
    ranks.report(session.gpu(), std::move(result));
    session.progress().set_metric("");
    nccl.together([&] { layer.reset(); });
}

void measure_training(Blas& blas, Communicator& nccl, const Training& training, const Model& model,
                      Ranks& ranks) {
    const std::size_t needed_bytes = Layer::size_bytes(model, training.tokens);
    for (const Form form : training.forms) {
        if (needed_bytes > ranks.smallest().memory_bytes / 4 * 3) {
            ranks.report(blas.session.gpu(),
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

/// All that train-step is asked for. What needs cuDNN comes last, since an `error` there ends the run.
struct Agenda {
    std::vector<Model> models;
    std::vector<Training> trainings;
    Pace pace;
    std::size_t decode_batch = 0;  ///< 0 for no decoding.
};

void run_rank(GpuSession& session, Ranks& ranks, const Agenda& agenda) {
    Blas blas(session);
    Communicator nccl(session, ranks);
    for (const Training& training : agenda.trainings) {
        for (const Model& model : agenda.models) measure_training(blas, nccl, training, model, ranks);
    }
    for (const Model& model : agenda.models) {
        if (agenda.decode_batch != 0 && model.causal)
            nccl.together([&] { measure_decode(blas, agenda.pace, model, agenda.decode_batch); });
    }
    nccl.close();
}

/// Of a batch. The products' sizes must be multiples of 16.
std::size_t batch_size(const Parameters& parameters, std::string_view name, std::size_t fallback) {
    const std::size_t size = parameters.count(name, fallback);
    if (size % 16 != 0) throw Error("{} must be a multiple of 16, not {}", name, size);
    return size;
}

Versions cudnn_if_any() {
    try {
        const std::string version = cudnn_version();
        return {{"cudnn", version}};
    } catch (const GpuFault&) {
        return {};  // each metric that needs it says why it is missing
    }
}

Agenda read_agenda(const Parameters& parameters, bool across_nodes) {
    using namespace std::chrono_literals;
    Agenda agenda{.pace = Pace::from(parameters, {{20, 200, 2s}, 0ms, 500ms})};
    for (const std::string& name : parameters.list("models", "bert-large,gpt2-large,llama-7b")) {
        Model& model = agenda.models.emplace_back(model_named(name));
        constexpr std::size_t longest_sequence = 1 << 17;
        model.sequence = parameters.count("sequence", model.sequence);
        if (model.sequence < 2 || model.sequence > longest_sequence)
            throw Error("sequence must be from 2 to {}", longest_sequence);
    }
    Training training{agenda.pace, batch_size(parameters, "tokens", 8192)};
    const std::vector<std::string> forms{"compute", "data", "tensor", "decode"};
    for (const std::string& name :
         parameters.list("forms", across_nodes ? "data" : "compute,data,tensor,decode")) {
        const auto found = std::ranges::find(forms, name);
        if (found == forms.end()) throw Error("{} is not a form; {}", quoted(name), suggest(name, forms));
        if (across_nodes && (name == "compute" || name == "decode"))
            throw Error("the form {} is for one node; run it without MPI", name);
        if (name == "decode") {
            agenda.decode_batch = batch_size(parameters, "decode_batch", 32);
        } else {
            training.forms.push_back(static_cast<Form>(found - forms.begin()));
        }
    }
    const auto attention =
        parameters.choices("attention", across_nodes ? "none" : "none,fused", {"none", "fused"});
    for (const bool attends : {false, true}) {
        training.attends = attends;
        if (attention.contains(attends ? "fused" : "none")) agenda.trainings.push_back(training);
    }
    return agenda;
}

}  // namespace

bool run_train_step(const Parameters& parameters, const World& world) {
    const Agenda agenda = read_agenda(parameters, world.size > 1);
    const bool uses_cudnn = agenda.trainings.back().attends || agenda.decode_batch != 0;
    return run_ranks(
        parameters, world, 1,
        [agenda](GpuSession& session, Ranks& ranks) { run_rank(session, ranks, agenda); },
        uses_cudnn ? cudnn_if_any() : Versions());
}

}  // namespace fleetvet::microbench
