#include "formats/incidents/sacct.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "formats/incidents/sacct_table.hpp"
#include "formats/text/time_column.hpp"

namespace fleetvet::formats {
namespace {

using SacctOutcome = FinishedJob::Outcome;
using SacctFields = SacctTable::Fields;

constexpr std::size_t longest_sacct_name = 255;
constexpr std::int64_t max_job_parts = 128;  // Slurm's limit for a heterogeneous job
constexpr std::size_t max_nodes_named = 20 * max_sacct_jobs;

struct SlurmState {
    std::string_view name;
    std::string_view code;
    std::optional<SacctOutcome> outcome;  ///< None if the job has not ended, or goes on in another row.
};

constexpr SlurmState slurm_states[]{
    {"completed", "cd", SacctOutcome::completed},
    {"failed", "f", SacctOutcome::failed},
    {"node_fail", "nf", SacctOutcome::node_failure},
    {"boot_fail", "bf", SacctOutcome::node_failure},
    {"launch_failed", "lf", SacctOutcome::failed},
    {"cancelled", "ca", SacctOutcome::stopped},
    {"timeout", "to", SacctOutcome::stopped},
    {"out_of_memory", "oom", SacctOutcome::stopped},
    {"preempted", "pr", SacctOutcome::stopped},
    {"deadline", "dl", SacctOutcome::stopped},
    {"requeued", "rq", SacctOutcome::stopped},
    {"requeue_hold", "rh", SacctOutcome::stopped},
    {"requeue_fed", "rf", SacctOutcome::stopped},
    {"special_exit", "se", SacctOutcome::stopped},
    {"pending", "pd"},
    {"running", "r"},
    {"suspended", "s"},
    {"resizing", "rs"},
    {"revoked", "rv"},
    {"completing", "cg"},
    {"configuring", "cf"},
    {"stopped", "st"},
    {"signaling", "si"},
    {"stage_out", "so"},
    {"resv_del_hold", "rd"},
};

/// Takes "CANCELLED by 123", and "OUT_OF_ME+" where only one state begins so.
std::optional<SacctOutcome> outcome_of_state(std::string_view state) {
    const std::string word = to_lower(state.substr(0, state.find_first_of(" +")));
    const SlurmState* begun = nullptr;
    int matches = 0;
    for (const SlurmState& known : slurm_states) {
        if (word == known.name || word == known.code) return known.outcome;
        if (!state.ends_with('+') || !known.name.starts_with(word)) continue;
        begun = &known;
        ++matches;
    }
    if (matches != 1) throw Error("its state {} is not one of Slurm's", quoted(state));
    return begun->outcome;
}

/// [DAYS-][HOURS:]MINUTES:SECONDS, or the seconds of ElapsedRaw.
Duration parse_elapsed(std::string_view text) {
    constexpr std::int64_t most = 1'000'000'000;
    const auto number = [&](std::string_view digits) {
        const std::optional<std::int64_t> value = parse_integer(digits);
        if (!value || *value < 0 || *value > most)
            throw Error("its elapsed time {} cannot be read", quoted(text));
        return *value;
    };
    const std::size_t dash = text.find('-');
    const std::vector<std::string> parts = split(text.substr(dash + 1), ':');
    std::int64_t seconds = 0;
    for (const std::string& part : parts) seconds = 60 * seconds + number(parts.size() > 3 ? "" : part);
    if (dash != std::string_view::npos) seconds += 86400 * number(text.substr(0, dash));
    return std::chrono::seconds{std::min(seconds, most)};
}

bool names_nothing(std::string_view field) {
    return field.empty() || field == "Unknown" || field == "None" || field.starts_with("None ") ||
           field == "(null)";
}

class SacctReader {
public:
    SacctReader(const SacctTable& table, const std::string& file, DateOrder date_order)
        : table_(table), file_(file), times_(date_order) {
        std::vector<std::string> missing;
        if (!nodes_) missing.emplace_back("NodeList");
        if (!end_ && !(start_ && elapsed_)) missing.emplace_back("End");
        if (!missing.empty())
            throw Error("{} is sacct's output, but lacks {}; use `{}`", file, join(missing, " and "),
                        sacct_command);
        if (!user_) {
            reading_.notes.warnings.push_back(
                file + " has no User column, so a user whose jobs often fail can make a node look bad");
        }
    }

    SacctReading read() && {
        table_.for_each_row([&](const SacctTable::Row& row) {
            if (row.readings.size() != 1 || !end_) return;
            // sacct's own spelling reads only one way.
            const std::string_view end = row.readings[0][*end_];
            if (!names_nothing(end) && end.find('T') == std::string_view::npos) times_.see(end);
        });
        table_.for_each_row([&](const SacctTable::Row& row) {
            try {
                add(row);
            } catch (const Error& error) {
                reading_.notes.add_bad_row(file_, row.line, error.what());
            }
            if (reading_.jobs.size() > max_sacct_jobs || nodes_named_ > max_nodes_named) {
                throw Error(
                    "{}:{}: over {} jobs, or host lists of over {} nodes in all; import the file in parts",
                    file_, row.line, max_sacct_jobs, max_nodes_named);
            }
        });
        if (steps_ > 0 && reading_.jobs.empty() && reading_.unfinished == 0)
            reading_.notes.warnings.push_back(file_ + " contains only steps of jobs, and no job");
        return std::move(reading_);
    }

private:
    using Column = std::optional<std::size_t>;

    /// A row that is no finished job has no `job`.
    struct Entry {
        bool is_step = false;
        std::optional<FinishedJob> job;

        bool operator==(const Entry&) const = default;
    };

    /// The first of these that the table has.
    [[nodiscard]] Column column(std::initializer_list<std::string_view> keys) const {
        for (const std::string_view key : keys) {
            const auto found = std::ranges::find(table_.keys(), key);
            if (found != table_.keys().end()) return static_cast<std::size_t>(found - table_.keys().begin());
        }
        return std::nullopt;
    }

    /// For a field of which a part would be taken for something else.
    [[nodiscard]] std::string_view whole(const SacctFields& fields, Column of) const {
        if (!of) return "";
        if (table_.is_cut(fields, *of)) throw Error("sacct cut {} short; give it -P", quoted(fields[*of]));
        return fields[*of];
    }

    void check_nodes(const std::string& list) {
        if (list.ends_with('+')) throw Error("sacct cut {} short; give it -P", quoted(list));
        if (!good_lists_.contains(list)) nodes_named_ += expand_hostlist(list).size();
        good_lists_.insert(list);
    }

    [[nodiscard]] Time time_in(const SacctFields& fields, Column of) const {
        const std::string_view text = whole(fields, of);
        return names_nothing(text) ? unknown_time : times_.parse(text);
    }

    Entry entry_of(const SacctFields& fields) {
        const std::optional<SacctOutcome> outcome = outcome_of_state(fields[*state_]);
        const std::string_view id = fields[*id_];
        if (id.empty() || !is_digit(id[0])) throw Error("{} is not a job's id", quoted(id));
        if (id.find('.') != std::string_view::npos) return {.is_step = true};
        if (!outcome || names_nothing(fields[*nodes_])) return {};

        const auto name = [&](Column of) {
            return of ? std::string(fields[*of].substr(0, longest_sacct_name)) : "";
        };
        FinishedJob job{.id = std::string(whole(fields, id_).substr(0, longest_sacct_name)),
                        .user = name(user_),
                        .partition = name(partition_),
                        .nodes = std::string(fields[*nodes_]),
                        .start = time_in(fields, start_),
                        .end = time_in(fields, end_),
                        .outcome = *outcome};
        check_nodes(job.nodes);
        if (*outcome == SacctOutcome::node_failure && !names_nothing(whole(fields, failed_node_))) {
            job.failed_node = fields[*failed_node_];
            check_nodes(job.failed_node);
        }
        const auto elapsed = [&] { return elapsed_ ? parse_elapsed(whole(fields, elapsed_)) : Duration{}; };
        if (!end_ && job.start != unknown_time) job.end = job.start + elapsed();
        if (job.end == unknown_time) return {};
        if (job.start == unknown_time) job.start = std::max(unknown_time, job.end - elapsed());
        if (job.end < job.start) {
            throw Error(
                "its end {} is before its start {}; if the clocks were put back, run sacct with TZ=UTC",
                format_time(job.end), format_time(job.start));
        }
        return {.job = std::move(job)};
    }

    /// The one entry that all of its readings which make sense agree on.
    Entry entry_of(const SacctTable::Row& row) {
        if (row.readings.empty())
            throw Error("it does not have the header's {} fields", table_.keys().size());
        if (row.readings.size() == 1) return entry_of(row.readings[0]);
        std::optional<Entry> found;
        for (const SacctFields& fields : row.readings) {
            std::optional<Entry> entry;
            try {
                entry = entry_of(fields);
            } catch (const Error&) {
                continue;
            }
            if (found && found != entry)
                throw Error(
                    "a text in it contains the separator, and it reads two ways; leave JobName and other "
                    "texts "
                    "out of --format");
            found = std::move(entry);
        }
        return found ? *found : entry_of(row.readings[0]);
    }

    void add(const SacctTable::Row& row) {
        Entry entry = entry_of(row);
        if (!entry.job) {
            ++(entry.is_step ? steps_ : reading_.unfinished);
            return;
        }
        FinishedJob& job = *entry.job;
        if (const std::size_t plus = job.id.find('+'); plus != std::string::npos) {
            if (parse_integer(job.id.substr(plus + 1)).value_or(max_job_parts) >= max_job_parts)
                throw Error("{} is not a job's id", quoted(job.id));
            job.id.resize(plus);
            const auto [first, is_new] =
                heterogeneous_.try_emplace({job.id, job.start}, reading_.jobs.size());
            if (!is_new) return add_part(reading_.jobs[first->second], job);
        }
        reading_.jobs.push_back(std::move(job));
    }

    /// The parts run one program, so what ends one ends all.
    static void add_part(FinishedJob& job, const FinishedJob& part) {
        if ((',' + job.nodes + ',').find(',' + part.nodes + ',') == std::string::npos)
            job.nodes += ',' + part.nodes;
        job.end = std::max(job.end, part.end);
        job.outcome = std::max(job.outcome, part.outcome);
        if (job.failed_node.empty()) job.failed_node = part.failed_node;
    }

    const SacctTable& table_;
    const std::string& file_;
    TimeColumn times_;
    Column id_ = column({"jobid", "jobidraw"});
    Column state_ = column({"state"});
    Column nodes_ = column({"nodelist"});
    Column failed_node_ = column({"failednode"});
    Column user_ = column({"user", "uid", "account"});
    Column partition_ = column({"partition"});
    Column start_ = column({"start"});
    Column end_ = column({"end"});
    Column elapsed_ = column({"elapsedraw", "elapsed"});

    SacctReading reading_;
    std::size_t steps_ = 0;
    std::size_t nodes_named_ = 0;
    std::unordered_set<std::string> good_lists_;
    std::map<std::pair<std::string, Time>, std::size_t> heterogeneous_;  ///< Into the jobs, by id and start.
};

}  // namespace

bool looks_like_sacct(std::string_view text) {
    const std::optional<SacctTable> table = SacctTable::find(text);
    const auto has = [&](std::string_view key) { return std::ranges::count(table->keys(), key) > 0; };
    return table && (has("nodelist") || has("exitcode")) && !has("value") && !has("metric");
}

SacctReading read_sacct(std::string_view text, const std::string& file, DateOrder date_order) {
    const std::optional<SacctTable> table = SacctTable::find(text);
    if (!table) throw Error("{} has no header with JobID and State; use `{}`", file, sacct_command);
    return SacctReader(*table, file, date_order).read();
}

}  // namespace fleetvet::formats
