#include "fleet/analysis/marks.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <utility>

#include "core/base/text.hpp"
#include "core/results/monitors.hpp"
#include "health/xid_records.hpp"
#include "history/ledger/roster.hpp"
#include "validator/evidence/shared_fault.hpp"

namespace fleetvet::fleet {
namespace {

using history::StoredFault;

constexpr std::size_t falls_that_mark = 2;
constexpr std::size_t max_places = 64;  // of one part in its life

/// How many seconds after its boot a kernel log has the fall, if it tells.
std::optional<double> logged_at(const Record& fall) {
    for (const std::string& line : health::log_lines_in(fall)) {
        if (line.starts_with('[') && line.find("): 79,") != std::string::npos)
            return parse_number(line.substr(1, line.find(']') - 1));
    }
    return std::nullopt;
}

/// Whether the last log among `earlier` has the same GPU fall at quite another time than `later` does.
bool is_of_another_boot(const std::vector<StoredFault>& earlier, const Record& later) {
    constexpr double longest_fall = 600;  // seconds over which the driver may repeat itself
    const std::optional<double> now = logged_at(later);
    if (!now) return false;
    for (const Record& one : std::views::reverse(earlier)) {
        if (one.address != later.address || one.metric != later.metric) continue;
        return std::abs(logged_at(one).value_or(*now) - *now) > longest_fall;
    }
    return false;
}

/// Whether `later` is another fall than that of `earlier`, which is of the same node. The kernel log repeats
/// a fall until the next boot, so only a clean log or another boot sets one apart there.
bool is_new_fall(const std::vector<StoredFault>& earlier, const StoredFault& later,
                 history::PartIndex& index) {
    const bool by_log = reads_whole_log(later.benchmark);
    if (by_log && is_of_another_boot(earlier, later)) return true;
    std::string device = later.device;
    for (const Record& one : earlier) {
        if (reads_whole_log(one.benchmark) || !is_slot(one.device)) continue;
        if (one.device == later.device && !one.device_id.empty() && !later.device_id.empty() &&
            one.device_id != later.device_id)
            return true;
        device = one.device;
    }
    return index.has_result(earlier.back(), later, [&](const Layout& layout) {
        const auto shows_it_back = [&](const auto& series) {
            return series->outcome == Outcome::ok && reads_whole_log(series->benchmark) == by_log &&
                   (by_log || series->device == device);
        };
        const auto is_partial = [](const auto& series) { return series->metric == partial_log_metric; };
        return std::ranges::any_of(layout, shows_it_back) && std::ranges::none_of(layout, is_partial);
    });
}

Fall fall_of(const std::vector<StoredFault>& results, history::PartIndex& index) {
    Fall fall{.onset = results[0].time};
    std::map<std::tuple<std::string, std::string, std::string>, std::string> known_ids;
    for (const Record& stored : results) {
        Record result = stored;
        const auto [known, is_new] = known_ids.try_emplace({result.device, result.address, result.device_id});
        if (is_new) index.identify(result);
        if (is_new) known->second = result.device_id;
        result.device_id = known->second;
        // That record counts the GPUs that have left the bus, and names only the first.
        if (result.metric == "lost_gpus" && !result.values.empty() && result.values[0] > 1)
            fall.is_of_node = true;
        const auto same = std::ranges::find_if(fall.gpus, [&](const Record& other) {
            if (!other.device_id.empty() && !result.device_id.empty())
                return other.device_id == result.device_id;
            return other.device == result.device || !is_slot(other.device) != !is_slot(result.device);
        });
        if (same == fall.gpus.end()) {
            fall.gpus.push_back(std::move(result));
        } else if (same->device_id.empty() || !result.device_id.empty()) {
            *same = std::move(result);
        }
    }
    fall.is_of_node = fall.is_of_node || fall.gpus.size() > 1;
    return fall;
}

/// The wrong results of one cohort in one benchmark, weighed a round at a time. A round's are the test's
/// fault if most of the nodes went wrong then, or in their next run. A part that is tried in one node after
/// another votes only in the first.
class WrongResults {
public:
    /// `results` are oldest first.
    WrongResults(std::vector<const Record*> results, const SuitesInForce& suites, history::PartIndex& index)
        : results_(std::move(results)), suites_(suites), index_(index) {
        std::map<std::string, std::string> first_nodes;  // by part
        std::map<std::string, bool> is_one_part;
        for (const Record* result : results_) {
            const std::string& id = result->device_id;
            const bool has_moved = first_nodes.try_emplace(id, result->node).first->second != result->node;
            if (has_moved && !is_one_part.contains(id)) is_one_part[id] = names_one_part(id, index, suites);
            if (!has_moved || !is_one_part[id]) times_[result->node].push_back(result->time);
        }
        if (times_.size() > 1) cohort_ = index.nodes_of(results_[0]->cohort);
    }

    /// Adds those that are not the test's fault.
    void add_own(std::vector<Record>& own) {
        for (auto first = results_.begin(); first != results_.end();) {
            const auto end = std::find_if(first, results_.end(), [&](const Record* later) {
                return suites_.start_of_round(later->time) > (*first)->time;
            });
            const bool is_shared =
                is_broken(suites_.start_of_round((*first)->time), (*first)->time, end[-1]->time);
            for (; first != end; ++first) {
                is_excused_[(*first)->node] = is_shared;
                if (!is_shared) own.push_back(**first);
            }
        }
    }

private:
    enum class Vote { none, sound, wrong };

    [[nodiscard]] bool has_passed(const std::string& node, Time after, Time before) const {
        return index_.has_result(node, after, before, [&](const Layout& layout) {
            const auto has = [&](Outcome outcome) {
                return std::ranges::any_of(layout, [&](const auto& series) {
                    return series->outcome == outcome && series->benchmark == results_[0]->benchmark;
                });
            };
            return has(Outcome::ok) && !has(Outcome::failed);
        });
    }

    /// The round began at `start`, and its wrong results lie from `first` to `last`.
    [[nodiscard]] Vote vote_of(const std::string& node, Time start, Time first, Time last) const {
        const auto own = times_.find(node);
        const std::span<const Time> times = own == times_.end() ? std::span<const Time>() : own->second;
        const auto next = std::ranges::lower_bound(times, first);
        // What stands from an earlier round says that the test is still broken, or is a known fault.
        const bool stands = next != times.begin() && !has_passed(node, next[-1], first);
        if (stands && is_excused_.at(node)) return Vote::wrong;
        const Time wrong_at = next == times.end() ? Time::max() : *next;
        if (wrong_at > last && has_passed(node, start - Duration{1}, wrong_at)) return Vote::sound;
        return next == times.end() || stands ? Vote::none : Vote::wrong;
    }

    [[nodiscard]] bool is_broken(Time start, Time first, Time last) const {
        std::map<Vote, std::size_t> votes;
        for (auto node = cohort_.begin(); node != cohort_.end() && votes[Vote::sound] < times_.size(); ++node)
            ++votes[vote_of(*node, start, first, last)];
        if (votes[Vote::wrong] >= validator::min_sharing_nodes)
            return votes[Vote::wrong] > votes[Vote::sound];
        // Two that were measured alone wait for the rest to tell, but must not slip back by a clean run.
        return votes[Vote::wrong] == 2 && votes[Vote::sound] == 0 && votes[Vote::none] > 0 &&
               std::ranges::none_of(
                   times_, [&](const auto& node) { return has_passed(node.first, last, Time::max()); });
    }

    std::vector<const Record*> results_;
    const SuitesInForce& suites_;
    history::PartIndex& index_;
    std::map<std::string, std::vector<Time>> times_;  // by node
    std::vector<std::string> cohort_;
    std::map<std::string, bool> is_excused_;  // by node, for its latest round so far
};

/// Whether the part's slot had another part when it was next seen after the word, and before `next_seen`.
bool was_replaced(const history::Word& word, Time next_seen, history::PartIndex& index) {
    std::string slot;
    for (const Stay& stay : index.stays_in(word.node)) {
        if (stay.first_seen > word.time && !slot.empty() && stay.device == slot)
            return stay.first_seen < next_seen;
        if (stay.first_seen <= word.time && stay.device_id == word.device_id && is_slot(stay.device))
            slot = stay.device;
    }
    return false;
}

/// When a person last vouched for the part. A word on a node is no word on a part that had been taken out of
/// it, which only later results show.
std::optional<Time> last_word_on(const std::string& id, const std::vector<history::Word>& words,
                                 history::PartIndex& index) {
    for (const history::Word& word : std::views::reverse(words)) {
        if (word.device_id != id) continue;
        const std::vector<Stay> after = index.sightings(id, word.time);
        const std::vector<Stay> before = index.sightings(id, Time::min(), word.time);
        if (after.empty() && before.empty()) continue;
        const Stay& nearest =
            after.empty() ? *std::ranges::max_element(before, {}, &Stay::last_seen) : after[0];
        if (nearest.node == word.node &&
            !was_replaced(word, after.empty() ? Time::max() : nearest.first_seen, index))
            return word.time;
    }
    return std::nullopt;
}

/// The results that count toward a mark, each with its part's id where that can be told. Oldest first.
std::vector<Record> marking_results(const std::vector<StoredFault>& faults, const SuitesInForce& suites,
                                    history::PartIndex& index) {
    std::vector<Record> results;
    std::map<std::pair<std::string, std::string>, std::vector<const Record*>> wrong;
    for (const Record& fault : faults) {
        if (fault.fault == FaultKind::memory) results.push_back(fault);
        if (fault.fault == FaultKind::corruption) wrong[{fault.cohort, fault.benchmark}].push_back(&fault);
    }
    for (auto& [test, of_test] : wrong) WrongResults(std::move(of_test), suites, index).add_own(results);
    for (Record& result : results) index.identify(result);
    for (Fall& fall : falls_in(faults, index)) {
        if (!fall.is_of_node) results.push_back(std::move(fall.gpus[0]));
    }
    std::ranges::stable_sort(results, {}, &Record::time);
    return results;
}

/// When the node was last seen to get another part in the slot, if the part has not come back to it since.
Time departure_from(const Stay& place, history::PartIndex& index) {
    Time departure = Time::max();
    for (const Stay& stay : index.stays_in(place.node)) {
        if (stay.device != place.device) continue;
        departure = stay.device_id == place.device_id ? Time::max() : std::min(departure, stay.first_seen);
    }
    return departure;
}

}  // namespace

bool names_one_part(const std::string& device_id, history::PartIndex& index, const SuitesInForce& suites) {
    const std::vector<Stay> places = index.sightings(device_id);
    if (places.size() < 2 || places.size() > max_places) return places.size() == 1;
    std::vector<Time> departures;
    departures.reserve(places.size());
    for (const Stay& place : places) departures.push_back(departure_from(place, index));
    for (std::size_t i = 0; i < places.size(); ++i) {
        const Stay& place = places[i];
        std::set<std::string_view> nodes;  // that got it within a round, and had not been seen to lose it
        for (std::size_t k = 0; k < places.size(); ++k) {
            const Stay& other = places[k];
            const bool is_elsewhere =
                other.node != place.node ||
                (other.device != place.device && is_slot(other.device) && is_slot(place.device));
            if (is_elsewhere && other.last_seen == place.last_seen && place.last_seen != unknown_time &&
                std::min(departures[i], departures[k]) > place.last_seen)
                return false;
            if (other.first_seen <= place.first_seen && departures[k] > place.first_seen &&
                other.first_seen >= suites.start_of_round(place.first_seen))
                nodes.insert(other.node);
        }
        if (nodes.size() > 2) return false;
    }
    return true;
}

std::vector<Fall> falls_in(const std::vector<StoredFault>& faults, history::PartIndex& index) {
    std::map<std::string, std::vector<StoredFault>> standing;  // by node
    std::vector<Fall> falls;
    for (const StoredFault& fault : faults) {
        const bool names_gpu = !fault.device.empty() || !fault.address.empty() || !fault.device_id.empty();
        if (fault.fault != FaultKind::lost || !names_gpu) continue;
        std::vector<StoredFault>& results = standing[fault.node];
        if (!results.empty() && is_new_fall(results, fault, index))
            falls.push_back(fall_of(std::exchange(results, {}), index));
        results.push_back(fault);
    }
    for (const auto& [node, results] : standing) falls.push_back(fall_of(results, index));
    std::ranges::stable_sort(falls, {}, &Fall::onset);
    return falls;
}

std::vector<PartMark> find_marks(history::Store& store, const validator::EvidenceRules& rules, Time until) {
    if (!has_failures(store)) return {};
    history::PartIndex index(store, until);
    std::vector<StoredFault> faults = index.faults();
    std::erase_if(faults, [&](const Record& one) { return one.time < rules.since; });
    const std::vector<history::Word> words = words_on_parts(store, until);
    std::map<std::string, bool> is_followed;
    std::map<std::tuple<std::string, std::string, std::string, FaultKind>, PartMark> marks;
    for (Record& result : marking_results(faults, rules.suites, index)) {
        const std::string& id = result.device_id;
        const auto [followed, is_new] = is_followed.try_emplace(id);
        if (is_new) followed->second = names_one_part(id, index, rules.suites);
        if (followed->second ? last_word_on(id, words, index) >= result.time
                             : rules.roster.has_cleared(result.node, result.time))
            continue;
        const std::string none;
        const std::string& slot = result.device.empty() ? result.address : result.device;
        PartMark& mark = marks
                             .try_emplace({id, followed->second ? none : result.node,
                                           followed->second ? none : slot, result.fault},
                                          PartMark{.times = 0, .is_followed = followed->second})
                             .first->second;
        ++mark.times;
        mark.fault = std::move(result);
    }
    std::vector<PartMark> standing;
    for (auto& [key, mark] : marks) {
        if (mark.fault.fault != FaultKind::lost || mark.times >= falls_that_mark)
            standing.push_back(std::move(mark));
    }
    return standing;
}

}  // namespace fleetvet::fleet
