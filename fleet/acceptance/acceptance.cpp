#include "fleet/acceptance/acceptance.hpp"

#include <algorithm>

#include "agent/benchmarks/catalogue.hpp"
#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "fleet/acceptance/certification.hpp"
#include "fleet/acceptance/round_review.hpp"
#include "fleet/acceptance/round_tally.hpp"
#include "fleet/acceptance/spec.hpp"
#include "fleet/analysis/suite_version.hpp"
#include "fleet/dispatch/next_task.hpp"
#include "fleet/nightly/nightly.hpp"
#include "history/ledger/acceptances.hpp"
#include "history/ledger/nights.hpp"
#include "history/ledger/roster.hpp"
#include "history/ledger/suites.hpp"
#include "history/results/result_sweep.hpp"
#include "history/results/results.hpp"
#include "platform/host.hpp"
#include "platform/interrupt.hpp"

namespace fleetvet::fleet {
namespace {

/// A longer pause makes two burn-ins of it.
constexpr std::chrono::days longest_pause{7};

history::AcceptanceRow open_acceptance(history::Store& store, const AcceptanceJob& job, bool& resumed) {
    history::Transaction transaction(store, history::Transaction::Mode::write);
    const Time now = platform::current_time();
    const std::string spec = spec_signature(job.spec);
    std::optional<history::AcceptanceRow> row = last_acceptance(store, job.signature);
    const auto is_finished = [](const Night& round) { return round.finished != unknown_time; };
    resumed = !job.fresh && row && row->finished == unknown_time && now - row->last_active < longest_pause &&
              (row->spec == spec || std::ranges::none_of(rounds_of(store, row->id), is_finished));
    const std::int64_t last = last_sequence(store);
    if (!resumed)
        row = {.signature = job.signature, .started = now, .snapshot_before = last, .snapshot_read = last};
    row->spec = spec;
    row->last_active = now;
    // Where the newest snapshots have been pruned, their numbers are given out again.
    row->snapshot_before = std::min(row->snapshot_before, last);
    row->snapshot_read = std::min(row->snapshot_read, last);
    save_acceptance(store, *row);
    add_accepted_nodes(store, row->id, job.run_spec.nodes);
    transaction.commit();
    return *row;
}

JudgeOptions delivery_options(const AcceptanceJob& job, Time started) {
    JudgeOptions options = job.assessment;
    options.floors.insert(options.floors.end(), job.spec.begin(), job.spec.end());
    options.delivery = {{job.run_spec.nodes.begin(), job.run_spec.nodes.end()}, started};
    return options;
}

class BurnIn {
public:
    BurnIn(history::Store& store, Launcher& launcher, const AcceptanceJob& job)
        : store_(store),
          launcher_(launcher),
          job_(job),
          row_(open_acceptance(store, job, outcome_.resumed)),
          view_(store, delivery_options(job, row_.started)) {}

    Acceptance run() {
        std::optional<Night> unfinished;
        for (const Night& round : rounds_of(store_, row_.id)) {
            if (round.finished == unknown_time) unfinished = round;
            if (round.finished != unknown_time) tally_.add(judgement_of_night(store_, round.id));
        }
        if (outcome_.resumed && job_.on_resume) job_.on_resume(progress());
        while (unfinished || (!is_long_enough() && !is_futile_)) {
            outcome_.interrupted = platform::interrupted() || !run_round(std::exchange(unfinished, {}));
            if (outcome_.interrupted) break;
            if (job_.on_round) job_.on_round(progress());
        }
        conclude();
        if (outcome_.interrupted) return std::move(outcome_);
        if (job_.publish) job_.publish(outcome_);
        row_.finished = outcome_.ended;
        save_acceptance(store_, row_);
        return std::move(outcome_);
    }

private:
    using Clock = std::chrono::steady_clock;

    [[nodiscard]] bool is_long_enough() const {
        return tally_.rounds() >= job_.rounds && row_.elapsed >= job_.duration;
    }

    [[nodiscard]] AcceptanceProgress progress() const {
        const auto [failed, missed] = tally_.count_failed_and_missed();
        return {.round = tally_.rounds(), .elapsed = row_.elapsed, .failed = failed, .missed = missed};
    }

    /// A kill loses the time since the last save, and never gains any.
    void count_time(bool counts, bool must_save) {
        const Clock::time_point now = Clock::now();
        if (counts) row_.elapsed += std::chrono::duration_cast<Duration>(now - counted_to_);
        counted_to_ = now;
        if (!must_save && now - saved_at_ < std::chrono::seconds{1}) return;
        saved_at_ = now;
        row_.last_active = platform::current_time();
        save_acceptance(store_, row_);
    }

    /// Takes those that cannot be measured now out of `nodes`, and says why of each.
    [[nodiscard]] std::map<std::string, std::string> leave_out_absent(std::vector<std::string>& nodes) const {
        std::map<std::string, std::string> absent = given_up_;
        const Roster roster = load_roster(store_, platform::current_time());
        for (const std::string& node : nodes) {
            if (const Service state = roster.service_of(node); state != Service::active)
                absent[node] = fmt::format("it is {}, until `fleetvet node clear`",
                                           state == Service::retired ? "retired" : "in maintenance");
        }
        std::erase_if(nodes, [&](const std::string& node) { return absent.contains(node); });
        for (const std::string& node : leave_asleep(launcher_, nodes))
            absent[node] = "it is powered down, and left asleep without --wake";
        return absent;
    }

    [[nodiscard]] RunSpec round_campaign() {
        RunSpec run_spec = job_.run_spec;
        // Under its own name, it would take the place of the suite that the nights have put in force.
        run_spec.suite.name = "accept " + run_spec.suite.name;
        run_spec.on_load = [this](const std::string& node, Duration took, const std::string& boot) {
            add_exposure(store_, row_.id, node, {.load = took});
            if (!boot.empty()) note_boot(store_, row_.id, node, boot);
        };
        run_spec.on_progress = [this](const NightProgress& nodes) {
            count_time(nodes.running > 0 || nodes.waiting == 0, false);
            if (job_.on_progress) job_.on_progress({tally_.rounds() + 1, row_.elapsed, nodes});
        };
        return run_spec;
    }

    [[nodiscard]] Night open_round(const RunSpec& run_spec, const std::optional<Night>& unfinished) {
        history::Transaction transaction(store_, history::Transaction::Mode::write);
        const Night round =
            unfinished ? *unfinished
                       : begin_round(store_, row_.id, platform::current_time(), run_spec.nodes.size());
        record_suite(store_, round.id, version_of(run_spec.suite), run_spec.nodes, run_spec.only.empty());
        transaction.commit();
        return round;
    }

    /// The hosts that a whole scan of this round has measured.
    [[nodiscard]] std::set<std::string> scanned_in(const Night& round) {
        std::set<std::string> hosts;
        if (!job_.scan || !has_results(store_)) return hosts;
        for (const Scan& scan : view_.scans()) {
            if (scan.time < round.started || !scan.complete ||
                scan.benchmark != job_.scan->job.benchmark.name)
                continue;
            for (const ScanHost& host : scan.hosts) {
                if (host.trouble == Outcome::ok && view_.options().delivery->nodes.contains(host.name))
                    hosts.insert(host.name);
            }
        }
        return hosts;
    }

    /// False if it was interrupted.
    bool run_round(const std::optional<Night>& unfinished) {
        counted_to_ = Clock::now();
        RunSpec run_spec = round_campaign();
        const std::map<std::string, std::string> absent = leave_out_absent(run_spec.nodes);
        if (run_spec.nodes.empty())
            throw Error("none of the nodes can be tested. As for {}, {}", absent.begin()->first,
                        absent.begin()->second);
        const Night round = open_round(run_spec, unfinished);
        // A second scan would hide what the first has found.
        const bool has_scanned = unfinished && !scanned_in(round).empty();
        NightJudge judge(view_);
        NightReport report;
        const MeasuredNight measured = measure_night(judge, launcher_, round, run_spec, run_spec,
                                                     has_scanned ? std::nullopt : job_.scan, report);
        for (const auto& [warning, nodes] : measured.results.warnings)
            warnings_[warning].insert(nodes.begin(), nodes.end());
        count_time(true, true);

        history::Transaction transaction(store_, history::Transaction::Mode::write);
        const RoundReview review = review_round(
            view_, std::move(report.judgement),
            {round, tally_.rounds() == 0, row_.snapshot_read, run_spec, measured.results, absent});
        if (report.interrupted) {
            tally_.add_unfinished(review.judgement);
            return false;
        }
        if (tally_.rounds() == 0 && review.has_measured)
            check_spec_by_results(job_.spec, run_spec, review.layouts, view_.index());
        finish_night(store_, round.id, review.judgement, platform::current_time());
        for (const std::string& node : scanned_in(round)) add_exposure(store_, row_.id, node, {.scans = 1});
        row_.snapshot_read = last_sequence(store_);
        count_time(true, true);
        transaction.commit();

        tally_.add(judgement_of_night(store_, round.id));
        is_futile_ = !review.has_measured;
        // It can no longer be certified, and each further round would wait a whole window for it.
        for (const auto& [node, tasks] : measured.results.tasks) {
            if (tasks.back().state == Task::State::not_free)
                given_up_[node] =
                    fmt::format("it was left out after round {}, in which it was not free", tally_.rounds());
        }
        return true;
    }

    void note_benchmarks_left_out() {
        const RunSpec& run_spec = job_.run_spec;
        std::set<std::string> named(outcome_.benchmarks.begin(), outcome_.benchmarks.end());
        const auto note = [&](std::vector<std::string> names, std::string_view why) {
            std::erase_if(names, [&](const std::string& name) { return !named.insert(name).second; });
            if (!names.empty()) outcome_.not_tested[fmt::format("{}: {}", join(names, ", "), why)];
        };
        if (!run_spec.only.empty()) {
            for (std::vector<std::string>& phase : phases_of(run_spec.suite, {}))
                note(std::move(phase), "left out by --only");
        }
        std::vector<std::string> of_suite;
        for (const agent::SuiteEntry& entry : run_spec.suite.entries) of_suite.push_back(entry.name);
        note(of_suite, "no storage target was given");
        if (!outcome_.network.empty()) named.insert(job_.scan->job.benchmark.name);
        note(agent::benchmark_names(), "not in the suite");
    }

    void note_network() {
        std::vector<std::string> unscanned;
        std::size_t scans = 0;
        for (const DeliveredNode& node : outcome_.nodes) {
            scans = std::max(scans, node.scans);
            if (node.scans == 0) unscanned.push_back(node.node);
        }
        if (scans > 0 && job_.scan) {
            const ScanJob& scan = job_.scan->job;
            outcome_.network = fmt::format("{} with {}, in {} mode", counted(scans, "scan"),
                                           scan.benchmark.name, to_string(scan.mode));
            if (!unscanned.empty())
                outcome_.not_tested["the network: a node that has no card, or is not fit, is not scanned"] =
                    unscanned;
        } else if (!outcome_.interrupted) {
            outcome_.not_tested["the network: " +
                                (!job_.scan ? job_.why_no_scan
                                 : job_.scan->was_asked_for
                                     ? "a scan needs four nodes that are fit for it"
                                     : "a scan needs four nodes that have RDMA cards and are fit for it")];
        }
    }

    void conclude() {
        outcome_.id = row_.id;
        outcome_.started = row_.started;
        outcome_.elapsed = row_.elapsed;
        outcome_.rounds = tally_.rounds();
        outcome_.suite = job_.run_spec.suite.name;
        outcome_.benchmarks = benchmarks_run_by(job_.run_spec);
        outcome_.spec = job_.spec;
        outcome_.is_one_machine = !job_.run_spec.nodes_are_hosts && job_.run_spec.nodes.size() > 1;
        certify(view_, row_, tally_, outcome_);
        note_network();
        note_benchmarks_left_out();
        for (const auto& [warning, nodes] : warnings_)
            outcome_.warnings.push_back(compress_hostlist({nodes.begin(), nodes.end()}) + ": " + warning);
        if (is_futile_ && !is_long_enough())
            outcome_.warnings.push_back(
                fmt::format("it ended early, since nothing was measured in round {}", tally_.rounds()));
        outcome_.ended = platform::current_time();
    }

    history::Store& store_;
    Launcher& launcher_;
    const AcceptanceJob& job_;
    Acceptance outcome_;
    history::AcceptanceRow row_;
    FleetView view_;
    RoundTally tally_;
    std::map<std::string, std::string> given_up_;
    std::map<std::string, std::set<std::string>> warnings_;
    bool is_futile_ = false;
    Clock::time_point counted_to_;
    Clock::time_point saved_at_;
};

}  // namespace

Acceptance run_acceptance(history::Store& store, Launcher& launcher, const AcceptanceJob& job) {
    check_spec_by_suite(job.spec, job.run_spec);
    const platform::InterruptGuard guard;
    launcher.clean_up();
    return BurnIn(store, launcher, job).run();
}

}  // namespace fleetvet::fleet
