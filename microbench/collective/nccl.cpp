/* benchmark:
summary: NCCL's collectives within a node or across nodes, over a size sweep
hardware: several_gpus
timeout: 10m
parameters:
  operations:
    kind: list
    summary: collectives
    choices: [allreduce, allgather, reducescatter, broadcast, alltoall, sendrecv]
  sizes: {kind: list of sizes, summary: of the larger buffer}
  algorithm: {kind: text, summary: unless NCCL_ALGO is set, choices: [auto, ring, tree, nvls]}
  min_gpus: {kind: count, summary: with fewer GPUs it is unsupported}
shares: [pace, steps, gpus, members]
*/

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/collective/communicator.hpp"
#include "microbench/collective/world.hpp"
#include "platform/files.hpp"
#include "platform/paths.hpp"

namespace fleetvet::microbench {
namespace {

enum class Operation { allreduce, allgather, reducescatter, broadcast, alltoall, sendrecv };

const std::vector<std::string>& operation_names() {
    static const std::vector<std::string> names{"allreduce", "allgather", "reducescatter",
                                                "broadcast", "alltoall",  "sendrecv"};
    return names;
}

/// Bus bandwidth over algorithm bandwidth, as nccl-tests defines it.
double bus_factor(Operation operation, std::size_t ranks) {
    const double others = static_cast<double>(ranks - 1) / static_cast<double>(ranks);
    switch (operation) {
        case Operation::allreduce: return 2 * others;
        case Operation::broadcast:
        case Operation::sendrecv: return 1;
        default: return others;
    }
}

/// One operation at one size, between an input that holds the rank's series and an output.
class Exchange {
public:
    /// The size is that of the larger buffer, rounded down so that each rank's part is whole 16 bytes.
    Exchange(Communicator& nccl, Operation operation, std::size_t size_bytes, const float* in, float* out)
        : nccl_(nccl),
          operation_(operation),
          part_(size_bytes / 16 / nccl.count() * 4),
          floats_(part_ * nccl.count()),
          in_(in),
          out_(out) {}

    [[nodiscard]] std::size_t size_bytes() const { return floats_ * sizeof(float); }

    void queue(cudaStream_t stream) const {
        nccl_.queue([&] { call(nccl_.handle(), stream); });
    }

    /// What the output must hold, piece by piece.
    [[nodiscard]] std::vector<SeriesKernel> expected() const {
        const std::size_t own_part = nccl_.rank() * part_;
        switch (operation_) {
            case Operation::allreduce: return {nccl_.sum_in(out_, floats_)};
            case Operation::reducescatter: return {nccl_.sum_in(out_, part_, own_part)};
            case Operation::broadcast: return {{out_, floats_, 0, 1, Communicator::weight_of(0)}};
            case Operation::sendrecv: return {{out_, floats_, 0, 1, Communicator::weight_of(neighbour(-1))}};
            default: break;
        }
        std::vector<SeriesKernel> parts;
        for (std::size_t from = 0; from < nccl_.count(); ++from) {
            parts.push_back({out_ + from * part_, part_, operation_ == Operation::alltoall ? own_part : 0, 1,
                             Communicator::weight_of(from)});
        }
        return parts;
    }

private:
    [[nodiscard]] std::size_t neighbour(int step) const {
        return (nccl_.rank() + (step > 0 ? 1 : nccl_.count() - 1)) % nccl_.count();
    }

    void call(ncclComm_t comm, cudaStream_t stream) const {
        const auto swap = [&](std::size_t offset, std::size_t floats, std::size_t to, std::size_t from) {
            check_nccl(ncclSend(in_ + offset, floats, ncclFloat, static_cast<int>(to), comm, stream),
                       "ncclSend");
            check_nccl(ncclRecv(out_ + offset, floats, ncclFloat, static_cast<int>(from), comm, stream),
                       "ncclRecv");
        };
        switch (operation_) {
            case Operation::allreduce:
                return check_nccl(ncclAllReduce(in_, out_, floats_, ncclFloat, ncclSum, comm, stream),
                                  "ncclAllReduce");
            case Operation::allgather:
                return check_nccl(ncclAllGather(in_, out_, part_, ncclFloat, comm, stream), "ncclAllGather");
            case Operation::reducescatter:
                return check_nccl(ncclReduceScatter(in_, out_, part_, ncclFloat, ncclSum, comm, stream),
                                  "ncclReduceScatter");
            case Operation::broadcast:
                return check_nccl(ncclBroadcast(in_, out_, floats_, ncclFloat, 0, comm, stream),
                                  "ncclBroadcast");
            case Operation::sendrecv: return swap(0, floats_, neighbour(+1), neighbour(-1));
            case Operation::alltoall:
                for (std::size_t peer = 0; peer < nccl_.count(); ++peer)
                    swap(peer * part_, part_, peer, peer);
        }
    }

    Communicator& nccl_;
    Operation operation_;
    std::size_t part_;
    std::size_t floats_;
    const float* in_;
    float* out_;
};

struct Sweep {
    Pace pace;
    std::string algorithm;
    std::vector<Operation> operations;
    std::vector<std::size_t> sizes_bytes;  ///< Empty leaves them to the GPUs.

    [[nodiscard]] std::string metric(Operation operation, const Ranks& ranks, std::size_t size_bytes) const {
        const bool point_to_point = operation == Operation::alltoall || operation == Operation::sendrecv;
        return fmt::format("{}_{}{}_{}", operation_names().at(static_cast<std::size_t>(operation)),
                           point_to_point ? "" : algorithm + "_", ranks.label(), format_size(size_bytes));
    }
};

/// From 4 GiB down to 64 KiB, a sixteenth at a time.
std::vector<std::size_t> default_sizes(const Ranks& ranks) {
    std::vector<std::size_t> sizes;
    for (std::size_t size = ranks.smallest().fitting(std::size_t{4} << 30, 6);
         sizes.size() < 5 && size >= 256 * ranks.count(); size /= 16) {
        sizes.insert(sizes.begin(), size);
    }
    return sizes;
}

/// Outputs that share a buffer each start as well aligned as the buffer does.
std::size_t output_stride(std::size_t size_bytes) {
    return (size_bytes + 255) / 256 * 256;
}

void measure(GpuSession& session, Ranks& ranks, Communicator& nccl, const Sweep& sweep, Operation operation,
             std::size_t size_bytes, const DeviceBuffer& in, const DeviceBuffer& out) {
    const std::string name = sweep.metric(operation, ranks, size_bytes);
    // One rank has no bus; it runs only to try the software.
    const bool has_bus = ranks.count() > 1;
    session.progress().set_metric(name + (has_bus ? "_busbw" : "_algbw"));
    const std::size_t stride = output_stride(size_bytes);
    const std::size_t stride_floats = stride / sizeof(float);
    std::vector<Exchange> exchanges;
    for (std::size_t output = 0; output < CheckedWork::outputs_within(out.size_bytes(), stride); ++output) {
        exchanges.emplace_back(nccl, operation, size_bytes, in.as<float>(),
                               out.as<float>() + output * stride_floats);
    }
    const CheckedWork work{
        exchanges.size(), [&](std::size_t output) { exchanges[output].queue(session.stream()); },
        [&](std::size_t count) {
            std::vector<SeriesKernel> pieces;
            for (std::size_t output = 0; output < count; ++output)
                std::ranges::copy(exchanges[output].expected(), std::back_inserter(pieces));
            session.verify(pieces, "the output of " + name);
            session.poison(out.as(), count * stride);
        }};
    nccl.together([&] { session.poison(out.as(), work.outputs * stride); });
    work.queue(0);
    nccl.finish();
    nccl.together([&] { work.verify(1); });

    const double gigabytes = static_cast<double>(exchanges[0].size_bytes()) / 1e9;
    std::vector<double> rates = measure_rate(sweep.pace, work.outputs, gigabytes, [&](std::size_t launches) {
        return nccl.time([&] { work.queue_batch(launches); }, [&] { work.verify(launches); });
    });
    nccl.together([&] { session.require_solitude(); });

    // Both say the same, so only one is judged.
    ranks.report(session.gpu(), {.metric = name + "_algbw", .unit = "GB/s", .values = rates});
    for (double& rate : rates) rate *= bus_factor(operation, ranks.count());
    if (has_bus) {
        ranks.report(session.gpu(),
                     {.metric = name + "_busbw", .unit = "GB/s", .better = Better::higher, .values = rates});
    }
}

void run_rank(GpuSession& session, Ranks& ranks, const Sweep& sweep) {
    const std::vector<std::size_t> sizes =
        sweep.sizes_bytes.empty() ? default_sizes(ranks) : sweep.sizes_bytes;
    if (sizes.empty() || std::ranges::min(sizes) < 16 * ranks.count()) {
        throw Error("{} need sizes of at least {} bytes", counted(ranks.count(), "rank"), 16 * ranks.count());
    }
    const std::size_t floats = std::ranges::max(sizes) / sizeof(float);
    const DeviceBuffer in(std::ranges::max(sizes));
    const std::size_t stride = output_stride(std::ranges::max(sizes));
    const DeviceBuffer out(stride * CheckedWork::outputs_within(ranks.smallest().memory_bytes / 8, stride));
    Communicator nccl(session, ranks);
    nccl.together([&] {
        session.launch(SeriesKernel{in.as<float>(), floats, 0, 1, Communicator::weight_of(nccl.rank())},
                       std::min(floats, session.full_grid()));
    });
    for (const Operation operation : sweep.operations) {
        for (const std::size_t size_bytes : sizes)
            measure(session, ranks, nccl, sweep, operation, size_bytes, in, out);
    }
    session.progress().set_metric("");
    nccl.close();
}

/// Sets NCCL_ALGO unless the platform has, and returns what is in force, as a word for metric names.
std::string choose_algorithm(const Parameters& parameters, const World& world) {
    // Tree and NVLS can read above the line rate, so a test of the network uses Ring.
    std::string wanted = parameters.text("algorithm", world.size > 1 ? "ring" : "auto");
    const std::vector<std::string> known{"auto", "ring", "tree", "nvls"};
    if (std::ranges::count(known, wanted) == 0)
        throw Error("{} is not an algorithm; {}", quoted(wanted), suggest(wanted, known));
    if (const auto platform = platform::environment_value("NCCL_ALGO")) {
        std::string word;
        for (const char c : to_lower(*platform)) {
            word += c == '^' ? "not-"
                             : std::string(1, std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : '-');
        }
        return word;
    }
    if (wanted != "auto" && ::setenv("NCCL_ALGO", wanted.c_str(), 1) != 0) {
        throw Error("cannot set NCCL_ALGO: {}", platform::last_system_error());
    }
    return wanted;
}

}  // namespace

bool run_nccl(const Parameters& parameters, const World& world) {
    using namespace std::chrono_literals;
    Sweep sweep{Pace::from(parameters, {{20, 100, 1s}, 5ms, 20ms}), choose_algorithm(parameters, world)};
    const std::vector<std::string>& names = operation_names();
    // NCCL refuses an operation that the forced algorithm lacks.
    const bool only_reduces = sweep.algorithm == "tree" || sweep.algorithm == "nvls";
    for (const std::string& name :
         parameters.list("operations", only_reduces ? "allreduce" : join(names, ","))) {
        const auto found = std::ranges::find(names, name);
        if (found == names.end())
            throw Error("{} is not an operation; {}", quoted(name), suggest(name, names));
        sweep.operations.push_back(static_cast<Operation>(found - names.begin()));
    }
    for (const std::string& size : parameters.list("sizes", ""))
        sweep.sizes_bytes.push_back(parse_size_bytes(size));
    return run_ranks(parameters, world, 2,
                     [sweep](GpuSession& session, Ranks& ranks) { run_rank(session, ranks, sweep); });
}

}  // namespace fleetvet::microbench
