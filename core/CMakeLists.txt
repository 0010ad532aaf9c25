find_package(ZLIB REQUIRED)

fleetvet_library(core
  SOURCES
    base/hostlist.cpp
    base/json_limits.cpp
    base/json_text.cpp
    base/parallel.cpp
    base/random.cpp
    base/text.cpp
    base/time.cpp
    base/version.cpp
    network/scan.cpp
    network/switch_tree.cpp
    planning/night.cpp
    planning/plan.cpp
    planning/policy_comparison.cpp
    planning/repair.cpp
    planning/risk_fit.cpp
    planning/suites_in_force.cpp
    results/fault.cpp
    results/part_fault.cpp
    results/record.cpp
    results/record_json.cpp
    results/result_filter.cpp
    results/settings.cpp
    results/snapshot.cpp
    results/storage_target.cpp
    results/telemetry.cpp
    rules/expression.cpp
    rules/expression_parser.cpp
    rules/flat_name.cpp
    stats/change_points.cpp
    stats/difference_in_differences.cpp
    stats/distributions.cpp
    stats/ecdf.cpp
    stats/short_median.cpp
    stats/period_effects.cpp
    stats/stopping_rule.cpp
    stats/t_test.cpp
    verdicts/criteria.cpp
    verdicts/criteria_json.cpp
    verdicts/drift.cpp
    verdicts/roster.cpp
    verdicts/verdict.cpp
  PUBLIC fmt::fmt
  PRIVATE Boost::headers date::date nlohmann_json::nlohmann_json simdjson::simdjson TBB::tbb ZLIB::ZLIB)
set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS FLEETVET_VERSION="${PROJECT_VERSION}")
# Apart, so that a worker that does not use them needs no TBB or zlib.
set_source_files_properties(base/parallel.cpp results/telemetry.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# In a batch, GCC takes it for a header, and objects to a member whose type is local.
set_source_files_properties(results/snapshot.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
