#include "formats/timings/torch_trace.hpp"

#include <simdjson.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <unordered_map>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::formats {
namespace {

using TracePart = simdjson::simdjson_result<simdjson::dom::element>;

template <typename Value>
std::optional<Value> trace_value(TracePart part) {
    Value value{};
    return part.get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
}

std::string_view trace_text(TracePart part) {
    return trace_value<std::string_view>(part).value_or("");
}

std::vector<simdjson::dom::element> trace_list(TracePart part) {
    std::vector<simdjson::dom::element> items;
    if (const auto list = trace_value<simdjson::dom::array>(part)) {
        for (const simdjson::dom::element item : *list) items.push_back(item);
    }
    return items;
}

/// In microseconds, whatever `displayTimeUnit` says.
struct TraceSpan {
    double start = 0;
    double end = 0;
    std::int64_t id = -1;  ///< Of a step, its number; of a kernel, the `correlation` with its launch.
};

/// For how many milliseconds at least one of `spans` lasts.
double covered_ms(std::vector<TraceSpan> spans) {
    std::ranges::sort(spans, {}, &TraceSpan::start);
    double covered = 0;
    double reached = std::numeric_limits<double>::lowest();
    for (const TraceSpan& span : spans) {
        covered += std::max(0.0, span.end - std::max(span.start, reached));
        reached = std::max(reached, span.end);
    }
    return covered / 1000;
}

struct TraceEvents {
    std::vector<TraceSpan> steps;
    std::vector<TraceSpan> optimizer_steps;
    std::vector<TraceSpan> kernels;
    std::vector<TraceSpan> nccl_kernels;
    std::vector<TraceSpan> operators;
    std::vector<TraceSpan> host_collectives;
    std::vector<TraceSpan> loading;
    std::unordered_map<std::int64_t, double> launches;

    void add(simdjson::dom::element event) {
        const auto start = trace_value<double>(event["ts"]);
        const auto length = trace_value<double>(event["dur"]);
        if (trace_text(event["ph"]) != "X" || !start || !length || *length < 0) return;
        // Before PyTorch 1.12 or so they were Kernel, Runtime and Operator.
        const std::string category = to_lower(trace_text(event["cat"]));
        const std::string_view name = trace_text(event["name"]);
        TraceSpan span{*start, *start + *length};
        if (category == "kernel") {
            span.id = trace_value<std::int64_t>(event["args"]["correlation"]).value_or(-1);
            (is_collective_kernel(name) ? nccl_kernels : kernels).push_back(span);
        } else if (category == "cuda_runtime" || category == "cuda_driver" || category == "runtime") {
            if (const auto id = trace_value<std::int64_t>(event["args"]["correlation"]))
                launches[*id] = *start;
        } else if (category == "user_annotation" || category == "cpu_op" || category == "operator") {
            add_host_span(name, span);
        }
    }

    static bool is_collective_kernel(std::string_view name) {
        const std::string start = to_lower(name.substr(0, 64));
        return std::ranges::any_of(std::array{"nccl", "rccl", "nvshmem", "deep_ep", "cross_device_reduce"},
                                   [&](const char* mark) { return start.find(mark) != std::string::npos; });
    }

    void add_host_span(std::string_view name, TraceSpan span) {
        constexpr std::string_view step_prefix = "ProfilerStep#";
        if (name.starts_with(step_prefix)) {
            span.id = parse_integer(name.substr(step_prefix.size())).value_or(-1);
            if (span.id >= 0) steps.push_back(span);
        } else if (name.starts_with("Optimizer.step#")) {
            optimizer_steps.push_back(span);
        } else if (name.starts_with("enumerate(DataLoader)#")) {
            loading.push_back(span);
        } else if (name.starts_with("gloo:") || name.starts_with("mpi:")) {
            host_collectives.push_back(span);
        } else if (name.starts_with("aten::")) {  // the others enclose these, and waits too
            operators.push_back(span);
        }
    }

    void order_steps() {
        if (steps.empty()) {
            std::ranges::sort(optimizer_steps, {}, &TraceSpan::start);
            double start = std::numeric_limits<double>::lowest();
            for (const TraceSpan& span : optimizer_steps) {
                if (span.end <= start) continue;  // one optimizer inside another
                steps.push_back({std::exchange(start, span.end), span.end, std::ssize(steps)});
            }
        }
        std::ranges::sort(steps, {}, &TraceSpan::start);
    }

    [[nodiscard]] std::vector<std::vector<TraceSpan>> by_step(const std::vector<TraceSpan>& spans) const {
        std::vector<std::vector<TraceSpan>> found(steps.size());
        for (const TraceSpan& span : spans) {
            const auto launch = launches.find(span.id);
            const double time = launch == launches.end() ? span.start : launch->second;
            const auto after = std::ranges::upper_bound(steps, time, {}, &TraceSpan::start);
            if (after != steps.begin() && time <= std::prev(after)->end)
                found[static_cast<std::size_t>(after - steps.begin()) - 1].push_back(span);
        }
        return found;
    }
};

std::optional<std::int64_t> rank_in_name(const std::string& name) {
    const std::string file = to_lower(std::filesystem::path(name).filename().string());
    const std::size_t word = file.rfind("rank");
    if (word == std::string::npos) return std::nullopt;
    const std::size_t first = std::min(file.find_first_not_of("-_", word + 4), file.size());
    return parse_integer(file.substr(first, file.find_first_not_of("0123456789", first) - first));
}

/// A device mesh calls it mesh_pp, and Megatron PIPELINE_MODEL_PARALLEL_GROUP.
std::string stage_in(TracePart groups, std::int64_t rank) {
    for (const simdjson::dom::element group : trace_list(groups)) {
        const std::string name = to_lower(trace_text(group["pg_desc"]));
        if (name != "pp" && name != "mesh_pp" && !name.starts_with("pipeline")) continue;
        const std::vector<simdjson::dom::element> ranks = trace_list(group["ranks"]);
        for (std::size_t place = 0; place < ranks.size(); ++place) {
            std::int64_t member = 0;
            if (ranks[place].get(member) == simdjson::SUCCESS && member == rank) return std::to_string(place);
        }
    }
    return "";
}

}  // namespace

std::optional<TorchTrace> read_torch_trace(std::string_view json, const std::string& name) {
    constexpr std::size_t max_bytes = std::size_t{2} << 30;
    if (json.size() > max_bytes)
        throw Error("{} is over 2 GiB; profile fewer steps, or without stacks", name);
    simdjson::dom::parser parser;
    simdjson::dom::element root;
    if (const auto error = parser.parse(json.data(), json.size()).get(root))
        throw Error("{} is not whole JSON, as if it were still being written: {}", name,
                    simdjson::error_message(error));
    const auto list = trace_value<simdjson::dom::array>(root["traceEvents"]);
    if (!list) return std::nullopt;

    std::optional<std::int64_t> rank = trace_value<std::int64_t>(root["distributedInfo"]["rank"]);
    if (!rank) rank = rank_in_name(name);
    if (!rank)
        throw Error(
            "{} has no distributedInfo; profile after init_process_group, or name it as in rank3.json", name);
    TorchTrace trace{*rank, trace_value<std::uint64_t>(root["distributedInfo"]["world_size"]).value_or(0),
                     std::string(trace_text(root["host_name"])),
                     stage_in(root["distributedInfo"]["pg_config"], *rank)};

    TraceEvents events;
    for (const simdjson::dom::element event : *list) events.add(event);
    events.order_steps();
    if (events.steps.empty())
        throw Error("{} marks no step; give the profiler a schedule, and call its step() after each", name);
    const bool on_gpu = !events.kernels.empty();
    auto compute = events.by_step(on_gpu ? events.kernels : events.operators);
    auto communication =
        events.by_step(events.nccl_kernels.empty() ? events.host_collectives : events.nccl_kernels);
    // Beside a GPU, the loader's time may be hidden behind the kernels of the step before.
    auto loading = events.by_step(on_gpu ? std::vector<TraceSpan>{} : events.loading);
    for (std::size_t i = 0; i < events.steps.size(); ++i) {
        const std::size_t launches = compute[i].size();
        if (launches == 0) continue;
        trace.steps.push_back({events.steps[i].id, covered_ms(std::move(compute[i])),
                               covered_ms(std::move(communication[i])), covered_ms(std::move(loading[i])),
                               launches});
    }
    if (trace.steps.empty()) throw Error("{} has no kernel or operator in any step", name);
    return trace;
}

}  // namespace fleetvet::formats
