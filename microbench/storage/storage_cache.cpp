/* benchmark:
summary: The speed-up and usable size of the node's read cache
hardware: host
timeout: 15m
parameters:
  size: {kind: size, summary: of the largest working set}
  epochs: {kind: count, summary: "over each working set, the first included"}
  pause: {kind: duration, summary: "between epochs, for the cache to fill and evict"}
  min_speedup: {kind: number, summary: that shows a cache}
  readers: {kind: count, summary: threads that read}
  max_wait: {kind: duration, summary: for files written through another target to appear}
shares: [targets]
*/

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/random.hpp"
#include "core/base/text.hpp"
#include "microbench/storage/data_set.hpp"
#include "microbench/storage/target_session.hpp"

namespace fleetvet::microbench::storage {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t eighths = 8;

/// A cache starts to evict before it is full, so only this share of its size is asked of it.
constexpr double promised_share = 0.75;

/// A working set with more misses than this does not fit.
constexpr double max_misses = 0.25;

struct WorkingSetResult {
    std::uint64_t size_bytes = 0;
    double later_bytes_per_second = 0;  ///< Of the best later epoch: nothing makes one too fast.
};

/// Reads ever larger working sets, each of which begins with the one before. Every epoch has the same order,
/// so an LRU cache that is too small has dropped each piece before it is asked for again.
class Sweep {
public:
    Sweep(const DataSet& set, std::vector<Piece> pieces, const Parameters& parameters)
        : set_(set),
          pieces_(std::move(pieces)),
          readers_(parameters.count("readers", 4)),
          epochs_(parameters.count("epochs", 3)),
          pause_(parameters.duration("pause", 500ms)),
          min_speedup_(parameters.number("min_speedup", 2)) {
        if (epochs_ < 2 || min_speedup_ <= 1) throw Error("epochs is at least 2, and min_speedup is above 1");
        for (const std::uint64_t share : {1U, 2U, 4U, 6U, 8U}) {
            const std::size_t count = (pieces_.size() * share + eighths - 1) / eighths;
            if (counts_.empty() || count > counts_.back()) counts_.push_back(count);
        }
    }

    void run() {
        std::size_t known = 0;
        for (const std::size_t count : counts_) {
            const std::span working_set = std::span(pieces_).first(count);
            const std::span fresh = working_set.subspan(std::exchange(known, count));
            cold_seconds_ += timed_read(fresh);
            cold_bytes_ += size_of(fresh);
            WorkingSetResult trial{size_of(working_set)};
            for (std::size_t epoch = 1; epoch < epochs_; ++epoch) {
                rest(pause_);
                trial.later_bytes_per_second =
                    std::max(trial.later_bytes_per_second,
                             static_cast<double>(trial.size_bytes) / timed_read(working_set));
            }
            trials_.push_back(trial);
            if (trials_.size() >= 3 && !fits(trial) && !fits(trials_.end()[-2])) return;
        }
    }

    [[nodiscard]] double cold_bytes_per_second() const {
        return static_cast<double>(cold_bytes_) / cold_seconds_;
    }

    /// The largest working set that fits; or if none does, the last one, as of size 0.
    [[nodiscard]] WorkingSetResult usable() const {
        const auto found = std::find_if(trials_.rbegin(), trials_.rend(),
                                        [&](const WorkingSetResult& one) { return fits(one); });
        return found == trials_.rend() ? WorkingSetResult{0, trials_.back().later_bytes_per_second} : *found;
    }

    /// The largest of the sweep's working sets, tried or not, of up to `size_bytes`; 0 if there is none.
    [[nodiscard]] std::uint64_t largest_within(std::uint64_t size_bytes) const {
        std::uint64_t largest = 0;
        for (const std::size_t count : counts_) {
            if (const std::uint64_t size = size_of(std::span(pieces_).first(count)); size <= size_bytes)
                largest = size;
        }
        return largest;
    }

private:
    static std::uint64_t size_of(std::span<const Piece> pieces) {
        std::uint64_t total = 0;
        for (const Piece& piece : pieces) total += piece.size_bytes;
        return total;
    }

    [[nodiscard]] double timed_read(std::span<const Piece> pieces) const {
        std::vector<bool> evicted(set_.items.size());
        for (const Piece& piece : pieces) {
            if (!evicted[piece.item]) set_.volume->evict(set_.items[piece.item].name);
            evicted[piece.item] = true;
        }
        const auto start = Clock::now();
        set_.read_all(pieces, readers_);
        return seconds_since(start);
    }

    /// An epoch's time lies between that of all hits and that of all misses, in proportion to its misses.
    [[nodiscard]] bool fits(const WorkingSetResult& trial) const {
        const double hit =
            1 /
            std::ranges::max(trials_, {}, &WorkingSetResult::later_bytes_per_second).later_bytes_per_second;
        const double miss = 1 / cold_bytes_per_second();
        const double taken = 1 / trial.later_bytes_per_second;
        return miss >= min_speedup_ * taken && taken - hit <= max_misses * (miss - hit);
    }

    const DataSet& set_;
    std::vector<Piece> pieces_;
    std::size_t readers_;
    std::size_t epochs_;
    Duration pause_;
    double min_speedup_;
    std::vector<std::size_t> counts_;
    std::vector<WorkingSetResult> trials_;
    std::uint64_t cold_bytes_ = 0;
    double cold_seconds_ = 0;
};

std::uint64_t promised_bytes(const StorageTarget& target) {
    return static_cast<std::uint64_t>(promised_share * static_cast<double>(target.cache_bytes));
}

std::string shortfall_of(const StorageTarget& target, std::uint64_t usable_bytes, std::uint64_t asked_bytes) {
    if (usable_bytes >= asked_bytes) return "";
    if (usable_bytes > 0) {
        return fmt::format("the cache is too small: it keeps {}, but not {}", format_size(usable_bytes),
                           format_size(asked_bytes));
    }
    return fmt::format(
        "the cache is off: later epochs are hardly faster than the first{}",
        target.origin().empty() ? ". If it keeps what is written too, the target needs same_as" : "");
}

void sweep_and_report(TargetSession& visit, const DataSet& set, std::vector<Piece> pieces,
                      std::uint64_t size_bytes) {
    Sweep sweep(set, std::move(pieces), visit.parameters);
    visit.begin_measurement();
    sweep.run();
    const WorkingSetResult usable = sweep.usable();
    // A user's data may have been in the cache before the first epoch.
    const bool was_cold = !set.patterns.empty();
    const Better if_cold = was_cold ? Better::higher : Better::unknown;
    const Better if_cached = visit.target.cache_bytes > 0 || visit.is_shared() ? if_cold : Better::unknown;
    const std::string name =
        fmt::format("cache_{}_r{}", format_size(size_bytes), visit.parameters.count("readers", 4));
    visit.report(name + "_first_bw", "GB/s", if_cold, {sweep.cold_bytes_per_second() / 1e9});
    visit.report(name + "_later_bw", "GB/s", Better::higher, {usable.later_bytes_per_second / 1e9});
    visit.report(name + "_speedup", "x", if_cached,
                 {usable.later_bytes_per_second / sweep.cold_bytes_per_second()});
    visit.report(name + "_capacity", "GB", if_cached, {static_cast<double>(usable.size_bytes) / 1e9},
                 usable.size_bytes == 0 ? "no cache is seen"
                 : usable.size_bytes == sweep.largest_within(UINT64_MAX)
                     ? "or more: no larger working set was tried"
                     : "");
    const std::uint64_t asked_bytes = sweep.largest_within(promised_bytes(visit.target));
    if (!was_cold || asked_bytes == 0) return;
    const double held =
        static_cast<double>(std::min(usable.size_bytes, asked_bytes)) / static_cast<double>(asked_bytes);
    visit.report(name + "_held", "%", Better::higher, {100 * held},
                 shortfall_of(visit.target, usable.size_bytes, asked_bytes));
}

/// Other pieces each time, so that few of a large set's are left in the cache from the last run.
void sweep_users_data(TargetSession& visit, std::uint64_t size_bytes) {
    const DataSet set = find_data_set(visit, 100'000, visit.parameters.count("readers", 4));
    std::vector<Piece> pieces = cut(set.items, large_piece_bytes);
    Random(std::random_device{}()).shuffle(pieces);
    std::size_t kept = 0;
    for (std::uint64_t total = 0; kept < pieces.size() && total < size_bytes; ++kept)
        total += pieces[kept].size_bytes;
    pieces.resize(kept);
    sweep_and_report(visit, set, std::move(pieces), size_bytes);
}

}  // namespace

void run_storage_cache(TargetSession& visit) {
    const StorageTarget& target = visit.target;
    const std::uint64_t usual_bytes =
        target.cache_bytes > 0 ? std::min(promised_bytes(target), 4 * gibibyte) : 256 * mebibyte;
    const std::uint64_t wanted_bytes = visit.parameters.size_bytes("size", usual_bytes);
    const std::uint64_t file_bytes = std::min(4 * mebibyte, wanted_bytes / 32) / page_bytes * page_bytes;
    if (file_bytes == 0) throw Error("size is at least 128KiB");
    if (target.read_only && target.origin().empty()) return sweep_users_data(visit, wanted_bytes);

    const std::size_t count = wanted_bytes / file_bytes / eighths * eighths;
    const std::size_t threads = visit.parameters.count("readers", 4);
    visit.spend(count * file_bytes);
    // Written past the cache where there is a way, since some caches keep what is written through them.
    const bool direct = target.origin().empty();
    const Workspace workspace = visit.make_workspace(direct ? target : visit.origin(), count * file_bytes);
    const CopyRemover remover(visit, workspace);
    DataSet set = write_data_set(workspace, "cached", count, file_bytes, threads);
    if (!direct) {
        set = seen_through(visit.view(), workspace, std::move(set));
        const auto start = Clock::now();
        for (const Item& item : set.items) await(*set.volume, item, start, max_wait(visit.parameters));
    }
    if (!set.evict(threads)) {
        return visit.report(
            {.outcome = Outcome::unsupported,
             .detail = "this file system does not give up its page cache, which hides any other"});
    }
    sweep_and_report(visit, set, cut(set.items, file_bytes), count * file_bytes);
}

}  // namespace fleetvet::microbench::storage
