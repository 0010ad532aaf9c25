// Tables of results and of switches, as people save them.

#include <gmock/gmock.h>

#include "core/base/text.hpp"
#include "formats/results/csv_export.hpp"
#include "formats/text/text_file.hpp"
#include "formats/topology/topology_csv.hpp"
#include "tests/formats/reading.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet {
namespace {

using testing::error_of;
using ::testing::HasSubstr;
using testing::read_text;
using testing::records_in;
using Texts = std::vector<std::string>;

formats::Reading table(const std::string& text, const Texts& map = {}) {
    return read_text(text, map, {"benchmark=gemm", "better=higher"});
}

std::string bad_rows(const std::string& text) {
    return join(table(text).bad_rows, "\n");
}

Record result(const char* node, const char* time, std::vector<double> values) {
    return {.node = node,
            .time = parse_time(time),
            .benchmark = "gemm",
            .metric = "value",
            .better = Better::higher,
            .values = std::move(values)};
}

TEST(Table, ACellMayCarryItsUnit) {
    const auto second = [](const std::string& text, const Texts& map = {}) {
        return records_in(table(text, map)).at(1);
    };
    EXPECT_EQ(second("node,value\na,12.5 ms\nb,13ms\n").unit, "ms");
    EXPECT_EQ(second("node,value\na,2 GB/s\nb,1500 MB/s\n").values, std::vector{1.5});
    EXPECT_EQ(second("node,clock [MHz]\na,1980 MHz\nb,1410 MHz\n", {"value=clock [MHz]"}),
              second("node,clock [MHz]\na,1980\nb,1410\n", {"value=clock [MHz]"}));
    EXPECT_EQ(second("node,bw (GB/s)\na,2\nb,500 MB/s\n", {"value=bw (GB/s)"}),
              second("node,bw (GB/s)\na,2\nb,0.5\n", {"value=bw (GB/s)"}));
    EXPECT_THAT(bad_rows("node,value\na,900 ms\nb,1.2 s\n"), HasSubstr("is in s, and others are in ms"));
    EXPECT_THAT(bad_rows("node,value\na,900 ms\nb,1.2\n"), HasSubstr("is in no unit"));
    EXPECT_THAT(bad_rows("node,value\na,12k\n"), HasSubstr("not a number"));
}

TEST(Table, EveryWayOfSavingItGivesTheSameResults) {
    const std::vector expected{result("a", "2026-03-01", {1234.5}), result("b", "2026-03-25", {2000})};
    for (const char* text : {
             "node,value,time\na,1234.5,2026-03-01\nb,2000,2026-03-25",
             "node;value;time\r\na;1234,5;01.03.2026\r\nb;2000;25.03.2026\r\n",
             "node;value;time\na;1.234,5;01/03/2026\nb;2.000;25/03/2026\n",
             "node\tvalue\ttime\ra\t1 234,5\t1 Mar 2026\rb\t2 000\t25 Mar 2026\r",
             "node|value|time\na|1.2345e3|1772323200\nb|2000|1774396800\n",
             "node,value,time\n\"a\",\"1,234.5\",3/1/2026\nb,\"2,000\",3/25/2026\n",
             "node,value,time\na,1234.5,46082\nb,2000,46106\n",
             "GEMM, March\n\n# a note\nTime, NODE ,Value,\n,,,\n2026-03-01,a,1234.5,\n\n2026-03-25,b,2000,\n",
             "node,value,time\na,1234.5,2026-03-01\nnode,value,time\nb,2000,2026-03-25\n",
         }) {
        EXPECT_EQ(records_in(table(text)), expected) << text;
    }
}

TEST(Table, RowsOfOneRunAreTheStepsOfOneSampleRepeatsIncluded) {
    const auto records = records_in(table("node,value,run\na,3,1\na,3,1\na,9,2\na,1,1\n"));
    ASSERT_EQ(records.size(), 2U);
    EXPECT_EQ(records[0].values, (std::vector<double>{3, 3, 1}));
    EXPECT_EQ(records[1].values, std::vector<double>{9});
}

TEST(Table, MappedColumnsAreJoinedOrBecomeMetrics) {
    const auto records = records_in(table("Rack-Name,node,copy,add,day,clock\nc1,07,1,2,2026-03-01,02:00\n",
                                          {"node=rack name+node", "value=copy,add", "time=day+clock"}));
    ASSERT_EQ(records.size(), 2U);
    EXPECT_EQ(records[0].node, "c1-07");
    EXPECT_EQ(records[0].time, parse_time("2026-03-01T02:00:00Z"));
    EXPECT_EQ(records[0].metric, "add");
    EXPECT_EQ(records[0].values, std::vector<double>{2});
}

TEST(Table, SetOverridesAColumnAndAnEmptyOneSilencesIt) {
    const Record record = records_in(read_text("node,benchmark,value,run,outcome\na,x,1,7,passed\n", {},
                                               {"benchmark=y", "run="}))
                              .at(0);
    EXPECT_EQ(record.benchmark, "y");
    EXPECT_EQ(record.run, "");
    EXPECT_EQ(record.outcome, Outcome::ok);
}

TEST(Table, WhatReadsTwoWaysIsABadRowUntilAnOptionSettlesIt) {
    EXPECT_THAT(bad_rows("node;value\na;1,234\n"), HasSubstr("--decimal"));
    EXPECT_THAT(bad_rows("node,value,time\na,1,01/02/2026\n"), HasSubstr("--date-order"));
    const formats::ImportOptions options{.date_order = DateOrder::month_first, .decimal_mark = ','};
    const Record record =
        records_in(read_results("node;benchmark;value;time\na;b;1,234;01/02/2026\n", "f", "", options)).at(0);
    EXPECT_EQ(record.values, std::vector{1.234});
    EXPECT_EQ(record.time, parse_time("2026-01-02"));
}

TEST(Table, ABadRowHasItsFileLineAndColumnAndCostsNoOther) {
    const formats::Reading reading =
        table("node,value\n\na,NaN\nb,-inf\nc,\n,1\nd,1,5\n\"e,1\nTotal,9\nf,2\n");
    EXPECT_EQ(reading.bad_rows,
              (Texts{"f:3: column 2 (value): 'NaN' is not a finite number",
                     "f:4: column 2 (value): '-inf' is not a finite number",
                     "f:5: column 2 (value): the value is empty", "f:6: column 1 (node): the node is empty",
                     "f:7: column 3: the row has 3 fields and the header 2; a number with a comma in it must "
                     "be in quotes",
                     "f:8: a quote is opened and not closed",
                     "f:9: column 1 (node): 'Total' looks like a summary row, not a node"}));
    EXPECT_EQ(records_in(reading), std::vector{result("f", "0", {2})});
}

TEST(Table, ALastRowThatIsCutShortIsBad) {
    EXPECT_THAT(bad_rows("node,value,watts\na,701,300\nb,70"), HasSubstr("cut short"));
    EXPECT_EQ(bad_rows("node,value,note\na,701\nb,700"), "");
}

std::string warnings_for(const std::string& column, const Texts& cells, const Texts& map = {}) {
    const std::string text = fmt::format("node,{},value\na,{},7\na,{},9\nb,{},7\nb,{},5\n", column, cells[0],
                                         cells[1], cells[2], cells[3]);
    return join(table(text, map).warnings, "\n");
}

TEST(Table, AnUnusedColumnThatTellsRowsApartIsNamed) {
    EXPECT_THAT(warnings_for("dtype", {"bf16", "fp8", "fp8", "bf16"}), HasSubstr("--map metric='dtype'"));
    EXPECT_THAT(warnings_for("index", {"0", "1", "0", "1"}), HasSubstr("'index' is not used"));
    EXPECT_THAT(warnings_for("GPU #", {"0", "1", "2", "3"}), HasSubstr("--map device='GPU #'"));
    EXPECT_EQ(warnings_for("dtype", {"bf16", "fp8", "fp8", "bf16"}, {"metric=dtype"}), "");
    EXPECT_EQ(warnings_for("iteration", {"0", "1", "0", "1"}), "");
    EXPECT_EQ(warnings_for("celsius", {"61", "64", "58", "66"}), "");
}

TEST(Table, AColumnThatCallsARowFailedIsNamedAndCanBeTheOutcome) {
    EXPECT_THAT(warnings_for("status", {"PASS", "PASS", "PASS", "FAIL"}),
                HasSubstr("--map outcome='status'"));
    EXPECT_EQ(warnings_for("status", {"PASS", "PASS", "PASS", "PASS"}), "");
    const auto records = records_in(table("node,status,value\na,PASS,7\nb,FAIL,7\n", {"outcome=status"}));
    EXPECT_EQ(records.at(0).outcome, Outcome::ok);
    EXPECT_EQ(records.at(1).outcome, Outcome::failed);
}

TEST(Table, AMissingOrDoubledColumnIsNamed) {
    EXPECT_THAT(error_of([] { table("host,value\na,1\n"); }), HasSubstr("--map node=COLUMN"));
    EXPECT_THAT(error_of([] { table("node,perf\na,1\n", {"value=pref"}); }),
                HasSubstr("did you mean 'perf'"));
    EXPECT_THAT(error_of([] { table("node,value,value\na,1,2\n"); }), HasSubstr("columns 2 and 3"));
    EXPECT_EQ(error_of([] { table("node,value\n"); }), "f contains no results");
}

TEST(Table, UnknownTimesAndDirectionsAreStoredWithAWarning) {
    const formats::Reading reading = read_text("node,benchmark,value,time\na,b,1,2026-03-01\na,b,2,-1\n");
    EXPECT_EQ(records_in(reading).at(0).values, std::vector<double>{2});
    EXPECT_EQ(records_in(reading).at(0).better, Better::unknown);
    ASSERT_EQ(reading.warnings.size(), 2U);
    EXPECT_THAT(reading.warnings[0], HasSubstr("the time is unknown in 1 row"));
    EXPECT_THAT(reading.warnings[1], HasSubstr("the direction of 1 metric is unknown"));
}

TEST(Table, WarnsWhereAnUnusedColumnWouldTellDevicesOrDaysApart) {
    const std::string header = "node,benchmark,better,value,GPU ID,Date\n";
    const std::string row = "a,b,higher,700,0,2026-03-01\n";
    EXPECT_THAT(read_text(header + row + "a,b,higher,490,1,2026-03-02\n").warnings,
                ::testing::ElementsAre(HasSubstr("--map device='GPU ID'"), HasSubstr("--map time='Date'")));
    EXPECT_THAT(read_text(header + row).warnings, ::testing::IsEmpty());
}

TEST(Table, OurOwnExportGuardsFormulasAndReadsBackExactly) {
    Record measured = result("=cmd()", "2026-03-01T02:00:00.5Z", {0.1, -1e-7, 1.234});
    measured.device = "'gpu, \"0\"";
    measured.group = {"a;b", "c"};
    measured.versions = {{"driver", "5=5\\"}};
    measured.device_id = "@1";
    const Record failed{.node = "b",
                        .benchmark = "gemm",
                        .outcome = Outcome::failed,
                        .detail = "two\nlines",
                        .required = true};
    EXPECT_TRUE(formats::csv_rows(measured).starts_with("'=cmd(),"));
    EXPECT_EQ(records_in(
                  read_text(formats::csv_header() + formats::csv_rows(measured) + formats::csv_rows(failed))),
              (std::vector{measured, failed}));
}

TEST(TextFile, ArchivesAreRefusedWithTheCure) {
    const testing::Scratch files;
    EXPECT_THAT(error_of([&] { const formats::TextFile file(files.write("a.xz", "\xfd\x37zXZ")); }),
                HasSubstr("xzcat"));
    EXPECT_THAT(error_of([&] { const formats::TextFile file(files.write("a.xlsx", "PK\x03\x04")); }),
                HasSubstr("save the sheet as CSV"));
}

TEST(Topology, HostsMayBeListsAndStandInAnyColumnThatTheHeaderNames) {
    const std::map<std::string, Texts> expected{
        {"n1", {"s", "r1"}}, {"n2", {"s", "r1"}}, {"n3", {"s", "r2"}}};
    for (const char* text : {"n[1-2],s,r1\nn3,s,r2\n", "Hall A\nHost;spine;rack\nn[1-2];s;r1\nn3;s;r2\n",
                             "spine,rack,node\ns,r1,n[1-2]\ns,r2,n3\n"}) {
        EXPECT_EQ(formats::read_topology_csv(text, "f").paths, expected) << text;
    }
}

TEST(Topology, AHostInTwoRacksIsRefused) {
    EXPECT_THAT(error_of([] { (void)formats::read_topology_csv("n1,r1\nn1,r2\n", "f"); }),
                HasSubstr("f:2: 'n1'"));
}

}  // namespace
}  // namespace fleetvet
