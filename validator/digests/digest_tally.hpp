#pragma once

// The digests that devices gave for one piece of deterministic work.

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/results/snapshot.hpp"

namespace fleetvet::validator {

/// A result that has a digest, and is of one device or node.
struct DigestResult {
    const Snapshot* snapshot = nullptr;
    std::uint32_t index = 0;

    /// Equal for results that may be compared: the cohort, benchmark, metric, model, versions and
    /// `digest_of`.
    std::uint64_t work = 0;

    [[nodiscard]] const Series& series() const { return snapshot->series(index); }
    [[nodiscard]] const std::string& digest() const { return snapshot->remark(index).digest; }
};

/// In order of `index`. Those between devices are left out, since either end may be at fault.
[[nodiscard]] std::vector<DigestResult> digests_in(const Snapshot& snapshot);

class DigestTally {
public:
    /// Adds all of one node's results. A device has one vote, which its results share.
    void add(std::span<const DigestResult> results);

    /// The digest of a clear majority, or null.
    [[nodiscard]] const std::string* majority() const;

    /// Faults that are independent do not give the same wrong bits. So a digest of several nodes is another
    /// way to do the work, and no part's fault.
    [[nodiscard]] bool is_variant(const std::string& digest) const;

    /// The same holds where the nodes are too few for that, and each of them has given it.
    [[nodiscard]] bool is_on_every_node(const std::string& digest) const {
        return nodes_ > 1 && nodes_with(digest) == nodes_;
    }

    [[nodiscard]] std::size_t devices() const { return devices_; }
    [[nodiscard]] std::size_t nodes() const { return nodes_; }
    [[nodiscard]] std::size_t digests() const { return support_.size(); }
    [[nodiscard]] std::size_t devices_with(const std::string& digest) const {
        return support_.at(digest).devices;
    }
    /// The most devices that gave one digest.
    [[nodiscard]] std::size_t most_devices() const;
    [[nodiscard]] std::size_t nodes_with(const std::string& digest) const {
        return support_.contains(digest) ? support_.at(digest).nodes : 0;
    }

private:
    struct Support {
        double votes = 0;
        std::size_t devices = 0;
        std::size_t nodes = 0;
    };

    std::map<std::string, Support> support_;
    std::size_t devices_ = 0;
    std::size_t nodes_ = 0;
};

/// Whether three devices among one node's `results` gave `digest`, or both of two, or no two of four or more
/// agree. What sets them apart is then something that they share.
[[nodiscard]] bool is_shared_in_node(std::span<const DigestResult> results, const std::string& digest);

}  // namespace fleetvet::validator
