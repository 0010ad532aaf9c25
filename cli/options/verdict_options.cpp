#include "cli/options/verdict_options.hpp"

#include <algorithm>

#include "cli/options/filters.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "formats/config/floors.hpp"
#include "formats/topology/topology.hpp"
#include "platform/paths.hpp"

namespace fleetvet::cli {
namespace {

/// A site's file often starts as a copy of ours, so only the entries that differ count as its own.
template <typename Entry>
std::vector<Entry> sites_or_shipped(std::vector<Entry> (*load)(const std::filesystem::path&),
                                    const std::filesystem::path& sites, const char* shipped_name) {
    std::vector<Entry> shipped = load(platform::share_folder() / "data" / shipped_name);
    if (sites.empty()) return shipped;
    std::vector<Entry> entries = load(sites);
    for (Entry& entry : entries) entry.is_sites = std::ranges::count(shipped, entry) == 0;
    return entries;
}

}  // namespace

void ResultWindow::declare(Options& options) {
    options.text("--at", "TIME", at, "Use only the results up to this time");
    options.text("--max-age", "DURATION", max_age,
                 "Results older than this are stale, such as 48h or none (default: 30d)");
}

void ResultWindow::apply(fleet::JudgeOptions& assessment) const {
    if (!at.empty()) assessment.until = std::min(assessment.until, parse_moment(at, "--at"));
    if (max_age.empty()) return;
    assessment.settings.max_age = parse_max_age(max_age);
    assessment.ages_from_now = true;
}

void VerdictOptions::declare(Options& options) {
    options.flag("--strict", strict, "Count a suspect as defective once a second run confirms it");
    options.flag("--all", all, "List every node and every finding");
    options.text("--topology", "FILE", topology,
                 "The hosts' switches: Slurm's topology.conf or .yaml, ibnetdiscover's output, or a table");
}

fleet::JudgeOptions VerdictOptions::assessment(const Session& session) const {
    const Config& config = session.config();
    fleet::JudgeOptions assessment{config.judgement};
    assessment.settings.strict = assessment.settings.strict || strict;
    assessment.floors = sites_or_shipped(formats::load_floors, config.floors, "gpu-floors.yaml");
    assessment.references =
        sites_or_shipped(formats::load_references, config.references, "gpu-references.yaml");
    if (const std::string path = topology.empty() ? config.topology.string() : topology; !path.empty())
        assessment.topology = formats::load_topology(path);
    return assessment;
}

void apply_period(const ResultFilter& filter, fleet::JudgeOptions& assessment) {
    assessment.oldest = std::max(assessment.oldest, filter.since);
    assessment.until = std::min(assessment.until, filter.until);
}

ExitStatus exit_status_of(Verdict overall) {
    if (overall == Verdict::defective) return ExitStatus::defective;
    return overall == Verdict::inconclusive ? ExitStatus::inconclusive : ExitStatus::success;
}

std::int64_t parse_positive(const std::string& text, std::string_view option) {
    const auto number = parse_integer(text);
    if (!number || *number < 1) throw Error("{} takes a whole number from 1, not {}", option, quoted(text));
    return *number;
}

}  // namespace fleetvet::cli
