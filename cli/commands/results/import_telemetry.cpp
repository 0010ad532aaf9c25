#include "cli/commands/results/import_telemetry.hpp"

#include <algorithm>

#include "cli/progress.hpp"
#include "core/base/hostlist.hpp"
#include "fleet/telemetry/store_telemetry.hpp"
#include "formats/telemetry/machine_names.hpp"
#include "formats/telemetry/telemetry_table.hpp"
#include "formats/text/text_blocks.hpp"
#include "formats/text/text_file.hpp"
#include "history/ledger/nights.hpp"
#include "history/results/telemetry.hpp"
#include "platform/host.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::cli {

formats::SampleBuffer& TelemetryImport::buffer() {
    return buffer_ ? *buffer_ : buffer_.emplace();
}

std::optional<TelemetryImport::File> TelemetryImport::read(const formats::Source& source,
                                                           const formats::SourceOptions& options) {
    const std::optional<formats::ImportOptions> own = formats::options_for(source, options);
    if (source.found && (!own || source.is_folder)) return std::nullopt;
    if (!own) throw Error("{} matches no pattern of --path", source.path);
    const std::string name = formats::source_name(source.path);
    formats::TelemetryTable table(buffer(), name, *own);
    bool is_table = !source.found;
    Ticker ticker("Reading " + name);
    try {
        formats::read_text_blocks(source.path, [&](std::string_view block) {
            is_table = is_table || table.suits(block);
            if (is_table) table.read(block);
            ticker.say(counted(table.good_rows, "sample"));
            return is_table;
        });
    } catch (const formats::NotText&) {
        if (is_table) throw;
    }
    if (!is_table) return std::nullopt;
    return File{name, std::move(table.notes), table.good_rows > 0};
}

TelemetryImport::File TelemetryImport::read(std::string_view text, const std::string& name) {
    formats::TelemetryTable table(buffer(), name, {});
    table.read(text);
    return {name, std::move(table.notes), table.good_rows > 0};
}

void TelemetryImport::check() const {
    if (!buffer_ || buffer_->samples > 0) return;
    const std::vector<std::string> unknown(buffer_->unknown_metrics.begin(), buffer_->unknown_metrics.end());
    throw Error("there is no sample of a series that fleetvet's data/telemetry.yaml knows{}",
                unknown.empty() ? "" : "; there are only " + printable(validator::some_of(unknown)));
}

void TelemetryImport::store(history::Store& store, const std::set<std::string>& wanted,
                            OtherHosts other_hosts) {
    formats::SampleBuffer& samples = buffer();
    formats::HostNames measured;
    for (const auto& [node, cohort] : known_nodes(store)) measured.add(node);
    formats::HostNames sampled;
    for (const NodeTelemetry& of : telemetry_sources(store)) sampled.add(of.node);
    formats::HostNames named;
    for (const std::string& node : wanted) named.add(node);
    const auto is_of_gpu = [](const TimeSeries& series) {
        return health::find_signal(series.signal)->of == health::Signal::Of::gpu;
    };
    Ticker ticker("Storing the samples");
    std::size_t done = 0;
    samples.drain([&](NodeTelemetry telemetry) {
        ticker(done++, samples.node_count());
        if (!wanted.empty() && !named.find(telemetry.node)) return;
        std::optional<std::string> known = measured.find(telemetry.node);
        if (!known) known = sampled.find(telemetry.node);
        if (other_hosts == OtherHosts::pass_over && !known && wanted.empty() &&
            std::ranges::none_of(telemetry.series, is_of_gpu)) {
            other_hosts_.push_back(telemetry.node);
            return;
        }
        if (known) telemetry.node = *known;
        nodes.insert(telemetry.node);
        added += fleet::store_telemetry(store, std::move(telemetry));
    });
    if (nodes.empty() && !other_hosts_.empty())
        throw Error("no host has a GPU's series, or results in the store; name those to keep with --nodes");
    if (nodes.empty()) throw Error("none of the samples is of a node that --nodes names");
    if (samples.newest - max_clock_skew > platform::current_time())
        print_warning(
            fmt::format("samples are dated in the future, up to {}; check the clock and the time "
                        "zone. They are stored, but do not count until their time has come",
                        format_time(samples.newest)));
}

std::string TelemetryImport::summary() const {
    const formats::SampleBuffer& samples = buffer_.value();
    std::string text =
        fmt::format("Stored {} of {}{}.\n", counted(added.stored, "sample"), counted(nodes.size(), "node"),
                    added.known == 0 ? "" : fmt::format("; {} already in the store", added.known));
    if (!samples.unknown_metrics.empty())
        text += fmt::format(
            "Passed over {} series that fleetvet does not use: {}.\n", samples.unknown_metrics.size(),
            printable(validator::some_of({samples.unknown_metrics.begin(), samples.unknown_metrics.end()})));
    if (!other_hosts_.empty())
        text += fmt::format("Passed over {} with no GPU's series and no results: {}.\n",
                            counted(other_hosts_.size(), "host"), validator::some_of(other_hosts_));
    if (samples.impossible > 0)
        text += fmt::format("Passed over {} with no value, or an impossible one.\n",
                            counted(samples.impossible, "sample"));
    return text;
}

report::JsonText TelemetryImport::json() const {
    const formats::SampleBuffer& samples = buffer_.value();
    return report::JsonText()
        .add("samples", added.stored + added.known)
        .add("unknown_series", samples.unknown_metrics.size())
        .add("unknown_samples", samples.unknown_samples)
        .add("impossible_samples", samples.impossible)
        .add("other_hosts", other_hosts_.size());
}

}  // namespace fleetvet::cli
