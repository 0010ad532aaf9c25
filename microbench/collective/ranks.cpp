#include "microbench/collective/ranks.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/collective/communicator.hpp"
#include "microbench/gpu/runtime/executor.hpp"
#include "platform/files.hpp"
#include "platform/host.hpp"

namespace fleetvet::microbench {
namespace {

using Clock = std::chrono::steady_clock;
using Text = std::array<char, 256>;

/// What each process tells the others at the start.
struct Greeting {
    Text node{};
    Text first_gpu{};
    Text problem{};
    Outcome outcome = Outcome::ok;
    std::size_t gpus = 0;
    std::size_t min_memory_bytes = 0;
};

Text to_text(std::string_view words) {
    Text text{};
    words.copy(text.data(), text.size() - 1);
    return text;
}

Greeting greeting_of(const GpuSurvey& survey, const std::string& node) {
    Greeting greeting{.node = to_text(node), .gpus = survey.usable.size()};
    if (!survey.left_out.empty()) {
        const auto broken = std::ranges::find(survey.left_out, Outcome::failed, &Record::outcome);
        const Record& worst = broken != survey.left_out.end() ? *broken : survey.left_out.front();
        greeting.problem = to_text(worst.detail);
        // The GPU's own benchmarks lay the blame, on the right device.
        greeting.outcome = worst.outcome == Outcome::failed ? Outcome::error : worst.outcome;
    } else {
        greeting.first_gpu = to_text(survey.usable.front().identity.uuid);
        greeting.min_memory_bytes = std::ranges::min(survey.usable, {}, &Gpu::memory_bytes).memory_bytes;
    }
    return greeting;
}

/// Why the group cannot run, if it cannot.
std::optional<Record> objection_to(const std::vector<Greeting>& greetings, std::size_t count,
                                   std::size_t least) {
    std::set<std::string> first_gpus;
    for (const Greeting& greeting : greetings) {
        if (greeting.outcome != Outcome::ok) {
            const std::string where =
                greetings.size() > 1 ? fmt::format("on {}, ", greeting.node.data()) : "";
            return Record{.outcome = greeting.outcome, .detail = where + greeting.problem.data()};
        }
        if (!first_gpus.insert(greeting.first_gpu.data()).second) {
            return Record{.outcome = Outcome::error,
                          .detail = fmt::format("two processes on {} share a GPU; start one process a node",
                                                greeting.node.data())};
        }
    }
    if (count >= least) return std::nullopt;
    return Record{.outcome = Outcome::unsupported,
                  .detail = fmt::format("it needs {}, and has {}", counted(least, "GPU"), count)};
}

std::string nccl_version() {
    int code = 0;
    check_nccl(ncclGetVersion(&code), "ncclGetVersion");
    return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

}  // namespace

template <typename Value>
std::vector<Value> Ranks::all_gather(const Value& mine) const {
    const std::string bytes = world_.all_gather({reinterpret_cast<const char*>(&mine), sizeof mine},
                                                patience_for("the other nodes"));
    if (bytes.size() != world_.size * sizeof mine)
        throw GpuFault(Outcome::error, "the nodes run different versions or parameters");
    std::vector<Value> all(world_.size);
    std::memcpy(static_cast<void*>(all.data()), bytes.data(), all.size() * sizeof mine);
    return all;
}

bool Ranks::assemble(const GpuSurvey& survey, const std::string& node, std::size_t least) {
    local_ = survey.usable;
    node_ = node;
    const std::vector<Greeting> greetings = all_gather(greeting_of(survey, node));
    min_memory_bytes_ = std::ranges::min(greetings, {}, &Greeting::min_memory_bytes).min_memory_bytes;
    for (std::size_t process = 0; process < greetings.size(); ++process) {
        if (process == world_.index) first_rank_ = count_;
        count_ += greetings[process].gpus;
        const std::string name = greetings[process].node.data();
        if (std::ranges::find(nodes_, name) == nodes_.end()) nodes_.push_back(name);
    }
    if (const auto objection = objection_to(greetings, count_, least)) {
        if (world_.index == 0 || has_own_agent()) print(*objection);
        return false;
    }
    versions_ = local_.front().versions;
    versions_["nccl"] = nccl_version();
    if (world_.index == 0) check_nccl(ncclGetUniqueId(&id_), "ncclGetUniqueId");
    id_ = all_gather(id_).front();
    return true;
}

std::size_t Ranks::rank_of(const Gpu& gpu) const {
    return first_rank_ +
           static_cast<std::size_t>(std::ranges::find(local_, gpu.ordinal, &Gpu::ordinal) - local_.begin());
}

std::string Ranks::label() const {
    return spans_processes() ? fmt::format("{}node_{}gpu", nodes_.size(), count_)
                             : fmt::format("{}gpu", count_);
}

std::function<void()> Ranks::patience_for(std::string_view what) const {
    return [this, what, start = Clock::now()] {
        if (failed_) throw GpuFault(Outcome::error, "another rank failed");
        const auto waited = Clock::now() - start;
        if (waited > timeout_)
            throw GpuFault(Outcome::timeout, "waited {} for {}", format_duration(timeout_), what);
        // Timing is by events, so a late wake-up costs no accuracy, and NCCL's threads need the cores.
        if (waited < std::chrono::microseconds{200}) {
            std::this_thread::yield();
        } else {
            std::this_thread::sleep_for(std::chrono::microseconds{50});
        }
    };
}

void Ranks::await(std::string_view what, const std::function<bool()>& done) const {
    const std::function<void()> keep_waiting = patience_for(what);
    while (!done()) keep_waiting();
}

double Ranks::largest(double value) {
    std::unique_lock lock(meeting_);
    const std::size_t meeting = meetings_;
    largest_so_far_ = arrived_ == 0 ? value : std::max(largest_so_far_, value);
    if (++arrived_ == local_.size()) {
        arrived_ = 0;
        agreed_ = std::ranges::max(all_gather(largest_so_far_));
        ++meetings_;
        return agreed_;
    }
    lock.unlock();
    await("the other GPUs", [&] { return meetings_ != meeting; });
    return agreed_;  // it cannot change before this thread comes to the next meeting
}

void Ranks::print(Record record) const {
    record.versions = versions_;
    if (!spans_processes()) {
        for (const Gpu& gpu : local_) record.group.push_back(gpu.identity.name);
        // A published floor is for a group of one model.
        const auto alike = [&](const Gpu& gpu) {
            return gpu.identity.model == local_.front().identity.model;
        };
        if (!local_.empty() && std::ranges::all_of(local_, alike))
            record.model = local_.front().identity.model;
        return emit(std::move(record));
    }
    record.group = has_own_agent() ? world_.members : nodes_;
    if (has_own_agent() || nodes_.empty()) return emit(std::move(record));
    for (const std::string& node : nodes_) {
        record.node = node;
        emit(record);
    }
}

void Ranks::report(const Gpu& from, Record result) const {
    if (rank_of(from) == (has_own_agent() ? first_rank_ : 0)) print(std::move(result));
}

void Ranks::fail(Record fault) {
    if (failed_.exchange(true)) return;
    // A rank sees what any other may have caused, so the record names no device. Across nodes it cannot
    // even name the node, and must not count against them all; only a scan can find out which it was.
    if (!fault.device.empty()) {
        fault.detail += fmt::format(" (seen by {}{})", fault.device, spans_processes() ? " of " + node_ : "");
    }
    if (spans_processes() && !has_own_agent() && fault.outcome == Outcome::failed)
        fault.outcome = Outcome::error;
    print({.metric = fault.metric, .outcome = fault.outcome, .detail = fault.detail, .fault = fault.fault});
}

bool run_ranks(const Parameters& parameters, const World& world, std::size_t min_gpus,
               const std::function<void(GpuSession&, Ranks&)>& work, const Versions& libraries) {
    const Duration timeout = stall_timeout(parameters);
    const std::size_t least = parameters.count("min_gpus", min_gpus);
    // Within an NVL72 rack NCCL would cross NVLink, and leave untested the network that is to be blamed.
    if (world.size > 1 && ::setenv("NCCL_MNNVL_ENABLE", "0", 0) != 0)
        throw Error("cannot set NCCL_MNNVL_ENABLE: {}", platform::last_system_error());
    const auto ranks = std::make_shared<Ranks>(world, timeout);
    GpuSurvey survey = survey_gpus(parameters);
    for (Gpu& gpu : survey.usable) gpu.versions.insert(libraries.begin(), libraries.end());
    try {
        if (!ranks->assemble(survey,
                             parameters.text("node", world.members.empty() ? platform::host_name()
                                                                           : world.members[world.index]),
                             least))
            return true;
    } catch (const GpuFault& fault) {
        ranks->fail(fault.record());
        return false;
    }
    // The ranks keep the deadline themselves. The crew's longer one is for a call that never returns.
    PerGpuExecutor scan_runner(timeout + timeout / 2,
                               [ranks](Record fault) { ranks->fail(std::move(fault)); });
    scan_runner.run(survey.usable, [ranks, work](GpuSession& session) { work(session, *ranks); });
    return !ranks->failed();
}

}  // namespace fleetvet::microbench
