#include "validator/digests/digest_tally.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "validator/evidence/shared_fault.hpp"

namespace fleetvet::validator {
namespace {

/// Two against one can be chance, and a split that is nearer than three to one has two sides.
constexpr std::size_t min_agreeing_devices = 3;
constexpr double clear_share = 0.75;

/// Sums of fractions of a vote depend on their order by less than this.
constexpr double vote_rounding = 1e-6;

std::uint64_t hash_onto(std::uint64_t hash, std::string_view text) {
    constexpr std::uint64_t odd_multiplier = 0x9e3779b97f4a7c15;
    return hash * odd_multiplier + std::hash<std::string_view>{}(text);
}

/// As on a node that lacks a setting for deterministic work. Three parts do not fail together.
bool all_differ(std::span<const DigestResult> results) {
    std::map<std::string_view, std::string_view> first_with;  // a device, by its digest
    std::set<std::string_view> devices;
    for (const DigestResult& one : results) {
        const std::string_view device = *devices.insert(one.series().device).first;
        if (first_with.try_emplace(one.digest(), device).first->second != device) return false;
    }
    return devices.size() > min_agreeing_devices;
}

}  // namespace

std::vector<DigestResult> digests_in(const Snapshot& snapshot) {
    std::vector<DigestResult> results;
    std::uint64_t of_snapshot = 0;
    for (const auto& [index, remark] : snapshot.remarks) {
        if (remark.digest.empty() || index >= snapshot.size()) continue;
        const Series& series = snapshot.series(index);
        if (series.outcome != Outcome::ok || !series.peer.empty() || !series.group.empty()) continue;
        if (results.empty()) {
            of_snapshot = hash_onto(0, snapshot.cohort);
            for (const auto& [name, version] : snapshot.versions)
                of_snapshot = hash_onto(hash_onto(of_snapshot, name), version);
        }
        std::uint64_t work = of_snapshot;
        for (const std::string* text : {&series.benchmark, &series.metric, &series.model, &remark.digest_of})
            work = hash_onto(work, *text);
        results.push_back({&snapshot, index, work});
    }
    return results;
}

void DigestTally::add(std::span<const DigestResult> results) {
    ++nodes_;
    for (auto one = results.begin(); one != results.end(); ++one) {
        const std::string& digest = one->digest();
        const auto is_its_device = [&](const DigestResult& other) {
            return other.series().device == one->series().device;
        };
        const auto is_its_digest = [&](const DigestResult& other) { return other.digest() == digest; };
        const auto is_both = [&](const DigestResult& other) {
            return is_its_device(other) && is_its_digest(other);
        };
        Support& support = support_[digest];
        support.votes += 1 / static_cast<double>(std::ranges::count_if(results, is_its_device));
        if (std::none_of(results.begin(), one, is_its_device)) ++devices_;
        if (std::none_of(results.begin(), one, is_both)) ++support.devices;
        if (std::none_of(results.begin(), one, is_its_digest)) ++support.nodes;
    }
}

const std::string* DigestTally::majority() const {
    for (const auto& [digest, support] : support_) {
        if (support.devices >= min_agreeing_devices &&
            support.votes + vote_rounding >= clear_share * static_cast<double>(devices_))
            return &digest;
    }
    return nullptr;
}

std::size_t DigestTally::most_devices() const {
    std::size_t most = 0;
    for (const auto& [digest, support] : support_) most = std::max(most, support.devices);
    return most;
}

bool DigestTally::is_variant(const std::string& digest) const {
    const auto found = support_.find(digest);
    return found != support_.end() && found->second.nodes >= min_sharing_nodes;
}

bool is_shared_in_node(std::span<const DigestResult> results, const std::string& digest) {
    if (all_differ(results)) return true;
    std::vector<std::string_view> with;
    for (const DigestResult& one : results) {
        if (one.digest() == digest && std::ranges::count(with, one.series().device) == 0)
            with.push_back(one.series().device);
        if (with.size() == min_agreeing_devices) return true;
    }
    const auto has_given_it = [&](const DigestResult& one) {
        return std::ranges::count(with, one.series().device) > 0;
    };
    return with.size() > 1 && std::ranges::all_of(results, has_given_it);
}

}  // namespace fleetvet::validator
