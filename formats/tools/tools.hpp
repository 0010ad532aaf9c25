#pragma once

// Other tools' output. Adding a tool is a file with its two functions, and a line in the table in tools.cpp.
//
// A reader finds columns by their headers, and keeps what was measured before a run broke. Unless the
// output shows that the run ended well, one record has an outcome other than `ok`.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/results/import_options.hpp"
#include "formats/tools/tool_run.hpp"

namespace fleetvet::formats {

struct Tool {
    std::string_view name;  ///< Of its format, and of its benchmark.
    bool (*printed)(std::string_view text);
    std::vector<ToolRun> (*read)(std::string_view text);  ///< Takes a `Log`'s text.
};

[[nodiscard]] std::span<const Tool> tools();
[[nodiscard]] std::vector<std::string> tool_names();

/// Null if there is none of that name.
[[nodiscard]] const Tool* find_tool(std::string_view name);

/// Those whose output is in `text`. A job's log may hold that of several.
[[nodiscard]] std::vector<const Tool*> tools_in(std::string_view text);

/// Reads a log of one node, or one of many nodes from pdsh or clush. Throws `Error` past a limit.
[[nodiscard]] Reading read_tool_log(std::string_view text, const std::string& file,
                                    std::span<const Tool* const> wanted, const ImportOptions& options);

/// The records of a run that a suite started on this node, with no node and no benchmark. There is at
/// least one, and what cannot be read gives an `error`.
[[nodiscard]] std::vector<Record> read_tool_output(const Tool& tool, std::string_view text);

[[nodiscard]] bool nccl_tests_printed(std::string_view text);
[[nodiscard]] std::vector<ToolRun> read_nccl_tests(std::string_view text);

[[nodiscard]] bool perftest_printed(std::string_view text);
[[nodiscard]] std::vector<ToolRun> read_perftest(std::string_view text);

[[nodiscard]] bool nvbandwidth_printed(std::string_view text);
[[nodiscard]] std::vector<ToolRun> read_nvbandwidth(std::string_view text);

[[nodiscard]] bool dcgm_printed(std::string_view text);
[[nodiscard]] std::vector<ToolRun> read_dcgm(std::string_view text);

[[nodiscard]] bool fio_printed(std::string_view text);
[[nodiscard]] std::vector<ToolRun> read_fio(std::string_view text);

[[nodiscard]] bool gpu_burn_printed(std::string_view text);
[[nodiscard]] std::vector<ToolRun> read_gpu_burn(std::string_view text);

[[nodiscard]] bool hpl_printed(std::string_view text);
[[nodiscard]] std::vector<ToolRun> read_hpl(std::string_view text);

[[nodiscard]] bool osu_printed(std::string_view text);
[[nodiscard]] std::vector<ToolRun> read_osu(std::string_view text);

[[nodiscard]] bool stream_printed(std::string_view text);
[[nodiscard]] std::vector<ToolRun> read_stream(std::string_view text);

[[nodiscard]] bool transferbench_printed(std::string_view text);
[[nodiscard]] std::vector<ToolRun> read_transferbench(std::string_view text);

}  // namespace fleetvet::formats
