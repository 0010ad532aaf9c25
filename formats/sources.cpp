#include "formats/sources.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "formats/health/health_readers.hpp"
#include "formats/readers.hpp"
#include "formats/superbench/folder.hpp"
#include "formats/text/text_file.hpp"
#include "formats/tools/tools.hpp"
#include "platform/files.hpp"

namespace fleetvet::formats {
namespace {

namespace fs = std::filesystem;

void search(const fs::path& folder, int depth, std::vector<Source>& sources) {
    constexpr int deepest = 64;
    constexpr std::size_t max_files = 1'000'000;
    if (is_superbench_folder(folder)) {
        sources.push_back({folder, true, depth > 0});
        return;
    }
    for (const fs::path& entry : platform::entries_of(folder)) {
        if (depth == deepest || sources.size() == max_files)
            throw Error("{} lies past the limit of {} files or {} levels; import it in parts", entry.string(),
                        max_files, deepest);
        std::error_code ignored;
        if (fs::is_directory(fs::symlink_status(entry, ignored))) search(entry, depth + 1, sources);
        if (fs::is_regular_file(entry, ignored)) sources.push_back({entry, false, true});
    }
}

/// SuperBench's baselines and diagnoses have the names of its summaries, but hold no measurements.
bool is_about_results(const fs::path& path, std::string_view text) {
    const auto has = [head = text.substr(0, 1 << 20)](std::string_view key) {
        return head.find(key) != std::string_view::npos;
    };
    return has("\"Defective Details\"") || has("\"diagnosis/") ||
           (path.filename().native().find("baseline") != std::string::npos && !has("\"node\""));
}

bool holds_results(const Source& source, std::string_view text, std::string_view format,
                   const ImportOptions& options) {
    if (const Tool* tool = find_tool(format); tool != nullptr && !tool->printed(text)) return false;
    const std::string_view detected = detect_format(text, options);
    if (detected.empty() || (detected == "superbench" && is_about_results(source.path, text))) return false;
    // Folders of results often have these lying about, and they seldom name their node.
    if (detected == nvidia_smi_format || detected == kernel_log_format)
        return format == detected || (format.empty() && options.fixed.contains(Role::node));
    return find_tool(format) != nullptr ? find_tool(detected) != nullptr : detected.starts_with(format);
}

}  // namespace

std::optional<ImportOptions> options_for(const Source& source, const SourceOptions& options) {
    ImportOptions own = options.reading;
    if (std::error_code error; options.file_times && source.path != "-") {
        const auto changed = fs::last_write_time(source.path, error);
        if (!error)
            own.fallback_time =
                std::chrono::floor<std::chrono::seconds>(std::chrono::file_clock::to_sys(changed));
    }
    std::optional<RoleTexts> roles;
    for (const PathPattern& pattern : options.patterns) {
        if (!roles && source.path != "-") roles = pattern.roles_in(source.path);
    }
    if (!roles && !options.patterns.empty()) return std::nullopt;
    if (roles) own.fixed.merge(*roles);

    // SuperBench puts the fleet's summary in a folder named after the time, and a node's in nodes/NODE.
    const fs::path path = full_path(source.path);
    if (!path.filename().native().starts_with("results-summary")) return own;
    fs::path folder = path.parent_path();
    if (const std::string node = superbench_node_of(folder); !node.empty()) {
        own.fixed.emplace(Role::node, node);
        folder = folder.parent_path().parent_path();
    }
    if (const Time time = time_in_name(folder.filename().native()); time != unknown_time)
        own.fallback_time = time;
    return own;
}

std::vector<Source> find_sources(const std::vector<std::string>& paths) {
    std::vector<Source> sources;
    for (const std::string& path : paths) {
        if (std::error_code ignored; path != "-" && fs::is_directory(path, ignored)) {
            search(path, 0, sources);
        } else {
            sources.push_back({path});
        }
    }
    return sources;
}

std::optional<SourceReading> read_source(const Source& source, const SourceOptions& options) {
    const std::optional<ImportOptions> own = options_for(source, options);
    const bool is_wanted =
        !source.is_folder || options.format.empty() || options.format.starts_with("superbench");
    if (source.found && (!own || !is_wanted)) return std::nullopt;
    if (!own) throw Error("{} matches no pattern of --path", source.path);
    if (!is_wanted) throw Error("{} is an output folder of SuperBench, not {}", source.path, options.format);
    if (source.is_folder) {
        SourceReading folder{source.path};
        folder.reading = read_superbench_folder(source.path, *own, folder.digest);
        return folder;
    }
    try {
        const TextFile file(source.path);
        if (auto notes =
                options.read_other ? options.read_other(source, file.text(), file.name()) : std::nullopt)
            return SourceReading{file.name(), "", std::move(*notes), true};
        if (source.found && !holds_results(source, file.text(), options.format, *own)) return std::nullopt;
        return SourceReading{file.name(), file.digest(own->fingerprint()),
                             read_results(file.text(), file.name(), options.format, *own)};
    } catch (const NotText&) {
        if (!source.found) throw;
        return std::nullopt;
    }
}

}  // namespace fleetvet::formats
