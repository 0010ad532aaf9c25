// Stands in for libnccl, for non-blocking communicators of floats. Ranks meet in a mapped file, so they
// may be threads or processes. Every group is one round, in which each rank posts its calls with their
// input and then, once all have, computes its own output.

#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "tests/gpu_standin/runtime.hpp"

using namespace fleetvet::standin;

namespace {

enum class Kind { all_reduce, all_gather, reduce_scatter, broadcast, send, receive };

struct Call {
    Kind kind;
    std::size_t count;
    int peer;  ///< Or the root.
    const void* in;
    void* out;
    std::size_t offset;  ///< Of its input in the message.
};

struct Message {
    std::atomic<long> round;
    double clock_seconds;
    double bytes_per_second;
    bool hangs;
    std::size_t call_count;
    std::array<Call, 64> calls;
    std::array<float, 1 << 18> input;

    [[nodiscard]] std::span<const Call> posted() const { return {calls.data(), call_count}; }
};

}  // namespace

struct ncclComm {
    int rank;
    int size;
    int gpu;
    std::string file;
    std::span<Message> messages;  ///< Two a rank: no rank can be more than one round ahead of another.
    long round = 0;
    ncclResult_t state = ncclSuccess;
    std::vector<Call> calls;
    cudaStream_t stream = nullptr;
    bool finalized = false;

    [[nodiscard]] Message& message_of(int sender) const {
        return messages[static_cast<std::size_t>(2L * sender + round % 2)];
    }
};

namespace {

thread_local int group_depth = 0;
thread_local ncclComm_t grouped = nullptr;

std::size_t input_floats(const Call& call, int size) {
    if (call.kind == Kind::receive) return 0;
    return call.count * (call.kind == Kind::reduce_scatter ? static_cast<std::size_t>(size) : 1);
}

std::size_t output_floats(const Call& call, int size) {
    if (call.kind == Kind::send) return 0;
    return call.count * (call.kind == Kind::all_gather ? static_cast<std::size_t>(size) : 1);
}

ncclResult_t post(ncclComm& comm) {
    ++comm.round;
    Message& message = comm.message_of(comm.rank);
    std::size_t offset = 0;
    message.call_count = 0;
    for (Call& call : comm.calls) {
        call.offset = offset;
        offset += input_floats(call, comm.size);
        if (offset > message.input.size() || message.call_count == message.calls.size()) {
            return refuse(ncclInternalError, "the group is too large for the stand-in");
        }
        std::copy_n(static_cast<const float*>(call.in), offset - call.offset,
                    message.input.data() + call.offset);
        message.calls.at(message.call_count++) = call;
    }
    message.clock_seconds = comm.stream != nullptr ? comm.stream->clock_seconds : 0;
    message.bytes_per_second = rate("collective", comm.gpu) * setting("nvlink_speed", comm.gpu);
    message.hangs = is_set("hang_collectives", comm.gpu);
    if (comm.stream != nullptr) comm.stream->awaits_nccl = true;
    message.round = comm.round;
    return comm.state = ncclInProgress;
}

/// The input that `sender` posted for this rank's call, or null if it made no matching call.
const float* input_from(const ncclComm& comm, int sender, const Call& call) {
    const Message& message = comm.message_of(sender);
    const auto place = static_cast<std::size_t>(&call - comm.calls.data());
    const bool direct = call.kind == Kind::send || call.kind == Kind::receive;
    const Kind kind = !direct ? call.kind : (call.kind == Kind::send ? Kind::receive : Kind::send);
    for (const Call& other : message.posted()) {
        const bool in_place = direct || &other == &message.calls.at(place);
        if (in_place && other.kind == kind && other.count == call.count &&
            other.peer == (direct ? comm.rank : call.peer)) {
            return message.input.data() + other.offset;
        }
    }
    return nullptr;
}

bool compute(const ncclComm& comm, const Call& call) {
    auto* const out = static_cast<float*>(call.out);
    const bool direct = call.kind == Kind::send || call.kind == Kind::receive;
    const double number =
        call.count > 1 && call.kind != Kind::send ? static_cast<double>(++usage(comm.gpu).collectives) : -1;
    if (number == setting("idle_collective_at", comm.gpu)) return true;
    for (int sender = direct ? call.peer : 0; sender < (direct ? call.peer + 1 : comm.size); ++sender) {
        const float* in = input_from(comm, sender, call);
        if (in == nullptr) return false;
        if (call.kind == Kind::reduce_scatter) in += call.count * static_cast<std::size_t>(comm.rank);
        if (call.kind == Kind::all_reduce || call.kind == Kind::reduce_scatter) {
            for (std::size_t i = 0; i < call.count; ++i) out[i] = sender == 0 ? in[i] : out[i] + in[i];
        } else if (call.kind == Kind::all_gather) {
            std::copy_n(in, call.count, out + call.count * static_cast<std::size_t>(sender));
        } else if (call.kind != Kind::send && sender == call.peer) {
            std::copy_n(in, call.count, out);
        }
    }
    if (call.kind == Kind::send) return true;
    if (number == setting("corrupt_collective_at", comm.gpu) || is_set("corrupt_collectives", comm.gpu))
        out[call.count / 2] += 1;
    return true;
}

/// What a rank sends when the ranks form a ring. A lone rank only copies.
double floats_sent(const ncclComm& comm, const Call& call) {
    const auto count = static_cast<double>(call.count);
    const double hops = std::max(comm.size - 1, 1);
    switch (call.kind) {
        case Kind::all_reduce: return 2 * hops * count / comm.size;
        case Kind::all_gather:
        case Kind::reduce_scatter: return hops * count;
        case Kind::broadcast: return count;
        case Kind::send: return call.peer != comm.rank || comm.size == 1 ? count : 0;
        default: return 0;
    }
}

/// Ends the round, if every rank has posted.
ncclResult_t progress(ncclComm& comm) {
    double start_seconds = 0;
    double bytes_per_second = 1e300;
    bool hangs = false;
    for (int sender = 0; sender < comm.size; ++sender) {
        const Message& message = comm.message_of(sender);
        if (message.round != comm.round) return ncclInProgress;
        start_seconds = std::max(start_seconds, message.clock_seconds);
        bytes_per_second = std::min(bytes_per_second, message.bytes_per_second);
        hangs = hangs || message.hangs;
    }
    if (comm.round == 1) ::unlink(comm.file.c_str());
    cudaStream_t stream = std::exchange(comm.stream, nullptr);
    if (stream == nullptr) return ncclSuccess;
    stream->awaits_nccl = false;
    double floats = 0;
    for (const Call& call : comm.calls) {
        if (!compute(comm, call)) return refuse(ncclInvalidUsage, "the ranks' calls do not match");
        floats += floats_sent(comm, call);
    }
    comm.calls.clear();
    stream->clock_seconds = start_seconds;
    stream->hung = stream->hung || hangs;
    advance(stream, floats * sizeof(float) / bytes_per_second);
    return ncclSuccess;
}

ncclResult_t add(ncclComm_t comm, const Call& call, ncclDataType_t type, cudaStream_t stream) {
    if (comm->state != ncclSuccess || comm->finalized)
        return refuse(ncclInvalidArgument, "the communicator is not ready");
    if (type != ncclFloat || call.peer < 0 || call.peer >= comm->size)
        return refuse(ncclInvalidArgument, "bad type or rank");
    if (stream == nullptr || stream->gpu != comm->gpu ||
        (comm->stream != nullptr && comm->stream != stream)) {
        return refuse(ncclInvalidArgument, "the stream is not the communicator's device's");
    }
    if (accept_work(stream) != cudaSuccess) return ncclUnhandledCudaError;
    const auto on_device = [&](const void* data, std::size_t floats) {
        return floats == 0 || owner_of(data, floats * sizeof(float)) == comm->gpu;
    };
    if (!on_device(call.in, input_floats(call, comm->size)) ||
        !on_device(call.out, output_floats(call, comm->size))) {
        return refuse(ncclInvalidArgument, "a buffer is too small, or not on the communicator's device");
    }
    comm->calls.push_back(call);
    comm->stream = stream;
    if (group_depth == 0) return post(*comm);
    grouped = comm;
    return ncclSuccess;
}

ncclResult_t release(ncclComm_t comm) {
    if (comm->stream != nullptr) comm->stream->awaits_nccl = false;
    const int status = ::munmap(comm->messages.data(), comm->messages.size_bytes());
    close_handle(comm);
    return status == 0 ? ncclSuccess : ncclSystemError;
}

}  // namespace

ncclResult_t ncclGetVersion(int* version) {
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t /*result*/) {
    return "an error from the stand-in";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) {
    return "see standard error";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
    *id = {};
    ((state_folder().empty() ? "/tmp" : state_folder()) + "/nccl-XXXXXX")
        .copy(id->internal, sizeof id->internal - 1);
    const int file = ::mkstemp(id->internal);
    return file >= 0 && ::close(file) == 0 ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
    if (config->magic != 0xcafebeef || config->blocking != 0 || rank < 0 || rank >= size) {
        return refuse(ncclInvalidArgument,
                      "the rank is out of range, or the configuration is not non-blocking");
    }
    const std::size_t count = 2 * static_cast<std::size_t>(size);
    const int file = ::open(id.internal, O_RDWR);
    if (file < 0) return refuse(ncclSystemError, "the id did not come from ncclGetUniqueId");
    void* memory = ::ftruncate(file, static_cast<off_t>(count * sizeof(Message))) == 0
                       ? ::mmap(nullptr, count * sizeof(Message), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (::close(file) != 0 || memory == MAP_FAILED) return ncclSystemError;
    *comm =
        opened(new ncclComm{rank, size, current_gpu(), id.internal, {static_cast<Message*>(memory), count}});
    return post(**comm);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
    if (comm->state == ncclInProgress) comm->state = progress(*comm);
    *state = comm->state;
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
    if (comm->state != ncclSuccess) return refuse(ncclInvalidArgument, "the communicator is not ready");
    comm->finalized = true;
    return post(*comm);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    if (!comm->finalized || comm->state != ncclSuccess)
        return refuse(ncclInvalidUsage, "destroying it now would block");
    return release(comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
    if (is_set("hang_abort", comm->gpu)) hang();
    return release(comm);
}

ncclResult_t ncclGroupStart() {
    ++group_depth;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
    if (group_depth == 0) return refuse(ncclInvalidUsage, "no group was started");
    return --group_depth == 0 && grouped != nullptr ? post(*std::exchange(grouped, nullptr)) : ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* in, void* out, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t comm, cudaStream_t stream) {
    return add(comm, {Kind::all_reduce, count, operation == ncclSum ? 0 : -1, in, out}, type, stream);
}

ncclResult_t ncclReduceScatter(const void* in, void* out, std::size_t count, ncclDataType_t type,
                               ncclRedOp_t operation, ncclComm_t comm, cudaStream_t stream) {
    return add(comm, {Kind::reduce_scatter, count, operation == ncclSum ? 0 : -1, in, out}, type, stream);
}

ncclResult_t ncclAllGather(const void* in, void* out, std::size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
    return add(comm, {Kind::all_gather, count, 0, in, out}, type, stream);
}

ncclResult_t ncclBroadcast(const void* in, void* out, std::size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
    return add(comm, {Kind::broadcast, count, root, in, out}, type, stream);
}

ncclResult_t ncclSend(const void* in, std::size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    return add(comm, {Kind::send, count, peer, in, nullptr}, type, stream);
}

ncclResult_t ncclRecv(void* out, std::size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    return add(comm, {Kind::receive, count, peer, nullptr, out}, type, stream);
}
