#include "cli/commands/results/import_jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "cli/session.hpp"
#include "core/base/text.hpp"
#include "history/planning/jobs.hpp"
#include "platform/host.hpp"
#include "selector/offenders/job_trials.hpp"

namespace fleetvet::cli {

void JobImport::add(formats::SacctReading reading) {
    has_files_ = true;
    unfinished_ += reading.unfinished;
    for (const FinishedJob& job : reading.jobs)
        failed_ += job.outcome >= FinishedJob::Outcome::failed ? 1 : 0;
    if (jobs_.empty()) {
        jobs_ = std::move(reading.jobs);
    } else {
        std::ranges::move(reading.jobs, std::back_inserter(jobs_));
    }
}

void JobImport::store(history::Store& store) {
    stored = add_jobs(store, jobs_);
    known = jobs_.size() - stored;
    nodes = selector::index_jobs(jobs_, {}).nodes;
    const auto is_future = [latest = platform::current_time() + max_clock_skew](Time end) {
        return end > latest;
    };
    if (const auto count = std::ranges::count_if(jobs_, is_future, &FinishedJob::end); count > 0) {
        print_warning(
            counted(static_cast<std::size_t>(count), "job") +
            " ended in the future. sacct's times have no zone and are read as UTC, so run it with TZ=UTC");
    }
}

std::string JobImport::summary() const {
    std::string text = fmt::format("Read {} on {}, of which {} failed", counted(jobs_.size(), "job"),
                                   counted(nodes.size(), "node"), failed_);
    text += fmt::format(". Stored {}", stored);
    if (known > 0) text += fmt::format("; {} already in the store", known);
    if (unfinished_ > 0) text += fmt::format("; left out {} that had not ended or never ran", unfinished_);
    return text + ".\n";
}

report::JsonText JobImport::json() const {
    return report::JsonText()
        .add("stored", stored)
        .add("known", known)
        .add("failed", failed_)
        .add("unfinished", unfinished_);
}

}  // namespace fleetvet::cli
