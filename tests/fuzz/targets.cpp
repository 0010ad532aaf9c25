#include "tests/fuzz/targets.hpp"

#include <zlib.h>

#include <array>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "agent/inventory/device_order.hpp"
#include "agent/remote/protocol.hpp"
#include "agent/state/last_check.hpp"
#include "agent/state/passed_benchmarks.hpp"
#include "agent/state/private_file.hpp"
#include "agent/state/watch_state.hpp"
#include "agent/suite/profile.hpp"
#include "agent/watch/counters.hpp"
#include "agent/watch/sightings.hpp"
#include "cli/config.hpp"
#include "core/base/error.hpp"
#include "core/base/hostlist.hpp"
#include "core/base/text.hpp"
#include "core/planning/policy_comparison.hpp"
#include "core/planning/repair.hpp"
#include "core/planning/risk_fit.hpp"
#include "core/results/record_json.hpp"
#include "core/results/settings.hpp"
#include "core/rules/expression.hpp"
#include "core/verdicts/criteria_json.hpp"
#include "fleet/dispatch/receiver.hpp"
#include "fleet/launchers/kubernetes/devices.hpp"
#include "fleet/launchers/kubernetes/job.hpp"
#include "fleet/launchers/slurm/cluster.hpp"
#include "fleet/launchers/slurm/running_job.hpp"
#include "fleet/policy/policy.hpp"
#include "formats/config/coverage_prior.hpp"
#include "formats/config/floors.hpp"
#include "formats/config/scenario.hpp"
#include "formats/incidents/incident_reader.hpp"
#include "formats/incidents/job_trace.hpp"
#include "formats/incidents/sacct.hpp"
#include "formats/readers.hpp"
#include "formats/results/path_pattern.hpp"
#include "formats/superbench/folder.hpp"
#include "formats/superbench/rules.hpp"
#include "formats/telemetry/machine_names.hpp"
#include "formats/telemetry/telemetry_table.hpp"
#include "formats/text/gzip.hpp"
#include "formats/text/number_style.hpp"
#include "formats/text/text_blocks.hpp"
#include "formats/timings/timing_table.hpp"
#include "formats/timings/torch_trace.hpp"
#include "formats/topology/ansible_inventory.hpp"
#include "formats/topology/topology.hpp"
#include "health/gpu_limits.hpp"
#include "health/telemetry/reduction.hpp"
#include "health/telemetry/thinning.hpp"
#include "health/xid_log.hpp"
#include "health/xid_table.hpp"
#include "microbench/amdgpu/sysfs.hpp"
#include "microbench/network/wire.hpp"
#include "microbench/sensors/ipmi.hpp"
#include "microbench/sensors/nvme.hpp"
#include "microbench/sensors/smbios.hpp"
#include "microbench/storage/manifest.hpp"
#include "microbench/storage/s3/aws_profile.hpp"
#include "microbench/storage/s3/credential_sources.hpp"
#include "microbench/storage/s3/s3_volume.hpp"
#include "microbench/storage/workload/workspace.hpp"
#include "microbench/worker/fault.hpp"
#include "platform/devices/mounts.hpp"
#include "platform/devices/nccl_settings.hpp"
#include "platform/encoding.hpp"
#include "platform/http/url.hpp"
#include "tests/support/scratch.hpp"
#include "validator/triage/stragglers.hpp"

namespace fleetvet::testing {
namespace {

using Input = std::string_view;

void require(bool holds, const char* property) {
    if (!holds) throw std::logic_error(property);
}

/// Gives the input to each of several small parsers, and refuses it if all of them do.
template <typename... Parse>
void by_any(Parse... parse) {
    const auto accepts = [](auto one) {
        try {
            (void)one();
            return 1;
        } catch (const Error&) {
            return 0;
        }
    };
    if ((accepts(parse) + ...) == 0) throw Error("no parser takes it");
}

/// What has been read can be written, and then reads back as the same.
template <typename Parse, typename Write>
void round_trip(Input input, Parse parse, Write write) {
    const std::string written = write(parse(input));
    try {
        require(write(parse(written)) == written, "it reads back as something else");
    } catch (const Error& error) {
        throw std::logic_error(fmt::format("what was written is refused: {}", error.what()));
    }
}

/// Readers of files get their text from `to_utf8`.
std::string as_text(Input input) {
    return platform::to_utf8(std::string(input), "input");
}

std::string as_file(Input input) {
    static const Scratch folder;
    return folder.write("input.yaml", std::string(input));
}

void results(Input input, std::string_view format) {
    const std::string text = as_text(input);
    const formats::ImportOptions options{.fixed = {{formats::Role::node, "n1"}}};
    const bool names_nodes = format == "csv" || format == "records" || format == "superbench";
    (void)formats::detect_format(text, {});
    const formats::Reading reading =
        read_results(text, "input", format, names_nodes ? formats::ImportOptions{} : options);
    if (reading.bad_row_count > 0) throw Error("{}", reading.bad_rows.at(0));
}

void quantities(Input input) {
    (void)parse_number(input);
    (void)parse_integer(input);
    (void)formats::time_in_name(input);
    by_any([&] { return format_duration(parse_duration(input)); },
           [&] { round_trip(input, parse_size_bytes, format_size); },
           [&] { round_trip(input, agent::parse_order, agent::format_order); },
           [&] { return formats::parse_cell_number(input, formats::decimal_mark_of(input)); });
}

void times(Input input) {
    round_trip(
        input, [](Input text) { return parse_time(text, date_order_of(text)); }, format_time);
}

void records(Input input) {
    const auto parse = [](Input json) { return parse_record(json); };
    by_any([&] { results(input, "records"); }, [&] { results(input, "evidence"); },
           [&] { round_trip(input, parse, to_json_line); });
}

void incidents(Input input) {
    const std::string text = as_text(input);
    (void)formats::looks_like_incidents(text);
    for (const Incident& incident : formats::read_incidents(text, "input").incidents)
        require(!incident.node.empty(), "an incident has no node");
}

void sacct(Input input) {
    const std::string text = as_text(input);
    (void)formats::looks_like_sacct(text);
    const formats::SacctReading reading = formats::read_sacct(text, "input");
    for (const FinishedJob& job : reading.jobs)
        require(!job.nodes.empty() && job.start <= job.end, "a job has no nodes, or ends before it starts");
    if (reading.notes.bad_row_count > 0) throw Error("{}", reading.notes.bad_rows.at(0));
}

void lambda(Input input) {
    const Labels labels{{"count", {.count = 2}}, {"table", {true, 0, {{"a", 1}, {"b", 0}}}}};
    by_any([&] { return Expression::of_number(input).holds_for(-0.5); },
           [&] { return Expression::of_labels(input, labels).holds_for(labels); });
}

void rules(Input input) {
    std::vector<std::string> warnings;
    for (const Rule& rule : formats::read_rules(as_text(input), "input", warnings)) {
        for (const Rule::Pattern& pattern : rule.patterns) (void)pattern.matches("mem-bw/h2d_bw:0");
    }
}

void protocol(Input input) {
    if (agent::parse_message(input)) return;
    by_any([&] { round_trip(input, agent::decode_request, agent::encode_request); },
           [&] { round_trip(input, agent::suite_from_json, agent::suite_to_json); },
           [&] {
               round_trip(input, parse_inspection, [](const Inspection& one) { return to_json_text(one); });
           });
}

void policy(Input input) {
    round_trip(
        input, [](Input text) { return fleet::parse_policy(text, "input"); }, fleet::policy_to_json);
}

void prometheus(Input input) {
    formats::MachineNames machines("");
    for (const formats::PrometheusSeries& series : formats::parse_prometheus_answer(input).series) {
        machines.add_pod(series);
        machines.add_uname(series);
        (void)machines.of_gpu(series);
        (void)machines.of_host(series);
        for (const Point& point : series.points) require(point.time >= unknown_time, "a time is before 1970");
    }
}

void stored_json(Input input) {
    const auto write = [](const auto& value) { return to_json(value); };
    by_any([&] { round_trip(input, parse_criteria, write); },
           [&] { round_trip(input, parse_risk_fit, write); }, [&] { return parse_comparison(input); },
           [&] {
               if (agent::parse_passed_benchmarks(input).empty()) throw Error("no benchmark has passed");
           });
}

void settings(Input input) {
    const std::string file = as_file(input);
    by_any([&] { return agent::load_profile(file); }, [&] { return formats::load_floors(file); },
           [&] { return health::load_xid_table(file); }, [&] { return formats::load_coverage_prior(file); },
           [&] { return formats::load_scenario(file); }, [&] { return formats::load_references(file); },
           [&] { return health::load_gpu_limits(file); }, [&] { return health::load_signals(file); },
           [&] { return formats::load_spec(file); });
}

void kernel_text(Input input) {
    (void)health::read_xid_log(input);
    (void)platform::parse_mounts(input);
    round_trip(input, normal_command_line, [](const std::string& line) { return line; });
}

void amdgpu_text(Input input) {
    (void)microbench::amdgpu::parse_ras_counts(input);
    (void)microbench::amdgpu::parse_bad_pages(input);
}

void storage_text(Input input) {
    (void)microbench::storage::shell_words(input);
    const bool is_profile = microbench::storage::parse_aws_file(input).contains("profile default");
    if (microbench::storage::parse_owner(input) || is_profile) return;
    try {
        if (input.starts_with("{\"Version\"")) {
            (void)microbench::storage::parse_process_credentials(input, unknown_time);
        } else if (input.starts_with("<CreateSessionResult")) {
            (void)microbench::storage::parse_issued_credentials(input, unknown_time);
        } else if (input.starts_with('<')) {
            (void)microbench::storage::parse_s3_page(input);
        } else {
            (void)microbench::storage::parse_manifest(std::string(input), "input", "/data");
        }
    } catch (const microbench::Fault& fault) {
        throw Error("{}", fault.what());  // how a worker refuses
    }
}

void timings(Input input) {
    formats::TimingCollector collector;
    formats::TimingTable(collector, "input").read(as_text(input));
    (void)validator::find_stragglers(std::move(collector).finish());
}

void telemetry(Input input) {
    formats::SampleBuffer buffer;
    formats::TelemetryTable(buffer, "input", {}).read(as_text(input));
    buffer.drain([](NodeTelemetry read) {
        NodeTelemetry thinned{read.node};
        health::merge_telemetry(thinned.series, std::move(read.series));
        require(decode_series(encode_series(thinned.series)) == thinned.series,
                "it is stored as something else");
        (void)health::reduce_telemetry(thinned, Time::max());
    });
}

/// As `encode_series` packs its bytes. Few changes to a packed block get past its checksum.
std::string packed(Input plain) {
    std::string bytes;
    std::size_t rest = plain.size();
    for (; rest >= 0x80; rest >>= 7) bytes += static_cast<char>(rest | 0x80);
    bytes += static_cast<char>(rest);
    std::string block(compressBound(plain.size()), '\0');
    uLongf size = block.size();
    require(compress(reinterpret_cast<Bytef*>(block.data()), &size,
                     reinterpret_cast<const Bytef*>(plain.data()), plain.size()) == Z_OK,
            "it cannot be packed");
    return bytes + block.substr(0, size);
}

void samples(Input input) {
    by_any([&] { return decode_series(input); }, [&] { return decode_series(packed(input)); });
}

void agent_output(Input input) {
    fleet::Receiver receiver("n1", "7", {}, [](const fleet::ResultBatch& batch) {
        for (const Record& record : batch.records)
            require(record.node == "n1", "it believes a record of another node");
    });
    for (const std::string& line : split(input, '\n')) receiver.take_line(line);
    if (!receiver.is_done()) throw Error("it is not done: {}", receiver.problem());
}

void slurm(Input input) {
    (void)fleet::slurm::parse_entity(input);
    (void)fleet::slurm::count_gpus(input);
    (void)fleet::slurm::parse_running_job("17", split(input, '\n'));
}

void kubernetes_object(Input input) {
    namespace k8s = fleet::kubernetes;
    const k8s::Json object = k8s::parse_object(input);
    k8s::Node node = k8s::read_node(object);
    k8s::add_whole_gpus(object, "gpu.nvidia.com", node.dra_gpus);
    (void)k8s::device_request(node, {});
    (void)k8s::gpu_obstacle(node, {});
    (void)k8s::gpu_shortfall(node, {});
    (void)k8s::read_pod(object);
}

void pod_patch(Input input) {
    (void)fleet::kubernetes::JobTemplate({.kubernetes = {.image = "fleetvet", .pod_patch = as_file(input)}});
}

void url(Input input) {
    (void)platform::without_urls(input);
    (void)platform::parse_url(input);
}

void nccl_settings(Input input) {
    const bool names_port = platform::match_hca(input, "mlx5_0", 1).is_named;
    if (!names_port) (void)platform::nccl_number({{"NCCL_IB_TC", std::string(input)}}, "NCCL_IB_TC", 255);
}

/// Their readers refuse nothing: a damaged file reads as an empty one.
void node_state(Input input) {
    static const Scratch state;
    const std::filesystem::path folder = agent::node_folder(state.folder(), "n1");
    for (const char* name :
         {"last-check.json", "watch-state.json", "watch-counters.json", "watch-sightings.jsonl"})
        state.write(fmt::format("nodes/n1/{}", name), input);
    (void)agent::lock_watch(folder, {});  // a node without that file has no sightings
    bool has_sightings = false;
    const Time now = parse_time("2026-03-01T02:10:00Z");
    agent::hand_over_sightings(folder, {{.time = now, .benchmark = "gpu-health", .metric = "gpu_count"}},
                               [&](const std::vector<Record>&) { has_sightings = true; });
    const bool has_check = agent::read_last_check(folder).has_value();
    const bool has_failures = !agent::read_watch_state(folder, state.folder()).failures.empty();
    const agent::MonitorContext context{.root = state.folder(), .state_folder = state.folder(), .node = "n1"};
    if (agent::earlier_totals(context, now).records.empty() && !has_sightings && !has_check && !has_failures)
        throw Error("no reader finds anything in it");
}

void text_blocks(Input input) {
    const std::string file = as_file(input);
    by_any([&] { return formats::read_text_start(file); },
           [&] { formats::read_text_blocks(file, [](Input) { return true; }); });
}

/// It is a rank's file and the summary at once.
void superbench_folder(Input input) {
    static const Scratch run;
    run.write("nodes/n1/benchmarks/mem-bw/rank0/results.json", input);
    run.write("results-summary.jsonl", input);
    std::string digest;
    (void)formats::read_superbench_folder(run.folder(), {}, digest);
}

constexpr auto targets = std::to_array<FuzzTarget>({
    {"agent-output", agent_output},
    {"ansible", [](Input input) { (void)formats::read_ansible_inventory(as_text(input), "input", ""); }},
    {"baseline", [](Input input) { (void)formats::read_baseline(as_text(input), "input"); }},
    {"config", [](Input input) { (void)cli::load_config(as_file(input)); }},
    {"csv", [](Input input) { results(input, "csv"); }},
    {"dcgm", [](Input input) { results(input, "dcgm"); }},
    {"encoding",
     [](Input input) { (void)as_text(formats::is_gzip(input) ? formats::gunzip(input, "input") : input); }},
    {"fabric", [](Input input) { results(input, "iblinkinfo"); }},
    {"fio", [](Input input) { results(input, "fio"); }},
    {"kernel-log", [](Input input) { results(input, "kernel-log"); }},
    {"nvidia-smi", [](Input input) { results(input, "nvidia-smi"); }},
    {"hostlist", [](Input input) { (void)expand_hostlist(input); }},
    {"gpu-burn", [](Input input) { results(input, "gpu-burn"); }},
    {"hpl", [](Input input) { results(input, "hpl"); }},
    {"osu", [](Input input) { results(input, "osu"); }},
    {"stream", [](Input input) { results(input, "stream"); }},
    {"transferbench", [](Input input) { results(input, "transferbench"); }},
    {"amdgpu", amdgpu_text},
    {"incidents", incidents},
    {"job-trace", [](Input input) { (void)formats::read_job_trace(as_text(input), "input"); }},
    {"kernel-text", kernel_text},
    {"kubernetes", kubernetes_object},
    {"lambda", lambda},
    {"nccl-settings", nccl_settings},
    {"nccl-tests", [](Input input) { results(input, "nccl-tests"); }},
    {"node-state", node_state},
    {"nvbandwidth", [](Input input) { results(input, "nvbandwidth"); }},
    {"path-pattern",
     [](Input input) { (void)formats::PathPattern(input).roles_in("logs/2026-03-01/nccl-n1.log"); }},
    {"perftest", [](Input input) { results(input, "perftest"); }},
    {"pod-patch", pod_patch},
    {"policy", policy},
    {"prometheus", prometheus},
    {"protocol", protocol},
    {"quantities", quantities},
    {"records", records},
    {"rules", rules},
    {"bmc-sensors", [](Input input) { (void)microbench::sensors::parse_bmc_sensors(input); }},
    {"smart-log", [](Input input) { (void)microbench::sensors::parse_smart_log(input); }},
    {"smbios", [](Input input) { (void)microbench::sensors::parse_memory_slots(input); }},
    {"sacct", sacct},
    {"samples", samples},
    {"settings", settings},
    {"sinfo", [](Input input) { (void)fleet::slurm::parse_nodes(split(input, '\n')); }},
    {"slurm", slurm},
    {"storage-text", storage_text},
    {"stored-json", stored_json},
    {"suite", [](Input input) { (void)agent::load_suite(as_file(input)); }},
    {"superbench",
     [](Input input) {
         by_any([&] { results(input, "superbench"); }, [&] { results(input, "superbench-rank"); });
     }},
    {"superbench-folder", superbench_folder},
    {"telemetry", telemetry},
    {"text-blocks", text_blocks},
    {"time", times},
    {"timings", timings},
    {"torch-trace", [](Input input) { (void)formats::read_torch_trace(input, "rank0.json"); }},
    {"topology", [](Input input) { (void)formats::read_topology(as_text(input), "input"); }},
    {"url", url},
    {"wire",
     [](Input input) {
         require(microbench::pack(microbench::unpack(input)) == input, "it packs as something else");
     }},
});

}  // namespace

std::span<const FuzzTarget> fuzz_targets() {
    return targets;
}

}  // namespace fleetvet::testing
