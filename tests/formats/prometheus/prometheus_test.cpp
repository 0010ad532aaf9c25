#include <gmock/gmock.h>

#include <cmath>

#include "core/base/error.hpp"
#include "formats/telemetry/machine_names.hpp"
#include "formats/telemetry/prometheus_answer.hpp"

namespace fleetvet::formats {
namespace {

using ::testing::ElementsAre;

std::string matrix_with(const std::string& values) {
    return R"({"status":"success","data":{"resultType":"matrix","result":[{"metric":{"gpu":"0"},"values":)" +
           values + "}]}}";
}

PrometheusSeries labelled(decltype(PrometheusSeries::labels) labels) {
    return {std::move(labels)};
}

TEST(PrometheusAnswer, GivesLabelsTimesAndValuesWithNanForWhatIsNotFinite) {
    const PrometheusAnswer answer = parse_prometheus_answer(matrix_with(R"([[60,"1.5e+3"],[60.25,"+Inf"]])"));
    ASSERT_EQ(answer.series.size(), 1U);
    const PrometheusSeries& series = answer.series[0];
    EXPECT_EQ(series.label("gpu"), "0");
    EXPECT_EQ(series.label("node"), "");
    EXPECT_EQ(series.points.at(0), (Point{Time{std::chrono::minutes{1}}, 1500}));
    EXPECT_EQ(series.points.at(1).time, Time{std::chrono::milliseconds{60'250}});
    EXPECT_TRUE(std::isnan(series.points.at(1).value));
}

TEST(PrometheusAnswer, TellsOfErrorsAndOfWhatMayBePartialButNotOfMereHints) {
    EXPECT_EQ(parse_prometheus_answer(R"({"status":"error","error":"no"})").error, "no");
    EXPECT_NE(parse_prometheus_answer(R"({"status":"error","error":""})").error, "");
    EXPECT_THAT(
        parse_prometheus_answer(R"({"status":"success","data":[],"warnings":["w"],"infos":["i"]})").warnings,
        ElementsAre("w"));
    EXPECT_EQ(parse_prometheus_answer(R"({"status":"success","data":[],"isPartial":true})").warnings.size(),
              1U);
}

TEST(PrometheusAnswer, RefusesWhatIsNoWholeAnswer) {
    for (const std::string& text :
         {std::string(), std::string("<html>"), std::string("[]"), std::string(R"({"status":"success"})"),
          std::string(R"({"status":"success","data":{"resultType":"matrix"}})"),
          std::string(R"({"status":"success","data":{"resultType":"vector","result":[]}})"),
          matrix_with("[[60]]"), matrix_with(R"([[60,"hot"]])"), matrix_with(R"([[1e300,"1"]])"),
          matrix_with(R"([[60,"1"])")})
        EXPECT_THROW((void)parse_prometheus_answer(text), Error) << text;
}

TEST(HostNames, MatchAShortNameWithAFullOneButNeverTwoDomainsOrTwoAddresses) {
    HostNames names;
    for (const char* name : {"a", "b.east", "c.east", "c.west", "10.0.0.1"}) names.add(name);
    EXPECT_EQ(names.find("a.east"), "a");
    EXPECT_EQ(names.find("b"), "b.east");
    for (const char* name : {"b.west", "c", "10.0.0.2", "10"})
        EXPECT_EQ(names.find(name), std::nullopt) << name;
}

TEST(MachineNames, JoinTheTwoExportersByTheirAddressOrTheirShortName) {
    MachineNames machines("");
    EXPECT_EQ(machines.of_gpu(labelled({{"Hostname", "n1.east"}, {"instance", "10.0.0.1:9400"}})), "n1.east");
    EXPECT_EQ(machines.of_host(labelled({{"instance", "10.0.0.1:9100"}})), "n1.east");
    EXPECT_EQ(machines.of_host(labelled({{"instance", "n1:9100"}})), "n1.east");
    EXPECT_EQ(machines.of_host(labelled({{"instance", "login:9100"}})), "login");
}

TEST(MachineNames, NeverTakeAContainersNameOrLocalhostForAMachines) {
    MachineNames machines("");
    machines.add_uname(labelled({{"instance", "10.0.0.1:9100"}, {"nodename", "n1"}}));
    for (const char* host : {"localhost", "3f2a9c1b7d4e", "nvidia-dcgm-exporter-x7k2p"}) {
        EXPECT_EQ(machines.of_gpu(labelled({{"Hostname", host}, {"instance", "10.0.0.1:9400"}})), "n1");
        EXPECT_EQ(machines.of_gpu(labelled({{"Hostname", host}, {"instance", "10.9.0.7:9400"}})), "10.9.0.7");
        EXPECT_EQ(machines.of_gpu(labelled({{"Hostname", host}, {"instance", "127.0.0.1:9400"}})), "");
    }
}

TEST(MachineNames, KeepMachinesBehindOneAddressApart) {
    MachineNames machines("");
    machines.add_uname(labelled({{"instance", "gate:9101"}, {"nodename", "n1"}}));
    machines.add_uname(labelled({{"instance", "gate:9102"}, {"nodename", "login"}}));
    EXPECT_EQ(machines.of_gpu(labelled({{"Hostname", "n1"}, {"instance", "gate:9401"}})), "n1");
    EXPECT_EQ(machines.of_host(labelled({{"instance", "gate:9101"}})), "n1");
    EXPECT_EQ(machines.of_host(labelled({{"instance", "gate:9102"}})), "login");
}

TEST(MachineNames, LearnNothingFromAPodsNameThatTwoNodesHaveHad) {
    MachineNames machines("");
    for (const char* node : {"n1", "n2"}) machines.add_pod(labelled({{"pod", "exporter-0"}, {"node", node}}));
    EXPECT_EQ(machines.of_gpu(labelled({{"pod", "exporter-0"}, {"instance", "10.9.0.7:9400"}})), "10.9.0.7");
}

}  // namespace
}  // namespace fleetvet::formats
