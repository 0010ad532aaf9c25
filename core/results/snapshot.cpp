#include "core/results/snapshot.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <unordered_map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/stats/ecdf.hpp"

namespace fleetvet::inline core {
namespace {

struct Sample {
    std::uint32_t series = 0;
    std::vector<double> values;
    std::string part;
    std::unique_ptr<Snapshot::Remark> remark;  // rare, and there are millions of samples
};

struct Draft {
    Snapshot header;
    std::vector<Sample> samples;
    std::unordered_map<std::uint32_t, std::size_t> sample_of_series;  // when repeats are steps
};

/// Appends a field so that no two lists of fields give the same key.
void append_field(std::string& key, std::string_view field) {
    const auto size = static_cast<std::uint32_t>(field.size());
    key.append(reinterpret_cast<const char*>(&size), sizeof size).append(field);
}

void append_sample(Sample& sample, const Series& series, Snapshot& snapshot) {
    if (sample.remark) snapshot.remarks[static_cast<std::uint32_t>(snapshot.size())] = *sample.remark;
    if (!sample.part.empty()) snapshot.parts[series.device] = sample.part;
    snapshot.medians.push_back(sample.values.empty() ? 0 : median_of(sample.values));
    snapshot.steps.insert(snapshot.steps.end(), sample.values.begin(), sample.values.end());
    if (snapshot.steps.size() > std::numeric_limits<std::int32_t>::max() / 32) {
        throw Error("node {} has over 67 million values in one run", quoted(snapshot.node));
    }
    snapshot.step_ends.push_back(static_cast<std::uint32_t>(snapshot.steps.size()));
}

void drop_single_steps(Snapshot& snapshot) {
    for (std::size_t i = 0; i < snapshot.size(); ++i) {
        if (snapshot.step_ends[i] != i + 1) return;
    }
    snapshot.steps = std::vector<double>();
    snapshot.step_ends = std::vector<std::uint32_t>();
}

}  // namespace

bool operator<(const Series& a, const Series& b) {
    for (const auto name : {&Series::benchmark, &Series::metric, &Series::device, &Series::peer}) {
        if (a.*name != b.*name) return natural_less(a.*name, b.*name);
    }
    const auto rest = [](const Series& s) {
        return std::tie(s.group, s.unit, s.better, s.outcome, s.model, s.required);
    };
    return rest(a) < rest(b);
}

std::span<const double> Snapshot::values(std::size_t index) const {
    if (step_ends.empty()) return {&medians[index], 1};
    const std::size_t begin = index == 0 ? 0 : step_ends[index - 1];
    return std::span(steps).subspan(begin, step_ends[index] - begin);
}

std::string_view Snapshot::part(const std::string& device) const {
    const auto found = parts.find(device);
    return found == parts.end() ? std::string_view() : found->second;
}

const Snapshot::Remark& Snapshot::remark(std::size_t index) const {
    static const Remark blank;
    const auto found = remarks.find(static_cast<std::uint32_t>(index));
    return found == remarks.end() ? blank : found->second;
}

Record Snapshot::record(std::size_t index) const {
    const Series& of = series(index);
    const Remark& rare = remark(index);
    return {.node = node,
            .time = time,
            .benchmark = of.benchmark,
            .metric = of.metric,
            .device = of.device,
            .unit = of.unit,
            .better = of.better,
            .values = {values(index).begin(), values(index).end()},
            .cohort = cohort,
            .outcome = of.outcome,
            .detail = rare.detail,
            .peer = of.peer,
            .group = of.group,
            .run = run,
            .device_id = std::string(part(of.device)),
            .model = of.model,
            .versions = versions,
            .required = of.required,
            .extra = rare.extra,
            .fault = rare.fault,
            .action = rare.action,
            .serial = rare.serial,
            .address = rare.address,
            .digest = rare.digest,
            .digest_of = rare.digest_of};
}

struct SnapshotBuilder::State {
    Repeats repeats = Repeats::are_results;
    std::string key;
    Layout series;
    std::unordered_map<std::string, std::uint32_t> series_ids;
    std::unordered_map<std::string, Draft> drafts;
    std::map<std::vector<std::uint32_t>, std::shared_ptr<const Layout>> layouts;

    std::uint32_t series_of(const Record& r) {
        key = {static_cast<char>(r.better), static_cast<char>(r.outcome), static_cast<char>(r.required)};
        for (const auto* field : {&r.benchmark, &r.metric, &r.device, &r.peer, &r.unit, &r.model})
            append_field(key, *field);
        for (const std::string& member : r.group) append_field(key, member);
        const auto [found, added] = series_ids.try_emplace(key, static_cast<std::uint32_t>(series.size()));
        if (added) {
            series.push_back(
                std::make_shared<const Series>(Series{r.benchmark, r.metric, r.device, r.peer, r.group,
                                                      r.unit, r.better, r.outcome, r.model, r.required}));
        }
        return found->second;
    }

    Draft& draft_of(const Record& r) {
        key = std::to_string(r.time.time_since_epoch().count()) + ' ';
        for (const auto* field : {&r.node, &r.cohort, &r.run}) append_field(key, *field);
        for (const auto& [name, version] : r.versions) {
            append_field(key, name);
            append_field(key, version);
        }
        const auto [found, added] = drafts.try_emplace(key);
        if (added) found->second.header = {r.node, r.cohort, r.time, r.run, r.versions};
        return found->second;
    }

    /// Each series' place in the order of `Series`.
    [[nodiscard]] std::vector<std::size_t> ranks() const {
        std::vector<std::uint32_t> order(series.size());
        for (std::uint32_t id = 0; id < order.size(); ++id) order[id] = id;
        std::ranges::sort(order, [&](std::uint32_t a, std::uint32_t b) { return *series[a] < *series[b]; });
        std::vector<std::size_t> rank(series.size());
        for (std::size_t place = 0; place < order.size(); ++place) rank[order[place]] = place;
        return rank;
    }

    /// A snapshot holds a series once and knows one part for each device, so a draft may need several.
    void pack(Draft& draft, const std::vector<std::size_t>& rank, std::vector<Snapshot>& out) {
        std::ranges::sort(draft.samples, [&](const Sample& a, const Sample& b) {
            return std::tie(rank[a.series], a.values, a.part) < std::tie(rank[b.series], b.values, b.part);
        });
        struct Pack {
            Snapshot snapshot;
            std::vector<std::uint32_t> ids;
            std::map<std::string_view, std::string_view> part_of_device;
        };
        std::vector<Pack> packs;
        const Sample* previous = nullptr;
        std::size_t next_pack = 0;
        for (Sample& sample : draft.samples) {
            const bool repeat = previous != nullptr && previous->series == sample.series;
            if (repeat && previous->values == sample.values && previous->part == sample.part &&
                (previous->remark && sample.remark ? *previous->remark == *sample.remark
                                                   : previous->remark == sample.remark)) {
                continue;
            }
            const Series& of = *series[sample.series];
            for (next_pack = repeat ? next_pack + 1 : 0;; ++next_pack) {
                if (next_pack == packs.size()) packs.push_back({draft.header});
                if (packs[next_pack].part_of_device.try_emplace(of.device, sample.part).first->second ==
                    sample.part)
                    break;
            }
            packs[next_pack].ids.push_back(sample.series);
            append_sample(sample, of, packs[next_pack].snapshot);
            previous = &sample;
        }
        for (Pack& one : packs) {
            auto& layout = layouts[one.ids];
            if (!layout) {
                Layout members;
                for (const std::uint32_t id : one.ids) members.push_back(series[id]);
                layout = std::make_shared<const Layout>(std::move(members));
            }
            one.snapshot.layout = layout;
            drop_single_steps(one.snapshot);
            out.push_back(std::move(one.snapshot));
        }
    }
};

SnapshotBuilder::SnapshotBuilder(Repeats repeats) : state_(std::make_unique<State>()) {
    state_->repeats = repeats;
}

SnapshotBuilder::~SnapshotBuilder() = default;

void SnapshotBuilder::add(Record record) {
    if (const auto factor = gigabytes_per_second_in(record.unit)) {
        for (double& value : record.values) {
            value *= *factor;
            if (!std::isfinite(value)) throw Error("a value is too large to be finite in GB/s");
        }
        record.unit = "GB/s";
    }
    const std::uint32_t series = state_->series_of(record);
    Draft& draft = state_->draft_of(record);
    if (state_->repeats == Repeats::are_steps) {
        const auto [found, added] = draft.sample_of_series.try_emplace(series, draft.samples.size());
        if (Sample* sample = added ? nullptr : &draft.samples[found->second];
            sample && sample->part == record.device_id) {
            sample->values.insert(sample->values.end(), record.values.begin(), record.values.end());
            return;
        }
    }
    Sample sample{series, std::move(record.values), std::move(record.device_id)};
    Snapshot::Remark remark{std::move(record.detail),
                            std::move(record.extra),
                            record.fault,
                            record.action,
                            std::move(record.serial),
                            std::move(record.address),
                            std::move(record.digest),
                            std::move(record.digest_of)};
    if (remark != Snapshot::Remark{}) sample.remark = std::make_unique<Snapshot::Remark>(std::move(remark));
    draft.samples.push_back(std::move(sample));
}

std::vector<Snapshot> SnapshotBuilder::finish() {
    std::vector<Draft*> drafts;
    for (auto& entry : state_->drafts) drafts.push_back(&entry.second);
    std::ranges::sort(drafts, [](const Draft* first, const Draft* second) {
        const Snapshot& a = first->header;
        const Snapshot& b = second->header;
        if (a.node != b.node || a.time != b.time) return std::tie(a.node, a.time) < std::tie(b.node, b.time);
        return a.run != b.run ? natural_less(a.run, b.run)
                              : std::tie(a.cohort, a.versions) < std::tie(b.cohort, b.versions);
    });
    const std::vector<std::size_t> rank = state_->ranks();
    std::vector<Snapshot> snapshots;
    for (Draft* draft : drafts) {
        state_->pack(*draft, rank, snapshots);
        *draft = Draft();
    }
    for (std::size_t i = 0; i < snapshots.size(); ++i) snapshots[i].sequence = static_cast<std::int64_t>(i);
    return snapshots;
}

std::vector<Snapshot> to_snapshots(std::vector<Record> records) {
    SnapshotBuilder builder;
    for (Record& record : records) builder.add(std::move(record));
    return builder.finish();
}

}  // namespace fleetvet::inline core
