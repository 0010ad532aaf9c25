// fio's report, as JSON or as text, from version 2 on.

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "formats/tools/log.hpp"
#include "formats/tools/tools.hpp"
#include "platform/regex.hpp"

namespace fleetvet::formats {
namespace {

/// The settings that change a job's result. All are empty if the report gives none.
struct FioSettings {
    std::string pattern;
    std::string block_size;
    std::string depth;

    [[nodiscard]] std::string words() const {
        if (pattern.empty()) return "";
        return fmt::format("_{}_{}_qd{}", pattern == "readwrite" ? "rw" : pattern, size_name(), depth);
    }

    /// Nothing for a range or a mixture. fio's k, M and G are binary, however they are spelled.
    [[nodiscard]] std::optional<double> size_bytes() const {
        static const platform::Regex size(R"(^(?i)([0-9.]{1,12})([kmg]?)i?b?$)");
        const auto found = size.find(block_size);
        const auto number = found ? parse_number((*found)[1]) : std::nullopt;
        if (!number || *number > 1e9) return std::nullopt;
        const std::string prefix = to_lower((*found)[2]);
        return *number * (prefix == "k" ? 0x1p10 : prefix == "m" ? 0x1p20 : prefix == "g" ? 0x1p30 : 1);
    }

    [[nodiscard]] std::string size_name() const {
        const std::optional<double> bytes = size_bytes();
        return bytes ? format_size(static_cast<std::uint64_t>(*bytes)) : snake_case(block_size);
    }
};

/// Of reads, writes or trims.
struct Direction {
    double bytes_per_second = 0;
    double iops = 0;
    double latency_us = 0;
    double p99_us = 0;
};

struct Job {
    std::string name;
    std::string device;
    std::string group;
    FioSettings settings;
    double copies = 1;  // that this report covers
    int error = 0;
    std::map<std::string, Direction> directions;
};

void add_error(int code, std::string_view message, ToolRun& run, std::string job = {},
               std::string device = {}) {
    const bool of_the_device = code == EIO || code == EILSEQ || code == ENODATA || code == ETIMEDOUT;
    run.fault(of_the_device ? Outcome::failed : Outcome::error, message, std::move(job), std::move(device),
              code == EILSEQ ? FaultKind::storage : FaultKind::none);
}

/// Without `group_reporting`, each copy of a job has a report of its own. They are added up.
void add_jobs(const std::vector<Job>& reports, ToolRun& run) {
    std::map<std::tuple<std::string, std::string, std::string>, std::vector<const Job*>> copies;
    for (const Job& job : reports)
        copies[{job.group, job.name + job.settings.words(), job.device}].push_back(&job);
    for (const auto& [key, jobs] : copies) {
        auto [group, name, device] = key;
        double count = 0;
        int error = 0;
        std::map<std::string, Direction> sums;
        for (const Job* job : jobs) {
            count += job->copies;
            if (error == 0) error = job->error;
            for (const auto& [direction, own] : job->directions) {
                Direction& sum = sums[direction];
                sum = {sum.bytes_per_second + own.bytes_per_second, sum.iops + own.iops,
                       sum.latency_us + own.latency_us / static_cast<double>(jobs.size()),
                       std::max(sum.p99_us, own.p99_us)};
            }
        }
        if (count > 1) name += fmt::format("_{}jobs", count);
        if (error != 0) {
            add_error(error, fmt::format("error {}: {}", error, std::generic_category().message(error)), run,
                      name, device);
        } else if (sums.empty()) {
            run.fault(Outcome::error, "the job moved no data", name, device);
        } else {
            for (const auto& [direction, sum] : sums) {
                const std::string stem = name + '_' + direction;
                run.measure(stem + "_bw", device, "B/s", sum.bytes_per_second);
                run.measure(stem + "_iops", device, "IOPS", sum.iops);
                if (sum.latency_us > 0) run.measure(stem + "_lat_average", device, "us", sum.latency_us);
                if (sum.p99_us > 0) run.measure(stem + "_lat_p99", device, "us", sum.p99_us);
            }
            run.pass(name, device);
        }
    }
}

int error_number(std::optional<double> number) {
    return static_cast<int>(std::min(std::abs(number.value_or(0)), 9999.0));
}

Direction json_direction(const JsonValue& side) {
    Direction direction{side["bw"].number().value_or(0) * 1024, side["iops"].number().value_or(0)};
    // Version 2 has microseconds. The percentiles are of one kind of latency or the other.
    for (const auto& [suffix, us] : {std::pair("", 1.0), std::pair("_ns", 1e-3)}) {
        const JsonValue& total = side[std::string("lat") + suffix];
        direction.latency_us += total["mean"].number().value_or(0) * us;
        for (const JsonValue* kind : {&side[std::string("clat") + suffix], &total})
            direction.p99_us =
                std::max(direction.p99_us, (*kind)["percentile"]["99.000000"].number().value_or(0) * us);
    }
    return direction;
}

/// The report of a group has the name of its first job, and the options of one. They are dropped where they
/// cannot have given its figures.
void name_mixed_group(Job& job) {
    const std::optional<double> size = job.settings.size_bytes();
    const bool fits = std::ranges::all_of(job.directions, [&](const auto& entry) {
        const auto& [direction, moved] = entry;
        if (direction == "write" && job.settings.pattern.ends_with("read")) return false;
        // The bandwidth is in whole KiB.
        return !size ||
               std::abs(moved.iops * *size - moved.bytes_per_second) <= 0.1 * moved.bytes_per_second + 1024;
    });
    if (fits) return;
    job.name += "_group";
    job.settings = {};
}

Job json_job(const JsonValue& report, const JsonValue& global) {
    const auto option = [&](std::initializer_list<std::string_view> names, const char* otherwise) {
        for (const JsonValue* options : {&report["job options"], &global}) {
            for (const std::string_view name : names) {
                if (std::string text = (*options)[name].text(); !text.empty()) return text;
            }
        }
        return std::string(otherwise);
    };
    Job job{.name = report["jobname"].text(), .group = report["groupid"].text()};
    if (report["job options"].is_object() || global.is_object())
        job.settings = {option({"rw", "readwrite"}, "read"),
                        option({"bs", "blocksize", "bsrange", "bssplit"}, "4k"), option({"iodepth"}, "1")};
    if (const std::string file = option({"filename"}, "");
        file.starts_with("/dev/") && file.find(':') == std::string::npos)
        job.device = file.substr(5);
    job.copies = parse_number(option({"numjobs"}, "1")).value_or(1);
    job.error =
        std::max(error_number(report["error"].number()), error_number(report["first_error"].number()));
    for (const char* direction : {"read", "write", "trim", "mixed"}) {
        if (report[direction]["io_bytes"].number().value_or(report[direction]["bw"].number().value_or(0)) > 0)
            job.directions[direction] = json_direction(report[direction]);
    }
    // Given on the command line, `group_reporting` need not show.
    name_mixed_group(job);
    return job;
}

/// A client's report has the jobs of every server.
void read_json(const JsonValue& document, std::map<std::string, ToolRun>& runs) {
    const JsonValue& reports = document[document["jobs"].is_list() ? "jobs" : "client_stats"];
    const JsonValue& global = document["global options"];
    if (global.items().size() > 1000) throw Error("the report has over 1000 global options");
    std::map<std::string, std::vector<Job>> by_host;
    for (const JsonValue& report : reports.items()) {
        if (report["jobname"].text() != "All clients")
            by_host[report["hostname"].text()].push_back(json_job(report, global));
    }
    if (by_host.empty()) runs[""].fault(Outcome::error, "the report has no job");
    for (auto& [host, jobs] : by_host) {
        std::map<std::tuple<std::string, std::string, std::string>, int> seen;
        for (Job& job : jobs) {
            if (seen[{job.group, job.name, job.device}]++ > 0)
                job.copies = 0;  // the first has the count of all
        }
        ToolRun& run = runs[host];
        if (!host.empty()) run.nodes = {host};
        run.versions["fio"] = document["fio version"].text();
        if (const std::string stamp = document["timestamp"].text(); !stamp.empty())
            run.time = parse_time(stamp);
        add_jobs(jobs, run);
    }
}

/// The report for people, whose figures have three or four digits. It has ended once each group is summed up.
class FioTextReader {
public:
    void read(std::string_view line, bool whole, ToolRun& run) {
        static const platform::Regex announced(
            R"(^(.+): \(g=(\d+)\): rw=(\w+), bs=(?:\(R\) )?([\w.]+)-.*iodepth=(\d+))");
        static const platform::Regex heading(R"(^(.+): \(groupid=(\d+), jobs=(\d+)\): err= *(\d+))");
        static const platform::Regex summary(R"(^Run status group (\d+))");
        static const platform::Regex version(R"(^(fio-\d\S*)$)");
        if (!whole) return;
        if (const auto found = announced.find(line)) {
            settings_[std::string((*found)[1])] = {std::string((*found)[3]), std::string((*found)[4]),
                                                   std::string((*found)[5])};
            open_groups_.emplace((*found)[2]);
        } else if (const auto job = heading.find(line)) {
            const std::string name((*job)[1]);
            jobs_.push_back({name, "", std::string((*job)[2]), settings_[name],
                             parse_number((*job)[3]).value_or(1), error_number(parse_number((*job)[4]))});
            open_groups_.emplace((*job)[2]);
            direction_.clear();
        } else if (const auto group = summary.group_in(line); !group.empty()) {
            open_groups_.erase(std::string(group));
            if (!open_groups_.empty()) return;
            for (Job& one : jobs_) {
                if (one.copies > 1) name_mixed_group(one);
            }
            add_jobs(std::exchange(jobs_, {}), run);
        } else if (const auto own = version.group_in(line); !own.empty()) {
            run.versions["fio"] = own;
        } else if (!jobs_.empty()) {
            read_figures(line, jobs_.back());
        }
    }

    [[nodiscard]] bool is_cut_off() const { return !open_groups_.empty(); }

private:
    void read_figures(std::string_view line, Job& job) {
        static const platform::Regex side(R"(^(read|write|trim|mixed) *: (?:IOPS|io)=)");
        static const platform::Regex bandwidth(R"((?i)\bbw=([0-9.]+)([kmgt]?)(i?)B/s)");
        static const platform::Regex iops(R"((?i)\biops=([0-9.]+)([km]?))");
        static const platform::Regex latency(R"(^lat \(([num])sec\): min=.*avg= *([0-9.]+))");
        const auto scaled = [](std::string_view number, std::string_view prefix, double base) {
            return parse_number(number).value_or(0) *
                   (prefix.empty()
                        ? 1
                        : std::pow(base,
                                   static_cast<double>(std::string_view("kmgt").find(to_lower(prefix)) + 1)));
        };
        if (const auto name = side.group_in(line); !name.empty()) {
            const auto rate = bandwidth.find(line);
            const auto count = iops.find(line);
            direction_ = rate && count ? name : "";
            if (direction_.empty()) return;
            const bool decimal =
                (*rate)[3].empty() && line.find("IOPS=") != std::string_view::npos;  // version 2's KB is 1024
            job.directions[direction_] = {scaled((*rate)[1], (*rate)[2], decimal ? 1000 : 1024),
                                          scaled((*count)[1], (*count)[2], 1000)};
        } else if (const auto found = latency.find(line); found && !direction_.empty()) {
            const double us = (*found)[1] == "n" ? 1e-3 : (*found)[1] == "m" ? 1e3 : 1;
            job.directions[direction_].latency_us = parse_number((*found)[2]).value_or(0) * us;
        }
    }

    std::map<std::string, FioSettings> settings_;
    std::set<std::string> open_groups_;
    std::vector<Job> jobs_;
    std::string direction_;
};

/// With `--client`, a server's name stands before the first line of each block of its report.
class FioServers {
public:
    void read(std::string_view line, bool whole) {
        static const platform::Regex greeting(R"(^hostname=([^,]+), be=)");
        static const platform::Regex label(R"(^<([\w.-]+)> ?)");
        if (const std::string_view greeted = greeting.group_in(line); !greeted.empty()) host_ = greeted;
        if (const auto found = label.find(line)) {
            host_ = (*found)[1];
            line.remove_prefix(found->front().size());
        }
        // The total of all servers is no server's, and nothing ends it.
        is_in_total_ = line.starts_with("All clients: ") || (is_in_total_ && !fio_printed(line));
        if (!is_in_total_) readers_[host_].read(line, whole, runs_[host_]);
    }

    /// By host, which is empty without `--client`.
    [[nodiscard]] std::map<std::string, ToolRun> finish() {
        for (auto& [host, run] : runs_) {
            if (!host.empty()) run.nodes = {host};
        }
        return std::move(runs_);
    }

    [[nodiscard]] bool is_cut_off(const std::string& host) { return readers_[host].is_cut_off(); }

private:
    std::string host_;
    bool is_in_total_ = false;
    std::map<std::string, FioTextReader> readers_;
    std::map<std::string, ToolRun> runs_;
};

/// fio complains in text, whatever the format of its report.
void read_complaint(std::string_view line, ToolRun& run) {
    static const platform::Regex wrong_data(R"(^verify: bad |^\w+: verify failed at |^fio: got pattern )");
    static const platform::Regex job_error(R"(^fio: pid=\d+, err=(\d+))");
    static const platform::Regex io_error(R"(^fio: io_u error on file .*(Input/output error))");
    static const platform::Regex stopped(
        R"(^fio: (terminating on signal|pid=\d+, got signal|job startup hung|failed parsing|engine \S+ not loadable))");
    if (wrong_data.is_in(line)) {
        // Any part on the way to the drive may have changed it, so it marks none.
        run.fault(Outcome::failed, line, "", "", FaultKind::storage);
    } else if (io_error.is_in(line)) {
        run.fault(Outcome::failed, line);
    } else if (const auto code = job_error.group_in(line); !code.empty()) {
        add_error(error_number(parse_number(code)), line, run);
    } else if (stopped.is_in(line)) {
        run.fault(Outcome::error, line);
    }
}

}  // namespace

bool fio_printed(std::string_view text) {
    static const platform::Regex own_line(
        R"("fio version"\s*:|: \(g=\d+\): rw=\w|: \(groupid=\d+, jobs=\d+\): err=|fio: pid=\d+, err=\d|verify: bad (header|magic) )");
    return own_line.is_in(text);
}

std::vector<ToolRun> read_fio(std::string_view text) {
    const LoggedJson json = find_json(text);
    std::map<std::string, ToolRun> by_host;
    for (const JsonValue& document : json.documents) {
        if (!document["fio version"].is_null()) read_json(document, by_host);
    }
    const bool has_json = !by_host.empty();
    FioServers servers;
    if (!has_json) {
        for_each_line(json.other_text, [&](std::string_view line, bool whole) { servers.read(line, whole); });
        by_host = servers.finish();
    }
    ToolRun& own = by_host[""];
    for_each_line(json.other_text, [&](std::string_view line, bool) { read_complaint(line, own); });
    if (!json.damage.empty()) own.fault(Outcome::error, json.damage);
    for (auto& [host, run] : by_host) {
        if (servers.is_cut_off(host) && !run.has_fault())
            run.fault(Outcome::error, "the output ends before the run's summary, so it may be cut off");
    }
    // A run that was stopped, or that read wrong data, still reports what it had moved by then.
    if (std::ranges::any_of(own.records, [](const Record& record) { return record.metric.empty(); }))
        std::erase_if(own.records, [](const Record& record) { return record.outcome == Outcome::ok; });

    std::vector<ToolRun> runs;
    for (auto& entry : by_host) runs.push_back(std::move(entry.second));
    return runs;
}

}  // namespace fleetvet::formats
