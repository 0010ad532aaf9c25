#include "cli/commands/results/import_telemetry.hpp"

#include <map>

#include "cli/progress.hpp"
#include "core/base/hostlist.hpp"
#include "fleet/telemetry/store_telemetry.hpp"
#include "formats/telemetry/telemetry_table.hpp"
#include "formats/text/text_blocks.hpp"
#include "formats/text/text_file.hpp"
#include "history/ledger/nights.hpp"
#include "platform/host.hpp"
#include "validator/text/messages.hpp"

namespace fleetvet::cli {
namespace {

/// Exporters often give a host's full name where the scheduler has the short one, or the other way round.
class NodeNames {
public:
    explicit NodeNames(history::Store& store) : known_(known_nodes(store)) {
        for (const auto& [node, cohort] : known_) {
            if (node.find('.') != std::string::npos) by_short_name_.emplace(short_name(node), node);
        }
    }

    [[nodiscard]] std::string resolve(const std::string& name) const {
        if (known_.contains(name)) return name;
        if (known_.contains(short_name(name))) return short_name(name);
        return by_short_name_.count(name) == 1 ? by_short_name_.find(name)->second : name;
    }

private:
    static std::string short_name(const std::string& name) { return name.substr(0, name.find('.')); }

    std::map<std::string, std::string> known_;
    std::multimap<std::string, std::string> by_short_name_;
};

}  // namespace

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

void TelemetryImport::store(history::Store& store, const std::set<std::string>& wanted) {
    formats::SampleBuffer& samples = buffer();
    const NodeNames names(store);
    Ticker ticker("Storing the samples");
    std::size_t done = 0;
    samples.drain([&](NodeTelemetry telemetry) {
        ticker(done++, samples.node_count());
        const bool is_named = wanted.contains(telemetry.node);
        telemetry.node = names.resolve(telemetry.node);
        if (!wanted.empty() && !is_named && !wanted.contains(telemetry.node)) return;
        nodes.insert(telemetry.node);
        added += fleet::store_telemetry(store, std::move(telemetry));
    });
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
        .add("impossible_samples", samples.impossible);
}

}  // namespace fleetvet::cli
